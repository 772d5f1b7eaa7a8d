"""Missed hazards and false stops of the terrain stage: python -m benchmarks.terrain [SEEDS | live]"""

import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks import terrain_recordings
from benchmarks.clips import DATA
from benchmarks.report import print_table
from benchmarks.terrain_scenes import CLEAR_SCENES, HAZARDS, Drive, build_policy, segment_truth
from sals_ros.core.settings import LocatorSettings
from sals_ros.demo.renderer import Rig, render_rgbd
from sals_ros.demo.world import Scene, make_box
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import TerrainMapper

FIRST_SEED = 1000  # the tests and the choice of thresholds use lower ones
DEFAULT_SEED_COUNT = 20
TIMED_FRAME_COUNT = 90


def format_errors(terrains: Sequence[Terrain], is_walkable: bool) -> str:
    return f"{sum(terrain.walkable != is_walkable for terrain in terrains)} of {len(terrains)}"


def print_scene_results(seed_count: int) -> None:
    drives = [Drive.from_seed(FIRST_SEED + index) for index in range(seed_count)]
    tables = (("Hazard", "Walkable frames", HAZARDS, False), ("Clear scene", "Stopped frames", CLEAR_SCENES, True))
    for title, error_name, scenes, is_walkable in tables:
        runs = {name: [drive.run(build_scene) for drive in drives] for name, build_scene in scenes.items()}
        runs["All"] = [terrains for scene_runs in runs.values() for terrains in scene_runs]
        rows = [
            (
                name,
                format_errors([terrain for terrains in scene_runs for terrain in terrains], is_walkable),
                format_errors([terrains[-1] for terrains in scene_runs], is_walkable),
            )
            for name, scene_runs in runs.items()
        ]
        print_table((title, error_name, "At the end of a drive"), rows)


def print_recording_results() -> None:
    def get_terrains(
        recording: terrain_recordings.Recording, has_odometry: bool, heading: float = 0, **settings: float
    ) -> list[Terrain]:
        results = terrain_recordings.map_recording(recording, LocatorSettings(**settings), has_odometry, heading)
        return [terrain for terrain, _ in results]

    cabinet = terrain_recordings.read_cabinet(DATA)
    distances = terrain_recordings.measure_cabinet_distances(cabinet, LocatorSettings().look_width)
    rows = []
    for name, has_odometry in (("with odometry", True), ("without odometry", False)):
        terrains = get_terrains(cabinet, has_odometry)
        errors = np.subtract([terrain.free_distance for terrain in terrains], distances)
        error_range = f"`free_distance` is off by {errors.min():+.2f} to {errors.max():+.2f} m"
        rows.append((f"tum_cabinet, {name}", "stop", f"{format_errors(terrains, False)}; {error_range}"))
    track = terrain_recordings.read_track(DATA)
    for name, heading, is_walkable in (
        ("along the track", terrain_recordings.TRACK_HEADING_DEGREES, True),
        ("towards the wood", terrain_recordings.WOOD_HEADING_DEGREES, False),
    ):
        terrains = get_terrains(track, False, heading, look_far=20, look_width=1.8)
        rows.append((f"orfd, 20 m {name}", "walk" if is_walkable else "stop", format_errors(terrains, is_walkable)))
    print_table(("Recording", "Expected", "Wrong frames"), rows)


def print_timings() -> None:
    """Time each step on one thread, at 640x480, while driving past a box."""
    rig = Rig()
    mapper = TerrainMapper(LocatorSettings(), build_policy())
    durations: list[np.ndarray] = []
    for seconds in np.arange(TIMED_FRAME_COUNT) / 15:
        frame = render_rgbd(Scene("gravel", (make_box(3, 0.7),)), rig, Pose.from_planar(0.5 * seconds), seconds)
        labels = segment_truth(frame.truth)
        times = [time.perf_counter()]
        mapper.add_depth(frame.stamp, frame.depth, rig.camera, frame.camera_pose, frame.odometry_pose)
        mapper.get_terrain()
        times.append(time.perf_counter())
        mapper.add_segmentation(frame.stamp, labels)
        times.append(time.perf_counter())
        mapper.get_costmap()
        mapper.get_obstacle_points()
        durations.append(1e3 * np.diff([*times, time.perf_counter()]))
    names = ("Depth frame to terrain", "Fusing one label image", "Costmap and obstacle points")
    rows = [
        (name, f"{statistics.median(milliseconds):.1f}", f"{np.percentile(milliseconds, 95):.1f}")
        for name, milliseconds in zip(names, np.transpose(durations), strict=True)
    ]
    print_table(("Step", "Median (ms)", "95th percentile"), rows)


def main(arguments: list[str]) -> None:
    if arguments == ["live"]:
        from benchmarks.terrain_live import run_live_benchmark  # needs ROS

        with tempfile.TemporaryDirectory() as directory:
            run_live_benchmark(Path(directory, "classes.sqlite3"))
        return
    cv2.setNumThreads(1)
    print_timings()
    if DATA.is_dir():
        print_recording_results()
    print_scene_results(int(arguments[0]) if arguments else DEFAULT_SEED_COUNT)


if __name__ == "__main__":
    main(sys.argv[1:])
