"""SAM ViT-B with real weights. The image embedding takes about 10 s on a CPU, so the tests share one."""

from typing import NamedTuple

import numpy as np
import pytest
from scenes import load_photo

from sals_ros.core.mask import Box, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.segmenters.sam import MAX_BATCH_SIZE, SamSegmenter

pytestmark = pytest.mark.slow


class Circle(NamedTuple):
    center: tuple[int, int]
    radius: int


IMAGE = load_photo("coins")
WINDOW = Box(70, 90, 384, 303)  # neither square nor at the origin
FIRST_COIN = Circle((347, 186), 31)
SECOND_COIN = Circle((175, 261), 28)


@pytest.fixture(scope="module")
def embedding():
    return SamSegmenter("facebook/sam-vit-base", Backend("cpu", "float32")).embed_window(IMAGE, WINDOW)


def predict_masks(embedding, prompt):
    points, labels = prompt.to_arrays()
    return embedding(points[None], labels[None])


def compute_circle_iou(logits, circle):
    x, y = circle.center
    rows, columns = np.indices(IMAGE.shape[:2])
    expected = Mask.from_array(np.hypot(columns - x, rows - y) < circle.radius)
    return Mask.from_logits(logits, WINDOW, expected.shape).iou(expected)


def test_point_prompt_segments_object(embedding):
    prediction = predict_masks(embedding, Prompt(points=(FIRST_COIN.center,)))
    assert prediction.logits.shape == (1, 4, 174, 256)
    best_index = 1 + prediction.predicted_ious[0, 1:].argmax()
    assert prediction.predicted_ious[0, best_index] > 0.9
    assert compute_circle_iou(prediction.logits[0, best_index], FIRST_COIN) > 0.85


def test_box_prompt_segments_object(embedding):
    (x, y), radius = SECOND_COIN
    prediction = predict_masks(embedding, Prompt(box=(x - radius, y - radius, x + radius, y + radius)))
    assert compute_circle_iou(prediction.logits[0, 0], SECOND_COIN) > 0.85


@pytest.mark.parametrize(("is_positive", "expected"), [((True, False), FIRST_COIN), ((False, True), SECOND_COIN)])
def test_negative_point_is_excluded(embedding, is_positive, expected):
    prediction = predict_masks(embedding, Prompt((FIRST_COIN.center, SECOND_COIN.center), is_positive))
    assert compute_circle_iou(prediction.logits[0, 0], expected) > 0.85


def test_batched_prompts_match_single_prompts(embedding):
    prompt_count = MAX_BATCH_SIZE + 2
    points = np.random.default_rng(0).uniform(WINDOW[:2], WINDOW[2:], (prompt_count, 2, 2))
    labels = np.ones((prompt_count, 2), np.int64)
    labels[1] = (2, 3)  # the corners of a box
    actual = embedding(points, labels)
    for index in (0, 1, prompt_count - 1):
        expected = embedding(points[index : index + 1], labels[index : index + 1])
        np.testing.assert_allclose(actual.logits[index], expected.logits[0], atol=1e-2)
        np.testing.assert_allclose(actual.predicted_ious[index], expected.predicted_ious[0], atol=1e-3)
