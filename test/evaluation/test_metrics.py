import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.evaluation.metrics import Trial, compute_detection_scores, compute_matrix_scores

TABLE_B1 = [
    [97.67, 0, 0, 0, 0, 0],
    [72.67, 67.67, 0, 0, 0, 0],
    [72.67, 67.67, 91.89, 0, 0, 0],
    [71.33, 67.67, 91.89, 86.74, 0, 0],
    [71.00, 67.67, 91.89, 86.74, 76.85, 0],
    [71.00, 67.67, 91.89, 86.74, 76.85, 80.00],
]
TABLE_B2 = [
    [0, 31.00, 71.85, 42.85, 60.56, 100],
    [0, 0, 68.13, 40.62, 61.33, 100],
    [0, 0, 0, 40.62, 61.33, 100],
    [0, 0, 0, 0, 83.43, 100],
    [0, 0, 0, 0, 0, 100],
    [0, 0, 0, 0, 0, 0],
]


def test_the_thesis_tables_give_its_figures():
    expected = {"A": 78.86, "A_OOD": 70.78, "BWT": -8.65, "REM": 91.35, "error": 25.18}
    assert compute_matrix_scores(np.array(TABLE_B1), np.array(TABLE_B2)) == pytest.approx(expected, abs=0.01)


def test_a_constant_score_gives_the_thesis_figures_for_bce_with_msp():
    scores = compute_detection_scores(np.arange(60) >= 10, np.ones(60))
    assert scores == pytest.approx({"FPR95": 100, "AUROC": 50, "AUPR": 83.33}, abs=0.01)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40), st.lists(st.integers(0, 9), min_size=1, max_size=40))
def test_fpr95_is_the_fraction_of_known_rejected_at_95_per_cent_recall_of_unknowns(known, unknown):
    threshold = sorted(unknown)[int(np.ceil(0.95 * len(unknown))) - 1]
    scores = compute_detection_scores(np.repeat([False, True], [len(known), len(unknown)]), np.array(known + unknown))
    assert scores["FPR95"] == pytest.approx(100 * np.mean(np.array(known) <= threshold))


def test_matrices_of_a_small_trial():
    trial = Trial(
        np.array([0, 0, 1, 1, 1, 1]), np.array([[0, 0, -1, -1, -1, 0], [0, 1, 1, 1, -1, -1]]), np.zeros((2, 6))
    )
    assert [matrix.tolist() for matrix in trial.compute_matrices()] == [[[100, 0], [50, 50]], [[0, 75], [0, 0]]]
