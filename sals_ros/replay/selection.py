"""Selection of the sources of depth, calibration and poses for a recording."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import get_shape
from sals_ros.core.settings import LocatorSettings
from sals_ros.io import dataset_layout as layout
from sals_ros.io.bags.deserialization import ODOMETRY_TYPES
from sals_ros.io.bags.reader import Bag
from sals_ros.io.calibration_files import read_calibration
from sals_ros.io.depth import parse_depth_scale
from sals_ros.io.depth_files import DepthFiles
from sals_ros.io.recording import Recording, get_record_time
from sals_ros.replay import depth_sources
from sals_ros.replay.depth_sources import CameraReader, DepthReader
from sals_ros.replay.inputs import TerrainInputs
from sals_ros.replay.pose_sources import BagPoseReader, PoseReader, open_camera_trajectory, open_robot_trajectory
from sals_ros.replay.trajectory import Trajectory
from sals_ros.replay.transform_tree import TransformTree, select_tf_topics

EXCLUSIVE_INPUTS = (
    ("depth", "depth_topic"),
    ("camera", "camera_info_topic"),
    ("poses", "odometry"),
    ("poses", "odom_topic"),
    ("odometry", "odom_topic"),
)


def has_depth(recording: Recording) -> bool:
    """Return whether `recording` holds depth under a conventional name."""
    if recording.bag:
        return bool(depth_sources.list_depth_topics(recording.bag, recording.topic))
    return bool(layout.find_entries(recording.path, layout.DEPTH_NAMES))


@dataclass
class SourceSelection:
    """Factories of the readers, since a reader of a bag serves one pass over it."""

    recording: Recording
    inputs: TerrainInputs
    settings: LocatorSettings
    source_names: dict[str, str] = field(default_factory=dict)  # by role
    files: list[Path] = field(default_factory=list)
    frame_stamps: Mapping[int, int] = field(default_factory=dict)  # as in `Trajectory`

    def __post_init__(self) -> None:
        self._check_inputs()
        self._first_frame = self.recording.read_first_frame()
        self._depth_scale = self.inputs.depth_scale
        self._dataset_directory = (
            Path(self.inputs.depth).absolute().parent if self.inputs.depth else self.recording.path
        )
        depth_directory = self._find_path(self.inputs.depth, layout.DEPTH_NAMES, "depth")
        if not (depth_directory or self.recording.bag):
            raise SalsError(f"{self.recording.path} has no depth; set depth to a directory of depth images")
        self.open_camera_reader = self._select_camera()
        self.open_depth_reader = self._select_depth(depth_directory)
        self.open_pose_reader = self._select_poses()

    def _check_inputs(self) -> None:
        given_names = [name for name, value in vars(self.inputs).items() if value is not None]
        for first, second in EXCLUSIVE_INPUTS:
            if first in given_names and second in given_names:
                raise SalsError(f"{first} and {second} are both given; use one of them")
        if not self.recording.bag and (names := [name for name in given_names if name.endswith("_topic")]):
            raise SalsError(f"{self.recording.path} is not a bag, so {names[0]} does not apply")

    def _find_path(self, given_path: str | Path | None, names: Collection[str], parameter: str) -> Path | None:
        if given_path:
            return Path(given_path)
        return None if self.recording.bag else layout.find_entry(self._dataset_directory, names, parameter)

    def _select_camera(self) -> Callable[[], CameraReader]:
        bag = self.recording.bag
        image_topic = self.recording.topic
        if path := self._find_path(self.inputs.camera, layout.CAMERA_NAMES, "camera"):
            calibration = read_calibration(path, get_shape(self._first_frame.image))
            if self._depth_scale is None and not bag:
                self._depth_scale = calibration.depth_scale
            self._record_source("calibration", path)
            stream_name = image_topic or self.recording.path.name
            return partial(depth_sources.open_camera_file, path, calibration, stream_name, self.settings)
        if bag is None:
            raise SalsError(f"{self._dataset_directory} has no camera.json; set camera to a calibration file")
        topic = depth_sources.select_camera_info_topic(bag, self.inputs.camera_info_topic, image_topic, self.settings)
        self._record_source("calibration", topic)
        return partial(depth_sources.open_camera_info_topic, bag, topic, image_topic, self.settings)

    def _select_depth(self, directory: Path | None) -> Callable[[], DepthReader]:
        units_per_meter = None if self._depth_scale is None else parse_depth_scale(self._depth_scale)
        if (bag := self.recording.bag) and directory is None:
            topic = depth_sources.select_depth_topic(bag, self.inputs.depth_topic, self.recording.topic, self.settings)
            self._record_source("depth", topic)
            return partial(depth_sources.open_depth_topic, bag, topic, units_per_meter)
        assert directory is not None
        if units_per_meter is None and layout.is_tum_layout(self._dataset_directory):
            raise SalsError(
                f"{self._dataset_directory} is in the TUM RGB-D layout; set depth_scale, which is 5000 there"
            )
        depth_files = DepthFiles(directory, self.recording)
        self._record_source("depth", directory)
        self.files += depth_files.files
        return partial(depth_sources.open_depth_files, depth_files, units_per_meter)

    def _select_poses(self) -> Callable[[], PoseReader]:
        if self.inputs.odometry:
            robot_trajectory = self._read_trajectory(Path(self.inputs.odometry), "odometry")
            open_camera_poses = self._select_bag_poses(None)
            return lambda: open_robot_trajectory(robot_trajectory, open_camera_poses())
        if path := self._find_path(self.inputs.poses, layout.POSE_NAMES, "poses"):
            return partial(open_camera_trajectory, self._read_trajectory(path, "poses"), self.settings)
        bag = self.recording.bag
        return self._select_bag_poses(self._select_odom_topic(bag) if bag else None)

    def _select_bag_poses(self, odom_topic: str | None) -> Callable[[], PoseReader]:
        if (bag := self.recording.bag) is None:
            return lambda: lambda _index, _frame: (None, None)
        return lambda: BagPoseReader(bag, self._open_transform_tree(bag), odom_topic, self.settings)

    def _select_odom_topic(self, bag: Bag) -> str | None:
        """Return the requested topic; else None if TF has the odometry; else the only `Odometry` topic."""
        if self.inputs.odom_topic:
            topics = [bag.select_topic(self.inputs.odom_topic, ODOMETRY_TYPES, "odom_topic")]
        else:
            tree = self._open_transform_tree(bag)
            tree.advance(get_record_time(self._first_frame))
            if tree.are_connected(self.settings.odom_frame, self.settings.ground_frame):
                self._record_source("odometry", "TF")
                return None
            topics = bag.list_topics(ODOMETRY_TYPES)
        if len(topics) > 1:
            raise SalsError(f"{bag.path} has several odometry topics; set odom_topic to one of {', '.join(topics)}")
        self._record_source("odometry", topics[0] if topics else "none")
        return topics[0] if topics else None

    def _open_transform_tree(self, bag: Bag) -> TransformTree:
        return TransformTree(bag, select_tf_topics(bag, self.recording.topic))

    def _read_trajectory(self, path: Path, role: str) -> Trajectory:
        trajectory = Trajectory(path, self.recording)
        self.frame_stamps = trajectory.frame_stamps
        self._record_source(role, path)
        return trajectory

    def _record_source(self, role: str, source: str | Path) -> None:
        self.source_names[role] = str(source)
        if isinstance(source, Path):
            self.files.append(source)
