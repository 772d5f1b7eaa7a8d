"""Recognizing the files of an annotation from release 0.3, which wrote no manifest."""

import csv
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from sals_ros.annotation.storage.database import DATABASE_NAME
from sals_ros.io.csv_io import escape_cell
from sals_ros.io.labels import MODEL_LABELED
from sals_ros.io.outputs.directory import match_names
from sals_ros.io.outputs.unrecorded import has_marker, read_json_object

TABLE_FILES = ("labels.csv", "classes.txt", "coco.json", "NOTICE.txt")


def find_annotation_files(directory: Path) -> Iterator[str]:
    """Yield the files that release 0.3 exports for the frames and tracks in the annotation database."""
    if not (directory / DATABASE_NAME).is_file():
        return
    with closing(sqlite3.connect(directory / DATABASE_NAME)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'sightings'").fetchall():
            return
        detections = connection.execute("SELECT frame, track_id, thing FROM sightings WHERE thing").fetchall()
        # NOTICE.txt was written last, so without it the tables are incomplete.
        if not (directory / "NOTICE.txt").exists() or are_tables_consistent(directory, connection):
            yield from TABLE_FILES
    for index in {index for index, _, _ in detections}:
        yield f"images/{index:06}.jpg"
        if has_marker(directory / (name := f"labels/{index:06}.png"), MODEL_LABELED):
            yield name
    yield from {f"questions/{tracklet_id}.jpg" for _, _, tracklet_id in detections}
    crop_names = {f"{index:06}_{track_id}.jpg" for index, track_id, _ in detections}
    yield from (name for name in match_names(directory, "crops/*/*/*.jpg") if Path(name).name in crop_names)


def are_tables_consistent(directory: Path, connection: sqlite3.Connection) -> bool:
    """Return whether the masks of `coco.json` are in the database, and the other two tables follow from them."""
    coco = read_json_object(directory / "coco.json")
    query = "SELECT gazed FROM sightings WHERE frame = ? AND track_id = ? AND mask = ?"
    expected_rows = [["frame", "label", "source"]]
    try:
        names = {category["id"]: category["name"] for category in coco["categories"]}
        for item in coco["annotations"]:
            key = (item["image_id"], item["track_id"], item["segmentation"]["counts"])
            (is_gazed,) = connection.execute(query, key).fetchone()
            expected_rows += [
                [str(item["image_id"]), escape_cell(names[item["category_id"]]), "model-labelled"]
            ] * is_gazed
        rows = list(csv.reader((directory / "labels.csv").read_text("utf-8-sig").splitlines()))
        class_list = (directory / "classes.txt").read_text("utf-8")
    except (OSError, ValueError, TypeError, KeyError, csv.Error):
        return False
    return rows == expected_rows and class_list.splitlines() == list(names.values())
