"""The stored annotations of one 240x180 clip, and readers of an annotation's results.

The gazed object is a cat in frames 0-5 (tracklet 1), a cup in 7-12 (2) and the cat again in 13-18 (3). A face that is
not tracked moves down from (205, 35) by a pixel per frame. In `answered/`, tracklet 3 is pinned to the lesson of 1.
"""

import csv
import shutil
from pathlib import Path

from pycocotools.coco import COCO

from sals_ros.core.mask import Mask
from sals_ros.recognition.storage.class_store import ClassStore

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"


def unpack_annotations(directory):
    """Write `clip.mp4`, `names.csv`, `unanswered/` and `answered/`, which release 0.5.0 made in format 1."""
    shutil.unpack_archive(STORED_DIRECTORY / "annotation_format_1.zip", directory)


def read_frame_labels(directory):
    rows = csv.DictReader(Path(directory, "labels.csv").read_text("utf-8-sig").splitlines())
    return {int(row["frame"]): row["label"] for row in rows}


def list_lesson_names(directory):
    return sorted(known.name for known in ClassStore(Path(directory, "classes.sqlite3")).get_lessons().values())


def read_coco_masks(directory, name):
    """Return the masks of the class `name` by frame index."""
    coco = COCO(Path(directory, "coco.json"))
    return {
        item["image_id"]: Mask.from_array(coco.annToMask(item))
        for item in coco.anns.values()
        if coco.cats[item["category_id"]]["name"] == name
    }
