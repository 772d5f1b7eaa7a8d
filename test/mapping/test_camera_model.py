"""Back-projection for pinhole and fisheye cameras."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapping_inputs import CAMERA, FISHEYE_CAMERA

from sals_ros.mapping.camera_model import CameraModel

DISTORTED_CAMERA = CameraModel((480, 640), (525, 525), (320, 240), (-0.2, 0, 0.002, -0.001, 0))


@given(st.integers(0, 100), st.integers(0, 100), st.sampled_from([0, 1, 2]), st.floats(-0.2, 0.2))
def test_rays_reproject_with_binning_roi_and_distortion(x_offset, y_offset, binning, k1):
    matrix = np.array([[200.0, 0, 90], [0, 210, 70], [0, 0, 1]])
    info = SimpleNamespace(
        width=180,
        height=140,
        k=matrix.ravel(),
        d=[k1, 0, 0, 0, 0],
        distortion_model="plumb_bob",
        roi=SimpleNamespace(x_offset=x_offset, y_offset=y_offset, width=40, height=20),
        binning_x=binning,
        binning_y=binning,
    )
    camera = CameraModel.from_info(info)
    ray = camera.get_rays(camera.shape)[5, 10]
    pixel = cv2.projectPoints(ray.astype(float), np.zeros(3), np.zeros(3), matrix, np.array(info.d))[0].ravel()
    assert pixel == pytest.approx(np.array([10, 5]) * max(binning, 1) + (x_offset, y_offset), abs=0.05)


def test_fisheye_rays_reproject_up_to_90_degrees():
    rays = FISHEYE_CAMERA.get_rays(FISHEYE_CAMERA.shape)
    rows, columns = np.nonzero(~np.isnan(rays[..., 0]))
    matrix = np.array([[45.0, 0, 100], [0, 45, 100], [0, 0, 1]])
    points = rays[rows, columns, None, :2].astype(float)
    pixels = cv2.fisheye.distortPoints(points, matrix, np.array(FISHEYE_CAMERA.distortion))
    np.testing.assert_allclose(pixels[:, 0], np.column_stack([columns, rows]), atol=0.01)
    assert columns.max() == 188  # 90 degrees is at a radius of 88.9 pixels


@pytest.mark.parametrize("camera", [CAMERA, FISHEYE_CAMERA, DISTORTED_CAMERA])
def test_projection_inverts_the_rays(camera):
    shape = (camera.shape[0] // 4, camera.shape[1] // 4)
    rays = camera.get_rays(shape).reshape(-1, 3)
    indices = np.flatnonzero(np.abs(rays[:, :2]).max(1) < 5)
    assert camera.project_points(*(2 * rays[indices].T), shape).tolist() == indices.tolist()


@pytest.mark.parametrize("point", [(0, 0, -1), (2.2, 0, 1)])
def test_point_behind_or_beside_the_camera_has_no_pixel(point):
    assert DISTORTED_CAMERA.project_points(*np.array([point], float).T, CAMERA.shape).tolist() == [-1]
