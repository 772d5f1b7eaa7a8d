"""Corrections of names, their undo, and the stored formats."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest
from annotations import STORED_DIRECTORY, list_lesson_names, read_frame_labels, unpack_annotations
from scenes import load_photo

from sals_ros.annotation.labeling import TrackletLabeler
from sals_ros.annotation.storage import database as database_module
from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.recognition.recogniser import Recogniser

ANNOTATE = ("annotate", "clip.mp4", "--out", "answered", "--names", "names.csv")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stored_annotations(tmp_path, monkeypatch):
    unpack_annotations(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def labeler():
    with closing(AnnotationDatabase(Path("answered"), {})) as database:
        yield TrackletLabeler(database, Recogniser(load_settings(store="answered/classes.sqlite3")))


def list_names(labeler):
    labeler.classify_tracklets()
    return [tracklet.known_class and tracklet.known_class.name for _, tracklet in sorted(labeler.tracklets.items())]


def test_format_1_attributes_each_lesson_to_the_tracklet_that_taught_it(labeler):
    assert [labeler.database.get_taught_lesson(key) for key in (1, 2, 3)] == [(1, None), (2, None), None]
    assert list_names(labeler) == ["cat", "cup", "cat"]
    assert labeler.database.get_format() == 2


def test_format_1_lesson_of_the_initial_store_is_never_removed():
    recogniser = Recogniser(load_settings(store="unanswered/classes.sqlite3"))
    recogniser.teach("cat", [load_photo("chelsea")])
    with closing(AnnotationDatabase(Path("unanswered"), {})) as database:
        with database.transaction():
            database.save_label(1, lesson_id=1, is_dismissed=False)
        TrackletLabeler(database, recogniser).label_tracklet(1, "kitten")
    assert list_lesson_names("unanswered") == ["cat", "kitten"]


@pytest.mark.parametrize("stored_name", [None, "annotation_format_2.sqlite3"])
def test_corrected_names_file_leaves_no_wrong_class(sals, stored_name):
    if stored_name:
        shutil.copyfile(STORED_DIRECTORY / stored_name, "answered/annotation.sqlite3")
    Path("names.csv").write_text("frame,label\n1,kitten\n8,Cup\n15,kitten\n")
    sals(*ANNOTATE)
    assert set(list_lesson_names("answered")) == {"Cup", "kitten"}
    assert [read_frame_labels("answered")[index] for index in (1, 8, 15)] == ["kitten", "Cup", "kitten"]


def test_newer_format_is_refused(monkeypatch):
    monkeypatch.setattr(database_module, "FORMAT", 0)
    with pytest.raises(SalsError, match="upgrade sals_ros"):
        AnnotationDatabase(Path("answered"), {})


def test_pinned_tracklet_keeps_its_name_when_its_lesson_is_removed(labeler):
    labeler.dismiss_tracklet(1)
    assert list_names(labeler) == [None, "cup", "cat"]
    labeler.history.undo_action()
    assert list_names(labeler) == ["cat", "cup", "cat"]
    assert list(labeler.recogniser.store.get_lessons()) == [1, 2]


def test_failed_action_changes_neither_file(labeler):
    with pytest.raises(SalsError, match="reserved"), labeler.history.record_action("two names"):
        labeler.label_tracklet(2, "mug")
        labeler.label_tracklet(1, "unknown")
    assert list_names(labeler) == ["cat", "cup", "cat"]
    assert list_lesson_names("answered") == ["cat", "cup"]
    assert labeler.history.get_undo_summary() is None


def test_undo_does_not_revert_a_change_by_another_command(sals, labeler):
    labeler.label_tracklet(2, "mug")
    sals("classes", "rename", "cat", "kitten", "--store", "answered/classes.sqlite3")
    with pytest.raises(SalsError, match="nothing to undo"):
        labeler.history.undo_action()
    assert list_names(labeler) == ["kitten", "mug", "kitten"]
