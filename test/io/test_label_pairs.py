"""Pairing of images with label images."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.io.label_pairs import find_pairs


def create_files(directory, patterns):
    directory.mkdir()
    for pattern in patterns:
        for index in (1, 2, 10):
            (directory / f"{pattern.format(index)}.png").touch()
    return directory


@pytest.mark.parametrize(
    ("image_pattern", "label_patterns"),
    [
        ("a_{}_leftImg8bit", ["a_{}_gtFine_labelIds", "a_{}_gtFine_color", "a_{}_gtFine_instanceIds"]),
        ("a{}", ["a{}_L"]),
        ("a{}", ["a{}_drivable_id"]),
        ("img_{}", ["mask_{}"]),
        ("{}_sat", ["{}_mask"]),
    ],
)
def test_pairing_ignores_role_affixes(tmp_path, image_pattern, label_patterns):
    pairs = find_pairs(create_files(tmp_path / "i", [image_pattern]), create_files(tmp_path / "l", label_patterns))
    expected = [(image_pattern.format(index), label_patterns[0].format(index)) for index in (1, 2, 10)]
    assert [(image.stem, label.stem) for image, label in pairs] == expected


@pytest.mark.parametrize("label_patterns", [["day{}_labelIds", "day{}_labelTrainIds"], ["night{}"]])
def test_ambiguous_pairing_is_rejected(tmp_path, label_patterns):
    with pytest.raises(SalsError, match="same stem"):
        find_pairs(create_files(tmp_path / "i", ["day{}"]), create_files(tmp_path / "l", label_patterns))
