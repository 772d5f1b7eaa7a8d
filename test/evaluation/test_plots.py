"""Each plot shows the values that it was given."""

import pytest
from matplotlib.figure import Figure

from sals_ros.evaluation.comparison_report import plot_comparison
from sals_ros.evaluation.plots import plot_ablations, plot_continual
from sals_ros.evaluation.report import plot_confusion


@pytest.fixture
def saved_figures(monkeypatch):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    return figures


def test_the_continual_plot_shows_both_matrices_and_their_means(saved_figures):
    matrices = {"accuracy_matrix": [[90, 0], [70, 80]], "ood_matrix": [[0, 60], [0, 0]]}
    plot_continual({"A": 80, "A_OOD": 60, "runs": [{}], **matrices}, "unused.png")
    accuracy, ood, curves = saved_figures[0].axes
    assert accuracy.images[0].get_array().tolist() == [[90, None], [70, 80]]
    assert ood.images[0].get_array().tolist() == [[None, 60], [None, None]]
    assert curves.lines[0].get_ydata().tolist() == [90, 75]


def test_the_ablation_plot_has_a_bar_per_variant_and_metric(saved_figures):
    metrics = {"A": 10, "A_OOD": 20, "FPR95": 30, "AUROC": 40}
    plot_ablations({"variant": metrics | {"deviation": dict.fromkeys(metrics, 1)}}, "unused.png")
    assert [axes.patches[0].get_width() for axes in saved_figures[0].axes] == [10, 20, 30, 40]


def test_the_comparison_plot_shows_each_sensor_after_each_task(saved_figures):
    plot_comparison({"finetune": {"miou": [[50], [20, 40]]}}, ["rgb", "depth"], "unused.png")
    assert [axes.lines[0].get_xydata().tolist() for axes in saved_figures[0].axes] == [[[0, 50], [1, 20]], [[1, 40]]]


def test_the_confusion_plot_shows_percentages_of_each_true_class():
    classes = {"cat": {"frames": 5, "lost_frames": 1}}
    figure = plot_confusion({"confusion": {"cat": {"cat": 3, "unknown": 1}}, "classes": classes})
    assert figure.axes[0].images[0].get_array().tolist() == [[60, 20, 20]]
