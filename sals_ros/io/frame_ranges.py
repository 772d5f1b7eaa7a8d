"""CSV files that assign a label to frames, frame ranges or time ranges of a recording."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.io.csv_io import Cells, parse_integer, read_rows, unescape_cell
from sals_ros.io.file_stamps import NANOSECONDS_PER_SECOND
from sals_ros.io.recording import Recording
from sals_ros.io.times import parse_seconds

UNKNOWN = "unknown"  # the label of an object that belongs to no class
RANGE_HEADERS = (("frame", "label"), ("first_frame", "last_frame", "label"), ("start", "end", "label"))
FRAME_HEADER_UNITS = ("", "#", "no", "no.", "number", "index", "frame", "frames", "0-based", "from 0", "inclusive")
MIN_ABSOLUTE_TIME_SECONDS = 10**8  # smaller times are relative to the first frame
STAMP_TOLERANCE_NS = 1000  # both typed times and frame stamps are rounded


class LabeledRange(NamedTuple):
    start: int  # a frame index, or a stamp in nanoseconds
    end: int  # exclusive
    label: str
    location: str  # the file and line, for error messages


class RangeLabels:
    """The labels of a CSV file with one of `RANGE_HEADERS`. Rows with an empty label are skipped."""

    def __init__(self, path: Path, recording: Recording) -> None:
        ranges = []
        spellings_by_key = dict[str, str]()
        self._uses_stamps = False
        first_stamp = recording.read_first_frame().stamp
        for location, cells in read_rows(path, RANGE_HEADERS):
            if not cells["label"]:
                continue
            self._uses_stamps = cells.keys().isdisjoint({"frame", "first_frame"})
            with add_error_context(location):
                label = parse_label(cells["label"])
                label = spellings_by_key.setdefault(get_name_key(label), label)
                if self._uses_stamps:
                    start, end = parse_time_range(cells, first_stamp)
                else:
                    start, end = parse_frame_range(cells, recording)
                if end <= start:
                    raise SalsError("the range ends before it starts")
            ranges.append(LabeledRange(start, end, label, location))
        if not ranges:
            raise SalsError(f"{path} contains no labels")
        self.ranges = merge_ranges(sorted(ranges))
        if self._uses_stamps and self.ranges[-1].end <= first_stamp:
            first_seconds = first_stamp / NANOSECONDS_PER_SECOND
            raise SalsError(f"{path}: all times are before the recording, whose first stamp is {first_seconds:.3f} s")

    def get_label(self, frame_index: int, stamp: int) -> str | None:
        """Return the label of a frame, or None if no range contains it. `stamp` is in nanoseconds."""
        position = stamp + STAMP_TOLERANCE_NS if self._uses_stamps else frame_index
        index = bisect_right(self.ranges, position, key=lambda labeled_range: labeled_range.start) - 1
        if index < 0 or position >= self.ranges[index].end:
            return None
        return self.ranges[index].label


def parse_label(cell: str) -> str:
    """Return the normalised class name in `cell`, or UNKNOWN for any spelling of that word."""
    return UNKNOWN if get_name_key(cell.strip()) == UNKNOWN else normalize_name(unescape_cell(cell))


def merge_ranges(sorted_ranges: Sequence[LabeledRange]) -> list[LabeledRange]:
    """Merge adjacent or overlapping ranges with the same label. Reject an overlap of different labels."""
    merged = [sorted_ranges[0]]
    for current in sorted_ranges[1:]:
        previous = merged[-1]
        if current.start < previous.end and current.label != previous.label:
            raise SalsError(
                f"{current.location}: '{current.label}' overlaps '{previous.label}' from an earlier frame or time"
            )
        if current.start <= previous.end and current.label == previous.label:
            merged[-1] = previous._replace(end=max(previous.end, current.end))
        else:
            merged.append(current)
    return merged


def parse_frame_range(cells: Cells, recording: Recording) -> tuple[int, int]:
    """Return a row's start and exclusive end as frame indices."""
    columns = ("frame", "frame") if "frame" in cells else ("first_frame", "last_frame")
    for column in columns:
        unit = cells.units[column]
        if unit not in FRAME_HEADER_UNITS:
            raise SalsError(f"column '{column}' must hold frame indices from 0, but its header says '{unit[:40]}'")
    first, last = (parse_integer(cells[column]) for column in columns)
    if recording.is_frame_count_exact and last >= recording.frame_count:
        raise SalsError(f"there is no frame {last}: {recording.path} has frames 0 to {recording.frame_count - 1}")
    return first, last + 1


def parse_time_range(cells: Cells, first_stamp: int) -> tuple[int, int]:
    """Return a row's start and exclusive end as stamps in nanoseconds."""
    start = parse_seconds(cells["start"], cells.units["start"], cells.units["end"])
    end = parse_seconds(cells["end"], cells.units["end"], cells.units["start"])
    origin = 0 if start >= MIN_ABSOLUTE_TIME_SECONDS else first_stamp
    return origin + int(start * NANOSECONDS_PER_SECOND), origin + int(end * NANOSECONDS_PER_SECOND)
