"""`sals annotate`."""

import csv
import shutil

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from recordings import CLASS_NAMES, SCENES, SUBJECTS, write_recording
from rooms import read_png

from sals_ros.annotation import extraction
from sals_ros.annotation.rendering import QUESTION_CONTEXT_SCALE
from sals_ros.cli.main import app
from sals_ros.core.mask import Mask
from sals_ros.io.recording import open_recording

pytestmark = pytest.mark.slow


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_recording(tmp_path_factory.mktemp("recording") / "walk")


@pytest.fixture(scope="module")
def interrupted_annotation(bag, tmp_path_factory):
    """An annotation that was interrupted at frame 9, after a commit at frame 7, and then resumed."""
    process_frame = extraction.TrackletExtractor._process_frame

    def interrupt_at_frame_9(extractor, index, frame):
        if index == 9:
            raise InterruptedError
        process_frame(extractor, index, frame)

    arguments = ["annotate", str(bag), "--out", str(directory := tmp_path_factory.mktemp("annotation") / "out")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extraction, "COMMIT_INTERVAL_FRAMES", 7)
        patch.setattr(extraction.TrackletExtractor, "_process_frame", interrupt_at_frame_9)
        with pytest.raises(InterruptedError):
            app(arguments, standalone_mode=False)
    app(arguments, standalone_mode=False)
    return directory


@pytest.fixture
def unanswered(interrupted_annotation, tmp_path):
    return shutil.copytree(interrupted_annotation, tmp_path / "out")


@pytest.fixture
def answered(sals, bag, unanswered):
    questions = read_csv(unanswered / "questions.csv")
    answers = [f"{row['thing']};{name}" for row, name in zip(questions, CLASS_NAMES.values(), strict=True)]
    (unanswered / "questions.csv").write_text("\r\n".join(["thing;label", *answers]))
    assert "still unknown" not in sals("annotate", bag, "--out", unanswered)
    return unanswered


def test_each_object_is_asked_about_once(sals, bag, unanswered):
    assert "2 still unknown" in sals("annotate", bag, "--out", unanswered)


def test_each_question_outlines_its_own_object(unanswered):
    colors = []
    for row in read_csv(unanswered / "questions.csv"):
        image = read_png(unanswered / row["picture"])[..., ::-1]
        outline = Mask.from_array((image[..., :2].min(2) > 220) & (image[..., 2] < 80))
        assert outline.box.width == pytest.approx(image.shape[1] / QUESTION_CONTEXT_SCALE, rel=0.2)
        colors.append(image[outline.box.slices].mean((0, 1)))
    expected_colors = [image[mask.box.slices].mean((0, 1)) for image, (mask,) in (SCENES[0], SCENES[7])]
    distances = np.linalg.norm(np.array(colors)[:, None] - expected_colors, axis=2)
    assert distances.argmin(1).tolist() == [0, 1]


def test_answers_label_the_frames(answered, tmp_path):
    rows = read_csv(answered / "labels.csv")
    assert len(rows) >= 17
    assert {row["source"] for row in rows} == {"model-labelled"}
    assert [row["label"].lstrip("'") for row in rows] == [CLASS_NAMES[SUBJECTS[int(row["frame"])]] for row in rows]
    assert not (answered / "questions.csv").exists()
    assert not (tmp_path / "data").exists()


def test_class_names_are_escaped_in_cells_and_paths(answered):
    assert "=" not in {row["label"][0] for row in read_csv(answered / "labels.csv")}
    assert sorted(path.name for path in (answered / "crops").iterdir()) == ["%3Cb%3E$cup_$%2F..%2Fx", "=cat()"]


def test_the_coco_file_matches_the_label_images(answered):
    coco = COCO(answered / "coco.json")
    first_mask = coco.annToMask(coco.imgToAnns[0][0])
    assert len(coco.anns) == len(coco.imgs) == len(read_csv(answered / "labels.csv"))
    assert "model-labelled" in coco.dataset["info"]["description"]
    np.testing.assert_array_equal(first_mask, read_png(answered / "labels/000000.png") == 0)
    assert Mask.from_array(first_mask > 0).iou(SCENES[0][1][0]) > 0.9


def test_pycocotools_confirms_the_areas_and_boxes_and_scores_the_file(answered):
    coco = COCO(answered / "coco.json")
    for item in coco.anns.values():
        assert item["area"] == coco_mask.area(item["segmentation"])
        assert item["bbox"] == coco_mask.toBbox(item["segmentation"]).tolist()
        assert (answered / coco.imgs[item["image_id"]]["file_name"]).is_file()
    evaluation = COCOeval(coco, coco.loadRes([item | {"score": 1} for item in coco.anns.values()]), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


def test_the_overlay_has_every_frame_and_tints_labelled_objects_green(answered):
    images = [frame.image for _, frame in open_recording(answered / "overlay.mp4")]
    assert len(images) == len(SCENES)
    image, (mask,) = SCENES[0]
    assert (images[0].astype(int) - image)[mask.to_array()].mean(0).argmax() == 1


def test_a_names_file_relabels_one_tracklet(sals, bag, answered, tmp_path):
    (tmp_path / "names.csv").write_text("frame,label\n17,kitten")
    sals("annotate", bag, "--out", answered, "--names", "names.csv")
    labels = (answered / "labels.csv").read_text()
    assert "19,kitten" in labels
    assert "1,'=cat()" in labels


def test_an_edited_export_is_refused(sals, bag, answered):
    (answered / "labels.csv").write_text("frame,label\n0,edited")
    assert "labels.csv has been changed" in sals("annotate", bag, "--out", answered, status=1)


def test_other_settings_are_refused(sals, bag, unanswered):
    assert "with another gaze_x" in sals("annotate", bag, "--out", unanswered, "--set", "gaze_x=0.1", status=1)


def test_an_unrelated_directory_is_refused(sals, bag):
    assert "not an earlier annotation's" in sals("annotate", bag, "--out", bag, status=1)
