"""`sals drmn predict` and `sals drmn fuse`."""

import glob
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sals_ros.cli.learn import ModelPath, SensorName
from sals_ros.cli.options import Device, ImagePaths, Json, Profile, SettingOverrides, select_backend, show_progress
from sals_ros.cli.training_options import IgnoreId
from sals_ros.core.assignments import parse_assignments
from sals_ros.core.errors import SalsError, add_error_context

if TYPE_CHECKING:
    import numpy as np

    from sals_ros.io.message_decoding import Pixels
    from sals_ros.segmentation.drmn.metrics import SegmentationMetrics

Overlays = Annotated[bool, typer.Option(help="Also write overlays/<stem>.jpg, with a colour for each class.")]
type PredictionWriter = Callable[[str, Pixels, np.ndarray], None]  # of a stem, its image and its labels


@contextmanager
def open_prediction_writer(
    directory: Path, stems: Collection[str], inputs: Iterable[Path], class_names: Sequence[str], overlays: bool
) -> Iterator[PredictionWriter]:
    from sals_ros.core.frame import encode_jpeg
    from sals_ros.io.labels import write_labels
    from sals_ros.io.message_decoding import to_rgb
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_prediction_files
    from sals_ros.visualization.overlay import draw_classes

    templates = ("{}.png", "overlays/{}.jpg")[: 1 + overlays]
    patterns = [template.format(glob.escape(stem)) for stem in stems for template in templates]
    with open_output_directory(directory, "drmn predict", patterns, inputs, find_prediction_files) as outputs:

        def write_prediction(stem: str, image: "Pixels", labels: "np.ndarray") -> None:
            outputs.write_file(f"{stem}.png", partial(write_labels, labels=labels))
            if overlays:
                jpeg = encode_jpeg(draw_classes(to_rgb(*image), labels, class_names))
                outputs.write_file(f"overlays/{stem}.jpg", lambda path: path.write_bytes(jpeg))

        yield write_prediction


def format_written_count(image_count: int, directory: Path) -> str:
    return f"wrote {image_count} label image{'s' * (image_count > 1)} to {directory}"


def print_scores(metrics: "SegmentationMetrics", class_names: Sequence[str], image_count: int, as_json: bool) -> None:
    from sals_ros.visualization.tables import format_markdown_table

    rows = [(class_id, class_names[class_id], iou) for class_id, iou in metrics.confusion.compute_iou().items()]
    miou = metrics.confusion.compute_miou()
    closed_set_miou = metrics.closed_set_confusion.compute_miou()
    unknown_fraction = metrics.compute_unknown_fraction()
    if as_json:
        classes = [dict(zip(("id", "name", "iou"), row, strict=True)) for row in rows]
        scores = {"miou": miou, "closed_set_miou": closed_set_miou, "unknown_fraction": unknown_fraction}
        print(json.dumps({"images": image_count, **scores, "classes": classes}))
        return
    print(format_markdown_table(("Id", "Class", "IoU"), rows))
    print(f"mIoU {miou:.1f}% on {image_count} images")
    if unknown_fraction:
        print(f"{unknown_fraction:.1%} of the labelled pixels are unknown; with a class each, {closed_set_miou:.1f}%")


def predict(
    model: ModelPath,
    paths: ImagePaths,
    sensor: SensorName,
    out: Annotated[Path, typer.Option(help="Directory for the label images.")],
    overlays: Overlays = True,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Write one PNG of class ids for each image, with the same stem and size. 255 is unknown or without depth."""
    from sals_ros.io.image_files import read_pixels
    from sals_ros.io.image_paths import find_images
    from sals_ros.io.label_pairs import index_by_stem
    from sals_ros.segmentation.drmn.model_file import DrmnModel
    from sals_ros.segmentation.drmn.segmenter import SensorSegmenter

    drmn_model = DrmnModel.open(model)
    class_names = drmn_model.get_sensor(sensor).classes
    files = index_by_stem([Path(file) for file in find_images(paths)])
    with open_prediction_writer(out, files, files.values(), class_names, overlays) as write_prediction:
        segmenter = SensorSegmenter(drmn_model, sensor, select_backend(device, profile, overrides))
        for stem, file in show_progress(files.items(), "Labelling"):
            image = read_pixels(file)
            with add_error_context(file):
                labels = segmenter(image).labels
            write_prediction(stem, image, labels)
    print(format_written_count(len(files), out))


def fuse(
    model: ModelPath,
    sensors: Annotated[
        list[str],
        typer.Option(
            "--sensor", metavar="NAME=DIRECTORY", help="A sensor and its images, with the same stems for all."
        ),
    ],
    out: Annotated[Path, typer.Option(help="Directory for the label images.")],
    labels: Annotated[Path | None, typer.Option(help="Also score the result against these label images.")] = None,
    ignore_id: IgnoreId = None,
    overlays: Overlays = True,
    as_json: Json = False,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Fuse the aligned images of several sensors into one PNG of class ids, with the first sensor's stem and size."""
    from sals_ros.io.image_files import read_pixels
    from sals_ros.io.label_pairs import find_pairs
    from sals_ros.io.labeled_images import read_example
    from sals_ros.segmentation.drmn.fusion import FusedSegmenter
    from sals_ros.segmentation.drmn.metrics import SegmentationMetrics
    from sals_ros.segmentation.drmn.model_file import DrmnModel

    directories = {name: Path(value).expanduser() for name, value in parse_assignments("--sensor", sensors).items()}
    if len(directories) < 2:
        raise SalsError("give --sensor NAME=DIRECTORY at least twice; `sals drmn predict` runs a single sensor")
    if as_json and not labels:
        raise SalsError("--json prints the scores, so it needs --labels")
    first_name, first_directory = next(iter(directories.items()))
    partners = {name: dict(find_pairs(first_directory, directory)) for name, directory in directories.items()}
    label_paths = dict(find_pairs(first_directory, labels)) if labels else {}
    files = list(partners[first_name])
    segmenter = FusedSegmenter(DrmnModel.open(model), list(directories), select_backend(device, profile, overrides))
    class_names = segmenter.classes
    ignored_id = segmenter.sensors[0].ignore_id if ignore_id is None else ignore_id
    metrics = SegmentationMetrics(len(class_names))
    inputs = [path for paths in (*partners.values(), label_paths) for path in paths.values()]
    with open_prediction_writer(out, [file.stem for file in files], inputs, class_names, overlays) as write_prediction:
        for file in show_progress(files, "Fusing"):
            images = {name: read_pixels(paths[file]) for name, paths in partners.items()}
            with add_error_context(file):
                segmentation = segmenter(images)
            write_prediction(file.stem, images[first_name], segmentation.labels)
            if labels:
                metrics.add(read_example(file, label_paths[file], len(class_names), ignored_id).labels, segmentation)
    if not as_json:
        print(format_written_count(len(files), out))
    if labels:
        print_scores(metrics, class_names, len(files), as_json)
