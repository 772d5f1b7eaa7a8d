"""An annotation's progress, in one SQLite file beside its results."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sals_ros.annotation.storage.recording_identity import compute_identity, reconcile_recording
from sals_ros.annotation.storage.undo_log import UndoLog
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.core.settings import Settings
from sals_ros.io.recording import Recording
from sals_ros.io.rle import decode_rle, encode_rle
from sals_ros.recognition.crop_codec import decode_crop, encode_crop
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.views import View, pack_features, unpack_features

DATABASE_NAME = "annotation.sqlite3"
FORMAT = 2
DatabaseError = sqlite3.Error
JOB_SETTINGS = {"mode", "gaze_x", "gaze_y"}
# The schema calls a tracklet (one segment of one track) a "thing", and its mask in one frame a "sighting".
# A sighting has no thing while its track is between two segments. Format 2 added the last two tables.
SCHEMA = """
CREATE TABLE IF NOT EXISTS state (job TEXT NOT NULL, next_frame INTEGER NOT NULL, surveyed INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS things (id INTEGER PRIMARY KEY, lesson_id INTEGER NOT NULL, dismissed INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS views (thing INTEGER NOT NULL, stamp INTEGER NOT NULL, feature BLOB, crop BLOB);
CREATE TABLE IF NOT EXISTS sightings (frame INTEGER NOT NULL, stamp INTEGER NOT NULL, track_id INTEGER NOT NULL,
    thing INTEGER, gazed INTEGER NOT NULL, height INTEGER NOT NULL, width INTEGER NOT NULL, mask TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS taught_lessons (thing INTEGER PRIMARY KEY, lesson_id INTEGER NOT NULL, frame INTEGER);
CREATE TABLE IF NOT EXISTS applied_answers (source TEXT NOT NULL, thing INTEGER NOT NULL, label TEXT NOT NULL,
    PRIMARY KEY (source, thing));
CREATE INDEX IF NOT EXISTS thing_views ON views (thing);
CREATE INDEX IF NOT EXISTS thing_sightings ON sightings (thing);
CREATE INDEX IF NOT EXISTS frame_sightings ON sightings (frame);
"""
UNDOABLE_TABLES = ("things", "views", "sightings", "taught_lessons")


class Detection(NamedTuple):
    tracklet_id: int
    track_id: int
    is_gazed: bool
    rle_counts: str


class TrackletRow(NamedTuple):
    id: int
    frame_count: int
    first_frame_index: int
    last_frame_index: int
    lesson_id: int
    is_dismissed: bool


class TaughtLesson(NamedTuple):
    """A lesson of the class store that was taught from one tracklet's views."""

    lesson_id: int
    frame_index: int | None  # of the mask that the console highlighted, or None for a label from a file


def describe_job(settings: Settings) -> dict[str, Any]:
    """Return the settings that tracklet extraction depends on."""
    return settings.model_dump(include=JOB_SETTINGS)


class AnnotationDatabase:
    """Changes become durable with the next `commit_progress`, or at the end of a `transaction`."""

    def __init__(self, directory: Path, job: dict[str, Any]) -> None:
        """Create the database in `directory`, or resume it if it was created with the same `job`."""
        if directory.exists() and any(directory.iterdir()) and not (directory / DATABASE_NAME).exists():
            raise SalsError(f"{directory} holds files that are not an earlier annotation's; choose another directory")
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._connection = sqlite3.connect(directory / DATABASE_NAME, check_same_thread=False)
        self._connection.executescript(SCHEMA)
        if not self._query_value("SELECT job FROM state"):
            with self._connection:
                self._connection.execute("INSERT INTO state VALUES (?, 0, 0)", (json.dumps(job | {"format": FORMAT}),))
        self._job = json.loads(self._query_value("SELECT job FROM state"))
        if self.get_format() > FORMAT:
            self.close()
            raise SalsError(
                f"{directory} has format {self.get_format()} and this release reads up to {FORMAT}; upgrade sals_ros"
            )
        if changed_keys := [key for key, value in job.items() if self._job.get(key, value) != value]:
            self.close()
            raise SalsError(f"{directory} holds an annotation with another {changed_keys[0]}; choose another directory")

    def close(self) -> None:
        self._connection.close()

    def get_format(self) -> int:
        return self._job.get("format", 1)

    def save_current_format(self) -> None:
        self._job["format"] = FORMAT
        self._connection.execute("UPDATE state SET job = ?", (json.dumps(self._job),))

    def transaction(self) -> AbstractContextManager[object]:
        """Commit at the end of the block, or roll back after an exception."""
        return self._connection

    def create_undo_log(self) -> UndoLog:
        return UndoLog(self._connection, UNDOABLE_TABLES)

    def bind_recording(self, recording: Recording, rate: float | None) -> None:
        """Store the identity of `recording`. Raise if the annotation began on another recording."""
        identity = compute_identity(recording, rate)
        directory = self._directory
        with self._connection as connection:
            if "recording" in self._job and not reconcile_recording(
                connection, self._job, identity, recording, directory
            ):
                raise SalsError(f"{directory} holds an annotation with another recording; choose another directory")
            self._job |= identity
            connection.execute("UPDATE state SET job = ?", (json.dumps(self._job),))

    def bind_learner(self, learner: Learner) -> None:
        """Embed the stored crops again unless their features came from the backbone of `learner`."""
        backbone = learner.backbone
        if self._job.get("features") == backbone.signature:
            return
        job = self._job | {"features": backbone.signature, "feature_length": backbone.read_feature_length()}
        with self._connection as connection:
            for (view_id,) in connection.execute("SELECT rowid FROM views").fetchall():
                (crop,) = connection.execute("SELECT crop FROM views WHERE rowid = ?", (view_id,)).fetchone()
                features = pack_features(learner.embed_crop(decode_crop(crop)))
                connection.execute("UPDATE views SET feature = ? WHERE rowid = ?", (features, view_id))
            connection.execute("UPDATE state SET job = ?", (json.dumps(job),))
        self._job = job

    def is_extraction_complete(self) -> bool:
        return bool(self._query_value("SELECT surveyed FROM state"))

    def get_next_frame_index(self) -> int:
        return self._query_value("SELECT next_frame FROM state")

    def get_max_track_id(self) -> int:
        return self._query_value("SELECT max(track_id) FROM sightings") or 0

    def commit_progress(self, next_frame_index: int, is_complete: bool) -> None:
        with self._connection as connection:
            connection.execute("UPDATE state SET next_frame = ?, surveyed = ?", (next_frame_index, is_complete))

    def create_tracklet(self) -> int:
        return self._connection.execute("INSERT INTO things VALUES (NULL, 0, 0)").lastrowid or 0

    def truncate_tracklet(self, tracklet_id: int, last_frame_index: int) -> None:
        sql = "UPDATE sightings SET thing = NULL WHERE thing = ? AND frame > ?"
        self._connection.execute(sql, (tracklet_id, last_frame_index))

    def add_detection(
        self, frame_index: int, stamp: int, track_id: int, tracklet_id: int, is_gazed: bool, mask: Mask
    ) -> None:
        row = (frame_index, stamp, track_id, tracklet_id, is_gazed, *mask.shape, encode_rle(mask))
        self._connection.execute("INSERT INTO sightings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def delete_detection(self, tracklet_id: int, frame_index: int) -> None:
        """Delete the tracklet's detection in one frame, and the view that was cropped from it."""
        rows = "FROM sightings WHERE thing = ?1 AND frame = ?2"
        for sql in (f"DELETE FROM views WHERE thing = ?1 AND stamp IN (SELECT stamp {rows})", f"DELETE {rows}"):
            self._connection.execute(sql, (tracklet_id, frame_index))

    def get_detections(self, frame_index: int) -> dict[int, tuple[Detection, Mask]]:
        """Return the detections of one frame with their masks, by tracklet id."""
        sql = "SELECT thing, track_id, gazed, mask, height, width FROM sightings WHERE frame = ? AND thing"
        return {
            row[0]: (Detection(*row[:4]), mask)
            for row in self._connection.execute(sql, (frame_index,)).fetchall()
            if (mask := decode_rle(row[3], row[4:]))
        }

    def save_views(self, tracklet_id: int, views: Sequence[View]) -> None:
        self._connection.execute("DELETE FROM views WHERE thing = ?", (tracklet_id,))
        self.add_views(tracklet_id, views)

    def add_views(self, tracklet_id: int, views: Sequence[View]) -> None:
        rows = [(tracklet_id, view.stamp, pack_features(view), encode_crop(view.crop, 95)) for view in views]
        self._connection.executemany("INSERT INTO views VALUES (?, ?, ?, ?)", rows)

    def save_label(self, tracklet_id: int, lesson_id: int, is_dismissed: bool) -> None:
        sql = "UPDATE things SET lesson_id = ?, dismissed = ? WHERE id = ?"
        self._connection.execute(sql, (lesson_id, is_dismissed, tracklet_id))

    def get_taught_lesson(self, tracklet_id: int) -> TaughtLesson | None:
        sql = "SELECT lesson_id, frame FROM taught_lessons WHERE thing = ?"
        row = self._connection.execute(sql, (tracklet_id,)).fetchone()
        return row and TaughtLesson(*row)

    def save_taught_lesson(self, tracklet_id: int, lesson: TaughtLesson | None) -> None:
        self._connection.execute("DELETE FROM taught_lessons WHERE thing = ?", (tracklet_id,))
        if lesson:
            self._connection.execute("INSERT INTO taught_lessons VALUES (?, ?, ?)", (tracklet_id, *lesson))

    def get_applied_answers(self, source: str) -> dict[int, str]:
        """Return the label that was last applied from `source`, by tracklet id."""
        return dict(self._connection.execute("SELECT thing, label FROM applied_answers WHERE source = ?", (source,)))

    def save_applied_answer(self, source: str, tracklet_id: int, label: str) -> None:
        self._connection.execute("REPLACE INTO applied_answers VALUES (?, ?, ?)", (source, tracklet_id, label))

    def delete_applied_answers(self, source: str) -> None:
        self._connection.execute("DELETE FROM applied_answers WHERE source = ?", (source,))

    def list_tracklets(self) -> list[TrackletRow]:
        """Return the tracklets that have detections, the longest first."""
        sql = (
            "SELECT id, count(*), min(frame), max(frame), lesson_id, dismissed "
            "FROM things JOIN sightings ON thing = id GROUP BY id"
        )
        return sorted(map(TrackletRow._make, self._connection.execute(sql)), key=lambda row: -row.frame_count)

    def get_views(self, tracklet_id: int, include_crops: bool = True) -> list[View]:
        """Return the tracklet's views, after `bind_learner`. Without `include_crops`, each crop is empty."""
        sql = f"SELECT {'crop' if include_crops else 'NULL'}, feature, stamp FROM views WHERE thing = ? ORDER BY rowid"
        return [
            View(
                decode_crop(crop) if include_crops else np.empty((0, 0, 3), np.uint8),
                stamp=stamp,
                **unpack_features(features, self._job["feature_length"]),
            )
            for crop, features, stamp in self._connection.execute(sql, (tracklet_id,))
        ]

    def find_nearest_mask(self, tracklet_id: int, stamp: int) -> tuple[int, Mask]:
        """Return the frame index and the mask of the tracklet's detection nearest to `stamp`."""
        frame_index = self.find_nearest_frame(tracklet_id, stamp)
        return frame_index, self.get_detections(frame_index)[tracklet_id][1]

    def find_nearest_frame(self, tracklet_id: int, stamp: int) -> int:
        sql = "SELECT frame FROM sightings WHERE thing = ? ORDER BY abs(stamp - ?) LIMIT 1"
        return self._connection.execute(sql, (tracklet_id, stamp)).fetchone()[0]

    def iterate_detections(self) -> Iterator[tuple[int, list[Detection]]]:
        """Yield each frame index with its detections that belong to a tracklet."""
        sql = "SELECT frame, thing, track_id, gazed, mask FROM sightings WHERE thing ORDER BY frame"
        for frame_index, rows in groupby(self._connection.execute(sql), lambda row: row[0]):
            yield frame_index, [Detection(*row[1:]) for row in rows]

    def iterate_gazed_frames(self) -> Iterator[tuple[int, int, int]]:
        """Yield (tracklet id, frame index, stamp) for each detection under the gaze point."""
        return self._connection.execute("SELECT thing, frame, stamp FROM sightings WHERE gazed AND thing")

    def _query_value(self, sql: str) -> Any:
        row = self._connection.execute(sql).fetchone()
        return row and row[0]
