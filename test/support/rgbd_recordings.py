"""Small RGB-D recordings of a robot that drives towards a box, as a bag and as a directory."""

import json
from functools import cache

import numpy as np
from scenes import save_image
from scipy.spatial.transform import Rotation

from sals_ros.demo import messages
from sals_ros.demo.renderer import Rig, make_camera, render_rgbd
from sals_ros.demo.world import Scene, make_box
from sals_ros.io.bags.writer import BagWriter
from sals_ros.mapping.pose import Pose

RIG = Rig(make_camera(160, 120), height=0.9, pitch=50, noise=0, dropout=0)
SCENE = Scene("gravel", (make_box(2.4, surface="cardboard"),))
FRAME_COUNT = 6
STEP_METERS = 0.3
STEP_SECONDS = 0.5


@cache
def render_frames(rig=RIG):
    poses = [Pose.from_planar(STEP_METERS * index) for index in range(FRAME_COUNT)]
    return [render_rgbd(SCENE, rig, pose, STEP_SECONDS * index) for index, pose in enumerate(poses)]


def write_rgbd_bag(path, edit_messages=lambda bag, frame, by_topic: None, rig=RIG):
    """Write each frame's camera messages and odometry, after `edit_messages`. The mounting is on /tf_static."""
    with BagWriter(path) as bag:
        frames = render_frames(rig)
        mounting = (messages.GROUND_FRAME, messages.CAMERA_FRAME, rig.get_camera_pose())
        bag.write("/tf_static", messages.build_tf_message(bag, frames[0].stamp, *mounting))
        for frame in frames:
            by_topic = messages.build_camera_messages(bag, frame.stamp, frame.render_image(), frame.depth, rig.camera)
            by_topic[messages.ODOM_TOPIC] = messages.build_odometry_message(bag, frame.stamp, frame.odometry_pose)
            edit_messages(bag, frame, by_topic)
            for topic, message in by_topic.items():
                bag.write(topic, message)
    return path


def format_pose(pose):
    return " ".join(f"{value:.6f}" for value in (*pose.translation, *Rotation.from_matrix(pose.rotation).as_quat()))


def write_rgbd_directory(path, get_stem=lambda index, frame: f"{index:03}"):
    """Write images/, depth/, camera.json, and poses.txt with a name and a timestamp on each line."""
    lines = []
    for index, frame in enumerate(render_frames()):
        stem = get_stem(index, frame)
        save_image(path / f"images/{stem}.png", frame.render_image())
        save_image(path / f"depth/{stem}.png", np.rint(1000 * frame.depth).astype(np.uint16))
        lines.append(f"{stem} {frame.stamp / 1e9:.3f} {format_pose(frame.odometry_pose @ frame.camera_pose)}\n")
    (path / "poses.txt").write_text("".join(lines))
    values = (*RIG.camera.focal_length, *RIG.camera.principal_point)
    (path / "camera.json").write_text(json.dumps(dict(zip(("fx", "fy", "cx", "cy"), values, strict=True))))
    return path
