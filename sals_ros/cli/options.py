"""Options and output that the commands share."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sals_ros.core.errors import SalsError

if TYPE_CHECKING:
    from sals_ros.core.settings import Settings
    from sals_ros.io.recording import Recording
    from sals_ros.replay.inputs import TerrainInputs
    from sals_ros.runtime.backend import Backend

Profile = Annotated[
    str, typer.Option(metavar="NAME|FILE", help="default, accurate, thesis, or a YAML file of settings.")
]
Device = Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Store = Annotated[Path | None, typer.Option(help="The class store; by default, the one in your data directory.")]
SettingOverrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override one setting; see docs/settings.md.")
]
ImagePaths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Images, or directories to search.")]
Source = Annotated[Path, typer.Argument(metavar="INPUT", help="A bag, video, directory of images or image.")]
Topic = Annotated[str | None, typer.Option(help="The bag's image topic.")]
FrameRate = Annotated[
    float | None,
    typer.Option("--rate", metavar="HZ", help="Frame rate of images without timestamps; by default, 30."),
]
DepthDirectory = Annotated[
    Path | None, typer.Option("--depth", metavar="DIR", help="Depth images that are aligned with the input's frames.")
]
CameraFile = Annotated[
    Path | None, typer.Option("--camera", metavar="FILE", help="Calibration: JSON, ROS YAML or a 3x3 matrix.")
]
PoseFile = Annotated[
    Path | None, typer.Option("--poses", metavar="FILE", help="Trajectory of the camera's optical frame, in TUM form.")
]
OdometryFile = Annotated[
    Path | None, typer.Option("--odometry", metavar="FILE", help="Trajectory of ground_frame, in TUM form.")
]
DepthScale = Annotated[
    float | None, typer.Option(help="Metres per depth unit, or units per metre; by default, 16-bit depth is in mm.")
]
DepthTopic = Annotated[str | None, typer.Option(help="The bag's depth topic; by default, the only aligned one.")]
CameraInfoTopic = Annotated[str | None, typer.Option(help="The bag's CameraInfo topic; by default, the images'.")]
OdomTopic = Annotated[str | None, typer.Option(help="The bag's nav_msgs/Odometry of ground_frame; by default, TF.")]
UseTerrain = Annotated[
    bool | None, typer.Option("--terrain/--no-terrain", help="Map the terrain; by default, if the input has depth.")
]
OutputPath = Annotated[Path, typer.Option(help="Directory for the results.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def parse_overrides(overrides: list[str] | None, **options: Any) -> dict[str, Any]:
    values = {
        key: str(value) if isinstance(value, Path) else value for key, value in options.items() if value is not None
    }
    for override in overrides or []:
        key, equals, value = override.partition("=")
        if not equals or key.strip() == "profile":
            raise SalsError(f"--set takes KEY=VALUE with the name of a setting, not '{override}'")
        values[key.strip().removesuffix(":")] = value.strip()
    return values


def build_settings(profile: str, overrides: list[str] | None, **options: Any) -> "Settings":
    from sals_ros.core.settings import load_settings

    return load_settings(profile, **parse_overrides(overrides, **options))


def select_terrain_inputs(
    recording: "Recording", use_terrain: bool | None, inputs: "TerrainInputs", settings: "Settings"
) -> "Recording":
    """Apply the terrain options. Depth that no option asks for is used only if its other inputs are valid."""
    from sals_ros.replay.rgbd_recording import add_terrain_inputs, detect_terrain_inputs

    if use_terrain is False:
        if not inputs.is_empty:
            raise SalsError("--no-terrain contradicts the options for depth, calibration and poses; remove one")
        return recording
    if use_terrain or not inputs.is_empty:
        return add_terrain_inputs(recording, inputs, settings)
    return detect_terrain_inputs(recording, settings)


def report_missing_store(store: Path | None, settings: "Settings") -> None:
    """A missing `--store` is valid where a command learns into a copy: it is how to start with no classes."""
    if store is not None and not settings.store_path.exists():
        print(f"the class store {store} does not exist; starting with no classes", file=sys.stderr)


def select_backend(device: str | None, profile: str = "default", overrides: list[str] | None = None) -> "Backend":
    from sals_ros.runtime.backend import Backend

    return Backend.select(build_settings(profile, overrides, device=device))


def show_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a progress bar on standard error if that is a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
    with bar:
        yield from bar.track(items, total=total or None, description=description)
