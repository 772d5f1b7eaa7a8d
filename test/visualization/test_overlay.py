import numpy as np
import pytest

from sals_ros.core.mask import Box, Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.mapping.traversability import Gait
from sals_ros.visualization.overlay import draw_overlay

SQUARE = np.ones((160, 160), bool)
OBJECTS = [
    SeenObject(1, State.KNOWN, Mask(Box(0, 200, 160, 360), SQUARE, (480, 640)), 1, "Gärten " * 14),
    SeenObject(2, State.UNKNOWN, Mask(Box(480, 200, 640, 360), SQUARE, (480, 640))),
    SeenObject(3, State.LOST),
]


@pytest.fixture
def image():
    return np.full((240, 320, 3), 128, np.uint8)


@pytest.mark.parametrize(("x", "channel"), [(40, "G"), (280, "R"), (160, "B")], ids=["known", "unknown", "background"])
def test_region_is_tinted_by_state(image, x, channel):
    assert draw_overlay(image, OBJECTS)[140, x].argmax() == "RGB".index(channel)


def test_known_class_is_styled_by_its_gait(image):
    walkable = Gait(name="normal", walkable=True, step_length=0.2, speed=0.3)
    cases = ({}, {1: walkable}, {1: Gait(name="avoid", walkable=False)}, {7: walkable})
    plain, allowed, forbidden, without_gait = (
        draw_overlay(image, OBJECTS, gaits=case)[110:170, 10:70] for case in cases
    )
    assert (allowed == plain).all()
    assert [np.median(region, (0, 1)).argmax() for region in (allowed, forbidden, without_gait)] == [1, 0, 2]
    assert [region.max(2).min() < 60 for region in (allowed, forbidden, without_gait)] == [False, True, False]


def test_gaze_point_has_a_white_cross(image):
    assert draw_overlay(image, OBJECTS, gaze=(160, 30))[30, 160].tolist() == [255, 255, 255]


def test_input_image_is_not_modified(image):
    draw_overlay(image, OBJECTS, gaze=(160, 30))
    assert (image == 128).all()
