"""The DRMN paper's tables, and a plot, from a comparison's results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sals_ros.visualization.tables import format_markdown_table


def format_scores(scores_by_seed: np.ndarray) -> list[str]:
    """Format each column of a seeds x columns array as its mean and, for several seeds, its sample deviation."""
    if len(scores_by_seed) == 1:
        return [f"{score:.1f}" for score in scores_by_seed[0]]
    return [f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}" for scores in scores_by_seed.T]


def format_comparison_tables(results: Mapping[str, dict], sensors: Sequence[str]) -> str:
    single_task_miou = np.mean(results["single"]["miou"][-1]) if "single" in results else None
    final_rows = []
    stage_rows = []
    for name, result in results.items():
        stages = [np.array(stage) for stage in zip(*result["miou_by_seed"], strict=True)]
        for scores in stages:
            task_count = scores.shape[1]
            padding = [""] * (len(sensors) - task_count)
            stage_rows.append((name, sensors[task_count - 1], *format_scores(scores), *padding))
        percentage = 100 * stages[-1].mean() / single_task_miou if single_task_miou else ""
        final_rows.append((name, *format_scores(np.column_stack([stages[-1], stages[-1].mean(1)])), percentage))
    tables = [
        format_markdown_table(("mIoU after all tasks", *sensors, "Mean", "% of single"), final_rows),
        format_markdown_table(("mIoU", "After task", *sensors), stage_rows),
    ]
    if mapped_results := {name: result for name, result in results.items() if "overlap" in result}:
        pairs = next(iter(mapped_results.values()))["pairwise_overlap"]
        rows = [
            (
                name,
                *result["utilisation"].values(),
                *result["pairwise_overlap"].values(),
                result["overlap"],
                result["network_utilisation"],
            )
            for name, result in mapped_results.items()
        ]
        tables.append(format_markdown_table(("% of the weights", *sensors, *pairs, "Shared", "Used"), rows))
    return "\n".join(tables)


def plot_comparison(results: Mapping[str, dict], sensors: Sequence[str], path: Path) -> None:
    figure = Figure((4.2 * len(sensors) + 1.2, 4), layout="constrained")
    panels = figure.subplots(1, len(sensors), sharey=True, squeeze=False)[0]
    for index, (axes, sensor) in enumerate(zip(panels, sensors, strict=True)):
        for name, result in results.items():
            points = [(len(row) - 1, row[index]) for row in result["miou"] if len(row) > index]
            style: dict[str, Any] = {"linewidth": 3, "color": "black"} if name == "default" else {}
            deviations = [row[index] for row in result.get("miou_std", ()) if len(row) > index] or None
            line_format = "s--" if name == "single" else "o-"
            x, y = zip(*points, strict=True)
            axes.errorbar(x, y, deviations, fmt=line_format, capsize=3, label=name, **style)
        axes.set(title=sensor, xlabel="after learning", xlim=(-0.3, len(sensors) - 0.7))
        axes.set_xticks(range(len(sensors)), sensors)
    panels[0].set(ylabel="mIoU (%)", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=90)
