"""Metrics of the sequence experiment. They accumulate counts and runs, so memory does not grow with every frame."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sals_ros.core.class_names import get_name_key
from sals_ros.evaluation.ground_truth import GroundTruth
from sals_ros.evaluation.terrain_metrics import TerrainMetrics, summarize_terrain
from sals_ros.io.frame_ranges import UNKNOWN

MAX_MISTAKE_COUNT = 12  # thumbnails kept for the report
LOST = "lost"  # the outcome of a frame without a mask


class FramePrediction(NamedTuple):
    """The prediction for the gazed object in one frame."""

    frame: int
    track_id: int  # 0 if there is no mask
    label: str  # a class name or UNKNOWN
    score: float
    is_queried: bool  # whether the operator was queried after the frame was scored

    @property
    def answer(self) -> str | None:
        """`label`, or None if the object is lost: without a mask, nothing was classified."""
        return self.label if self.track_id else None


class Mistake(NamedTuple):
    score: float
    frame: int
    truth: str
    label: str | None  # None if lost
    jpeg: bytes


def classify_outcome(true_label: str, predicted_label: str | None) -> str:
    """Return "right", "wrong", UNKNOWN, or LOST if `predicted_label` is None."""
    if predicted_label is None:
        return LOST
    if get_name_key(true_label) == get_name_key(predicted_label):
        return "right"
    return UNKNOWN if predicted_label == UNKNOWN else "wrong"


@dataclass
class SequenceMetrics:
    name: str
    prior_class_keys: Collection[str]  # `get_name_key` of each class that is known at the start
    confusion: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # by true label and answer
    query_counts: Counter[str] = field(default_factory=Counter)  # by true label
    runs: list[list[Any]] = field(default_factory=list)  # first frame, last frame, true label, answer
    worst: list[Mistake] = field(default_factory=list)  # by descending score
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    terrain: TerrainMetrics | None = None  # None without depth
    file_names: Sequence[str] = ()  # by frame index, if the recording consists of image files
    frames_read: int = 0
    id_switches: int = 0
    mask_iou_sum: float = 0.0
    mask_count: int = 0
    _previous_true_label: str = ""
    _previous_track_id: int = 0

    def add(self, truth: GroundTruth, prediction: FramePrediction, render_thumbnail: Callable[[], bytes]) -> None:
        """Count one frame. `render_thumbnail` is called only if the frame enters `worst`."""
        answer = prediction.answer
        self.confusion[truth.label, answer] += 1
        self.query_counts[truth.label] += prediction.is_queried
        if truth.mask_iou is not None:
            self.mask_iou_sum += truth.mask_iou
            self.mask_count += 1
        if prediction.track_id:
            if self._previous_true_label == truth.label and self._previous_track_id != prediction.track_id:
                self.id_switches += 1
            self._previous_true_label = truth.label
            self._previous_track_id = prediction.track_id
        if self.runs and self.runs[-1][1:] == [prediction.frame - 1, truth.label, answer]:
            self.runs[-1][1] = prediction.frame
            return
        self.runs.append([prediction.frame, prediction.frame, truth.label, answer])
        if classify_outcome(truth.label, answer) == "right":
            return
        # Keep one thumbnail per run. A wrong label has a higher score than any unknown, so it ranks first.
        if len(self.worst) < MAX_MISTAKE_COUNT or prediction.score > self.worst[-1].score:
            mistake = Mistake(prediction.score, prediction.frame, truth.label, answer, render_thumbnail())
            self.worst = sorted([*self.worst, mistake], key=lambda item: (item.score, item.frame), reverse=True)[
                :MAX_MISTAKE_COUNT
            ]

    def count_outcomes(self) -> dict[str, Counter[str]]:
        """Return, for each true label, the frame count of each outcome and the query count under "asked"."""
        outcomes = {true_label: Counter(asked=count) for true_label, count in self.query_counts.items()}
        for (true_label, predicted_label), count in self.confusion.items():
            outcomes[true_label][classify_outcome(true_label, predicted_label)] += count
        return outcomes

    def compute_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = summarize_sequences([self]) | {"name": self.name, "timeline": self.runs}
        if self.terrain:
            summary["terrain"]["timeline"] = self.terrain.runs
        return summary


def summarize_sequences(sequences: Sequence[SequenceMetrics]) -> dict[str, Any]:
    """Return the combined metrics of `sequences`, with the keys of metrics.json."""
    prior_counts = Counter[str]()
    new_counts = Counter[str]()
    counts_by_class: dict[str, Counter[str]] = {}
    for metrics in sequences:
        for true_label, counts in metrics.count_outcomes().items():
            group_counts = prior_counts if get_name_key(true_label) in metrics.prior_class_keys else new_counts
            group_counts.update(counts)
            counts_by_class.setdefault(true_label, Counter()).update(counts)

    pair_counts = sum((metrics.confusion for metrics in sequences), Counter[tuple[str, str | None]]())
    confusion: dict[str, dict[str, int]] = {}
    for (true_label, predicted_label), count in sorted(
        pair_counts.items(), key=lambda item: (item[0][0], item[0][1] or "")
    ):
        row = confusion.setdefault(true_label, {})
        if predicted_label is not None:  # "lost" may be the name of a class
            row[predicted_label] = count

    frames_read = sum(metrics.frames_read for metrics in sequences)
    mask_count = sum(metrics.mask_count for metrics in sequences)
    stages = dict.fromkeys(stage for metrics in sequences for stage in metrics.seconds)
    stage_seconds = {stage: sum(metrics.seconds.get(stage, 0) for metrics in sequences) for stage in stages}
    terrain_metrics = [metrics.terrain for metrics in sequences if metrics.terrain]
    return compute_scores(prior_counts + new_counts) | {
        "frames_read": frames_read,
        "id_switches": sum(metrics.id_switches for metrics in sequences),
        "mask_j": sum(metrics.mask_iou_sum for metrics in sequences) / mask_count if mask_count else None,
        "prior_classes": compute_scores(prior_counts),
        "new_classes": compute_scores(new_counts),
        "classes": {name: compute_scores(counts) for name, counts in sorted(counts_by_class.items())},
        "confusion": confusion,
        "ms_per_frame": {stage: 1e3 * seconds / frames_read for stage, seconds in stage_seconds.items()},
        **({"terrain": summarize_terrain(terrain_metrics)} if terrain_metrics else {}),
    }


def compute_scores(counts: Counter[str]) -> dict[str, Any]:
    """Return accuracies from 0 to 1. The thesis also counts a frame that the operator labels as correct."""
    frame_count = counts["right"] + counts["wrong"] + counts[UNKNOWN] + counts[LOST]
    return {
        "frames": frame_count,
        "accuracy": counts["right"] / frame_count if frame_count else None,
        "accuracy_as_thesis": (counts["right"] + counts["asked"]) / frame_count if frame_count else None,
        "wrong_frames": counts["wrong"],
        "unknown_frames": counts[UNKNOWN],
        "lost_frames": counts[LOST],
        "questions": counts["asked"],
    }
