"""Columns, readout and refinement on synthetic descriptors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sals_ros.recognition.features import normalize_vectors
from sals_ros.segmentation.few_shot import patch_column
from sals_ros.segmentation.few_shot.class_model import find_corrected_columns
from sals_ros.segmentation.few_shot.examples import PatchExample
from sals_ros.segmentation.few_shot.label_propagation import NO_LABEL, LabelPropagator
from sals_ros.segmentation.few_shot.patch_column import fit_column
from sals_ros.segmentation.few_shot.readout import Readout
from sals_ros.segmentation.few_shot.refinement import refine_labels

DIMENSION = 160


def sample_cluster(rng, axis, *shape):
    """Return unit descriptors around one coordinate axis."""
    noise = rng.normal(0, 0.03, (*shape, DIMENSION))
    return normalize_vectors(np.eye(DIMENSION)[axis] + noise).astype(np.float32)


def build_column(rng, axis, patch_count=30):
    return fit_column([PatchExample(sample_cluster(rng, axis, patch_count), sample_cluster(rng, -1, 10), 0.1)])


@settings(max_examples=12)
@given(st.integers(0, 99), st.sampled_from([1, 2, 7, 140]), st.integers(1, 80))
def test_taught_clusters_get_their_class_and_others_are_unknown(seed, class_count, patch_count):
    rng = np.random.default_rng(seed)
    class_ids = (300 + rng.permutation(class_count)).tolist()
    columns = [build_column(rng, axis, patch_count) for axis in range(class_count)]
    readout = Readout(list(zip(class_ids, columns, strict=True)), [], sample_cluster(rng, -2, 10), 0)
    taught_axis = int(rng.integers(class_count))
    descriptors = np.concatenate([sample_cluster(rng, axis, 2, 4) for axis in (taught_axis, -1, -3)])
    scores = readout.compute_scores(descriptors)
    assert scores.shape == (6, 4, class_count + 1)
    assert readout.output_ids[scores.argmax(2)].tolist() == [[class_ids[taught_axis]] * 4] * 2 + [[0] * 4] * 4


def test_only_the_same_pixels_under_another_name_are_a_correction():
    rng = np.random.default_rng(0)

    def build_varied_column():
        return fit_column([PatchExample(sample_cluster(rng, 0, 1), sample_cluster(rng, 1, 1), 0.1) for _ in range(20)])

    column = build_varied_column()
    assert find_corrected_columns([column, column, column], [1, 2, 2]).tolist() == [True, False, False]
    assert not find_corrected_columns([column, build_varied_column()], [1, 2]).any()


@pytest.mark.parametrize("class_count", [1, 2])
def test_a_rejection_removes_only_its_patches_from_only_its_class(class_count):
    rng = np.random.default_rng(0)
    lessons = [(5, build_column(rng, 0)), (5, build_column(rng, 1)), (6, build_column(rng, 2))][: 1 + class_count]
    rejections = [(5, build_column(rng, axis)) for axis in (1, 2)]
    readout = Readout(lessons, rejections, sample_cluster(rng, -2, 10), 0)
    scores = readout.compute_scores(np.concatenate([sample_cluster(rng, axis, 3, 3) for axis in range(3)]))
    assert readout.output_ids[scores.argmax(2)][1::3, 1].tolist() == [5, 0, 6 if class_count == 2 else 0]


def test_strictness_turns_known_into_unknown():
    rng = np.random.default_rng(0)
    readout = Readout([(5, build_column(rng, 0))], [], sample_cluster(rng, -2, 10), 1)
    assert not readout.output_ids[readout.compute_scores(sample_cluster(rng, 0, 2, 2)).argmax(2)].any()


@given(st.integers(1, 20), st.integers(1, 200))
@settings(max_examples=15)
def test_a_column_has_a_bounded_size_and_keeps_the_taught_area(example_count, patch_count):
    rng = np.random.default_rng(0)
    example = PatchExample(sample_cluster(rng, 0, patch_count), sample_cluster(rng, 1, patch_count), 0.25)
    column = fit_column([example] * example_count)
    assert len(column.patches) <= patch_column.MAX_COLUMN_PATCHES
    assert len(column.prototypes) <= patch_column.MAX_COLUMN_PROTOTYPES
    assert len(column.context) <= patch_column.MAX_COLUMN_CONTEXT
    assert column.patch_areas.sum() == pytest.approx(0.25 * example_count)


@pytest.mark.parametrize("edge", [67, 70, 73])
def test_a_boundary_moves_to_the_edge_in_the_image(edge):
    image = np.zeros((56, 140, 3), np.uint8)
    image[:, edge:] = (200, 60, 20)
    scores = np.eye(2, dtype=np.float32)[np.broadcast_to(np.arange(10) // 5, (4, 10))]
    assert abs(refine_labels(scores, image).argmax(1) - edge).max() <= 1


def test_the_previous_label_wins_only_a_near_tie():
    scores = np.zeros((1, 12, 2), np.float32)
    scores[0, :, 1] = np.repeat([-1, 0.05, 1], 4)
    labels = refine_labels(scores, np.zeros((14, 168, 3), np.uint8), np.zeros((14, 168)))
    assert labels[0, [20, 84, 150]].tolist() == [0, 0, 1]


def test_labels_follow_the_image_and_end_with_a_gap():
    texture = np.random.default_rng(0).integers(0, 255, (15, 22, 3), np.uint8).repeat(14, 0).repeat(14, 1)
    propagator = LabelPropagator()
    propagator.record_labels(10**9, texture[:, 6:286], np.broadcast_to(np.arange(280) >= 140, (210, 280)))
    labels = propagator.propagate_labels(11 * 10**8, texture[:, :280])
    assert np.median(labels[:, [2, 143, 149]], 0).tolist() == [NO_LABEL, 0, 1]
    for stamp in (0, 10**9, 9 * 10**9):
        assert propagator.propagate_labels(stamp, texture[:, :280]) is None
