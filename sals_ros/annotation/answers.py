"""Labels from CSV files: a filled-in questions.csv, or labels of the gazed object by range."""

from collections import Counter
from pathlib import Path

from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.errors import add_error_context
from sals_ros.io.csv_io import parse_integer, read_rows, unescape_cell
from sals_ros.io.frame_ranges import RANGE_HEADERS, RangeLabels, parse_label
from sals_ros.io.recording import Recording

NAMES_SOURCE = "--names"


def read_answers(path: Path, recording: Recording, database: AnnotationDatabase | None) -> dict[int, str]:
    """Return labels by tracklet id. Without `database`, a file of ranges is only validated."""
    rows = list(read_rows(path, (("thing", "label"), *RANGE_HEADERS)))
    if not rows or "thing" in rows[0].cells:
        answers = {}
        for location, cells in rows:
            with add_error_context(location):
                if cells["label"]:
                    answers[parse_integer(unescape_cell(cells["thing"]))] = parse_label(cells["label"])
        return answers
    range_labels = RangeLabels(path, recording)
    votes: dict[int, Counter[str]] = {}
    for tracklet_id, frame_index, stamp in database.iterate_gazed_frames() if database else ():
        if label := range_labels.get_label(frame_index, stamp):
            votes.setdefault(tracklet_id, Counter())[label] += 1
    return {tracklet_id: counts.most_common(1)[0][0] for tracklet_id, counts in votes.items()}
