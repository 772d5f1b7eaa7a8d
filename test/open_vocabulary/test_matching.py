"""The selection of matches, and their propagation to a later frame."""

import numpy as np
import pytest

from sals_ros.core.mask import Box, Mask
from sals_ros.open_vocabulary.matching import TextMatch, select_matches


def build_match(x0, x1, score):
    return TextMatch(Mask(Box(x0, 0, x1, 1), np.ones((1, x1 - x0), bool), (1, 10)), score)


@pytest.mark.parametrize(
    ("candidates", "expected_indices"),
    [
        pytest.param([], [], id="no_proposals"),
        pytest.param([(0, 4, -0.1, 1)], [], id="below_threshold"),
        pytest.param([(0, 4, 1.5, 1), (5, 7, 2.0, 0), (8, 9, 0.5, 1)], [1, 0], id="separate_regions"),
        pytest.param([(0, 2, 2.0, 1), (0, 6, 1.5, 1)], [1], id="whole_suppresses_part"),
        pytest.param([(0, 2, 1.5, 1), (0, 6, 2.0, 0.5)], [0], id="unstable_whole"),
        pytest.param([(0, 2, 2.0, 1), (0, 6, 0.5, 1)], [0], id="much_better_part"),
    ],
)
def test_matches_are_selected_by_score_and_overlap(candidates, expected_indices):
    matches = [build_match(x0, x1, score) for x0, x1, score, _ in candidates]
    stabilities = [stability for *_, stability in candidates]
    assert select_matches(matches, stabilities, 0) == [matches[index] for index in expected_indices]
