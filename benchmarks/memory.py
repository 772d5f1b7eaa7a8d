"""Peak memory and frame time over a long run with three objects: python -m benchmarks.memory"""

import resource
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.clips import CAMVID_DRIVE, read_images
from benchmarks.report import print_table
from sals_ros.core.frame import Frame
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import load_settings
from sals_ros.pipeline import Pipeline

FRAME_RATE_HZ = 15
REPORTED_FRAME_COUNTS = (200, 1000, 2000)
WINDOW_FRAME_COUNT = 200
PROMPT_BOXES = ((0, 230, 480, 360), (0, 0, 150, 230), (300, 0, 480, 200))  # road, building, trees


def main(directory: Path) -> None:
    images = read_images(CAMVID_DRIVE / "images")
    image_stream = islice(cycle(images + images[::-1]), REPORTED_FRAME_COUNTS[-1])
    pipeline = Pipeline(load_settings(mode="prompt", store=str(directory / "classes.sqlite3")))
    rows = []
    window_start_time = time.perf_counter()
    for frame_count, image in enumerate(image_stream, 1):
        prompts = [Prompt(box=box) for box in PROMPT_BOXES] if frame_count == 1 else []
        objects = pipeline.process(Frame(image.copy(), frame_count * 10**9 // FRAME_RATE_HZ), prompts)
        if frame_count in REPORTED_FRAME_COUNTS:
            peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            frame_ms = 1e3 * (time.perf_counter() - window_start_time) / WINDOW_FRAME_COUNT
            visible_count = sum(bool(tracked_object.mask) for tracked_object in objects)
            rows.append((frame_count, f"{peak_megabytes:.0f}", f"{frame_ms:.0f}", visible_count))
        if frame_count % WINDOW_FRAME_COUNT == 0:
            window_start_time = time.perf_counter()
    header = ("Frames", "Peak memory (MB)", f"ms per frame over the last {WINDOW_FRAME_COUNT}", "Objects in view")
    print_table(header, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
