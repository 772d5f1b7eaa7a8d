"""Measuring speed and accuracy on the user's hardware."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import Device, Json, Profile, SettingOverrides, build_settings, show_progress

DEFAULT_OBJECT_COUNTS = (1, 5, 10)


def benchmark(
    clips: Annotated[
        Path | None, typer.Argument(help="Clips with the DAVIS layout; by default, rendered ones.", show_default=False)
    ] = None,
    objects: Annotated[
        list[int] | None, typer.Option(min=1, max=32, help="Objects in a rendered clip; by default, 1, 5 and 10.")
    ] = None,
    stock: Annotated[bool, typer.Option("--stock", help="Also time Transformers' SAM 2.1: minutes on a CPU.")] = False,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
    as_json: Json = False,
) -> None:
    """Measure speed and accuracy on this machine, offline and at a 15 Hz camera. The class store is not touched."""
    from sals_ros.evaluation.benchmark.clips import read_clips, render_clip
    from sals_ros.evaluation.benchmark.report import measure_clip, measure_stages
    from sals_ros.runtime.backend import Backend
    from sals_ros.visualization.tables import format_markdown_table

    settings = build_settings(profile, overrides, device=device)
    backend = Backend.select(settings)
    selected_clips = list(read_clips(clips)) if clips else []
    selected_clips += map(render_clip, objects or (() if clips else DEFAULT_OBJECT_COUNTS))
    with tempfile.TemporaryDirectory() as directory:
        settings = settings.model_copy(update={"mode": "prompt", "store": str(Path(directory, "classes.sqlite3"))})
        stages = measure_stages(settings)
        rows = [measure_clip(settings, clip, stock) for clip in show_progress(selected_clips, "Measuring")]
    if as_json:
        print(json.dumps({"backend": str(backend), "stages": stages, "clips": rows}, indent=1))
        return
    print(f"Running on {backend}\n")
    for table in ([stages], rows):
        print(format_markdown_table(list(table[0]), [list(map(str, row.values())) for row in table]))
