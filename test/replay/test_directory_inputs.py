"""Depth, calibration and poses from directories and files."""

import numpy as np
import pytest
from rgbd_recordings import FRAME_COUNT, format_pose, render_frames, write_rgbd_directory
from scenes import save_image

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.replay.inputs import TerrainInputs
from sals_ros.replay.rgbd_recording import open_recording

MOUNTING = {"camera_height": 0.9, "camera_pitch": 50}


@pytest.fixture
def dataset(tmp_path):
    return write_rgbd_directory(tmp_path / "dataset")


def read_frames(path, settings=None, **inputs):
    recording = open_recording(path, terrain=TerrainInputs(**inputs), settings=load_settings(**settings or {}))
    return [frame for _, frame in recording]


def check_frames(frames, has_stamps=True):
    for frame, expected in zip(frames, render_frames(), strict=True):
        assert frame.error == ""
        assert (frame.stamp == expected.stamp) == has_stamps
        np.testing.assert_allclose(frame.depth, expected.depth, atol=1e-3)
        for name in ("camera_pose", "odometry_pose"):
            np.testing.assert_allclose(getattr(frame, name).rotation, getattr(expected, name).rotation, atol=1e-4)
            np.testing.assert_allclose(getattr(frame, name).translation, getattr(expected, name).translation, atol=1e-4)


def edit_pose_lines(dataset, edit_lines):
    path = dataset / "poses.txt"
    path.write_text("\n".join(edit_lines(path.read_text().splitlines())))


def test_dataset_directory_needs_no_options(dataset):
    check_frames(read_frames(dataset))


def test_calibration_and_poses_are_found_beside_the_depth(dataset):
    check_frames(read_frames(dataset / "images", depth=dataset / "depth"))


@pytest.mark.parametrize(
    ("edit_lines", "has_stamps"),
    [
        (lambda lines: [line.partition(" ")[2] for line in lines], True),
        (lambda lines: lines[::-1], True),
        (lambda lines: [f"images/{line[:3]}.png{line[3:]}" for line in lines], True),
        (lambda lines: [line[2:].replace(" ", ";").replace(".", ",") for line in lines], True),
        (lambda lines: [line[:4] + line.split(" ", 2)[2] for line in lines], False),
        (lambda lines: [line.split(" ", 2)[2] for line in lines], False),
    ],
    ids=["no names", "reversed", "paths", "spreadsheet", "no stamps", "poses only"],
)
def test_forms_of_a_pose_file(dataset, edit_lines, has_stamps):
    edit_pose_lines(dataset, edit_lines)
    check_frames(read_frames(dataset), has_stamps)


def test_timestamped_files_are_matched_by_time(tmp_path):
    dataset = write_rgbd_directory(tmp_path, lambda _, frame: f"{frame.stamp / 1e9:.6f}")
    edit_pose_lines(dataset, lambda lines: [line.partition(" ")[2] for line in lines[::-1]])
    check_frames(read_frames(dataset))
    for path in list((dataset / "depth").iterdir()):
        path.rename(path.with_stem(f"{float(path.stem) + 0.02:.6f}"))
    assert [frame.error for frame in read_frames(dataset)] == [""] * FRAME_COUNT
    with pytest.raises(SalsError, match=r"nearest stamp is \+0.02 s"):
        read_frames(dataset, {"depth_tolerance": 0.01})


def test_mounting_levels_a_trajectory_that_starts_at_the_identity(dataset):
    poses = [frame.odometry_pose @ frame.camera_pose for frame in render_frames()]
    edit_pose_lines(dataset, lambda _: [format_pose(poses[0].invert() @ pose) for pose in poses])
    with pytest.raises(SalsError, match=r"not an optical frame's trajectory .* set camera_height"):
        read_frames(dataset)
    check_frames(read_frames(dataset, MOUNTING), has_stamps=False)


def test_odometry_file_holds_the_poses_of_the_ground_frame(dataset):
    (dataset / "wheels.txt").write_text("\n".join(format_pose(frame.odometry_pose) for frame in render_frames()))
    check_frames(read_frames(dataset, MOUNTING, odometry=dataset / "wheels.txt"), has_stamps=False)


def test_missing_mounting_is_estimated_in_the_error(dataset):
    (dataset / "poses.txt").unlink()
    with pytest.raises(SalsError, match=r"pose is unknown.*camera_height=0.90 camera_pitch=50.0"):
        read_frames(dataset)
    assert read_frames(dataset, MOUNTING)[0].odometry_pose is None


@pytest.mark.parametrize("depth_scale", [5000, 0.0002])
def test_depth_scale_in_either_convention(dataset, depth_scale):
    for index, frame in enumerate(render_frames()):
        save_image(dataset / f"depth/{index:03}.png", np.rint(5000 * frame.depth).astype(np.uint16))
    for name in ("rgb.txt", "depth.txt"):
        (dataset / name).touch()
    with pytest.raises(SalsError, match="TUM RGB-D layout; set depth_scale"):
        read_frames(dataset)
    check_frames(read_frames(dataset, depth_scale=depth_scale))


def test_depth_arrays_are_paired_despite_role_words(dataset):
    (dataset / "arrays").mkdir()
    for index, frame in enumerate(render_frames()):
        np.save(dataset / f"arrays/depth_{index:03}.npy", frame.depth)
    check_frames(read_frames(dataset, depth=dataset / "arrays"))


def test_missing_or_damaged_file_affects_only_its_frame(dataset):
    (dataset / "depth/001.png").unlink()
    (dataset / "depth/002.png").write_text("not an image")
    edit_pose_lines(dataset, lambda lines: lines[:3] + lines[4:])
    errors = [frame.error for frame in read_frames(dataset)]
    for error, cause in zip(errors[1:4], ("no depth image", "damaged", "no pose"), strict=True):
        assert cause in error
    assert errors[:1] + errors[4:] == [""] * 3


@pytest.mark.parametrize(
    ("edit_lines", "cause"),
    [
        (lambda lines: [line.partition(" ")[2] for line in lines[1:]], "5 poses for the 6 frames"),
        (lambda lines: [line.partition(" ")[2] for line in lines[::-1]], "line 2: timestamp .* is not after"),
        (lambda lines: [*lines, lines[0]], "line 7: '000' has a pose already"),
        (lambda lines: [line[:-9] + " 9" for line in lines], "line 1: .* quaternion of length 1"),
    ],
)
def test_invalid_pose_file_is_rejected(dataset, edit_lines, cause):
    edit_pose_lines(dataset, edit_lines)
    with pytest.raises(SalsError, match=cause):
        read_frames(dataset)


@pytest.mark.parametrize(
    ("depth", "cause"),
    [(np.ones((120, 160), np.uint8), "depth must be 16UC1"), (np.ones((90, 160), np.uint16), "not aligned")],
)
def test_invalid_depth_is_rejected(dataset, depth, cause):
    for path in (dataset / "depth").iterdir():
        save_image(path, depth)
    with pytest.raises(SalsError, match=cause):
        read_frames(dataset)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "expected_height"),
    [("tum_cabinet", {}, 1.1019), ("orfd", {"camera_height": 2}, 2), ("7scenes_kitchen", MOUNTING, 0.9)],
)
def test_public_datasets_need_no_file_options(data, name, settings, expected_height):
    recording = open_recording(data / name, terrain=TerrainInputs(), settings=load_settings(**settings))
    frame = recording.read_first_frame()
    assert frame.error == ""
    assert frame.camera_pose.translation[2] == pytest.approx(expected_height)
    assert 1 < np.nanmedian(frame.depth) < 30
