"""`sals teach`, `sals classify` and `sals classes`."""

import json

import pytest
from scenes import load_photo, sample_views, save_image

pytestmark = pytest.mark.slow
CAT_ONLY = '[{"id": 1, "name": "cat"}]\n'


@pytest.fixture
def teach_output(sals, tmp_path):
    for index, view in enumerate(sample_views("chelsea", 4)):
        save_image(tmp_path / f"cat/day{index % 2}/{index}.jpg", view)
    return sals("teach", "cat", "cat")


def test_classify_separates_a_taught_class_from_an_unknown_one(sals, teach_output, tmp_path):
    save_image(tmp_path / "cup.png", load_photo("coffee"))
    save_image(tmp_path / "other.png", sample_views("chelsea", 1, 9)[0])
    cup, cat = map(json.loads, sals("classify", "./cup.png", "other.png", "--json").splitlines())
    assert teach_output == "learned 'cat' from 4 images\n"
    assert cup["path"] == "./cup.png"
    assert cup["label"] is None
    assert cat["label"] == "cat"
    assert cat["score"] > 0 > cup["score"]


def test_rename_keeps_the_class_id(sals, teach_output):
    sals("classes", "rename", "cat", "kitten")
    assert json.loads(sals("classes", "list", "--json")) == [{"id": 1, "name": "kitten"}]


def test_undo_restores_a_forgotten_class(sals, teach_output):
    sals("classes", "forget", "CAT")
    assert sals("classes", "list", "--json") == "[]\n"
    assert "forgot 'cat'" in sals("classes", "undo")
    assert sals("classes", "list", "--json") == CAT_ONLY


def test_an_export_imports_into_another_store(sals, teach_output):
    sals("classes", "export", "cats.zip")
    sals("classes", "import", "cats.zip", "--store", "second")
    assert sals("classes", "list", "--json", "--store", "second") == CAT_ONLY
