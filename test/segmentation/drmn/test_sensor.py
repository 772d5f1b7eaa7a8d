import pytest
from rooms import render_room

from sals_ros.segmentation.drmn.sensor import infer_kind


@pytest.mark.parametrize(
    ("name", "source", "expected_kind"),
    [
        ("front", "colour", "colour"),
        ("gray", "colour", "grey"),
        ("tof", "depth", "depth"),
        ("lwir", "thermal", "thermal"),
    ],
)
def test_kind_is_inferred_from_name_and_pixels(name, source, expected_kind):
    assert infer_kind(name, (render_room(0)[source], "generic")) == expected_kind
