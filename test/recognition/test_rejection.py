"""The operator's answer that a track or an image is not a class."""

import cv2
import pytest
from recognition_stack import RecognitionStack
from scenes import render_scene, sample_views
from stores import STORED_DIRECTORY

from sals_ros.core.errors import SalsError
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive

pytestmark = pytest.mark.slow


@pytest.fixture
def stack(settings):
    """A stack whose track 1 the operator has labelled as cat."""
    stack = RecognitionStack(settings)
    stack.run_track(1, sample_views("chelsea", 1))
    stack.labeling.label_track("cat", 1)
    return stack


def get_track_label(stack):
    stack.recogniser.refresh()
    return stack.classifier.get_predictions([1])[1].prediction.label


def test_a_rejection_overrides_the_label_until_it_is_undone(stack):
    stack.labeling.reject_track("Cat", 1)
    assert get_track_label(stack) is None
    assert stack.run_track(2, sample_views("chelsea", 1)) == [None]
    assert stack.last_result.unknown_id
    stack.recogniser.store.undo()
    assert get_track_label(stack) == "cat"


def test_a_later_label_retracts_the_rejection_in_its_undo_step(stack):
    stack.labeling.reject_track("cat", 1)
    stack.labeling.label_track("cat", 1)
    assert get_track_label(stack) == "cat"
    assert stack.recogniser.store.get_rejections() == {}
    stack.recogniser.store.undo()
    assert get_track_label(stack) is None


def test_a_rejected_track_takes_another_label(stack):
    stack.labeling.reject_track("cat", 1)
    stack.labeling.label_track("tiger", 1)
    assert get_track_label(stack) == "tiger"


@pytest.mark.parametrize(("arguments", "cause"), [(("dog", 1), "no class 'dog'"), (("cat", 7), "track 7")])
def test_an_invalid_rejection_stores_nothing(stack, arguments, cause):
    with pytest.raises(SalsError, match=cause):
        stack.labeling.reject_track(*arguments)
    assert stack.recogniser.store.get_rejections() == {}


def test_a_rejection_survives_a_restart_a_merge_and_an_export(recogniser, settings, tmp_path):
    (cat,) = sample_views("chelsea", 1)
    (cup,) = sample_views("coffee", 1)
    recogniser.teach("cat", [cat])
    recogniser.teach("pet", [cup])
    other = Recogniser(settings.model_copy(update={"store": str(tmp_path / "other")}))
    other.import_lessons(unpack_archive(pack_archive(recogniser.store)))
    recogniser.reject("cat", [cat])
    assert other.import_lessons(unpack_archive(pack_archive(recogniser.store))) == "imported 1 class: cat"
    assert other.import_lessons(unpack_archive(pack_archive(recogniser.store))) == "nothing new in the archive"
    recogniser.store.rename("cat", "pet")
    for reader in (Recogniser(settings), other):
        assert [reader.classify(image).label for image in (cat, cup)] == [None, "pet"]


def test_export_format_3_is_imported_with_its_rejection(recogniser):
    recogniser.import_lessons(unpack_archive((STORED_DIRECTORY / "export_format_3.zip").read_bytes()))
    assert [recogniser.classify(sample_views(name, 1)[0]).label for name in ("chelsea", "coffee")] == [None, "cup"]


def test_the_command_rejects_an_image_or_a_region(sals):
    image, (mask,) = render_scene(("chelsea", 320, 240))
    cv2.imwrite("scene.png", image[..., ::-1])
    cv2.imwrite("mask.png", mask.to_array().view("u1") * 255)
    assert "no class 'cat'" in sals("classes", "reject", "cat", "scene.png", status=1)
    sals("teach", "cat", "scene.png")
    assert sals("classes", "reject", "cat", "scene.png") == "recorded 1 image as not 'cat'\n"
    assert "\tunknown\t" in sals("classify", "scene.png")
    sals("classes", "undo")
    assert "\tcat\t" in sals("classify", "scene.png")
    assert "1 image" in sals("classes", "reject", "cat", "scene.png", "--mask", "mask.png")
