import numpy as np
import pytest
from PIL import Image
from rooms import render_room

from sals_ros.io.class_lists import read_class_names
from sals_ros.io.labeled_images import Example
from sals_ros.io.labels import read_labels
from sals_ros.segmentation.drmn.training.dataset import SensorDataset

LABELS = render_room(0)["labels"]


def build_palette_image():
    image = Image.fromarray(LABELS).convert("P")
    image.putpalette([200, 10, 30, 5, 99, 7] * 2)
    return image


@pytest.mark.parametrize(
    "image",
    [build_palette_image(), Image.fromarray(LABELS).convert("RGBA"), Image.fromarray(LABELS.astype(np.uint16))],
    ids=["palette", "rgba", "16-bit"],
)
def test_label_image_modes_give_the_same_ids(image, tmp_path):
    image.save(tmp_path / "labels.png")
    assert np.array_equal(read_labels(tmp_path / "labels.png"), LABELS)


def test_class_names_with_bom_crlf_and_extra_spaces(tmp_path):
    (tmp_path / "names").write_bytes("\ufeffvoid \r\ncafé  table\r\n\r\n".encode())
    assert read_class_names(tmp_path / "names") == ["void", "café table"]


def test_validation_split_is_four_contiguous_runs():
    pixels = np.zeros((32, 32), np.uint8)
    dataset = SensorDataset.from_examples([Example("", (pixels, "mono8"), pixels)] * 80, "grey", None, 32)
    training_indices, validation_indices = dataset.split_indices()
    assert validation_indices.tolist() == [9, 10, 29, 30, 49, 50, 69, 70]
    assert sorted([*training_indices, *validation_indices]) == list(range(80))
