"""The age of frames on the receiver's clock and on another."""

import math

import pytest

from sals_ros.mapping.frame_age import FrameAgeEstimator

OLD = 10**8  # seconds by which a bag's stamps precede the clock


def estimate_last_age(stamps, offset, is_clock_shared=False):
    """Frames with `stamps` in seconds arrive one a second. At the first, the clock is `offset` seconds."""
    estimator = FrameAgeEstimator()
    for arrival_time, seconds in enumerate(stamps):
        clock_age = offset + arrival_time - seconds
        age = estimator.estimate_age(round(seconds * 1e9), arrival_time, clock_age, is_clock_shared)
    return age


@pytest.mark.parametrize(
    ("stamps", "offset", "expected_age"),
    [
        ([0, 1, 2], 0.1, 0.1),
        ([0, 1, 2], 60, 60),
        ([0], OLD, math.inf),
        ([0, 1, 2], OLD, 0),
        ([0, 1, 2], -OLD, 0),
        ([0, 0.5, 1, 1.5], OLD, 1.5),
        ([0, 0.5, 1, 1.5], -OLD, 1.5),
        ([0, 1, 2, 3, 4, 3, 4], OLD, 2),
        ([0, 1, 2, 3, 0, 1], OLD, 0),
        ([0, 1, 500, 3, 4], OLD, 0),
    ],
    ids=["live", "late", "single", "bag", "future", "slow", "slow future", "falls behind", "loop", "outlier"],
)
def test_age(stamps, offset, expected_age):
    assert estimate_last_age(stamps, offset) == pytest.approx(expected_age, abs=0.01)


def test_old_stamps_are_late_under_simulated_time():
    assert estimate_last_age([0, 1, 2], OLD, is_clock_shared=True) == OLD


def test_only_a_stamp_that_does_not_advance_is_repeated():
    estimator = FrameAgeEstimator()
    estimator.estimate_age(10**9, 0, 0)
    assert [estimator.is_repeated(stamp) for stamp in (0, 10**9 - 1, 10**9, 10**9 + 1)] == [False, True, True, False]
