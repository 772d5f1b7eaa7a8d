"""`sals teach` with regions and label images, `sals segment` and `sals eval segmentation`."""

import json

import cv2
import numpy as np
import pytest
from scenes import render_scene, save_image, write_bag
from surfaces import LEFT, SHAPE, get_half_labels, render_halves

from sals_ros.core.mask import Mask
from sals_ros.core.settings import load_settings
from sals_ros.recognition.storage.class_store import ClassStore

pytestmark = pytest.mark.slow
LABELED_OPTIONS = ("--images", "images", "--labels", "labels", "--classes", "classes.txt")


def read_labels(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


@pytest.fixture
def files(tmp_path):
    for stem, offset in (("a", 0), ("b [1]", 150)):
        save_image(tmp_path / f"images/{stem}.jpg", render_halves("grass", "brick", offset))
        save_image(tmp_path / f"labels/{stem}.png", np.uint8(np.where(LEFT, 1, 2)))
    save_image(tmp_path / "left.png", np.uint8(255 * LEFT))
    (tmp_path / "classes.txt").write_text("void\ngrass\n<b>brick\npuddle\n")
    return tmp_path


def test_a_mask_teaches_its_pixels_in_images_and_bags(sals, files):
    assert sals("teach", "grass", "images/a.jpg", "--mask", "left.png") == "learned 'grass' from 50.0% of 1 image\n"
    assert "2 frames" in sals("segment", "images", "--out", "out")
    labels = read_labels(files / "out/labels/b [1].png")
    assert labels.shape == SHAPE
    assert labels.dtype == np.uint8
    assert get_half_labels(labels) == [1, 0]
    assert (files / "out/overlays/a.jpg").is_file()
    assert json.loads((files / "out/classes.json").read_text())[1] == {"id": 1, "name": "grass"}

    write_bag(files / "bag", {"/image": [(index, "camera", render_halves("brick", "grass")) for index in (1, 2)]})
    sals("segment", "bag", "--out", "out")
    assert sorted(path.name for path in (files / "out/labels").iterdir()) == ["000000.png", "000001.png"]
    assert get_half_labels(read_labels(files / "out/labels/000001.png")) == [0, 1]
    assert (files / "out/overlay.mp4").is_file()


def test_ids_above_255_give_16_bit_labels(sals, files):
    database = ClassStore(load_settings().store_path).database
    with database.transaction():
        database.insert("classes", id=299, name="old", key="old")
    sals("teach", "grass", "images/a.jpg", "--mask", "left.png")
    sals("segment", "images/a.jpg", "--out", "out")
    assert get_half_labels(read_labels(files / "out/labels/a.png")) == [300, 0]


@pytest.mark.parametrize("prompt", [("--point", "320,240"), ("--box", "205,125,435,355")])
def test_a_prompt_teaches_the_region_from_sam(sals, tmp_path, prompt):
    image, (cat,) = render_scene(("chelsea", 320, 240), radius=110)
    save_image(tmp_path / "cat.png", image)
    sals("teach", "cat", "cat.png", *prompt)
    sals("segment", "cat.png", "--out", "out")
    assert Mask.from_array(read_labels(tmp_path / "out/labels/cat.png")).iou(cat) > 0.85


def test_label_images_are_one_undo_step_and_can_be_scored(sals, files):
    assert sals("teach", *LABELED_OPTIONS) == "learned 'grass' from 2 images\nlearned '<b>brick' from 2 images\n"
    sals("classes", "set-gait", "grass", "normal")
    assert "Hazard called ground" in sals("eval", "segmentation", *LABELED_OPTIONS, "--out", "out")
    metrics = json.loads((files / "out/metrics.json").read_text())
    assert metrics["miou"] > 0.9
    assert metrics["hazard_called_ground"] < 0.05
    assert metrics["ground"] == ["grass"]
    report = (files / "out/report.html").read_text()
    assert "&lt;b&gt;brick" in report
    assert "<b>brick" not in report
    sals("classes", "undo")
    sals("classes", "undo")
    assert sals("classes", "list", "--json") == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ((), "give a NAME"),
        (("--images", "images", "--labels", "labels"), "--classes FILE"),
        (("grass", "images", "--mask", "left.png"), "2 image(s) and 1 mask(s)"),
        (("grass", "images/a.jpg", "--mask", "small.png"), "small.png: the mask is 32x24, but its image is 320x240"),
        (("grass", "images", "--point", "1,1"), "one image, not to 2"),
        (("grass", "images/a.jpg", "--point", "900,1"), "outside"),
        (("grass", "images/a.jpg", "--point", "1,1", "--mask", "left.png"), "not from both"),
    ],
)
def test_invalid_lessons_are_rejected_without_a_store(sals, files, arguments, expected_error):
    save_image(files / "small.png", np.uint8(255 * LEFT[::10, ::10]))
    assert expected_error in sals("teach", *arguments, status=1)
    assert not load_settings().store_path.exists()


def test_segment_never_overwrites_label_images(sals, files):
    original = (files / "labels/a.png").read_bytes()
    assert "would be overwritten" in sals("segment", "images", "--out", ".", status=1)
    assert (files / "labels/a.png").read_bytes() == original
