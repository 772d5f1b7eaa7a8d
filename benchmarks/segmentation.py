"""Dense labels from five regions a class: python -m benchmarks.segmentation accuracy|unknown|flicker|speed"""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from benchmarks.clips import CAMVID_DRIVE
from benchmarks.report import print_table
from benchmarks.segmentation_baselines import Baselines, PlainDinov2
from benchmarks.segmentation_data import (
    CAMVID,
    CAMVID_REVERSED,
    NYU,
    YCOR,
    YCOR_DRIVE,
    Split,
    list_images,
    load_labeled_image,
)
from sals_ros.core.frame import Frame
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.benchmark.timing import measure_interleaved_ms
from sals_ros.evaluation.segmentation import SegmentationMetrics
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.segmentation.few_shot.segmenter import Segmenter

SEEDS = (10, 11)
STREET = ("sky", "building", "road", "sidewalk", "tree")
STREET_GROUND = ("road", "sidewalk")
STREET_HAZARDS = ("car", "pedestrian", "bicyclist")
UNTAUGHT_SURFACES = [(CAMVID, "sidewalk"), (YCOR, "grass"), (YCOR, "trail"), (NYU, "floor"), (NYU, "table")]
STORE_NUMBERS = count()


def teach_classes(directory: Path, split: Split, names: Iterable[str], seed: int, **overrides: object) -> Segmenter:
    settings = load_settings(store=str(directory / f"{next(STORE_NUMBERS)}.sqlite3"), **overrides)
    recogniser = Recogniser(settings)
    for name in names:
        recogniser.teach_regions(name, split.select_regions(name, seed))
    return Segmenter(settings)


def score_split(split: Split, segmenter: Segmenter, predict: Callable | None = None, *roles: Sequence[str]) -> dict:
    metrics = SegmentationMetrics(split.ids_by_name, segmenter.names, *roles)
    for image, labels in split.load_test_images():
        metrics.add_image(labels, predict(image) if predict else segmenter.segment(image).labels)
    return metrics.compute_summary()


def average(summaries: Sequence[dict], key: str) -> float:
    return 100 * float(np.mean([summary[key] for summary in summaries]))


def measure_accuracy(directory: Path, patch_count: int | None) -> None:
    backbone = PlainDinov2()
    rows = []
    for split in (CAMVID, CAMVID_REVERSED, YCOR, YCOR_DRIVE, NYU):
        results = []
        for seed in SEEDS:
            segmenter = teach_classes(directory, split, split.ids_by_name, seed, segmentation_patches=patch_count)
            baselines = Baselines(backbone, {name: split.select_regions(name, seed) for name in split.ids_by_name})
            predictors = (baselines.predict_nearest_patch, baselines.predict_ridge, None)
            results.append([score_split(split, segmenter, predict) for predict in predictors])
        nearest, ridge, ours = zip(*results, strict=True)
        rows.append(
            (split.title, *(average(item, "miou") for item in (nearest, ridge, ours)), average(ours, "unknown"))
        )
    print_table(("mIoU", "Nearest patch", "Ridge", "Ours", "Our unknown (%)"), rows)


def measure_unknown(directory: Path, patch_count: int | None) -> None:
    teach = partial(teach_classes, directory, segmentation_patches=patch_count)
    rows = []
    for split in (CAMVID, CAMVID_REVERSED):
        results = [
            score_split(split, teach(split, STREET, seed), None, STREET_GROUND, STREET_HAZARDS) for seed in SEEDS
        ]
        rows.append((split.title, average(results, "hazard_called_ground"), average(results, "ground_kept")))
    print_table(("Untaught cars and people", "Called ground (%)", "Ground kept (%)"), rows)
    rows = []
    for split, untaught_name in UNTAUGHT_SURFACES:
        names = [name for name in split.ids_by_name if name != untaught_name]
        results = [score_split(split, teach(split, names, seed)) for seed in SEEDS]
        title = f"{split.title.partition(',')[0]}, {untaught_name}"
        rows.append((title, average(results, "untaught_called_unknown"), average(results, "accuracy")))
    print_table(("Untaught surface", "Unknown (%)", "Taught classes right (%)"), rows)


def measure_flicker(directory: Path, patch_count: int | None) -> None:
    """A pixel flickers if its label changes and changes back while its ground truth stays the same."""
    segmenter = teach_classes(directory, CAMVID, CAMVID.ids_by_name, SEEDS[0], segmentation_patches=patch_count)
    drive = [load_labeled_image(path) for path in list_images(str(CAMVID_DRIVE / "images"))[::3]]
    rng = np.random.default_rng(0)
    still_image, still_labels = drive[0]
    still = [(np.uint8(rng.normal(still_image, 3).clip(0, 255)), still_labels) for _ in range(20)]
    rows = []
    for title, frames in (("A still camera with noise", still), ("CamVid at 5 Hz", drive)):
        truth = np.stack([labels for _, labels in frames])
        is_constant = (truth[2:] == truth[1:-1]) & (truth[:-2] == truth[1:-1])
        independent = [segmenter.segment(image).labels for image, _ in frames]
        stream = [segmenter.process(Frame(image, index * 2 * 10**8)).labels for index, (image, _) in enumerate(frames)]
        cells = []
        for labels in map(np.stack, (independent, stream)):
            flickers = (labels[2:] == labels[:-2]) & (labels[2:] != labels[1:-1])
            cells.append(f"{100 * flickers[is_constant].mean():.2f}")
        rows.append((title, *cells))
    print_table(("Flickering pixels (%)", "Each frame alone", "As a stream"), rows)


def measure_speed(directory: Path, patch_count: int | None) -> None:
    segmenters = {
        class_count: teach_classes(
            directory, CAMVID, list(CAMVID.ids_by_name)[:class_count], SEEDS[0], segmentation_patches=patch_count
        )
        for class_count in (5, 11)
    }
    settings = load_settings(store=str(directory / "many.sqlite3"), segmentation_patches=patch_count)
    recogniser = Recogniser(settings)
    classes = [(split, name) for split in (CAMVID, YCOR, NYU) for name in split.ids_by_name]
    for index in range(100):
        split, name = classes[index % len(classes)]
        recogniser.teach_regions(f"{name} {index}", split.select_regions(name, index)[:1])
    segmenters[100] = Segmenter(settings)
    images = [cv2.resize(load_labeled_image(path)[0], (640, 480)) for path in list_images(str(CAMVID_DRIVE / "images"))]
    indices = count()
    backbone = PlainDinov2()

    def label_frame(segmenter: Segmenter) -> np.ndarray:
        index = next(indices)
        return segmenter.process(Frame(images[index % len(images)], index * 10**8)).labels

    jobs = {"Plain torch DINOv2-S at 448x336, tokens only": partial(backbone.embed, images[0])}
    for class_count, segmenter in segmenters.items():
        jobs[f"One image, {class_count} classes"] = lambda segmenter=segmenter: segmenter.segment(images[0]).labels
        jobs[f"A stream, {class_count} classes"] = partial(label_frame, segmenter)
    times = measure_interleaved_ms(jobs, 9, 6)
    reference_ms = next(iter(times.values()))
    print_table(("640x480 to labels", "ms", "Speed-up"), [(name, ms, reference_ms / ms) for name, ms in times.items()])


MODES = {"accuracy": measure_accuracy, "unknown": measure_unknown, "flicker": measure_flicker, "speed": measure_speed}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--patches", type=int, help="the setting segmentation_patches")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        MODES[arguments.mode](Path(temporary_directory), arguments.patches)
