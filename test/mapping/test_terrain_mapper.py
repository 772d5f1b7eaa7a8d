"""The map's memory, label fusion, resets, costmap and footprint regions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mapping_inputs import SMALL_RIG, SimulatedRobot

from benchmarks.terrain_scenes import segment_truth
from sals_ros.core.errors import SalsError
from sals_ros.core.segmentation import Segmentation
from sals_ros.demo.world import SURFACES, Block, Patch, Pit, make_box, make_overhang, make_post
from sals_ros.mapping.pose import Pose

CARPET = Patch((1, 1.5), surface="carpet")


def test_costmap_and_obstacle_points_follow_the_contract():
    robot = SimulatedRobot()
    patches = [Patch((x, x + 0.3), surface=name) for x, name in ((0.8, "brick"), (1.1, "carpet"), (1.4, "tiles"))]
    robot.observe(*patches, Pit((2, 2.5), (0.3, 0.8)), make_box(2, -0.4))
    assert [robot.get_cost(x) for x in (-1, 0.6, 0.95, 1.25, 1.55)] == [-1, 0, 41, 75, 100]
    assert robot.get_cost(2.06, 0.5) == 100
    assert robot.get_cost(2.1, -0.4) == 100
    assert robot.get_cost(2.8, -0.5) == -1
    points = robot.mapper.get_obstacle_points()
    assert len(points) == np.count_nonzero(robot.mapper.get_costmap().costs == 100)
    assert {robot.get_cost(x, y) for x, y, _ in points[::50]} == {100}
    assert np.allclose(points[:, 2], 0.25, atol=0.1)


def test_outputs_before_the_first_frame_are_empty():
    mapper = SimulatedRobot().mapper
    assert not mapper.get_terrain().walkable
    assert (mapper.get_costmap().costs == -1).all()
    assert mapper.get_obstacle_points().shape == (0, 3)


@pytest.mark.parametrize(
    "element",
    [
        make_post(0.8, height=0.25),
        Pit((0.8, 1)),
        make_overhang(0.8, 0.65, length=0.1),
        Patch((0.8, 1), has_depth=False),
        Patch((0.8, 1), surface="carpet"),
    ],
)
def test_hazard_in_the_blind_zone_is_remembered(element):
    robot = SimulatedRobot(replace(SMALL_RIG, sway=2))
    terrains = [*robot.drive(element, distance=0.7), robot.observe(element, x=0.7, frame_count=5)]
    assert not any(terrain.walkable for terrain in terrains)
    assert terrains[-1].free_distance < 0.3


def test_without_odometry_the_map_holds_one_frame():
    robot = SimulatedRobot(has_odometry=False)
    robot.observe(make_box(1), frame_count=3)
    assert robot.observe().walkable


@pytest.mark.parametrize(
    "element", [make_box(1), Block((0.3, 0.5), (-0.3, 0.3), (0, 1.7)), Pit((1, 1.5), (-0.4, 0.4)), CARPET]
)
def test_hazard_that_has_left_is_cleared(element):
    robot = SimulatedRobot()
    assert not robot.observe(element, frame_count=4).walkable
    assert robot.observe(frame_count=4).reason == ""
    assert len(robot.mapper.get_obstacle_points()) == 0


def test_map_keeps_what_a_turn_takes_out_of_view():
    robot = SimulatedRobot()
    for yaw in np.arange(0, 1.6, 0.3):
        terrain = robot.observe(make_box(1), yaw=yaw)
    assert terrain.walkable
    assert robot.get_cost(1.1) == 100


@pytest.mark.parametrize(("seconds", "x", "yaw"), [(-5, 0, 0), (10, 0, 0), (0, 1.5, 0), (0, 0, 2)])
def test_jump_in_time_or_pose_resets_the_map(seconds, x, yaw):
    robot = SimulatedRobot()
    robot.observe(make_box(1), frame_count=3)
    robot.seconds += seconds
    assert "no dense labels" in robot.observe(x=x, yaw=yaw, has_labels=False).reason
    assert len(robot.mapper.get_obstacle_points()) == 0


def test_repeated_stamp_is_not_walkable():
    robot = SimulatedRobot()
    robot.observe()
    robot.seconds -= 0.1
    assert "stale" in robot.observe().reason


def test_labels_expire_within_max_age_of_a_fast_segmenter_stopping():
    robot = SimulatedRobot()
    robot.observe(frame_count=3)
    assert robot.observe(has_labels=False, frame_count=7).walkable
    assert "stale" in robot.observe(has_labels=False).reason


def test_slow_segmenter_does_not_make_the_answer_stale():
    robot = SimulatedRobot()
    for _ in range(2):
        robot.seconds += 1.1
        robot.observe()
    robot.seconds += 1.1
    assert robot.observe(has_labels=False).walkable
    robot.seconds += 2
    assert "stale" in robot.observe(has_labels=False).reason


def test_late_labels_are_fused_where_their_frame_was_taken():
    robot = SimulatedRobot()
    robot.observe(CARPET, has_labels=False)
    first_frame = robot.frame
    for x in (0.1, 0.2, 0.3):
        robot.observe(CARPET, x=x, has_labels=False)
    robot.mapper.add_segmentation(first_frame.stamp, segment_truth(first_frame.truth))
    assert robot.mapper.get_terrain().free_distance == pytest.approx(0.7, abs=0.05)


def test_labels_wait_for_depth_of_another_rate():
    robot = SimulatedRobot()
    robot.observe(has_labels=False)
    robot.mapper.add_segmentation(robot.frame.stamp + 100_000_000, segment_truth(robot.frame.truth))
    robot.seconds += 0.1
    assert robot.observe(has_labels=False).walkable


@pytest.mark.parametrize(
    ("offset_seconds", "shape", "expected_reason"), [(-60, (480, 640), "unmatched"), (0, (360, 640), "not aligned")]
)
def test_unusable_labels_give_their_cause(offset_seconds, shape, expected_reason):
    robot = SimulatedRobot()
    robot.observe(has_labels=False)
    labels = Segmentation(np.ones((30, 40), np.uint16), shape)
    robot.mapper.add_segmentation(robot.frame.stamp + offset_seconds * 10**9, labels)
    assert expected_reason in robot.mapper.get_terrain().reason


def test_new_revision_discards_earlier_evidence():
    robot = SimulatedRobot()
    robot.observe(CARPET, frame_count=4)
    relabeled = segment_truth(np.full_like(robot.frame.truth, SURFACES.index("gravel")), revision=1)
    robot.mapper.add_segmentation(robot.frame.stamp, relabeled)
    assert robot.mapper.get_terrain().walkable


def test_ground_that_labels_have_not_covered_is_not_walkable():
    robot = SimulatedRobot()
    robot.observe()
    terrains = [robot.observe(yaw=yaw, has_labels=False) for yaw in (0.4, 0.8, 1.2)]
    assert "no labels yet" in terrains[-1].reason


@pytest.mark.parametrize("depth", [np.ones((240, 320), np.uint16), np.ones((3, 4)), np.ones((240, 240))])
def test_invalid_depth_is_rejected(depth):
    with pytest.raises(SalsError, match=r"depth must be|camera_info describes"):
        SimulatedRobot().mapper.add_depth(0, depth, SMALL_RIG.camera, Pose.from_mounting(1, 40, 0))


@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "look_near": st.floats(-5, 5),
            "look_far": st.floats(0, 3) | st.just(100.0),
            "look_width": st.floats(0, 2),
            "max_slope": st.floats(0, 60),
            "max_step": st.floats(0, 2),
            "max_gap": st.floats(0, 2),
            "map_resolution": st.floats(0.04, 0.5),
        },
    ),
    st.tuples(st.floats(-1, 20), st.floats(-90, 180), st.floats(-180, 180)),
    st.lists(st.sampled_from([np.nan, np.inf, -1, 0, 1e-6, 0.5, 2, 65, 1e30]), min_size=4, max_size=4),
)
def test_any_settings_pose_and_depth_give_a_consistent_answer(overrides, mounting, depth_values):
    mapper = SimulatedRobot(**overrides).mapper
    depth = np.reshape(depth_values, (2, 2)).repeat(24, 0).repeat(32, 1).astype(np.float32)
    for stamp in (1, 2):
        mapper.add_depth(stamp, depth, SMALL_RIG.camera, Pose.from_mounting(*mounting), Pose.from_planar(5e6, -4e5, 1))
        mapper.add_segmentation(stamp, Segmentation(np.ones((3, 4), np.uint16), SMALL_RIG.camera.shape))
    terrain = mapper.get_terrain()
    assert np.isfinite(terrain.free_distance)
    assert terrain.gait or not terrain.walkable
    assert np.isfinite(mapper.get_obstacle_points()).all()


def test_driven_regions_cover_only_the_ground_under_the_path():
    robot = SimulatedRobot()
    path = Patch((0.5, 1.8), (-0.3, 0.3), "carpet")
    for x in np.arange(0, 1.75, 0.1):
        robot.observe(path, make_box(1.2, -0.6, velocity=(0, 1.5)), x=x, has_labels=False)
        is_hidden = robot.frame.points[2] > 0.05
        image = np.dstack([np.where(is_hidden, 0, robot.frame.truth)] * 3)
        robot.mapper.add_segmentation(robot.frame.stamp, segment_truth(robot.frame.truth), image)
    regions = robot.mapper.get_driven_regions()
    assert 2 <= len(regions) <= 4
    for image, mask in regions:
        assert np.mean(image[mask.to_array()] == SURFACES.index("carpet")) > 0.99


@pytest.mark.parametrize(("has_odometry", "expected_error"), [(False, "without odometry"), (True, "drive forward")])
def test_driven_regions_need_odometry_and_motion(has_odometry, expected_error):
    robot = SimulatedRobot(has_odometry=has_odometry)
    robot.observe(has_labels=False)
    robot.mapper.add_segmentation(
        robot.frame.stamp, segment_truth(robot.frame.truth), np.zeros((240, 320, 3), np.uint8)
    )
    with pytest.raises(SalsError, match=expected_error):
        robot.mapper.get_driven_regions()
