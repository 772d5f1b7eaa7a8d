import multiprocessing
import os
import sqlite3
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from faults import limit_file_size
from hypothesis import given
from hypothesis import strategies as st
from stores import add_lesson, add_lessons_forever, expire_undo_history, read_contents

from sals_ros.core.errors import SalsError
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.storage.database import UNDO_DEPTH, copy_store

SPAWN = multiprocessing.get_context("spawn")
NAMES = st.sampled_from("abc")


@pytest.fixture
def store(tmp_path):
    return ClassStore(tmp_path / "classes.sqlite3")


@pytest.mark.slow
def test_the_file_size_is_bounded(store):
    for _ in range(4):
        add_lesson(store, "a", view_count=8)
    for _ in range(3 * UNDO_DEPTH):
        add_lesson(store, "b", crop_bytes=3000)
        store.forget("b")
    assert store.database.path.stat().st_size < UNDO_DEPTH * 10_000


@pytest.mark.slow
@given(
    st.lists(
        st.one_of(
            st.tuples(st.just("teach"), NAMES),
            st.tuples(st.just("forget"), NAMES),
            st.tuples(st.just("rename"), NAMES, NAMES),
            st.tuples(st.just("remove_lesson"), st.integers(1, 3)),
            st.tuples(st.just("move_lesson"), st.integers(1, 3), NAMES),
            st.tuples(st.just("undo")),
            st.tuples(st.just("redo")),
        ),
        max_size=14,
    )
)
def test_undo_and_redo_restore_any_history(steps):
    with tempfile.TemporaryDirectory() as directory:
        store = ClassStore(Path(directory) / "store")
        history = [[]]
        undone = []
        for operation, *arguments in steps:
            try:
                if operation == "teach":
                    add_lesson(store, *arguments, max_views=4)
                else:
                    getattr(store, operation)(*arguments)
                if operation == "undo":
                    undone.append(history.pop())
                elif operation == "redo":
                    history.append(undone.pop())
                else:
                    undone.clear()
                    history.append(read_contents(store))
            except SalsError:
                assert operation != "teach"
            assert read_contents(store) == history[-1]
            assert len({name for _, name in store.get_classes()}) == len(store.get_classes())


@pytest.mark.slow
def test_two_writers_killed_at_any_moment_lose_nothing_acknowledged(tmp_path):
    rng = np.random.default_rng(0)
    path = tmp_path / "store"
    acknowledged = set()
    for round_index in range(8):
        pipes = [SPAWN.Pipe(duplex=False) for _ in range(2)]
        writers = [
            SPAWN.Process(target=add_lessons_forever, args=(path, f"{round_index}{i}", pipe[1]))
            for i, pipe in enumerate(pipes)
        ]
        for writer in writers:
            writer.start()
        assert pipes[0][0].poll(60)
        time.sleep(rng.uniform(0, 0.05))
        for writer, (receiver, _) in zip(writers, pipes, strict=True):
            writer.kill()
            writer.join()
            while receiver.poll():
                acknowledged.add(receiver.recv())
        store = ClassStore(path)
        assert acknowledged <= {known.name for known in store.get_classes()}
        assert all(len(lesson.views) == 3 for _, lesson in read_contents(store))


def test_a_failed_write_is_reported_and_changes_nothing(store):
    add_lesson(store, "kept")
    before = read_contents(store)
    with limit_file_size(store.database.path.stat().st_size + 50_000), pytest.raises(SalsError, match="cannot be used"):
        add_lesson(store, "too big", crop_bytes=100_000)
    assert read_contents(ClassStore(store.database.path)) == before
    add_lesson(store, "later")
    assert [name for _, name in store.get_classes()] == ["kept", "later"]


@pytest.mark.parametrize(
    ("name", "cause"), [("notes", "not a database"), ("other", "not a class store"), ("classes.sqlite3", "format 99")]
)
def test_other_files_are_rejected_and_unchanged(tmp_path, store, name, cause):
    (tmp_path / "notes").write_text("text that is longer than an SQLite header " * 9)
    sqlite3.connect(tmp_path / "other").execute("CREATE TABLE t (x)").connection.close()
    store.database.open_file()
    store.database.query("PRAGMA user_version = 99")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(SalsError, match=cause):
        ClassStore(tmp_path / name)
    assert (tmp_path / name).read_bytes() == before


def test_forgotten_images_leave_the_file_with_the_undo_history(store):
    lesson_id = add_lesson(store, "face", crop_bytes=10_000)
    images = [view.crop for view in store.get_lesson(lesson_id).views] + [os.urandom(10_000)]
    unknown_id = store.database.insert("unknowns", sightings=1, seen=1, dismissed=0, lesson_id=lesson_id)
    store.database.insert(
        "unknown_views", unknown_id=unknown_id, recording=0, signature="", feature=b"", crop=images[-1]
    )
    store.forget("face")
    expire_undo_history(store)
    data = b"".join(path.read_bytes() for path in store.database.path.parent.iterdir())
    assert not any(image[start : start + 16] in data for image in images for start in range(0, 10_000, 500))


def test_a_copy_has_no_forgotten_images(store, tmp_path):
    add_lesson(store, "face")
    image = store.get_thumbnail(1)
    store.forget("face")
    copy_store(store.database.path, tmp_path / "copy")
    assert image not in (tmp_path / "copy").read_bytes()


@pytest.mark.slow
def test_reading_a_missing_store_creates_no_file(settings):
    assert Recogniser(settings).store.get_classes() == []
    assert not settings.store_path.exists()


def test_a_reader_sees_a_store_that_is_created_later(store):
    writer = ClassStore(store.database.path)
    add_lesson(writer, "mat")
    assert read_contents(store) == read_contents(writer)


@pytest.mark.parametrize("command", ["list", "undo", "forget a", "rename a b", "export a.zip", "set-gait a avoid"])
def test_a_mistyped_store_is_an_error(sals, tmp_path, command):
    assert "typo does not exist" in sals("classes", *command.split(), "--store", "typo", status=1)
    assert not (tmp_path / "typo").exists()
