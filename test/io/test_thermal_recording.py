"""A recording has one 8-bit mapping for all its frames."""

import cv2
import numpy as np
import pytest
from scenes import write_bag

from sals_ros.io.recording import open_recording


def write_image_directory(path, images):
    path.mkdir()
    for index, image in enumerate(images):
        cv2.imwrite(path / f"{index}.png", image)
    return path


def write_image_bag(path, images):
    return write_bag(path, {"/lwir": [(seconds, "", image) for seconds, image in enumerate(images, 1)]})


@pytest.mark.parametrize("write_recording", [write_image_directory, write_image_bag])
def test_a_hot_object_does_not_change_other_pixels(write_recording, tmp_path):
    background = np.random.default_rng(0).integers(29000, 29400, (60, 80), np.uint16)
    with_object = background.copy()
    with_object[:20, :20] = 32000
    path = write_recording(tmp_path / "thermal", [background, with_object])
    before, after = (frame.image for _, frame in open_recording(path))
    np.testing.assert_array_equal(after[20:], before[20:])
