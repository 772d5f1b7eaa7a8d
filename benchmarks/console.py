"""The overhead of the console and the locator, and the labelling latency: python -m benchmarks.console"""

import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.console_client import CONSOLE_PORT, CONSOLE_URL, poll_console
from benchmarks.report import print_table
from benchmarks.robot import COLOR_TOPIC, DEPTH_TOPIC, MOUNTING_PARAMETERS, SimulatedCamera
from sals_ros import msg
from sals_ros.demo.scene import render_frame
from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.supervisor import Supervisor

ROUND_COUNT = 3
LABEL_COUNT = 9
STARTUP_SECONDS = 4
WARMUP_SECONDS = 1
MEASUREMENT_SECONDS = 9
RECORD_KEY_TIME_SCRIPT = """
document.addEventListener('keydown', () => (window.keyTime = performance.now()), {once: true})
"""
LABEL_LATENCY_SCRIPT = """
name => [...document.querySelectorAll('#tracks .known')].some(chip => chip.textContent === name)
    && performance.now() - keyTime
"""


def measure_rate(client: GraphClient, run_for_seconds: Callable[[float], None] = time.sleep) -> float:
    """Return the rate of `objects` in Hz while `run_for_seconds` executes."""
    run_for_seconds(WARMUP_SECONDS)
    client.objects.clear()
    start_time = time.perf_counter()
    run_for_seconds(MEASUREMENT_SECONDS)
    return len(client.objects) / (time.perf_counter() - start_time)


def measure_label_latency_ms(page: Page, class_name: str) -> float:
    """Label a track. The page measures the time from the Enter key until it draws a frame with `class_name`."""
    page.locator("#tracks button:not(.lost)").first.click()
    expect(page.locator("#image.outlined")).to_be_visible(timeout=30_000)
    page.keyboard.type(class_name)
    page.evaluate(RECORD_KEY_TIME_SCRIPT)
    page.keyboard.press("Enter")
    latency_ms = page.wait_for_function(LABEL_LATENCY_SCRIPT, arg=class_name).json_value()
    expect(page.locator("#name")).to_be_disabled()
    return latency_ms


def main(directory: Path) -> None:
    frames = [render_frame(index) for index in (*range(15), *range(15, 0, -1))]  # forwards and backwards over brick
    images = [frame.image for frame in frames]
    depth_images = [frame.depth for frame in frames]
    parameters = {"store": str(directory / "classes.sqlite3"), "console_port": CONSOLE_PORT, **MOUNTING_PARAMETERS}
    core_graph, extra_graph = (
        describe_graph(COLOR_TOPIC, parameters, GraphOptions(DEPTH_TOPIC, nodes=nodes))
        for nodes in ("sam_track,classifier,overlay", "locator,console")
    )
    baseline_rates = []
    console_rates = []
    browser_rates = []
    isolate_dds_domain()
    with (
        GraphClient() as client,
        Supervisor(core_graph),
        SimulatedCamera(client, images, depth_images, repeat_count=3),
        sync_playwright() as playwright,
    ):
        wait_until(lambda: client.objects, 120, "a result")
        for message_type, topic in ((msg.Terrain, "terrain"), (msg.Object3DArray, "objects_3d")):
            client.node.create_subscription(message_type, topic, lambda _: None, 1, raw=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        for round_index in range(ROUND_COUNT):
            baseline_rates.append(measure_rate(client))
            with Supervisor(extra_graph):
                time.sleep(STARTUP_SECONDS)
                console_rates.append(measure_rate(client, poll_console))
                with browser.new_page() as page:
                    page.goto(CONSOLE_URL)
                    browser_rates.append(measure_rate(client))
                    if round_index == ROUND_COUNT - 1:
                        latencies = [measure_label_latency_ms(page, f"class {index}") for index in range(LABEL_COUNT)]
    mean_rates = {
        "Neither": statistics.fmean(baseline_rates),
        "Locator and console": statistics.fmean(console_rates),
        "And Chromium on the same cores": statistics.fmean(browser_rates),
    }
    rows = [(name, rate, 100 * rate / mean_rates["Neither"]) for name, rate in mean_rates.items()]
    print_table(("Running", "Hz", "%"), rows)
    print("From Enter to the name on screen (ms):", *(f"{latency:.0f}" for latency in latencies))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
