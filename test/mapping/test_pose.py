"""Rigid transforms and their interpolation in time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.pose import Pose, PoseBuffer

VECTORS = st.tuples(*[st.floats(-3, 3)] * 3)


def make_buffer(seconds, max_count=100):
    """Return the poses of a robot that moves and turns at unit rates."""
    buffer = PoseBuffer(max_count)
    for time in seconds:
        buffer.add_pose(round(time * 1e9), Pose.from_planar(time, 0, time))
    return buffer


@given(VECTORS, VECTORS)
def test_quaternion_pose_matches_scipy_and_inverts(translation, rotation_vector):
    rotation = Rotation.from_rotvec(rotation_vector)
    pose = Pose.from_quaternion(translation, rotation.as_quat())
    assert np.allclose(pose.rotation, rotation.as_matrix())
    assert np.allclose((pose.invert() @ pose).transform_points(np.eye(3)), np.eye(3))


@pytest.mark.parametrize(("translation", "quaternion"), [((0, 0, 0), (0, 0, 0, 0)), ((np.nan, 0, 0), (0, 0, 0, 1))])
def test_invalid_pose_is_rejected(translation, quaternion):
    with pytest.raises(SalsError, match="not a pose"):
        Pose.from_quaternion(translation, quaternion)


def test_settings_give_the_camera_pose():
    assert Pose.from_settings(LocatorSettings()) is None
    pose = Pose.from_settings(LocatorSettings(camera_height=1, camera_pitch=90, camera_x=0.3, camera_y=0.1))
    assert np.allclose(pose.transform_points(np.array([0, 0, 1])), (0.3, 0.1, 0))


@given(st.floats(1, 1.39))
def test_buffer_interpolates_and_extrapolates(seconds):
    pose = make_buffer([1, 1.2, 1.1]).get_pose(round(seconds * 1e9))
    assert pose.translation[0] == pytest.approx(seconds, abs=1e-4)
    assert pose.yaw == pytest.approx(seconds, abs=1e-4)


@pytest.mark.parametrize(
    ("buffer", "seconds"),
    [
        (make_buffer([]), 1),
        (make_buffer([1, 1.1]), 1.4),
        (make_buffer([1, 3]), 2),
        (make_buffer([5, 5.1, 1]), 5),
        (make_buffer([1, 2, 3], max_count=2), 1),
    ],
    ids=["empty", "stale", "gap", "restart", "evicted"],
)
def test_stamp_without_a_nearby_pose_is_rejected(buffer, seconds):
    with pytest.raises(SalsError, match="pose"):
        buffer.get_pose(round(seconds * 1e9))
