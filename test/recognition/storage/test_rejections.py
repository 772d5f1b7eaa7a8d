import pytest
from stores import add_lesson, expire_undo_history

from sals_ros.core.errors import SalsError
from sals_ros.core.region import Region
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive
from sals_ros.recognition.storage.class_store import ClassStore, StoredView
from sals_ros.recognition.storage.database import DamagedStoreError, inspect_store

VIEWS = [StoredView(0, b"rejected crop", Region(b"frame", b"mask")), StoredView(1, b"another crop")]


@pytest.fixture
def store(tmp_path):
    store = ClassStore(tmp_path / "classes.sqlite3")
    add_lesson(store, "cat")
    add_lesson(store, "dog")
    store.add_rejection(store.require_class("cat"), VIEWS)
    return store


def test_rejection_persists_and_is_one_undo_step(store):
    reopened = ClassStore(store.database.path)
    assert reopened.get_rejections() == {1: store.require_class("cat").id}
    assert reopened.get_rejection(1) == VIEWS
    assert "rejected" in reopened.undo()
    assert store.get_rejections() == {}
    assert len(store.get_classes()) == 2


def test_merge_keeps_rejections(store):
    store.rename("cat", "dog")
    assert store.get_rejections() == {1: store.require_class("dog").id}
    store.undo()
    assert store.get_rejections() == {1: store.require_class("cat").id}


def test_forgetting_a_class_erases_its_rejections(store):
    known = store.require_class("cat")
    store.forget("cat")
    assert store.get_rejections() == {}
    with pytest.raises(SalsError, match="concurrently"):
        store.add_rejection(known, VIEWS)
    expire_undo_history(store)
    assert b"rejected crop" not in store.database.path.read_bytes()


def test_archive_holds_each_rejection_of_its_classes_once(store):
    add_lesson(store, "cat")
    assert [lesson.rejections for lesson in unpack_archive(pack_archive(store))] == [[VIEWS], [], []]
    assert [lesson.rejections for lesson in unpack_archive(pack_archive(store, ["dog"]))] == [[]]


def test_damaged_rejection_is_an_error(store):
    path = store.database.path
    path.write_bytes(path.read_bytes().replace(b"rejected crop", b"rejected cro?"))
    with pytest.raises(DamagedStoreError, match="rejection_views"):
        inspect_store(path)
    with pytest.raises(DamagedStoreError):
        ClassStore(path).get_rejection(1)
