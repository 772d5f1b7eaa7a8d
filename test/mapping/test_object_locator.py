"""The localization stage with complete and with missing inputs."""

import math

import numpy as np
import pytest
from mapping_inputs import CAMERA, make_known_object
from scenes import render_plane_depth

from sals_ros.core.errors import SalsError
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.object_locator import ObjectLocator

FLOOR_DEPTH = render_plane_depth(40)
FLOOR_DISTANCE = np.median(FLOOR_DEPTH[200:])
STONES = make_known_object("stones", np.s_[200:])


def raise_unavailable():
    raise SalsError("unavailable")


def locate_floor(get_depth=lambda: FLOOR_DEPTH, get_camera_model=lambda: CAMERA):
    return ObjectLocator().process_frame([STONES], get_depth, get_camera_model)


def test_complete_inputs_give_positions():
    result = locate_floor()
    assert result.sensor_error == ""
    assert np.isfinite(result.located_objects[0].location.centroid).all()


def test_point_cloud_has_mask_resolution_and_labels():
    cloud = locate_floor(get_depth=lambda: FLOOR_DEPTH[::2, ::2]).build_point_cloud({})
    assert cloud.shape == FLOOR_DEPTH.shape
    assert cloud["label"][[0, 300], 0].tolist() == [255, 1]


@pytest.mark.parametrize(
    ("get_depth", "expected_reason"),
    [(raise_unavailable, "unavailable"), (lambda: FLOOR_DEPTH[:360], "not aligned")],
)
def test_unusable_depth_gives_no_distance(get_depth, expected_reason):
    result = locate_floor(get_depth=get_depth)
    assert math.isnan(result.located_objects[0].location.distance)
    assert expected_reason in result.sensor_error


@pytest.mark.parametrize(
    ("get_camera_model", "expected_reason"),
    [(raise_unavailable, "unavailable"), (lambda: CameraModel((360, 640), (525, 525), (320, 180)), "camera_info")],
)
def test_unusable_camera_model_gives_only_distance(get_camera_model, expected_reason):
    result = locate_floor(get_camera_model=get_camera_model)
    location = result.located_objects[0].location
    assert location.distance == pytest.approx(FLOOR_DISTANCE, rel=0.02)
    assert np.isnan(location.centroid).all()
    assert expected_reason in result.sensor_error
