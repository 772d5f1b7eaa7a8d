import numpy as np
import pytest
from PIL import ExifTags, Image
from scenes import save_image, write_bag

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.evaluation.ground_truth import GroundTruth, read_ground_truth
from sals_ros.io.recording import open_recording
from sals_ros.tracking.gazed_object import Observation

FRAME_SHAPE = (4, 6)
BOX_LABELS = np.array([[1, 1, 1, 0, 1, 1]] * 4, np.uint8)
BINARY_LABELS = BOX_LABELS * np.uint8(255)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    frames = [(1 + index, "", np.zeros(FRAME_SHAPE, np.uint8)) for index in range(4)]
    return open_recording(write_bag(tmp_path_factory.mktemp("truth") / "bag", {"/camera": frames}))


def build_observation(frame_index, mask=None, point=(0, 0), shape=FRAME_SHAPE):
    return Observation(frame_index, 0, shape, point, mask)


def open_label_images(directory, recording, labels_by_frame, ignore_id=None):
    for frame_index, labels in labels_by_frame.items():
        save_image(directory / f"labels/{frame_index:06}.png", labels)
    (directory / "classes.txt").write_text("wall\nbox")
    return read_ground_truth(directory / "labels", recording, directory / "classes.txt", ignore_id)


@pytest.mark.parametrize(("frame_index", "expected"), [(1, GroundTruth("box")), (2, None)])
def test_csv_gives_a_label_without_iou(recording, tmp_path, frame_index, expected):
    (tmp_path / "truth.csv").write_text("frame,label\n1,box")
    assert read_ground_truth(tmp_path / "truth.csv", recording).get_truth(build_observation(frame_index)) == expected


def test_label_image_gives_majority_class_and_region_iou(recording, tmp_path):
    source = open_label_images(tmp_path, recording, {2: BOX_LABELS})
    mask = Mask.from_array(np.tile(np.arange(6) < 4, (4, 1)))
    truth = source.get_truth(build_observation(2, mask))
    assert truth[:2] == ("box", 0.75)
    assert truth.mask.box == (0, 0, 3, 4)


def test_true_region_of_a_lost_object_is_the_one_at_the_gaze_point(recording, tmp_path):
    truth = open_label_images(tmp_path, recording, {2: BOX_LABELS}).get_truth(build_observation(2, point=(5, 1)))
    assert truth[:2] == ("box", 0)
    assert truth.mask.box == (4, 0, 6, 4)


def test_frame_without_label_image_has_no_ground_truth(recording, tmp_path):
    assert open_label_images(tmp_path, recording, {2: BOX_LABELS}).get_truth(build_observation(1)) is None


def test_label_image_follows_the_exif_rotation_of_its_image(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # displayed rotated by 90 degrees clockwise
    Image.fromarray(BINARY_LABELS).save(tmp_path / "000000.jpg", exif=exif)
    recording = open_recording(tmp_path / "000000.jpg")
    source = open_label_images(tmp_path, recording, {0: BOX_LABELS})
    shape = recording.read_first_frame().image.shape[:2]
    labels = [source.get_truth(build_observation(0, point=(0, y), shape=shape)).label for y in range(6)]
    assert labels == ["box", "box", "box", "wall", "box", "box"]


def test_0_255_label_images_are_refused(recording, tmp_path):
    with pytest.raises(SalsError, match=r"only 0 and 255.*class 'box'"):
        open_label_images(tmp_path, recording, {0: np.zeros_like(BOX_LABELS), 1: BINARY_LABELS})


def test_ignore_id_confirms_255_as_unlabeled(recording, tmp_path):
    source = open_label_images(tmp_path, recording, {0: BINARY_LABELS}, ignore_id=255)
    assert source.get_truth(build_observation(0)) is None


def test_0_255_image_is_accepted_in_a_set_with_other_ids(recording, tmp_path):
    source = open_label_images(tmp_path, recording, {0: BINARY_LABELS, 1: BOX_LABELS})
    assert source.get_truth(build_observation(0)) is None
