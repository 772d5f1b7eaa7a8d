import numpy as np
import pytest
from stores import COLUMN, add_lesson, expire_undo_history, read_contents

from sals_ros.core.class_mask import render_class_mask
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.recognition.storage.class_store import ClassStore, Lesson, StoredView


@pytest.fixture
def store(tmp_path):
    return ClassStore(tmp_path / "classes.sqlite3")


def add_classes(store, class_count):
    lessons = [Lesson(f"class {index + 1}", [StoredView(0, b"crop")]) for index in range(class_count)]
    store.add_lessons("added", [(lesson, COLUMN) for lesson in lessons], "test", 1)


def test_names_are_matched_regardless_of_case_whitespace_and_unicode_form(store):
    for name in ("Café  mat", " cafe\u0301 MAT\n", "café\u00a0mat"):
        add_lesson(store, name)
    assert store.get_classes() == [(1, "Café mat")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [(" \t", "empty"), ("x" * 101, "limit is 100"), ("a\0b", "not text"), ("Unknown", "another name")],
)
def test_bad_names_are_refused(store, name, cause):
    with pytest.raises(SalsError, match=cause):
        add_lesson(store, name)
    assert store.get_revision() == 0
    assert store.get_classes() == []


def test_names_are_stored_verbatim(store):
    names = ["'); DROP TABLE classes; --", "../../x", "=1+1", "草地"]
    for name in names:
        add_lesson(store, name)
    assert [known.name for known in store.get_classes()] == names


def test_ids_are_never_reused(store):
    add_lesson(store, "a")
    store.undo()
    add_lesson(store, "b")
    store.forget("b")
    add_lesson(store, "c")
    assert store.get_classes() == [(3, "c")]


def test_renaming_to_an_existing_name_merges(store):
    add_lesson(store, "grass")
    add_lesson(store, "gras")
    assert store.rename("gras", "Grass") == "merged 'gras' into 'grass'"
    assert list(store.get_lessons().values()) == [(1, "grass")] * 2


def test_crops_are_limited_per_class(store):
    for _ in range(4):
        add_lesson(store, "a", view_count=8)
    assert [len(lesson.views) for _, lesson in read_contents(store)] == [2, 2, 2, 2]


@pytest.mark.parametrize("names", [("mud", "floor"), ("floor", "mud")])
@pytest.mark.parametrize("floor_gait", ["", "normal"])
def test_avoid_survives_a_merge(store, names, floor_gait):
    for name, gait in (("mud", "avoid"), ("floor", floor_gait)):
        add_lesson(store, name)
        store.set_gait(name, gait)
    store.rename(*names)
    assert store.get_gaits()[store.require_class(names[1]).id] == "avoid"


def test_a_merge_that_would_drop_another_gait_is_refused(store):
    add_lesson(store, "mud")
    add_lesson(store, "floor")
    store.set_gait("mud", "no go")
    with pytest.raises(SalsError, match="same gait first"):
        store.rename("mud", "floor")
    assert len(store.get_classes()) == 2


@pytest.mark.parametrize("removal", [("forget", "class 7"), ("rename", "class 7", "class 8")])
def test_a_mask_id_is_reused_once_undo_cannot_restore_its_class(store, removal):
    add_classes(store, 255)
    getattr(store, removal[0])(*removal[1:])
    assert 255 not in store.get_mask_ids()
    expire_undo_history(store)
    assert store.get_mask_ids() == {class_id: class_id for class_id in range(1, 255) if class_id != 7} | {255: 7}


def test_a_class_id_past_254_is_rendered_with_its_mask_id():
    item = SeenObject(1, State.KNOWN, Mask.from_array(np.ones((2, 2), bool)), 300, "mat")
    assert render_class_mask([item], (2, 2), {"mat": 7}).tolist() == [[7, 7], [7, 7]]
