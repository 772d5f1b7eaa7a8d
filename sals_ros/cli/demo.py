"""`sals demo`."""

import logging
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import Device, Profile, build_settings, parse_overrides, show_progress
from sals_ros.core.errors import SalsError
from sals_ros.ros.supervisor import require_ros

OUTPUT_PATTERNS = (
    *("walk/metadata.yaml", "walk/*.db3", "walk/classes.sqlite3", "walk/classes.sqlite3-journal"),
    *("truth.csv", "overlay.mp4", "sensors.safetensors", "colour.jpg", "grey.jpg"),
    *("course/metadata.yaml", "course/*.db3", "terrain.mp4", "terrain.jpg"),
)


def print_line(line: str) -> None:
    print(line, flush=True)


def demo(
    out: Annotated[Path, typer.Option(help="Directory for the bags and the videos.")] = Path("out/demo"),
    console: Annotated[bool | None, typer.Option(help="Serve the web console; by default, on a terminal.")] = None,
    sensors: Annotated[bool, typer.Option(help="Afterwards, teach two sensors to label every pixel.")] = True,
    profile: Profile = "default",
    device: Device = None,
) -> None:
    """Play a rendered walk through the nodes: learn three surfaces, recognize them, and stop for two hazards."""
    require_ros()
    from sals_ros.demo.course import SETTINGS
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_demo_files

    model_options = parse_overrides(None, profile=profile, device=device)
    with open_output_directory(out, "demo", OUTPUT_PATTERNS, (), find_demo_files) as outputs:
        fetch_models(model_options)
        with outputs.stage_files(OUTPUT_PATTERNS, keep_partial=True) as staging:
            store = staging / "walk" / "classes.sqlite3"
            parameters = model_options | SETTINGS | {"store": str(store)}
            render_walk(staging)
            if not play_walk(staging, parameters, console):
                raise SalsError(f"the second lap was not recognised; {out / 'overlay.mp4'} shows what happened")
            if sensors:
                from sals_ros.demo.sensors import teach_sensors

                print_line("Now a DRMN learns to label every pixel, with no manual masks:")
                logging.getLogger("sals_ros").setLevel(logging.WARNING)
                teach_sensors(
                    staging, build_settings(profile, None, device=device, store=store), show_progress, print_line
                )
            if hazard := drive_course(staging, parameters):
                raise SalsError(f"the robot made no stop for {hazard}; {out / 'terrain.mp4'} shows what happened")
    print(
        f"Watch it: {out / 'overlay.mp4'}, and the map in {out / 'terrain.mp4'} and {out / 'terrain.jpg'}\n"
        "With your own camera:\n"
        "  sals up --console\n"
        "With your own video or bag:\n"
        "  sals run my_video.mp4 --out out/mine"
    )


def fetch_models(parameters: dict[str, object]) -> None:
    # A subprocess releases the memory that model conversion needs.
    command = [
        sys.executable,
        "-m",
        "sals_ros.cli.main",
        "models",
        "fetch",
        *(f"--{name}={value}" for name, value in parameters.items()),
    ]
    if subprocess.run(command).returncode:
        raise typer.Exit(1)


def render_walk(directory: Path) -> None:
    from sals_ros.demo.scene import LAP_FRAME_COUNT, write_walk

    frames = write_walk(directory / "walk", directory / "truth.csv", 2 * LAP_FRAME_COUNT)
    list(show_progress(frames, "Rendering the walk", 2 * LAP_FRAME_COUNT))


def play_walk(out: Path, parameters: dict[str, object], console: bool | None) -> bool:
    """Play the walk in `out`. Return whether most of the second lap is recognised on each surface."""
    from sals_ros.demo.scene import LAP_FRAME_COUNT, SURFACES
    from sals_ros.ros.demo_runner import FRAME_STRIDE, DemoRunner

    print_line("A robot walks twice over brick, grass and gravel. It starts with no classes.")
    runner = DemoRunner(out, parameters | {"console_port": 0}, print_line)
    frames = runner.play_walk(sys.stdout.isatty() if console is None else console)
    list(show_progress(frames, "Walking", 2 * LAP_FRAME_COUNT // FRAME_STRIDE))
    print("Second lap, on another path, at another brightness and with no operator:")
    for surface in SURFACES:
        outcomes = runner.second_lap_outcomes[surface]
        right, unknown, wrong = (outcomes[outcome] for outcome in ("right", "unknown", "wrong"))
        print(f"  {surface:7} {right:3} frames right, {unknown} unknown, {wrong} wrong")
    return all(2 * outcomes["right"] > outcomes.total() for outcomes in runner.second_lap_outcomes.values())


def drive_course(out: Path, parameters: dict[str, object]) -> str:
    """Drive the obstacle course. Return the first hazard that the robot made no stop for, or an empty string."""
    from sals_ros.ros.demo_course import CourseRunner

    print_line("Now the robot maps the ground with depth and odometry, and moves only while /sals/terrain allows it:")
    runner = CourseRunner(out, parameters, print_line)
    list(show_progress(runner.drive_course(), "Driving"))
    return next((hazard.description for hazard in runner.course.remaining_hazards), "")
