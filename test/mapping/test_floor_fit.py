"""The camera's mounting from the floor."""

from dataclasses import replace

import numpy as np
import pytest
from mapping_inputs import SMALL_RIG

from sals_ros.core.errors import SalsError
from sals_ros.demo.renderer import render_rgbd
from sals_ros.demo.world import WIDE, Block, Scene, make_box
from sals_ros.mapping.floor_fit import estimate_mounting
from sals_ros.mapping.pose import Pose


@pytest.mark.parametrize(
    ("mounting", "elements"),
    [
        ((0.9, 40, 5), (make_box(1),)),
        ((0.3, 0, 0), (Block((1.5, 2), WIDE, (0, 3)),)),
        ((1.5, 45, -170), ()),
        ((1.2, 40, 0), (Block((0.6, 1.1), (-0.3, 0.3), (0, 0.6)),)),
    ],
    ids=["box", "wall", "upside down", "table"],
)
def test_floor_gives_the_mounting(mounting, elements):
    height, pitch, roll = mounting
    rig = replace(SMALL_RIG, height=height, pitch=pitch, roll=roll)
    estimate = estimate_mounting(render_rgbd(Scene("gravel", elements), rig, Pose.from_planar()).depth, rig.camera)
    assert estimate.height == pytest.approx(height, abs=0.01)
    assert estimate[1:3] == pytest.approx((pitch, roll), abs=0.5)


@pytest.mark.parametrize(
    ("depth", "expected_error"),
    [(np.full((240, 320), np.nan), "has depth"), (np.random.default_rng(0).uniform(0.3, 9, (240, 320)), "no plane")],
)
def test_frame_without_a_floor_is_rejected(depth, expected_error):
    with pytest.raises(SalsError, match=expected_error):
        estimate_mounting(depth, SMALL_RIG.camera)
