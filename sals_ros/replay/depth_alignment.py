"""Alignment of a teacher's camera with a new sensor by the depth, calibrations and transforms of a bag."""

from functools import partial
from pathlib import Path

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import get_shape, is_same_frame_id
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.bags.deserialization import IMAGE_TYPES
from sals_ros.io.bags.reader import Bag
from sals_ros.io.extrinsics_files import read_extrinsics
from sals_ros.io.recording import BagFrame
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.reprojection import reproject_labels
from sals_ros.replay import depth_sources
from sals_ros.replay.trajectory import parse_row_pose
from sals_ros.replay.transform_tree import TransformTree, select_tf_topics
from sals_ros.segmentation.drmn.training.bag_pairing import MAX_STAMP_OFFSET_SECONDS, UnusablePairError, Warp
from sals_ros.segmentation.drmn.training.dataset import UNOBSERVED


class DepthAlignment:
    """Serves one pass over the bag. Each pair of arguments is (the teacher's, the new sensor's)."""

    def __init__(
        self,
        bag: Bag,
        topics: tuple[str, str],
        depth_topic: str,
        extrinsics_path: Path | None,
        settings: LocatorSettings,
    ) -> None:
        self._depth_topic = bag.select_topic(depth_topic, IMAGE_TYPES, "depth_topic")
        self._frame_ids = [depth_sources.read_frame_id(bag, topic) for topic in topics]
        depth_frame_id = depth_sources.read_frame_id(bag, self._depth_topic)
        matches = [is_same_frame_id(depth_frame_id, frame_id) for frame_id in self._frame_ids]
        if not any(matches):
            raise SalsError(
                f"{self._depth_topic} has the frame '{depth_frame_id}', but the teacher has '{self._frame_ids[0]}' "
                f"and the sensor '{self._frame_ids[1]}'; use depth that is aligned with one of them"
            )
        self._is_teacher_depth = not matches[1]
        self._read_depth = depth_sources.open_depth_topic(bag, self._depth_topic, None)
        self._camera_readers = [
            depth_sources.open_camera_info_topic(bag, select_calibration_topic(bag, topic, settings), topic, settings)
            for topic in topics
        ]
        self._transforms: Pose | TransformTree
        if extrinsics_path:
            self._transforms = parse_row_pose(read_extrinsics(extrinsics_path))
        else:
            self._transforms = TransformTree(bag, select_tf_topics(bag, topics[1]))

    def build_warp(self, teacher_frame: BagFrame, frame: BagFrame) -> Warp:
        cameras = (self._camera_readers[0](teacher_frame), self._camera_readers[1](frame))
        for camera, image in zip(cameras, (teacher_frame.image, frame.image), strict=True):
            camera.check_image_shape(get_shape(image))
        depth_frame = teacher_frame if self._is_teacher_depth else frame
        teacher_pose = self._look_up_teacher_pose(frame)
        try:
            depth, depth_stamp = self._read_depth(0, depth_frame)
        except SalsError as error:
            raise UnusablePairError(str(error)) from error
        if (offset := abs(depth_stamp - depth_frame.stamp) / 1e9) > MAX_STAMP_OFFSET_SECONDS:
            raise UnusablePairError(f"the nearest stamp on {self._depth_topic} is {offset:.2f} s from the image's")
        with add_error_context(self._depth_topic):
            cameras[0 if self._is_teacher_depth else 1].check_image_shape(get_shape(depth))
        return partial(
            reproject_labels,
            shape=get_shape(frame.image),
            cameras=cameras,
            source_pose=teacher_pose,
            depth=depth,
            is_source_depth=self._is_teacher_depth,
            fill_value=UNOBSERVED,
        )

    def _look_up_teacher_pose(self, frame: BagFrame) -> Pose:
        if isinstance(self._transforms, Pose):
            return self._transforms
        teacher_frame_id, frame_id = self._frame_ids
        self._transforms.advance(frame.record_time)
        if not self._transforms.are_connected(frame_id, teacher_frame_id):
            raise UnusablePairError(
                f"TF does not connect '{teacher_frame_id}' with '{frame_id}'; "
                "set extrinsics to a file with the teacher's pose in the sensor's optical frame"
            )
        try:
            return self._transforms.look_up_pose(frame_id, teacher_frame_id, frame.stamp)
        except SalsError as error:
            raise UnusablePairError(str(error)) from error


def select_calibration_topic(bag: Bag, image_topic: str, settings: LocatorSettings) -> str:
    try:
        return depth_sources.select_camera_info_topic(
            bag, None, image_topic, settings.model_copy(update={"depth_is_aligned": False})
        )
    except SalsError as error:
        raise SalsError(
            f"reprojection needs one CameraInfo topic with the frame_id of {image_topic}, in its namespace; "
            f"record it in {bag.path}, or use a homography"
        ) from error
