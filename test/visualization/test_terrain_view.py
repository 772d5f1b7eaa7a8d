import math

import numpy as np
import pytest

from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import Costmap
from sals_ros.mapping.traversability import Gait
from sals_ros.visualization.terrain_map import CAMERA_ROW_FRACTION, LETHAL_COLOR, draw_map, format_map
from sals_ros.visualization.terrain_view import STOP_COLOR, WALK_COLOR, draw_terrain_view

SETTINGS = LocatorSettings()
SIDE = 400


def build_costmap(yaw):
    """Return a map with a block 2 m ahead of the robot and 1 m to its left."""
    robot_pose = Pose.from_planar(10, -3, yaw)
    origin = np.array([6.0, -7.0])
    costs = np.zeros((80, 80), np.int8)
    column, row = np.rint((robot_pose.transform_points(np.array([2, 1, 0]))[:2] - origin) / 0.1).astype(int)
    costs[row - 2 : row + 2, column - 2 : column + 2] = 100
    return Costmap(costs, 0.1, origin, robot_pose, robot_pose @ Pose.from_mounting(1, 40, 0))


@pytest.mark.parametrize("yaw", [0, math.pi / 2, -2.5])
def test_map_has_the_heading_upwards(yaw):
    image = draw_map(build_costmap(yaw), 1.0, SETTINGS, SIDE)
    row, column = np.argwhere((image[:-30] == LETHAL_COLOR).all(2)).mean(0)
    assert (CAMERA_ROW_FRACTION * SIDE - row) / 80 == pytest.approx(2, abs=0.1)
    assert (SIDE / 2 - column) / 80 == pytest.approx(1, abs=0.1)


def test_text_map_has_the_block_left_of_the_camera():
    *rows, last_row = format_map(build_costmap(1), SETTINGS).splitlines()
    assert rows[4].index("#") < last_row.index("^")


@pytest.mark.parametrize("shape", [(480, 640), (640, 200), (10, 4000)])
@pytest.mark.parametrize(("reason", "color"), [("", WALK_COLOR), ("a long reason " * 40, STOP_COLOR)])
def test_banner_shows_the_answer(shape, reason, color):
    terrain = Terrain(reason, "floor", gait=Gait(name="normal", walkable=True, step_length=0.2, speed=0.3))
    view = draw_terrain_view([np.zeros((*shape, 3), np.uint8)], terrain, build_costmap(0), SETTINGS)
    assert tuple(view[-1, 0]) == color
