"""`sals segment` and `sals eval segmentation`."""

import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import (
    Device,
    FrameRate,
    OutputPath,
    Profile,
    SettingOverrides,
    Source,
    Store,
    Topic,
    build_settings,
    show_progress,
)
from sals_ros.cli.training_options import IgnoreId

MAX_SUMMARY_NAMES = 8


def segment(
    source: Source,
    out: Annotated[Path, typer.Option(help="Directory for labels/, classes.json and the overlay.")],
    topic: Topic = None,
    frame_rate: FrameRate = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Label every pixel of a recording with the id of a taught class, or with 0 for unknown."""
    from sals_ros.io.recording import open_recording
    from sals_ros.offline.segmentation import open_segmentation_directory, segment_recording
    from sals_ros.recognition.storage.database import require_store
    from sals_ros.segmentation.few_shot.segmenter import Segmenter

    settings = build_settings(profile, overrides, device=device, store=store)
    if store is not None:
        require_store(settings.store_path)
    recording = open_recording(source, topic, frame_rate)
    recording.read_first_frame()  # an unreadable input must not remove earlier results
    frame_count = 0
    pixel_counts = Counter[str]()
    with open_segmentation_directory(out, recording) as outputs:
        segmenter = Segmenter(settings)
        if not segmenter.names:
            print(f"{settings.store_path} holds no classes; `sals teach` adds one", file=sys.stderr)
        start = time.perf_counter()
        with closing(segment_recording(segmenter, recording, outputs)) as results:
            for segmentation in show_progress(results, "Segmenting", recording.frame_count):
                frame_count += 1
                pixel_counts.update(segmentation.count_pixels())
    rate = frame_count / (time.perf_counter() - start)
    summary = ", ".join(
        f"{name} {count / pixel_counts.total():.0%}" for name, count in pixel_counts.most_common(MAX_SUMMARY_NAMES)
    )
    print(f"{frame_count} frame{'s' * (frame_count > 1)} at {rate:.1f} per second: {summary}. Results are in {out}")


def evaluate_segmentation(
    images: Annotated[Path, typer.Option(metavar="DIR", help="Directory of images.")],
    labels: Annotated[Path, typer.Option(metavar="DIR", help="Directory of label images with the same stems.")],
    classes: Annotated[Path, typer.Option(metavar="FILE", help="The names of the ids in --labels.")],
    out: OutputPath = Path("out/segmentation"),
    ignore_id: IgnoreId = None,
    ground: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A ground class; by default, each with a walkable gait.")
    ] = None,
    hazard: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A hazard class; by default, each that is not ground.")
    ] = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Score the dense labels of the taught classes against label images."""
    from sals_ros.evaluation.segmentation_runner import METRIC_TITLES, LabeledDirectory, run_evaluation
    from sals_ros.recognition.storage.database import require_store

    settings = build_settings(profile, overrides, device=device, store=store)
    require_store(settings.store_path)
    dataset = LabeledDirectory(images, labels, classes, ignore_id)
    summary = run_evaluation(settings, dataset, out, ground or [], hazard or [], show_progress)
    for key, title in METRIC_TITLES.items():
        if summary[key] is not None:
            print(f"{title}: {summary[key]:.1%}")
    if not summary["ground"]:
        print("No class is ground, so hazards are not scored; name one with --ground")
    print(f"The report is {out / 'report.html'}")
