"""The commands' handling of existing files. `outputs_0.3.1.zip` holds a clip and what release 0.3.1 wrote for it."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from rooms import read_png
from scenes import load_photo, save_image

from sals_ros.annotation import export
from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.errors import SalsError
from sals_ros.io.labels import write_labels
from sals_ros.io.outputs.unrecorded import find_prediction_files
from sals_ros.io.recording import open_recording

ANNOTATE = ("annotate", "clip.mp4", "--out", "annotation")
EVALUATE = ("eval", "bag", "clip.mp4", "--out", "eval", "--truth")
QUESTIONS = Path("annotation/questions.csv")

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def legacy_directories(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/outputs_0.3.1.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def dump_tables():
    """Omit the views' features, which are a cache for the current backbone."""
    selections = ("* FROM things", "thing, stamp, crop FROM views", "* FROM sightings")
    with closing(sqlite3.connect("annotation/annotation.sqlite3")) as connection:
        return [connection.execute(f"SELECT {selection}").fetchall() for selection in selections]


def save_frames(directory):
    for index, frame in open_recording("clip.mp4"):
        save_image(Path(directory, f"{index}.png"), frame.image)


def bind_recording(out, source, rate=None):
    database = AnnotationDatabase(Path(out), {})
    with closing(database):
        database.bind_recording(open_recording(source, rate=rate), rate)


def test_legacy_annotation_opens_whole_and_exports_the_same_results(sals):
    tables = dump_tables()
    sals(*ANNOTATE)
    assert dump_tables() == tables
    for name in ("labels.csv", "classes.txt", "coco.json", "questions.csv"):
        assert Path("annotation", name).read_bytes() == Path("annotation/backup", name).read_bytes()
    assert np.array_equal(
        read_png(Path("annotation/labels/000003.png")), read_png(Path("annotation/backup/labels/000003.png"))
    )


@pytest.mark.parametrize("name", ["labels.csv", "classes.txt", "coco.json"])
def test_edited_legacy_table_is_refused(sals, name):
    path = Path("annotation", name)
    path.write_bytes(path.read_bytes().replace(b'cat"', b'dog"').replace(b"cat,", b"dog,").replace(b"cat\n", b"dog\n"))
    assert "would be overwritten" in sals(*ANNOTATE, status=1)


def test_annotate_keeps_files_moved_into_its_directories(sals):
    paths = [Path("annotation", name) for name in ("images/old.jpg", "labels/000001_fixed.png", "questions/1 copy.jpg")]
    for path in paths:
        path.write_text("user")
    sals(*ANNOTATE)
    sals(*ANNOTATE)
    assert [path.read_text() for path in paths] == ["user"] * 3


def test_notes_stay_with_open_questions(sals):
    QUESTIONS.write_text("thing;label;note\n2;;ask the owner\n")
    sals(*ANNOTATE)
    assert [row["note"] for row in read_rows(QUESTIONS)] == ["ask the owner"]


def test_answer_saved_during_export_is_kept_and_applied_by_next_run(sals, monkeypatch):
    content = "thing,label,note\n2,cup,chipped\n"
    with monkeypatch.context() as patch:
        patch.setattr(export, "write_frame_files", lambda *_: QUESTIONS.write_text(content))
        sals(*ANNOTATE)
    assert QUESTIONS.read_text() == content
    sals(*ANNOTATE)
    assert {row["label"] for row in read_rows("annotation/labels.csv")} == {"cat", "cup"}
    assert Path("annotation/backup/questions.csv").read_text() == content


def test_replaced_middle_frame_is_another_recording():
    save_frames("frames")
    bind_recording("new", "frames")
    bind_recording("new", Path("frames").rename("moved"))
    save_image(Path("moved/6.png"), load_photo("coins"))
    with pytest.raises(SalsError, match="another recording"):
        bind_recording("new", "moved")


@pytest.mark.parametrize("indices", [[3], range(7, 13)])
def test_legacy_annotation_refuses_replaced_middle_frames(indices):
    save_frames("frames")
    for index in indices:
        save_image(Path(f"frames/{index}.png"), load_photo("astronaut")[:120, :160])
    with pytest.raises(SalsError, match="another recording"):
        bind_recording("annotation", "frames")


def test_stored_stamps_follow_the_rate():
    save_frames("frames")
    bind_recording("annotation", "frames", rate=2)
    _, _, sightings = dump_tables()
    assert [stamp for _, stamp, *_ in sightings] == [index * 500_000_000 for index, *_ in sightings]


def test_run_replaces_legacy_outputs_and_keeps_other_files(sals):
    Path("run/masks/000001_fixed.png").write_text("user")
    for index in range(2):
        save_image(Path(f"frames/{index}.png"), load_photo("coffee")[:120, :160])
    sals("run", "frames", "--out", "run", "--bag", "--rate", "4")
    assert sorted(path.stem for path in Path("run/masks").iterdir()) == ["000000", "000001", "000001_fixed"]
    assert [json.loads(line)["stamp"] for line in Path("run/results.jsonl").read_text().splitlines()] == [0, 0.25]


def test_eval_bag_replaces_legacy_report_and_creates_no_store(sals):
    save_image(Path("frame.png"), load_photo("coffee")[:120, :160])
    Path("truth.csv").write_text("frame,label\n0,cup\n")
    sals("eval", "bag", "frame.png", "--out", "eval", "--truth", "truth.csv", "--store", "missing")
    assert sorted(path.name for path in Path("eval/backup").iterdir()) == ["frames.csv", "metrics.json", "report.html"]
    assert not Path("missing").exists()


def test_unrelated_results_file_grants_no_ownership(sals):
    Path("run/results.jsonl").write_text('{"loss": 0.1}\n')
    assert "would be overwritten" in sals("run", "clip.mp4", "--out", "run", status=1)


def test_edited_legacy_mask_is_refused(sals):
    save_image(Path("run/masks/000003.png"), np.zeros((120, 160), np.uint8))
    assert "000003.png is not recorded" in sals("run", "clip.mp4", "--out", "run", status=1)


def test_eval_bag_refuses_to_replace_its_truth(sals):
    shutil.copyfile("truth.csv", "eval/frames.csv")
    assert "frames.csv is an input" in sals(*EVALUATE, "eval/frames.csv", status=1)


@pytest.mark.parametrize("name", ["report.html", "metrics.json"])
def test_eval_bag_refuses_unrelated_report(sals, name):
    Path("eval", name).write_text("{}")
    assert "would be overwritten" in sals(*EVALUATE, "truth.csv", status=1)


def test_eval_tracking_refuses_metrics_of_eval_bag(sals):
    for name in ("images", "masks"):
        Path("clips", name).mkdir(parents=True)
    assert "metrics.json is not recorded" in sals("eval", "tracking", "clips", "--out", "eval", status=1)


def test_annotation_labels_are_not_taken_for_predictions():
    copy = shutil.copytree("annotation/labels", Path("copy"))
    write_labels(copy / "prediction.png", np.zeros((4, 4), np.uint8))
    assert list(find_prediction_files(Path("annotation/labels"))) == []
    assert list(find_prediction_files(copy)) == ["prediction.png"]
