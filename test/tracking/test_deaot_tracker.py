"""The DeAOT tracker's memory management and resolution handling, on seeded weights."""

import cv2
import numpy as np
import pytest
import torch
from deaot_inputs import CPU_BACKEND, create_tracker, get_checkpoint, make_tile_mask, record_logits, render_image
from scenes import make_frame, render_scene
from tracking_sessions import compute_iou, create_session

from sals_ros.core.prompt import Prompt
from sals_ros.models.deaot.modules import MAX_IDENTITIES
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.trackers.deaot import compute_input_shape
from sals_ros.tracking.trackers.deaot_memory import MAX_RECENT_FRAMES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:torch.meshgrid")]

SMALL_SHAPE = (33, 49)


def add_tile(tracker, track_id, frame_index, tile_index, shape=SMALL_SHAPE):
    tracker.add(track_id, render_image(frame_index, shape), make_tile_mask(tile_index, shape))


def track_frames(tracker, *frame_indices):
    """Track each frame, and return the last frame's masks by track id."""
    for index in frame_indices:
        masks = tracker.track(render_image(index, SMALL_SHAPE), {})
    return masks


def test_long_term_memory_keeps_prompted_frame_and_max_recent_frames():
    tracker = create_tracker("l")
    add_tile(tracker, 1, frame_index=0, tile_index=0)
    (prompted_frame,) = tracker.groups[0].long_term
    track_frames(tracker, *range(1, 5 * (MAX_RECENT_FRAMES + 2) + 1))
    assert tracker.groups[0].long_term[0] is prompted_frame
    assert len(tracker.groups[0].long_term) == 1 + MAX_RECENT_FRAMES


def test_memory_is_bounded_under_repeated_prompts_and_drops():
    tracker = create_tracker("t")
    rng = np.random.default_rng(0)
    valid_identities = set(range(1, MAX_IDENTITIES + 1))
    active_ids = []
    for index in range(200):
        track_id = active_ids[0] if index % 5 == 4 else index  # every fifth prompt is a correction
        add_tile(tracker, track_id, frame_index=index // 4, tile_index=index)
        active_ids = sorted({*active_ids, track_id})
        if len(active_ids) > 12:
            tracker.drop(active_ids.pop(rng.integers(len(active_ids))))
        assert len(tracker.groups) <= 2
        assert sum(len(group.long_term) for group in tracker.groups) <= len(active_ids)
        assert all(set(group.identities.values()) <= valid_identities for group in tracker.groups)
    assert sorted(track_frames(tracker, 0)) == active_ids
    for track_id in active_ids:
        tracker.drop(track_id)
    assert tracker.groups == []
    assert track_frames(tracker, 1) == {}


def test_reused_identity_is_independent_of_dropped_track():
    final_logits = []
    for has_dropped_track in (True, False):
        tracker = create_tracker("s")
        logits = record_logits(tracker)
        add_tile(tracker, 1, frame_index=0, tile_index=0)
        if has_dropped_track:
            add_tile(tracker, 2, frame_index=0, tile_index=5)
            tracker.groups[0].previous.get_memory(tracker.model)
            tracker.drop(2)
        add_tile(tracker, 3, frame_index=1, tile_index=10)
        track_frames(tracker, 2)
        assert tracker.groups[0].identities == {1: 1, 3: 2}
        final_logits.append(logits[-1])
    torch.testing.assert_close(*final_logits)


def test_dropped_track_is_removed_from_memory_frames():
    tracker = create_tracker("l")
    for track_id in (1, 2):
        add_tile(tracker, track_id, frame_index=0, tile_index=track_id)
    track_frames(tracker, *range(1, 7))
    tracker.drop(1)
    (group,) = tracker.groups
    for frame in (group.previous, *group.long_term):
        assert frame.memory is None
        assert not (frame.labels == 1).any()
    assert list(track_frames(tracker, 7)) == [2]


def test_correction_on_old_frame_replaces_prompt():
    tracker = create_tracker("l")
    add_tile(tracker, 7, frame_index=0, tile_index=0)
    track_frames(tracker, *range(1, 7))
    add_tile(tracker, 7, frame_index=4, tile_index=6)
    (frame,) = tracker.groups[0].long_term
    np.testing.assert_array_equal(frame.labels.numpy() == 1, make_tile_mask(6, SMALL_SHAPE).to_array())
    assert list(track_frames(tracker, 7)) == [7]


def test_masks_match_frame_shape_and_invisible_object_has_none():
    tracker = create_tracker("t")
    for track_id in (1, 2):
        add_tile(tracker, track_id, frame_index=0, tile_index=track_id, shape=(40, 70))
    tracker.model.decoder.conv_out.bias[1] = 100  # assigns every pixel to identity 1
    for height, width in [(40, 70), (1, 1), (3, 2500), (90, 31)]:
        masks = tracker.track(np.zeros((height, width, 3), np.uint8), {})
        assert masks[1].shape == (height, width)
        assert masks[1].area == height * width
        assert masks[2] is None


@pytest.mark.parametrize(
    ("shape", "expected"), [((360, 640), (353, 641)), ((2160, 3840), (577, 1041)), ((1, 8192), (17, 1041))]
)
def test_input_shape_is_aligned_and_limited(shape, expected):
    assert compute_input_shape(shape) == expected


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.02), ("float16", 0.05)])
def test_gpu_logits_match_cpu(precision, tolerance):
    logits_by_backend = []
    for backend in (CPU_BACKEND, Backend("cuda", precision)):
        tracker = create_tracker("r50-l", backend)
        logits = record_logits(tracker)
        for track_id in range(12):
            tracker.add(track_id, render_image(0), make_tile_mask(track_id))
        tracker.drop(3)
        tracker.track(render_image(1), {})
        logits_by_backend.append(torch.stack(logits).float().cpu())
    torch.testing.assert_close(*logits_by_backend, atol=tolerance, rtol=0)


def test_session_combines_sam2_segmenter_with_deaot_tracker():
    session = create_session(tracker="deaot", deaot_variant="t", deaot_checkpoint=str(get_checkpoint("t")))
    image, (expected,) = render_scene(("chelsea", 200, 240))
    session.step(make_frame(0, image))
    track_id = session.prompt(Prompt(box=tuple(expected.box)))
    assert compute_iou(session.tracks[track_id], expected) > 0.9
    assert list(session.step(make_frame(1, image))) == [track_id]
    assert session.step(make_frame(2, cv2.resize(image, (320, 240))))[track_id].shape == (240, 320)
