"""Object positions from masks and depth."""

import math

import cv2
import numpy as np
import pytest
from mapping_inputs import CAMERA, FISHEYE_CAMERA, make_mask
from scenes import SHAPE

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.demo.scene import render_frame
from sals_ros.io.depth import convert_to_meters
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.localization import locate_mask

INVALID_REGION = np.s_[230:250, 300:310]


@pytest.fixture
def noisy_depth():
    """Return an object at 1 m, with invalid pixels and outliers, in front of a wall at 5 m."""
    depth = np.full(SHAPE, 5, np.float32)
    depth[202:278, 282:358] = 1
    depth[INVALID_REGION] = (np.nan, np.inf, -np.inf, 0, -1) * 2
    depth[220, 330:333] = 0.1
    return depth


@pytest.mark.parametrize("frame_index", range(30, 50, 2))
def test_positions_on_demo_ground_are_within_two_percent(frame_index):
    frame = render_frame(frame_index)
    rng = np.random.default_rng(frame_index)
    mask = Mask.from_array(frame.truth == frame.truth[240, 320])
    millimeters = np.where(rng.random(SHAPE) < 0.3, 0, np.rint(frame.depth * 1000)).astype(np.uint16)
    location = locate_mask(mask, convert_to_meters(millimeters), CAMERA)
    points = (CAMERA.get_rays(SHAPE) * frame.depth[..., None])[mask.to_array()]
    assert location.distance == pytest.approx(np.median(points[:, 2]), rel=0.02)
    assert np.linalg.norm(location.centroid - points.mean(0)) < 0.02 * location.distance
    assert np.linalg.norm(location.nearest_point) == pytest.approx(np.linalg.norm(points, axis=1).min(), rel=0.02)


def test_positions_from_two_views_agree_with_ground_truth_poses(data):
    directory = data / "7scenes_kitchen"
    camera = CameraModel(SHAPE, (585, 585), (320, 240))
    depth_paths = sorted((directory / "depth").iterdir())
    poses = np.loadtxt(directory / "poses.txt", usecols=range(1, 17)).reshape(-1, 4, 4)

    def locate_patch(frame_index, x, y):
        depth = convert_to_meters(cv2.imread(str(depth_paths[frame_index]), cv2.IMREAD_UNCHANGED))
        return locate_mask(make_mask(np.s_[y - 15 : y + 15, x - 15 : x + 15]), depth, camera)

    first_location = locate_patch(0, 315, 315)
    expected = (np.linalg.inv(poses[10]) @ poses[0] @ [*first_location.centroid, 1])[:3]
    second_location = locate_patch(10, *(expected[:2] / expected[2] * 585 + (320, 240)).astype(int))
    assert 0.5 < first_location.distance < 4
    assert np.linalg.norm(second_location.centroid - expected) < 0.05


@pytest.mark.parametrize("stride", [1, 2])
def test_position_is_robust_to_invalid_depth_outliers_and_resolution(noisy_depth, stride):
    mask = make_mask(np.s_[200:280, 280:360])  # overlaps the wall by two pixels
    location = locate_mask(mask, convert_to_meters(noisy_depth[::stride, ::stride]), CAMERA)
    assert location.distance == 1
    assert location.centroid == pytest.approx([0, 0, 1], abs=0.01)
    assert location.nearest_point[2] == pytest.approx(1, abs=0.01)


def test_mask_without_valid_depth_has_no_distance(noisy_depth):
    assert math.isnan(locate_mask(make_mask(INVALID_REGION), convert_to_meters(noisy_depth), CAMERA).distance)


def test_depth_with_another_aspect_ratio_is_rejected(noisy_depth):
    with pytest.raises(SalsError, match="not aligned"):
        locate_mask(make_mask(), noisy_depth[:360], CAMERA)


def test_pixels_behind_fisheye_do_not_affect_centroid():
    depth = np.ones(FISHEYE_CAMERA.shape, np.float32)
    location = locate_mask(Mask.from_array(depth > 0), depth, FISHEYE_CAMERA)
    assert location.centroid[2] == pytest.approx(1)


def test_bounds_enclose_the_surface_without_outliers():
    depth = np.full(CAMERA.shape, 2.1, np.float32)
    depth[200:230, 300:330] = 6
    depth[140:160] = np.linspace(2.6, 2.1, 20)[:, None]
    center, extent = locate_mask(make_mask(np.s_[140:240, 220:420]), depth, CAMERA).bounds
    assert center == pytest.approx((0, -0.24, 2.3), abs=0.04)
    assert extent == pytest.approx((0.85, 0.46, 0.45), abs=0.06)


def test_bounds_are_nan_without_depth():
    assert np.isnan(locate_mask(make_mask(), np.full(CAMERA.shape, np.nan), CAMERA).bounds).all()
