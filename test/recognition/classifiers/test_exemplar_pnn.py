"""Properties of the default column, on synthetic features."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.recognition.classifiers.exemplar_pnn import ExemplarPnn

TOKEN_LENGTH = 64
seeds = st.integers(0, 2**16)
view_counts = st.integers(1, 40)


def sample_features(rng, count, center=None, spread=0.4):
    """Return the `form_features` of `count` views of one class."""
    center = rng.normal(size=2 * TOKEN_LENGTH) if center is None else center
    tokens = center + spread * rng.normal(size=(count, 2 * TOKEN_LENGTH))
    return np.hstack([tokens, np.tile([100, 100, 100, 1, 0.5], (count, 1))]).astype(np.float32)[:, None]


def train_pnn(*lessons, strictness=0.0):
    pnn = ExemplarPnn(strictness)
    return pnn.append_columns([pnn.train(features, np.zeros(len(features), int)) for features in lessons])


@given(seeds, view_counts, st.floats(0, 1))
def test_a_column_accepts_its_own_views_and_no_other_class(seed, view_count, homogeneity):
    rng = np.random.default_rng(seed)
    views = sample_features(rng, view_count)
    views[..., -1] = homogeneity
    pnn = train_pnn(views)
    assert {pnn.vote(features).column for features in views} == {0}
    assert pnn.vote(sample_features(rng, 1)[0]).column is None


@given(seeds, view_counts)
def test_copies_of_a_view_do_not_change_the_threshold(seed, copy_count):
    views = sample_features(np.random.default_rng(seed), 1)
    copied = train_pnn(np.repeat(views, copy_count, axis=0))
    assert copied.columns[0].low == pytest.approx(train_pnn(views).columns[0].low, abs=1e-3)


@given(seeds)
def test_the_threshold_rises_with_the_number_of_distinct_views(seed):
    views = sample_features(np.random.default_rng(seed), 100)
    thresholds = [train_pnn(views[:count]).columns[0].low for count in (1, 5, 20, 100)]
    assert thresholds == sorted(thresholds)


@given(seeds, st.floats(-0.5, 0.5))
def test_strictness_shifts_the_score_and_a_negative_score_is_unknown(seed, strictness):
    views = sample_features(np.random.default_rng(seed), 6)
    vote = train_pnn(views[1:], strictness=strictness).vote(views[0])
    assert vote.score == pytest.approx(train_pnn(views[1:]).vote(views[0]).score - strictness)
    assert (vote.column is None) == (vote.score < 0)


@given(seeds, view_counts, st.booleans())
def test_a_rejected_view_is_unknown_even_if_it_was_taught(seed, view_count, is_taught):
    views = sample_features(np.random.default_rng(seed), view_count + 1)
    vote = train_pnn(views if is_taught else views[1:]).vote(views[0], {0: views[0]})
    assert vote.column is None
    assert vote.score < 0


@given(seeds)
def test_a_rejection_excludes_the_look_alike_and_keeps_the_class(seed):
    rng = np.random.default_rng(seed)
    center = rng.normal(size=2 * TOKEN_LENGTH)
    own_views = sample_features(rng, 10, center, 0.2)
    look_alikes = sample_features(rng, 10, center + 0.7 * rng.normal(size=center.shape), 0.2)
    pnn = train_pnn(own_views[:1], strictness=-0.1)
    assert {pnn.vote(features).column for features in look_alikes} == {0}
    assert {pnn.vote(features, {0: look_alikes[0]}).column for features in look_alikes} == {None}
    assert {pnn.vote(features, {0: look_alikes[0]}).column for features in own_views} == {0}


def test_another_class_wins_after_a_rejection():
    views = sample_features(np.random.default_rng(0), 2)
    pnn = train_pnn(views[1:], views[:1])
    assert pnn.vote(views[0]).column == 1
    assert pnn.vote(views[0], {1: views[0]}).column == 0


def test_a_surface_matches_by_its_outline_or_by_its_interior():
    rng = np.random.default_rng(0)
    outlines, interiors, others = (sample_features(rng, 3) for _ in range(3))
    pnn = train_pnn(np.hstack([outlines, interiors]))
    assert pnn.vote(outlines[0]).column == 0
    assert pnn.vote(np.vstack([others[0], interiors[0]])).column == 0
    assert pnn.vote(others[0]).column is None


@pytest.mark.parametrize(
    ("name", "corrupt_values"),
    [
        ("means", lambda values: values[:, :9]),
        ("axes", lambda values: values * 100),
        ("axes", lambda values: values.ravel()),
        ("biases", lambda values: values + 1),
        ("view_counts", lambda values: values * 0),
        ("view_counts", lambda values: values * np.nan),
    ],
)
def test_a_corrupt_column_is_not_compatible(name, corrupt_values):
    views = sample_features(np.random.default_rng(0), 5)
    pnn = train_pnn(views)
    (column,) = pnn.columns
    corrupt_column = replace(column, weights=column.weights | {name: corrupt_values(column.weights[name])})
    assert pnn.is_compatible(column, views.shape[-1])
    assert not pnn.is_compatible(corrupt_column, views.shape[-1])
