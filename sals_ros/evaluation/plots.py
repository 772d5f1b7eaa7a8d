"""Plots of the evaluation reports."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

MAX_ANNOTATED_CLASSES = 12  # up to this, each cell shows its value


def plot_continual(report: dict, path: Path) -> None:
    accuracy = np.array(report["accuracy_matrix"])
    ood = np.array(report["ood_matrix"])
    class_count = len(accuracy)
    is_taught = np.tri(class_count, dtype=bool)
    matrices = (np.ma.array(accuracy, mask=~is_taught), np.ma.array(ood, mask=is_taught))
    figure = Figure((13, 4.2), layout="constrained")
    *grids, curves = figure.subplots(1, 3)
    titles = (
        f"Known, named right: A = {report['A']:.1f}%",
        f"Not yet taught, called unknown: A_OOD = {report['A_OOD']:.1f}%",
    )
    for axes, matrix, title in zip(grids, matrices, titles, strict=True):
        axes.imshow(matrix, vmin=0, vmax=100, cmap="Blues", extent=(0.5, class_count + 0.5, class_count + 0.5, 0.5))
        axes.set(title=title, xlabel="class, in the order taught", ylabel="after lesson")
        for (row, column), value in np.ma.ndenumerate(matrix) if class_count <= MAX_ANNOTATED_CLASSES else ():
            axes.text(
                column + 1, row + 1, f"{value:.0f}", ha="center", va="center", color="white" if value > 55 else "black"
            )
    for matrix, label in zip(matrices, ("known", "unknown"), strict=True):
        curves.plot(np.arange(1, class_count + 1), matrix.mean(1), marker="o", label=label)
    curves.set(title=f"Mean of {len(report['runs'])} runs", xlabel="after lesson", ylabel="right (%)", ylim=(0, 102))
    curves.legend()
    for axis in (curves.xaxis, *(axis for axes in grids for axis in (axes.xaxis, axes.yaxis))):
        axis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path, dpi=110)


def plot_ablations(reports: dict[str, dict], path: Path) -> None:
    figure = Figure((13, 5), layout="constrained")
    keys = ("A", "A_OOD", "FPR95", "AUROC")
    for axes, key in zip(figure.subplots(1, len(keys), sharey=True), keys, strict=True):
        rows = list(reports.values())[::-1]
        axes.barh(list(reports)[::-1], [row[key] for row in rows], xerr=[row["deviation"][key] for row in rows])
        axes.set(title=f"{key} (%)", xlim=(0, 100))
    figure.savefig(path, dpi=110)
