"""Parity of our DeAOT with the authors' implementation, on seeded weights."""

from typing import NamedTuple

import numpy as np
import pytest
from deaot_inputs import DEFAULT_SHAPE, create_tracker, get_checkpoint, make_tile_mask, record_logits, render_image

from benchmarks.stock_deaot import StockDeaot
from sals_ros.models.deaot import attention
from sals_ros.models.deaot.checkpoint import VARIANTS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:torch.meshgrid")]

LOGIT_TOLERANCE = 1e-3  # the logits have a standard deviation of 0.3 to 1
LABEL_TOLERANCE = 1e-3
SECOND_PROMPT_FRAME_INDEX = 6


class ParityError(NamedTuple):
    logits: float  # the maximum absolute difference
    labels: float  # the maximum fraction of a frame's pixels with different labels


def to_label_image(masks):
    labels = np.zeros(DEFAULT_SHAPE, np.uint8)
    for track_id, mask in masks.items():
        if mask is not None:
            labels[mask.to_array()] = track_id
    return labels


def measure_parity_error(tracker, variant, object_count=2, frame_count=9):
    """Run `tracker` and the authors' `variant` on the same frames, adding an object at `SECOND_PROMPT_FRAME_INDEX`."""
    stock = StockDeaot(get_checkpoint(variant), variant)
    logits = record_logits(tracker)
    masks = {track_id: make_tile_mask(track_id) for track_id in range(1, object_count + 1)}
    for track_id, mask in masks.items():
        tracker.add(track_id, render_image(0), mask)
    stock.add_reference_frame(render_image(0), to_label_image(masks), object_count)
    logit_errors = []
    label_errors = []
    for index in range(1, frame_count):
        image = render_image(index)
        logits.clear()
        masks = tracker.track(image, {})
        expected_labels = stock.predict_labels(image)
        for actual, expected in zip(logits, stock.logits, strict=True):
            logit_errors.append(float((actual[: len(expected)] - expected).abs().max()))
        label_errors.append(np.mean(to_label_image(masks) != expected_labels))
        # Store our labels in both memories; otherwise one argmax tie would propagate into every later frame.
        if index == SECOND_PROMPT_FRAME_INDEX:
            object_count += 1
            masks[object_count] = make_tile_mask(7)
            tracker.add(object_count, image, masks[object_count])
            stock.add_reference_frame(image, to_label_image(masks), object_count)
        else:
            stock.update_memory(to_label_image(masks))
    return ParityError(np.max(logit_errors), max(label_errors))  # np.max propagates NaN


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_stock_implementation(variant):
    tracker = create_tracker(variant)
    error = measure_parity_error(tracker, variant)
    assert error.logits < LOGIT_TOLERANCE
    assert error.labels < LABEL_TOLERANCE
    assert len(tracker.groups[0].long_term) == (3 if variant.endswith("l") else 2)


def test_two_groups_with_chunked_attention_match_stock_implementation(monkeypatch):
    monkeypatch.setattr(attention, "MAX_SCORES", 4000)
    error = measure_parity_error(create_tracker("t"), "t", object_count=12, frame_count=3)
    assert error.logits < LOGIT_TOLERANCE
    assert error.labels < LABEL_TOLERANCE


@pytest.mark.parametrize(
    "parameter_name",
    [
        "encoder.trunk.features.16.conv.1.0.weight",
        "id_bank.weight",
        "layers.0.long_term.depthwise_conv.weight",
        "layers.1.relative_bias.weight",
        "layers.1.id_gate.weight",
        "layers.1.self_attn.key.weight",
        "decoder.conv_8x.conv.weight",
    ],
)
def test_parity_check_detects_corrupted_layer(parameter_name):
    tracker = create_tracker("s")
    parameter = tracker.model.get_parameter(parameter_name)
    parameter.copy_(parameter.flip(1 if parameter.shape[1] > 1 else 2))
    assert measure_parity_error(tracker, "s", frame_count=2).logits > 5 * LOGIT_TOLERANCE


def test_parity_check_detects_missing_long_term_memory(monkeypatch):
    monkeypatch.setitem(VARIANTS, "l", VARIANTS["l"]._replace(long_term_interval=None))
    assert measure_parity_error(create_tracker("l"), "l", frame_count=7).logits > 5 * LOGIT_TOLERANCE
