"""A depth sensor that learns from taught classes, on a bag of NYU's training frames."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.drmn_data import NYU, score_nyu_sensor, train_sensor
from benchmarks.report import print_table
from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.mask import Mask
from sals_ros.core.settings import Settings, load_settings
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.labeled_images import Example
from sals_ros.io.message_decoding import to_rgb
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.segmentation.drmn.training.bag_examples import PairedBag
from sals_ros.segmentation.drmn.training.teachers import ClassTeacher

MAX_REGIONS_PER_CLASS = 20
MIN_REGION_AREA_FRACTION = 0.02


def teach_classes(settings: Settings) -> None:
    """Teach each class, in id order, from its largest component in up to `MAX_REGIONS_PER_CLASS` training images."""
    regions_by_class: dict[str, list[tuple[np.ndarray, Mask]]] = {name: [] for name in NYU.class_names[1:]}
    for _, pixels, labels in NYU.load_examples("train", "rgb"):
        image = to_rgb(*pixels)
        for class_id in set(np.unique(labels).tolist()) - {UNLABELED}:
            _, components, stats, _ = cv2.connectedComponentsWithStats((labels == class_id).view(np.uint8))
            mask = Mask.from_array(components == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())
            if mask and mask.area > MIN_REGION_AREA_FRACTION * labels.size:
                regions_by_class[NYU.class_names[class_id]].append((image, mask))
    recogniser = Recogniser(settings)
    for name, regions in regions_by_class.items():
        recogniser.teach_regions(name, regions[:: math.ceil(len(regions) / MAX_REGIONS_PER_CLASS)])


def write_training_bag(path: Path) -> None:
    """Write the training images to /rgb and /depth, with one stamp per pair."""
    with BagWriter(path) as bag:
        for modality in ("rgb", "depth"):
            for seconds, (image_path, _) in enumerate(NYU.list_pairs("train", modality), 1):
                header = bag.build_header(seconds * 10**9, "camera")
                bag.write_compressed_image(f"/{modality}", header, "", image_path.read_bytes())


def generate_taught_examples(directory: Path) -> Iterator[Example]:
    settings = load_settings(store=str(directory / "classes.sqlite3"))
    if not settings.store_path.exists():
        teach_classes(settings)
    if not (directory / "bag").exists():
        write_training_bag(directory / "bag")
    frame_count = len(NYU.list_pairs("train", "depth"))
    yield from PairedBag(directory / "bag", "/depth", "/rgb", None, frame_count).generate_examples(
        ClassTeacher(settings)
    )


def measure_teaching(directory: Path, supervised_path: Path) -> None:
    student_path = directory / "taught.safetensors"
    train_sensor(student_path, "depth", generate_taught_examples(directory))
    expected = score_nyu_sensor(supervised_path, "depth")
    actual = score_nyu_sensor(student_path, "depth")
    rows = [("True labels", *expected), ("Names", *actual), ("%", *(100 * np.divide(actual, expected)))]
    print_table(("Depth, taught from", "mIoU", "Closed-set mIoU"), rows)
