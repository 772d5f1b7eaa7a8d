"""DRMN's accuracy and speed with default options: python -m benchmarks.drmn [NAME]... [--directory DIRECTORY]"""

import argparse
import tempfile
from collections import defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.drmn_data import MFNET, NYU, get_mious, open_segmenter, score_nyu_sensor, train_sensor
from benchmarks.drmn_speed import measure_inference_speed, measure_training_time
from benchmarks.drmn_teaching import measure_teaching
from benchmarks.report import print_table
from sals_ros.core.class_mask import UNLABELED
from sals_ros.io.labeled_images import Example
from sals_ros.segmentation.drmn.fusion import SensorFusion
from sals_ros.segmentation.drmn.metrics import ConfusionMatrix, SegmentationMetrics
from sals_ros.segmentation.drmn.model_file import DEFAULT_SHARE_COUNT
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED
from sals_ros.segmentation.drmn.training.schedule import Schedule

NYU_MODALITIES = ("rgb", "depth")
MFNET_MODALITIES = ("rgb", "thermal")
UNLABELED_CLASSES = ("bed", "chair", "picture")  # in the training frames, as regions that nobody named
UNOBSERVED_CLASSES = ("table", "window")  # excluded from every loss, as if the training frames lacked them


def train_full_model(directory: Path) -> Path:
    """Return a full file whose first sensor is NYU's colour, and whose last is its depth.

    The sensors between them train for one step, only to claim their shares.
    """
    path = directory / "nyu.safetensors"
    train_sensor(path, "rgb", NYU.load_examples("train", "rgb"))
    for number in range(2, DEFAULT_SHARE_COUNT):
        train_sensor(path, f"sensor{number}", islice(NYU.load_examples("train", "rgb"), 2), 32, Schedule(1, 2))
    train_sensor(path, "depth", NYU.load_examples("train", "depth"))
    return path


def measure_accuracy(directory: Path) -> None:
    path = train_full_model(directory)
    rows = [(modality, *score_nyu_sensor(path, modality)) for modality in NYU_MODALITIES]
    print_table(("NYU", "mIoU", "Closed-set mIoU"), rows)


def measure_capacity(directory: Path) -> None:
    """Compare with networks that own every mapped weight. Closed-set scores leave out the thresholds' noise."""
    shared_path = train_full_model(directory)
    rows = []
    for modality in NYU_MODALITIES:
        own_path = directory / f"own_{modality}.safetensors"
        train_sensor(own_path, modality, NYU.load_examples("train", modality), shares=1)
        shared, own = (score_nyu_sensor(path, modality)[1] for path in (shared_path, own_path))
        rows.append((modality, shared, own, 100 * shared / own))
    print_table(("Closed-set mIoU", f"One of {DEFAULT_SHARE_COUNT}", "Its own file", "%"), rows)
    print(f"The shared file has {shared_path.stat().st_size / 1e6:.0f} MB")


def remove_classes(example: Example) -> Example:
    labels = example.labels.astype(np.int16)
    for names, value in ((UNLABELED_CLASSES, UNLABELED), (UNOBSERVED_CLASSES, UNOBSERVED)):
        labels[np.isin(labels, [NYU.class_names.index(name) for name in names])] = value
    return example._replace(labels=labels)


def measure_unknown(directory: Path) -> None:
    """The cost is measured on the remaining classes' pixels, so rejecting a left-out class cannot offset it."""
    path = directory / "unknown.safetensors"
    train_sensor(path, "rgb", map(remove_classes, NYU.load_examples("train", "rgb")))
    segmenter = open_segmenter(path, "rgb")
    metrics = SegmentationMetrics(len(NYU.class_names))
    all_classes = ConfusionMatrix(len(NYU.class_names))
    for example in NYU.load_examples("val", "rgb"):
        segmentation = segmenter(example.image)
        remaining_labels = remove_classes(example).labels
        metrics.add(np.where(remaining_labels == UNOBSERVED, UNLABELED, remaining_labels), segmentation)
        all_classes.add(example.labels, segmentation.labels)
    rows = []
    for names in (UNLABELED_CLASSES, UNOBSERVED_CLASSES):
        for group in (*([name] for name in names), names):
            counts = all_classes.counts[[NYU.class_names.index(name) for name in group]]
            rows.append((", ".join(group), 100 * counts[:, -1].sum() / counts.sum()))
    rows.append(("The remaining classes", 100 * metrics.compute_unknown_fraction()))
    print_table(("Pixels of", "% unknown"), rows)
    print("The remaining classes' mIoU is {:.1f}, and {:.1f} in a closed set".format(*get_mious(metrics)))


def measure_fusion(directory: Path) -> None:
    path = directory / "mfnet.safetensors"
    for modality in MFNET_MODALITIES:
        examples = MFNET.load_examples("train", modality)
        train_sensor(path, modality, examples, void_id=MFNET.void_id, class_names=MFNET.class_names)
    segmenters = {modality: open_segmenter(path, modality) for modality in MFNET_MODALITIES}
    fusion = SensorFusion([segmenter.sensor for segmenter in segmenters.values()])
    metrics: dict[str, dict[str, SegmentationMetrics]] = defaultdict(
        lambda: defaultdict(lambda: SegmentationMetrics(len(MFNET.class_names)))
    )
    black_results = {}
    for examples in zip(*(MFNET.load_examples("val", modality) for modality in MFNET_MODALITIES), strict=True):
        images = {modality: example.image for modality, example in zip(MFNET_MODALITIES, examples, strict=True)}
        results = {modality: segmenters[modality](image) for modality, image in images.items()}
        outputs = results | {"Fused": fusion.fuse_segmentations(results)}
        for modality, (pixels, encoding) in images.items():
            if modality not in black_results:
                black_results[modality] = segmenters[modality]((np.zeros_like(pixels), encoding))
            with_black = results | {modality: black_results[modality]}
            outputs[f"Fused, {modality} black"] = fusion.fuse_segmentations(with_black)
        period = "night" if Path(examples[0].source).stem.endswith("N") else "day"
        for name, segmentation in outputs.items():
            for subset in ("all", period):
                metrics[name][subset].add(examples[0].labels, segmentation)
    rows = [
        (name, *get_mious(subsets["all"]), get_mious(subsets["day"])[0], get_mious(subsets["night"])[0])
        for name, subsets in metrics.items()
    ]
    print_table(("MFNet", "mIoU", "Closed-set mIoU", "Day", "Night"), rows)


BENCHMARKS = {
    "accuracy": measure_accuracy,
    "capacity": measure_capacity,
    "teaching": lambda directory: measure_teaching(directory, train_full_model(directory)),
    "fusion": measure_fusion,
    "unknown": measure_unknown,
    "training-time": measure_training_time,
    "speed": measure_inference_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(BENCHMARKS), help="by default, all")
    parser.add_argument("--directory", type=Path, help="keeps the trained models, and reuses those that it holds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.directory or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or BENCHMARKS:
            BENCHMARKS[name](directory)


if __name__ == "__main__":
    main()
