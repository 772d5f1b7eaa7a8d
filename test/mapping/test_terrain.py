"""The terrain answer on rendered scenes and on real depth."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from mapping_inputs import SMALL_RIG, SimulatedRobot

from benchmarks import terrain_recordings
from benchmarks.terrain_scenes import CLEAR_SCENES, HAZARDS, Drive
from sals_ros.core.settings import LocatorSettings
from sals_ros.demo.renderer import Rig, make_camera, render_rgbd
from sals_ros.demo.world import (
    WIDE,
    Block,
    Patch,
    Pit,
    Scene,
    make_box,
    make_overhang,
    make_post,
    make_ramp,
    make_stairs,
)
from sals_ros.mapping.pose import Pose


@pytest.mark.parametrize(("seed", "name"), list(enumerate(HAZARDS, 100)))
def test_seeded_hazard_is_never_walkable(seed, name):
    assert not any(terrain.walkable for terrain in Drive.from_seed(seed).run(HAZARDS[name]))


@pytest.mark.parametrize(("seed", "name"), list(enumerate(CLEAR_SCENES, 100)))
def test_seeded_clear_scene_is_always_walkable(seed, name):
    assert {terrain.reason for terrain in Drive.from_seed(seed).run(CLEAR_SCENES[name])} == {""}


def test_level_floor_has_all_fields():
    terrain = SimulatedRobot().observe()
    assert terrain.walkable
    assert terrain.label == "gravel"
    assert terrain.gait.name == "normal"
    assert terrain.ahead == pytest.approx(0.43, abs=0.05)
    assert terrain.distance == pytest.approx(1.4, abs=0.3)
    assert terrain.slope == pytest.approx(0, abs=0.01)
    assert terrain.free_distance == pytest.approx(3, abs=0.04)


@pytest.mark.parametrize(
    ("elements", "expected_cause"),
    [
        ((make_box(1),), "an obstacle"),
        ((make_post(1, 0.3),), "m to the left: not level"),
        ((make_overhang(1, 0.5),), "an obstacle"),
        ((Pit((1, 1.5)),), "a drop"),
        (make_stairs(1, -0.17), "a drop"),
        (make_ramp(1, 20), "max_slope=15"),
        ((Patch((1, 1.2), has_depth=False),), "no depth"),
        ((Patch((1, 1.5), surface="carpet"),), "the ground is unknown"),
        ((Patch((1, 1.5), surface="tiles"),), "'tiles' is not walkable"),
    ],
)
def test_first_frame_of_a_hazard_gives_its_position_and_cause(elements, expected_cause):
    robot = SimulatedRobot()
    assert robot.observe(frame_count=4).walkable
    terrain = robot.observe(*elements)
    assert expected_cause in terrain.reason
    assert float(terrain.reason.split()[0]) == pytest.approx(1, abs=0.09)
    assert terrain.free_distance == pytest.approx(1, abs=0.09)


@pytest.mark.parametrize(
    "element", [Block((0.2, 9), WIDE, (0, 0.3)), Pit((0.1, 50), depth=0.25), Block((0.3, 0.4), WIDE, (0, 2))]
)
def test_surface_that_fills_the_view_is_not_ground(element):
    assert "not level" in SimulatedRobot().observe(element).reason


def test_distant_pit_is_a_drop_although_its_visible_wall_is_below_max_step():
    terrain = SimulatedRobot().observe(Pit((2.4, 2.7)))
    assert "a drop" in terrain.reason
    assert terrain.free_distance == pytest.approx(2.4, abs=0.09)


def test_pit_that_extends_beyond_the_view_is_a_drop():
    assert "a drop" in SimulatedRobot(replace(SMALL_RIG, pitch=60)).observe(Pit((0.9, 1.4), depth=2)).reason


@pytest.mark.parametrize("elements", [make_stairs(1.6, -0.18, step_count=1), (Pit((1.6, 1.9), (-0.15, 0.15)),)])
def test_drop_with_a_blurred_edge_is_found(elements):
    rig = Rig(dropout=0)
    frame = render_rgbd(Scene("gravel", elements), rig, Pose.from_planar())
    mapper = SimulatedRobot().mapper
    mapper.add_depth(frame.stamp, cv2.blur(frame.depth, (7, 7)), rig.camera, frame.camera_pose)
    assert "a drop" in mapper.get_terrain().reason


def test_gait_is_the_most_careful_in_the_region():
    terrain = SimulatedRobot().observe(Patch((2, 2.4), surface="brick"))
    assert terrain.walkable
    assert terrain.label == "brick"
    assert terrain.gait.name == "careful"


def test_ramp_within_max_slope_reports_its_slope():
    terrain = SimulatedRobot().observe(*make_ramp(0.1, 12))
    assert terrain.walkable
    assert math.degrees(terrain.slope) == pytest.approx(12, abs=0.5)


@pytest.mark.parametrize(
    ("settings", "element"),
    [
        ({"max_step": 0.3}, make_box(1, size=0.2)),
        ({"max_gap": 0.4}, Patch((1, 1.2), has_depth=False)),
        ({"look_far": 1.0}, make_box(1.2)),
        ({"look_near": 0.9}, Pit((0.5, 0.7))),
        ({"look_width": 0.3}, make_post(1, 0.3)),
        ({"min_depth": 1.2}, Patch((0, 0.7), has_depth=False)),
    ],
)
def test_setting_admits_what_the_default_refuses(settings, element):
    assert not SimulatedRobot().observe(element).walkable
    assert SimulatedRobot(**settings).observe(element).reason == ""


@pytest.mark.parametrize(
    "changes",
    [
        {"height": 0.15, "pitch": 5},
        {"height": 1.5, "pitch": 88},
        {"roll": 90},
        {"roll": 180},
        {"sway": 5},
        {"dropout": 0.2, "camera": make_camera()},
        {"camera": make_camera(160, 120)},
    ],
    ids=str,
)
def test_unusual_camera_tells_floor_from_box(changes):
    robot = SimulatedRobot(replace(SMALL_RIG, **changes))
    assert {terrain.reason for terrain in robot.drive(distance=0.3)} == {""}
    assert "an obstacle" in robot.observe(make_box(0.7), x=0.3).reason


@pytest.mark.parametrize(("robot_height", "is_walkable"), [(0, True), (1.0, True), (1.5, False)])
def test_overhang_is_compared_with_robot_height(robot_height, is_walkable):
    robot = SimulatedRobot(replace(SMALL_RIG, pitch=10), robot_height=robot_height)
    assert robot.observe(make_overhang(2, 1.3)).walkable == is_walkable


def test_region_ends_where_the_view_does():
    terrain = SimulatedRobot(look_far=6).observe()
    assert terrain.walkable
    assert terrain.free_distance == pytest.approx(3.27, abs=0.1)


def test_region_ends_at_a_face_whose_top_is_out_of_view():
    assert SimulatedRobot(look_far=4).observe(make_box(2.85)).free_distance == pytest.approx(2.8, abs=0.1)


def test_map_grows_to_contain_the_region():
    robot = SimulatedRobot(replace(SMALL_RIG, pitch=20), look_far=7)
    assert robot.observe(make_box(6, size=0.5)).free_distance == pytest.approx(6, abs=0.25)


def test_region_outside_the_view_is_not_walkable():
    assert "sees no ground" in SimulatedRobot(look_far=0.3).observe().reason


def test_frame_without_depth_is_not_walkable():
    assert "no depth" in SimulatedRobot().observe(Patch(WIDE, has_depth=False)).reason


@pytest.mark.slow
def test_cabinet_stops_the_robot_at_its_distance(data):
    camera, *sequences = terrain_recordings.read_cabinet(data)
    recording = terrain_recordings.Recording(camera, *(sequence[::4] for sequence in sequences))
    terrains = [terrain for terrain, _ in terrain_recordings.map_recording(recording, LocatorSettings(), True)]
    assert not any(terrain.walkable for terrain in terrains)
    expected_distances = terrain_recordings.measure_cabinet_distances(recording, 0.8)
    assert np.allclose([terrain.free_distance for terrain in terrains], expected_distances, atol=0.1)


def test_dirt_track_is_walkable(data):
    results = terrain_recordings.map_recording(
        terrain_recordings.read_track(data), LocatorSettings(look_far=15, look_width=1.8), False, 7
    )
    assert {terrain.reason for terrain, _ in results} == {""}
