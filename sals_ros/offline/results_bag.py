"""A run's results as a ROS 2 bag, on the topics that the live nodes use."""

import math
from collections.abc import Sequence

import numpy as np

from sals_ros.core.frame import Frame, encode_jpeg, get_shape
from sals_ros.core.objects import SeenObject
from sals_ros.core.settings import LocatorSettings
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.message_decoding import JPEG_FORMAT
from sals_ros.io.rle import encode_rle
from sals_ros.replay.terrain_stage import GroundResult, describe_terrain


def write_results(
    bag: BagWriter, frame: Frame, objects: Sequence[SeenObject], gaze: Sequence[float], overlay: np.ndarray
) -> None:
    header = bag.build_header(frame.stamp, frame.frame_id)
    message_types = bag.message_types
    shape = get_shape(frame.image)
    object_messages = []
    for seen in objects:
        fields = (*shape, encode_rle(seen.mask)) if seen.mask else (0, 0, "")
        mask = message_types["Mask"](*fields, np.array(seen.mask.box if seen.mask else [0] * 4, np.uint32))
        classification = (seen.class_id, seen.label or "", seen.score, seen.unknown_id)
        object_messages.append(message_types["Object"](seen.track_id, int(seen.state), *classification, mask))
    bag.write("/sals/objects", message_types["ObjectArray"](header, object_messages, np.array(gaze, np.float32)))
    bag.write_compressed_image("/sals/overlay/compressed", header, JPEG_FORMAT, encode_jpeg(overlay))


def write_ground_result(bag: BagWriter, frame: Frame, ground: GroundResult, settings: LocatorSettings) -> None:
    message_types = bag.message_types
    fields = {name: math.nan if value is None else value for name, value in describe_terrain(ground.terrain).items()}
    header = bag.build_header(frame.stamp, frame.frame_id)
    valid_until = bag.build_time(ground.valid_until)
    bag.write("/sals/terrain", message_types["Terrain"](header=header, valid_until=valid_until, **fields))

    costmap = ground.costmap
    header = bag.build_header(frame.stamp, settings.odom_frame if ground.has_odometry else settings.ground_frame)
    position = message_types["Point"](*costmap.origin, costmap.robot_pose.translation[2])
    origin = message_types["Pose"](position, message_types["Quaternion"](0, 0, 0, 1))
    info = message_types["MapMetaData"](header.stamp, costmap.resolution, *costmap.costs.shape[::-1], origin)
    bag.write("/sals/ground/costmap", message_types["OccupancyGrid"](header, info, costmap.costs.ravel()))
