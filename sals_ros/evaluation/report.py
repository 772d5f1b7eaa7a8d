"""A sequence evaluation as one HTML file with its images embedded."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from sals_ros.core.class_names import get_name_key
from sals_ros.evaluation.sequence_metrics import LOST, SequenceMetrics, classify_outcome
from sals_ros.evaluation.templates import render_template
from sals_ros.evaluation.terrain_metrics import FALSE_STOP, MISSED_HAZARD, STOP, WALK, TerrainMetrics
from sals_ros.io.frame_ranges import UNKNOWN
from sals_ros.visualization.fonts import use_plot_fonts

OUTCOME_COLORS = {
    "right": "#2a7fb8",
    UNKNOWN: "#f0b429",
    "wrong": "#b3202c",
    LOST: "#4a4f57",
}  # distinguishable with colour vision deficiency
TERRAIN_COLORS = {
    WALK: OUTCOME_COLORS["right"],
    STOP: "#9aa3ad",
    FALSE_STOP: OUTCOME_COLORS[UNKNOWN],
    MISSED_HAZARD: OUTCOME_COLORS["wrong"],
}
MAX_PLOTTED_CLASSES = 40


def write_report(metrics: dict[str, Any], sequences: Sequence[SequenceMetrics], path: Path) -> None:
    with use_plot_fonts():
        plots = {
            "confusion": metrics["frames"] and encode_png(plot_confusion(metrics)),
            "timelines": [sequence.runs and encode_png(plot_class_timeline(sequence)) for sequence in sequences],
            "terrain_timelines": [
                sequence.terrain and encode_png(plot_terrain_timeline(sequence.terrain)) for sequence in sequences
            ],
        }
    path.write_text(render_template("report.html", metrics=metrics, sequences=sequences, **plots), "utf-8")


def encode_png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), dpi=100)
    return content.getvalue()


def truncate_names(names: Sequence[str], max_length: int = 24) -> list[str]:
    return [name if len(name) <= max_length else f"{name[: max_length - 1]}…" for name in names]


def plot_confusion(metrics: dict[str, Any]) -> Figure:
    confusion = metrics["confusion"]
    rows = sorted(sorted(confusion, key=lambda name: -metrics["classes"][name]["frames"])[:MAX_PLOTTED_CLASSES])
    predicted_labels = [label for name in rows for label in confusion[name] if label != UNKNOWN]
    columns = {
        get_name_key(name): name for name in [*(name for name in rows if name != UNKNOWN), *predicted_labels, UNKNOWN]
    }
    percentages = np.zeros((len(rows), len(columns) + 1))  # the last column is LOST
    column_indices = {key: index for index, key in enumerate(columns)}
    for row, name in enumerate(rows):
        scores = metrics["classes"][name]
        percentages[row, -1] = 100 * scores["lost_frames"] / scores["frames"]
        for label, count in confusion[name].items():
            percentages[row, column_indices[get_name_key(label)]] += 100 * count / scores["frames"]
    figure = Figure((3 + 0.55 * len(columns), 1.8 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(percentages, vmin=0, vmax=100, cmap="Blues")
    axes.set_xticks(range(len(columns) + 1), truncate_names([*columns.values(), f"({LOST})"]), rotation=40, ha="right")
    axes.set_yticks(range(len(rows)), truncate_names(rows))
    axes.set(xlabel="answer", ylabel="truth")
    for row, column in np.argwhere(percentages):
        value = percentages[row, column]
        axes.text(column, row, f"{value:.0f}", ha="center", va="center", color="white" if value > 55 else "black")
    return figure


def plot_class_timeline(sequence: SequenceMetrics) -> Figure:
    runs = [(first, last, truth, classify_outcome(truth, label)) for first, last, truth, label in sequence.runs]
    return plot_timeline(runs, OUTCOME_COLORS, 24)


def plot_terrain_timeline(terrain: TerrainMetrics) -> Figure:
    runs = [(first, last, cause or "walkable", outcome) for first, last, outcome, cause in terrain.runs]
    return plot_timeline(runs, TERRAIN_COLORS, 48)


def plot_timeline(runs: Sequence[tuple[int, int, str, str]], colors: dict[str, str], max_name_length: int) -> Figure:
    """Each of `runs` is a first frame, a last frame, the name of its row, and a key of `colors`."""
    bars: dict[str, list[tuple[tuple[int, int], str]]] = {}
    for first, last, name, outcome in runs:
        bars.setdefault(name, []).append(((first, last + 1 - first), colors[outcome]))
    names = list(bars)[:MAX_PLOTTED_CLASSES]
    figure = Figure((10, 1.3 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    for row, name in enumerate(names):
        axes.broken_barh(
            [bar for bar, _ in bars[name]], (row - 0.4, 0.8), facecolors=[color for _, color in bars[name]]
        )
    axes.set_yticks(range(len(names)), truncate_names(names, max_name_length))
    axes.set(xlabel="frame", ylim=(len(names) - 0.4, -0.6), xmargin=0.005)
    legend_handles = [Patch(color=color, label=name) for name, color in colors.items()]
    figure.legend(handles=legend_handles, loc="outside upper right", ncols=len(colors), frameon=False)
    return figure
