"""Metrics of the terrain over a recording, optionally against the frames in which the robot should walk or stop."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.io.frame_ranges import RangeLabels
from sals_ros.io.recording import Recording
from sals_ros.mapping.terrain import Terrain

WALK = "walk"
STOP = "stop"
MISSED_HAZARD = "missed hazard"
FALSE_STOP = "false stop"
MAX_EXAMPLE_COUNT = 4  # of each outcome
POSITION_PREFIX = re.compile(r"^-?[\d.]+ m ahead(, [\d.]+ m to the \w+)?: ")
MEASUREMENT = re.compile(r"(?<![=\d.])[+-]?\d+\.\d+(?= [ms]\b)")


class TerrainTruth:
    """A CSV file of frames, frame ranges or time ranges whose labels are `walk` and `stop`."""

    def __init__(self, path: Path, recording: Recording) -> None:
        self._labels = RangeLabels(path, recording)
        for labeled_range in self._labels.ranges:
            if labeled_range.label.lower() not in (WALK, STOP):
                raise SalsError(f"{labeled_range.location}: label='{labeled_range.label}' must be {WALK} or {STOP}")

    def get_label(self, frame_index: int, stamp: int) -> str:
        """Return `WALK`, `STOP`, or an empty string for a frame that is not scored."""
        return (self._labels.get_label(frame_index, stamp) or "").lower()


class TerrainExample(NamedTuple):
    frame: int
    outcome: str
    jpeg: bytes


def get_cause(reason: str) -> str:
    """Return `reason` without its position and measurements, so that the frames of one cause share it."""
    return MEASUREMENT.sub("N", POSITION_PREFIX.sub("", reason))


@dataclass
class TerrainMetrics:
    outcome_counts: Counter[str] = field(default_factory=Counter)
    truth_counts: Counter[str] = field(default_factory=Counter)
    cause_counts: Counter[str] = field(default_factory=Counter)
    runs: list[list[Any]] = field(default_factory=list)  # first frame, last frame, outcome, cause
    examples: list[TerrainExample] = field(default_factory=list)  # the first frames of the first runs

    def add(
        self, frame_index: int, terrain: Terrain, truth: str = "", render_thumbnail: Callable[[], bytes] | None = None
    ) -> None:
        """Count one frame. `truth` is as from `TerrainTruth.get_label`."""
        if terrain.walkable:
            outcome = MISSED_HAZARD if truth == STOP else WALK
        else:
            outcome = FALSE_STOP if truth == WALK else STOP
        cause = get_cause(terrain.reason)
        self.outcome_counts[outcome] += 1
        self.truth_counts[truth] += 1
        if cause:
            self.cause_counts[cause] += 1
        if self.runs and self.runs[-1][1:] == [frame_index - 1, outcome, cause]:
            self.runs[-1][1] = frame_index
            return
        self.runs.append([frame_index, frame_index, outcome, cause])
        if render_thumbnail and sum(example.outcome == outcome for example in self.examples) < MAX_EXAMPLE_COUNT:
            self.examples.append(TerrainExample(frame_index, outcome, render_thumbnail()))


def summarize_terrain(sequences: Sequence[TerrainMetrics]) -> dict[str, Any]:
    """Return the `terrain` object of metrics.json. An error count is None if the truth has no frame to test it."""
    outcome_counts = sum((metrics.outcome_counts for metrics in sequences), Counter[str]())
    truth_counts = sum((metrics.truth_counts for metrics in sequences), Counter[str]())
    cause_counts = sum((metrics.cause_counts for metrics in sequences), Counter[str]())
    return {
        "frames": outcome_counts.total(),
        "walkable_frames": outcome_counts[WALK] + outcome_counts[MISSED_HAZARD],
        "hazard_frames": truth_counts[STOP],
        "missed_hazards": outcome_counts[MISSED_HAZARD] if truth_counts[STOP] else None,
        "clear_frames": truth_counts[WALK],
        "false_stops": outcome_counts[FALSE_STOP] if truth_counts[WALK] else None,
        "stop_causes": dict(cause_counts.most_common()),
    }


def format_terrain_summary(summary: dict[str, Any]) -> str:
    """Return one line for the result of `summarize_terrain`."""
    parts = ["Walkable in {walkable_frames} of {frames} frames".format(**summary)]
    if summary["hazard_frames"]:
        parts.append("{missed_hazards} missed hazards in {hazard_frames} frames".format(**summary))
    if summary["clear_frames"]:
        parts.append("{false_stops} false stops in {clear_frames} frames".format(**summary))
    if summary["stop_causes"]:
        cause, count = next(iter(summary["stop_causes"].items()))
        parts.append(f"the most frequent cause, in {count}: {cause}")
    return "; ".join(parts)
