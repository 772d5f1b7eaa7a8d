"""Reading of images with their label images."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import format_size
from sals_ros.io.binary_labels import BinaryLabelCheck
from sals_ros.io.image_files import read_pixels
from sals_ros.io.labels import read_labels
from sals_ros.io.message_decoding import Pixels


class Example(NamedTuple):
    source: str  # for error messages
    image: Pixels
    labels: np.ndarray  # HxW integer ids; uint8 from a file


def read_example(image_path: Path, label_path: Path, class_count: int, ignore_id: int | None) -> Example:
    image = read_pixels(image_path)
    labels = read_labels(label_path, class_count, ignore_id, image_path)
    if labels.shape != image[0].shape[:2]:
        raise SalsError(
            f"{label_path} is {format_size(labels.shape)}, but {image_path} is {format_size(image[0].shape)}"
        )
    return Example(str(image_path), image, labels)


def read_examples(
    pairs: Iterable[tuple[Path, Path]], class_count: int, ignore_id: int | None, class_names: Sequence[str] = ()
) -> Iterator[Example]:
    """Yield each pair of image and label paths as an example. A set of 0/255 masks is refused after the last pair."""
    binary_check = BinaryLabelCheck(class_count, ignore_id, class_names)
    for image_path, label_path in pairs:
        example = read_example(image_path, label_path, class_count, ignore_id)
        binary_check.add_labels(example.labels)
        yield example
    binary_check.raise_if_binary()
