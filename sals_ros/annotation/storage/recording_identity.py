"""Verification that an annotation resumes on the recording that it began on."""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import add_error_context
from sals_ros.core.frame import Frame, resize_image
from sals_ros.io.message_decoding import decode_image
from sals_ros.io.outputs.manifest import compute_digest
from sals_ros.io.recording import Recording
from sals_ros.io.recording_files import list_recording_files
from sals_ros.io.rle import decode_rle

THUMBNAIL_SIDE = 32
MAX_MEAN_DIFFERENCE = 4.0  # grey levels, from JPEG and from differences between decoders
MIN_CORRELATION = 0.98  # tolerates another tone mapping of 16-bit frames
VIEWS_OF_FRAME = """SELECT views.rowid, crop, mask, height, width FROM sightings JOIN views USING (thing, stamp)
    WHERE frame = ?"""


def compute_identity(recording: Recording, rate: float | None) -> dict[str, Any]:
    """`content` covers every byte and no file name, so the recording may move. `recording` distinguishes topics."""
    first = recording.read_first_frame()
    digests = "".join(compute_digest(path) for path in list_recording_files(recording) if path.is_file())
    return {
        "recording": f"{recording.frame_count} {first.stamp} {zlib.crc32(first.image.tobytes())}",
        "content": hashlib.sha256(digests.encode()).hexdigest(),
        "rate": rate,
    }


def reconcile_recording(
    connection: sqlite3.Connection,
    stored: dict[str, Any],
    current: dict[str, Any],
    recording: Recording,
    output_directory: Path,
) -> bool:
    """Return whether the identities `stored` and `current` denote one recording, and if so update the stored stamps.

    Release 0.3 stored no `content`, and decoded frames and stamps differently, so the stored images decide there.
    """
    if all(stored.get(key) == value for key, value in current.items()):
        return True
    if stored.get("content", current["content"]) != current["content"]:
        return False
    if recording.is_frame_count_exact and stored["recording"].split()[0] != str(recording.frame_count):
        return False
    pending_frames = {index for (index,) in connection.execute("SELECT DISTINCT frame FROM sightings")}
    if not pending_frames:
        return stored["recording"].split()[-1] == current["recording"].split()[-1]
    frame_stamps = []
    view_stamps = {}
    view_ids = set()
    for index, frame in recording.read_frames(warn=False):
        if index not in pending_frames:
            continue
        if "content" not in stored and not matches_exported_image(output_directory / f"images/{index:06}.jpg", frame):
            return False
        for view_id, is_match in compare_views(connection, index, frame):
            view_ids.add(view_id)
            if is_match:  # frames may share a stamp, so one match per view suffices
                view_stamps[view_id] = frame.stamp
        frame_stamps.append((frame.stamp, index))
        pending_frames.remove(index)
        if not pending_frames:
            break
    if pending_frames or view_ids != view_stamps.keys():
        return False
    connection.executemany("UPDATE sightings SET stamp = ? WHERE frame = ?", frame_stamps)
    view_rows = [(stamp, view_id) for view_id, stamp in view_stamps.items()]
    connection.executemany("UPDATE views SET stamp = ? WHERE rowid = ?", view_rows)
    return True


def compare_views(connection: sqlite3.Connection, index: int, frame: Frame) -> Iterator[tuple[int, bool]]:
    """Yield the id of each view stored for frame `index`, and whether `frame` shows the same crop."""
    for view_id, crop, counts, height, width in connection.execute(VIEWS_OF_FRAME, (index,)):
        is_same_size = frame.image.shape[:2] == (height, width)
        mask = decode_rle(counts, (height, width))
        yield view_id, is_same_size and are_similar_images(decode_image(crop), extract_crop(frame.image, mask))


def matches_exported_image(path: Path, frame: Frame) -> bool:
    with add_error_context(path):
        return not path.is_file() or are_similar_images(decode_image(path.read_bytes()), frame.image)


def are_similar_images(first: np.ndarray, second: np.ndarray) -> bool:
    first, second = (resize_image(image, THUMBNAIL_SIDE, THUMBNAIL_SIDE) for image in (first, second))
    if cv2.absdiff(first, second).mean() <= MAX_MEAN_DIFFERENCE:
        return True
    return bool(first.std() and second.std() and np.corrcoef(first.ravel(), second.ravel())[0, 1] >= MIN_CORRELATION)
