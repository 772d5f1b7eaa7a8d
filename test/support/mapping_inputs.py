"""Cameras, masks, objects and a simulated robot for the mapping tests."""

import numpy as np
from scenes import SHAPE

from benchmarks.terrain_scenes import build_policy, segment_truth
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.settings import LocatorSettings
from sals_ros.demo.renderer import Rig, make_camera, render_rgbd
from sals_ros.demo.world import Scene
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain_mapper import TerrainMapper
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy

CAMERA = CameraModel(SHAPE, (525, 525), (320, 240))
FISHEYE_CAMERA = CameraModel((200, 200), (45, 45), (100, 100), (0.08, 0.01, 0, 0), is_fisheye=True)
SMALL_RIG = Rig(make_camera(320, 240))


def make_mask(region=np.s_[:]):
    pixels = np.zeros(SHAPE, bool)
    pixels[region] = True
    return Mask.from_array(pixels)


def make_known_object(label, region=np.s_[:], class_id=1):
    return SeenObject(1, State.KNOWN, make_mask(region), class_id, label)


def make_unknown_object(region=np.s_[:]):
    return SeenObject(1, State.UNKNOWN, make_mask(region))


def make_policy(terrain_file="", chosen_gait="", name="stones"):
    """Return a policy that has both class lists, with the single class id 1."""
    policy = TraversabilityPolicy(TerrainTable.read(str(terrain_file)))
    policy.set_classes([(1, name, chosen_gait)])
    policy.set_merged_classes([])
    return policy


class SimulatedRobot:
    """Feeds a `TerrainMapper` with rendered frames at 10 Hz. The mapper is given the nominal mounting."""

    def __init__(self, rig=SMALL_RIG, has_odometry=True, **settings):
        self.rig = rig
        self.has_odometry = has_odometry
        self.policy = build_policy()
        self.mapper = TerrainMapper(LocatorSettings(**settings), self.policy)
        self.seconds = 0.0
        self.frame = None

    def observe(self, *elements, x=0.0, yaw=0.0, has_labels=True, frame_count=1):
        """Add frames of a gravel floor with `elements`, and return the terrain."""
        for _ in range(frame_count):
            self.seconds += 0.1
            pose = Pose.from_planar(x, 0, yaw)
            self.frame = frame = render_rgbd(Scene("gravel", elements), self.rig, pose, self.seconds)
            odometry_pose = pose if self.has_odometry else None
            self.mapper.add_depth(frame.stamp, frame.depth, self.rig.camera, self.rig.get_camera_pose(), odometry_pose)
            if has_labels:
                self.mapper.add_segmentation(frame.stamp, segment_truth(frame.truth))
        return self.mapper.get_terrain()

    def drive(self, *elements, distance, step=0.1):
        """Drive from the origin along x, and return the terrain at each step."""
        return [self.observe(*elements, x=x) for x in np.arange(0, distance + step / 2, step)]

    def get_cost(self, x, y=0.0):
        costmap = self.mapper.get_costmap()
        column, row = ((np.array([x, y]) - costmap.origin) // costmap.resolution).astype(int)
        return costmap.costs[row, column]
