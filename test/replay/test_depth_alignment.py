"""Reprojection of a teacher's labels, in a bag of two cameras that see a board in front of a wall."""

from functools import partial

import cv2
import numpy as np
import pytest

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import LocatorSettings
from sals_ros.demo.messages import CAMERA_INFO_TOPIC, build_camera_messages, build_tf_message, encode_png
from sals_ros.io.bags.writer import BagWriter
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose
from sals_ros.replay.depth_alignment import DepthAlignment
from sals_ros.segmentation.drmn.training.bag_examples import PairedBag
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED

CAMERAS = {
    "color": CameraModel((120, 160), (120, 120), (79.5, 59.5)),
    "ir": CameraModel((96, 128), (80, 80), (63.5, 47.5)),
}
POSES = {"color": Pose.from_planar(), "ir": Pose(cv2.Rodrigues(np.array([0, -0.1, 0]))[0], np.array([0.25, 0, 0]))}
TEACHER_POSE = POSES["ir"].invert()
WALL_ID = 1
BOARD_ID = 2


def render_view(name):
    """Return the labels, the depth and the points in the colour camera's frame."""
    camera = CAMERAS[name]
    pose = POSES[name]
    rays = camera.get_rays(camera.shape) @ pose.rotation.T
    is_board = (np.abs(pose.translation + rays / rays[..., 2:])[..., :2] < 0.25).all(2)
    depth = np.where(is_board, 1, 3) / rays[..., 2]
    return np.where(is_board, BOARD_ID, WALL_ID).astype(np.uint8), depth, pose.translation + rays * depth[..., None]


class IdentityTeacher:
    classes = ("", "wall", "board")

    def __call__(self, image):
        return image[0]


def write_bag(path, has_tf=True, depth_delay=0):
    with BagWriter(path) as bag:
        stamp = 10**9
        if has_tf:
            bag.write("/tf_static", build_tf_message(bag, stamp, "color", "ir", POSES["ir"]))
        for name, camera in CAMERAS.items():
            labels, depth, _ = render_view(name)
            header = bag.build_header(stamp, name)
            info = build_camera_messages(bag, stamp, np.dstack([labels] * 3), depth, camera)[CAMERA_INFO_TOPIC]
            info.header = header
            bag.write(f"/{name}/camera_info", info)
            bag.write_compressed_image(f"/{name}/image", header, "png", encode_png(labels))
            depth_png = encode_png(np.rint(1000 * depth).astype(np.uint16))
            bag.write_compressed_image(f"/{name}/depth", bag.build_header(stamp + depth_delay, name), "png", depth_png)
    return path


def transfer_labels(bag_path, depth_topic="/ir/depth", extrinsics_path=None):
    alignment = partial(
        DepthAlignment, depth_topic=depth_topic, extrinsics_path=extrinsics_path, settings=LocatorSettings()
    )
    (example,) = PairedBag(bag_path, "/ir/image", "/color/image", alignment, 9).generate_examples(IdentityTeacher())
    return example.labels


@pytest.mark.parametrize("depth_topic", ["/ir/depth", "/color/depth"])
def test_labels_follow_parallax_and_occlusion(tmp_path, depth_topic):
    labels = transfer_labels(write_bag(tmp_path / "bag"), depth_topic)
    expected, _, points = render_view("ir")
    tangents = np.abs(points[..., :2] / points[..., 2:])
    is_hidden = (expected == WALL_ID) & (tangents < 0.25).all(2)
    is_outside = (tangents > (80 / 120, 60 / 120)).any(2)
    assert (labels[is_hidden] == UNOBSERVED).mean() > 0.85
    assert (labels[is_outside] == UNOBSERVED).mean() > 0.95
    for class_id in (WALL_ID, BOARD_ID):
        assert (labels[(expected == class_id) & ~is_hidden & ~is_outside] == class_id).mean() > 0.95


def test_extrinsics_file_replaces_tf(tmp_path):
    np.savetxt(tmp_path / "pose.txt", np.column_stack([TEACHER_POSE.rotation, TEACHER_POSE.translation]))
    actual = transfer_labels(write_bag(tmp_path / "plain", has_tf=False), extrinsics_path=tmp_path / "pose.txt")
    assert (actual == transfer_labels(write_bag(tmp_path / "bag"))).mean() > 0.999


@pytest.mark.parametrize(
    ("bag_options", "cause"),
    [({"has_tf": False}, "TF does not connect 'color' with 'ir'"), ({"depth_delay": 10**8}, "is 0.10 s from")],
)
def test_missing_input_is_named(tmp_path, bag_options, cause):
    with pytest.raises(SalsError, match=cause):
        transfer_labels(write_bag(tmp_path / "bag", **bag_options))


def test_incomplete_extrinsics_are_refused(tmp_path):
    (tmp_path / "pose.txt").write_text("0.1 0 0")
    with pytest.raises(SalsError, match="holds 3 numbers"):
        transfer_labels(write_bag(tmp_path / "bag"), extrinsics_path=tmp_path / "pose.txt")
