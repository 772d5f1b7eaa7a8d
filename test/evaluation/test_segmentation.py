import numpy as np
import pytest

from sals_ros.core.errors import SalsError
from sals_ros.evaluation.segmentation import SegmentationMetrics
from sals_ros.io.class_lists import group_class_ids

IDS_BY_NAME = group_class_ids(["Unlabelled", "Road", "road", "tree", "car"], None)
TAUGHT_NAMES = {7: "road", 300: "tree"}


def test_the_summary_of_a_small_image():
    metrics = SegmentationMetrics(IDS_BY_NAME, TAUGHT_NAMES, ["ROAD"])
    truth = np.array([[0, 255, 1, 1, 2, 2, 3, 3, 4, 4]], np.uint8)
    prediction = np.array([[7, 7, 7, 7, 7, 0, 300, 300, 7, 0]], np.uint16)
    assert metrics.add_image(truth, prediction) == 2 / 8
    summary = metrics.compute_summary()
    assert {name: entry["iou"] for name, entry in summary["classes"].items()} == {"Road": 0.6, "tree": 1, "car": None}
    assert summary["miou"] == 0.8
    assert summary["unknown"] == 2 / 8
    assert summary["untaught_called_unknown"] == 1 / 2
    assert summary["hazard_called_ground"] == 1 / 4
    assert summary["ground_kept"] == 3 / 4


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ((TAUGHT_NAMES, ["raod"]), "'raod' is neither"),
        ((TAUGHT_NAMES, ["road"], ["Road"]), "both ground and a hazard"),
        (({1: "mug"},), "none of the classes is taught.*mug"),
    ],
)
def test_inconsistent_names_are_rejected(arguments, expected_error):
    with pytest.raises(SalsError, match=expected_error):
        SegmentationMetrics(IDS_BY_NAME, *arguments)
