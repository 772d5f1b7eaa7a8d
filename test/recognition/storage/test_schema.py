import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest
from faults import limit_file_size
from scenes import load_photo
from stores import STORED_DIRECTORY, add_lesson, classify_photos

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import limit_size
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage import database
from sals_ros.recognition.storage.archive import pack_archive
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.storage.database import inspect_store
from sals_ros.recognition.storage.unknown_store import UnknownStore
from sals_ros.recognition.unknown_queue import UnknownQueue

FORMAT_1_PATH = STORED_DIRECTORY / "classes_format_1.sqlite3"
PAGE_SIZE = 4096


@pytest.fixture
def store(tmp_path):
    return ClassStore(tmp_path / "classes.sqlite3")


@pytest.fixture
def format_2_path(settings):
    return shutil.copyfile(STORED_DIRECTORY / "classes_format_2.sqlite3", settings.store_path)


def replace_bytes(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.slow
def test_format_1_is_migrated_with_its_undo_history(settings):
    shutil.copyfile(FORMAT_1_PATH, settings.store)
    recogniser = Recogniser(settings)
    labels = [recogniser.classify(load_photo(name)).label for name in ("chelsea", "coffee", "grass")]
    assert labels == ["cat", "café", None]
    recogniser.store.set_gait("cat", "avoid")
    assert ClassStore(settings.store_path).get_gaits() == {1: "avoid"}
    recogniser.store.undo()
    recogniser.store.undo()
    assert recogniser.store.get_classes() == [(1, "kat"), (2, "café")]
    assert recogniser.store.get_gaits() == {}


def test_an_unwritable_format_1_store_is_read_without_migration(settings):
    shutil.copyfile(FORMAT_1_PATH, settings.store)
    with limit_file_size(100):
        store = ClassStore(settings.store_path)
    assert len(store.get_classes()) == 2
    assert store.get_gaits() == {}
    assert settings.store_path.read_bytes() == FORMAT_1_PATH.read_bytes()
    store.set_gait("cat", "avoid")
    assert store.get_gaits() == {1: "avoid"}


@pytest.mark.slow
def test_format_2_is_migrated(format_2_path, settings):
    recogniser = Recogniser(settings)
    queue = UnknownQueue(recogniser)
    assert recogniser.store.database.get_format() == 5
    assert classify_photos(recogniser) == ["cat", "café", None]
    assert recogniser.store.get_gaits() == {1: "avoid", 2: "walk"}
    assert recogniser.store.get_mask_ids() == {1: 1, 2: 2}
    assert [entry.id for entry in queue.get_pending()] == [1]
    assert queue.is_unresolved(2)
    assert inspect_store(format_2_path) == 2


@pytest.mark.slow
def test_format_3_is_migrated_with_its_queue_and_undo_history(settings):
    shutil.copyfile(STORED_DIRECTORY / "classes_format_3.sqlite3", settings.store_path)
    recogniser = Recogniser(settings)
    assert recogniser.store.database.get_format() == 5
    assert classify_photos(recogniser) == ["cat", None, None]
    assert recogniser.store.get_gaits() == {2: "avoid"}
    assert [entry.id for entry in UnknownQueue(recogniser).get_pending()] == [1]
    recogniser.store.undo()
    assert recogniser.store.get_classes() == [(1, "grass"), (2, "gravel"), (3, "kat")]
    assert inspect_store(settings.store_path) == 3


def test_format_4_is_migrated_and_its_history_can_be_redone(settings):
    store = ClassStore(shutil.copyfile(STORED_DIRECTORY / "classes_format_4.sqlite3", settings.store_path))
    assert store.database.get_format() == 5
    assert UnknownStore(store.database).read_dismissals() == {1: False, 2: True}
    for _ in range(3):
        store.undo()
    assert store.get_classes() == [(1, "kat")]
    for _ in range(3):
        store.redo()
    assert store.get_classes() == [(1, "cat"), (2, "café")]
    assert store.get_gaits() == {2: "avoid"}
    assert store.get_rejections() == {1: 1}
    assert store.get_first_view(2).region
    assert inspect_store(settings.store_path) == 2


def test_format_2_keeps_its_undo_history(format_2_path):
    store = ClassStore(format_2_path)
    for _ in range(4):
        store.undo()
    assert store.get_classes() == [(1, "kat"), (2, "café"), (3, "rocket")]
    assert store.get_gaits() == {}
    assert inspect_store(format_2_path) == 3


def test_a_failed_migration_is_rolled_back(format_2_path, monkeypatch):
    monkeypatch.setattr(database, "INSERT_OWN_MASK_IDS", "FAIL")  # the last step of the migration
    store = ClassStore(format_2_path)
    assert store.database.get_format() == 2
    assert store.database.query("SELECT name FROM sqlite_master WHERE sql LIKE '%checksum%'") == []
    assert store.get_gaits() == {1: "avoid", 2: "walk"}


@pytest.mark.slow
@pytest.mark.parametrize("is_migrated", [False, True])
def test_a_zeroed_page_never_changes_a_name(format_2_path, settings, is_migrated):
    if is_migrated:
        ClassStore(format_2_path).database.close()
    original = format_2_path.read_bytes()
    recogniser = Recogniser(settings)
    features = [
        recogniser.learner.backbone.embed(limit_size(load_photo(name), 128)) for name in ("chelsea", "coffee", "rocket")
    ]
    repair_count = 0
    for offset in range(0, len(original), PAGE_SIZE):
        format_2_path.write_bytes(original[:offset] + bytes(PAGE_SIZE) + original[offset + PAGE_SIZE :])
        is_reported = True
        with suppress(SalsError):
            inspect_store(format_2_path)
            is_reported = False
        try:
            recogniser = Recogniser(settings)
            UnknownQueue(recogniser)
            gaits = recogniser.store.get_gaits()
        except SalsError:
            assert is_reported
            continue
        predictions = [recogniser.snapshot.predict(feature) for feature in features]
        assert [prediction.label for prediction in predictions] == ["cat", "café", None]
        assert max(prediction.score for prediction in predictions) < 1
        assert gaits == {1: "avoid", 2: "walk"}
        with suppress(SalsError):
            inspect_store(format_2_path)
            repair_count += is_reported
    assert repair_count > 0


@pytest.mark.slow
def test_a_damaged_column_is_reported_and_rebuilt(format_2_path, settings):
    mean = next(iter(ClassStore(format_2_path).get_columns(1).values())).weights["mean"]
    replace_bytes(format_2_path, mean[:4].tobytes(), np.full(4, 50, np.float32).tobytes())
    with pytest.raises(SalsError, match="table columns"):
        inspect_store(format_2_path)
    assert classify_photos(Recogniser(settings)) == ["cat", "café", None]
    assert inspect_store(format_2_path) == 2


def test_a_damaged_name_is_an_error(store):
    add_lesson(store, "swan")
    replace_bytes(store.database.path, b"swan", b"swam")
    with pytest.raises(SalsError, match="table classes"):
        ClassStore(store.database.path).get_classes()


def test_a_damaged_image_is_not_exported(store):
    add_lesson(store, "swan")
    replace_bytes(store.database.path, store.get_thumbnail(1)[:8], bytes(8))
    with pytest.raises(SalsError, match="image of class 'swan'"):
        pack_archive(ClassStore(store.database.path))


def test_migration_erases_images_in_free_pages(format_2_path):
    with closing(sqlite3.connect(format_2_path)) as connection:
        fragment = connection.execute("SELECT substr(crop, -40) FROM views WHERE lesson_id = 3").fetchone()[0]
        connection.executescript("PRAGMA secure_delete = OFF; DELETE FROM views WHERE lesson_id = 3")
    assert fragment in format_2_path.read_bytes()
    ClassStore(format_2_path)
    assert fragment not in format_2_path.read_bytes()
