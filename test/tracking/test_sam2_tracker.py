"""The SAM 2.1 tracker with real weights: loss and recovery, the pass budget, and accuracy."""

import numpy as np
import pytest
from scenes import make_frame, render_scene
from tracking_sessions import compute_iou, create_session, prompt_objects, repeat_image

from benchmarks.clips import load_davis_clip
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import load_settings
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.runtime import backend
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.gpu_defaults import apply_gpu_defaults

pytestmark = pytest.mark.slow


@pytest.fixture
def session():
    return create_session()


def test_absent_object_is_lost_and_recovered_at_another_position(session):
    absent_frame_count = 30
    (track_id,) = prompt_objects(session, ("chelsea", 120, 120))
    distractor_image, _ = render_scene(("coffee", 300, 380))
    for index in range(absent_frame_count):
        assert session.step(make_frame(1 + index, np.roll(distractor_image, index, 1)))[track_id] is None
    image, (expected,) = render_scene(("chelsea", 520, 360))
    frames = (make_frame(absent_frame_count + 1 + index, image) for index in range(8))
    assert any(compute_iou(session.step(frame)[track_id], expected) > 0.9 for frame in frames)


def test_track_survives_illumination_change(session):
    (track_id,) = prompt_objects(session, ("chelsea", 150, 240))
    image, (expected,) = render_scene(("chelsea", 153, 240))
    tinted_image = (image * (0.4, 0.6, 1)).astype(np.uint8)
    for index in range(1, 5):
        assert compute_iou(session.step(make_frame(index, tinted_image))[track_id], expected) > 0.9


def test_new_prompt_does_not_affect_lost_track(session):
    (cat_id,) = prompt_objects(session, ("chelsea", 150, 240))
    image, (cup_mask,) = render_scene(("coffee", 480, 240))
    repeat_image(session, image, range(1, 4))
    cup_id = session.prompt(Prompt(mask=cup_mask))
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 160, 240), ("coffee", 480, 240))
    masks = repeat_image(session, image, range(4, 8))
    assert list(masks) == [cat_id, cup_id]
    assert compute_iou(masks[cat_id], cat_mask) > 0.9
    assert compute_iou(masks[cup_id], cup_mask) > 0.9


def test_five_objects_share_pass_budget_without_starvation(session):
    shape = (720, 1280)

    def list_objects(frame_index):
        return [
            (name, 150 + 300 * (index % 3) + 5 * frame_index * (-1) ** index, 150 + 300 * (index // 3))
            for index, name in enumerate(("chelsea", "coffee", "astronaut", "coffee", "chelsea"))
        ]

    track_ids = prompt_objects(session, *list_objects(0), shape=shape)
    for frame_index in range(1, 13):
        image, expected_masks = render_scene(*list_objects(frame_index), shape=shape)
        masks = session.step(make_frame(frame_index, image))
    assert list(masks) == track_ids
    assert min(map(compute_iou, masks.values(), expected_masks)) > 0.9


@pytest.mark.parametrize(("source_scale", "target_scale"), [(1, 2), (2, 1)])
def test_track_survives_resolution_change(session, source_scale, target_scale):
    def render_scaled_scene(x, scale):
        return render_scene(("chelsea", x * scale, 90 * scale), shape=(180 * scale, 320 * scale), radius=35 * scale)

    image, (mask,) = render_scaled_scene(100, source_scale)
    session.step(make_frame(0, image))
    track_id = session.prompt(Prompt(mask=mask))
    for index in range(1, 4):
        image, (expected,) = render_scaled_scene(100 + 5 * index, target_scale)
        actual = session.step(make_frame(index, image))[track_id]
        assert actual.shape == expected.shape
        assert actual.iou(expected) > 0.85


@pytest.mark.usefixtures("data")
def test_mean_iou_on_davis_clip(session):
    clip = load_davis_clip("dog")
    session.step(make_frame(0, clip.images[0]))
    track_id = session.prompt(Prompt(mask=clip.get_mask(0)))
    ious = [
        session.step(make_frame(index, clip.images[index]))[track_id].iou(clip.get_mask(index))
        for index in range(1, 50)
    ]
    assert np.mean(ious) > 0.93


def test_networks_load_on_another_device_after_the_decoder(settings):
    """The encoder fuses the decoder's layers on the CPU. torch's meta device substitutes for a GPU."""
    networks = Sam2Networks(settings.sam2_model, settings.input_size, Backend("meta", "float32"))
    for engine in (networks.point_prompt_decoder, networks.image_encoder, networks.mask_propagator):
        assert all(weight.is_meta for weight in engine.module.state_dict().values())


@pytest.mark.parametrize(("name", "back_speed", "front_speed"), [("chelsea", 12, 12), ("astronaut", 18, 0)])
def test_identical_objects_that_cross_keep_their_ids(session, name, back_speed, front_speed):
    def list_objects(step):
        return (name, 320 + back_speed * step, 250), (name, 320 - front_speed * step, 240)

    track_ids = prompt_objects(session, *list_objects(-7), radius=45)
    for step in range(-6, 9):
        image, expected_masks = render_scene(*list_objects(step), radius=45)
        masks = session.step(make_frame(7 + step, image))
        assert compute_iou(masks[track_ids[1]], expected_masks[1]) > 0.6
    assert min(map(compute_iou, masks.values(), expected_masks)) > 0.85


def test_caller_may_overwrite_its_image_buffer(session):
    image, (mask,) = render_scene(("chelsea", 150, 240))
    session.step(make_frame(0, image))
    track_id = session.prompt(Prompt(mask=mask))
    for index in range(1, 4):
        image[:], (expected,) = render_scene(("chelsea", 150 + 10 * index, 240))
        assert compute_iou(session.step(make_frame(index, image))[track_id], expected) > 0.9


def test_gpu_takes_the_accurate_profile_for_settings_that_are_not_given(monkeypatch):
    monkeypatch.setattr(backend, "count_gpus", lambda: 1)
    accurate = load_settings("accurate")
    settings = apply_gpu_defaults(load_settings(carry_frames=2))
    assert (settings.input_size, settings.carry_frames) == (accurate.input_size, 2)
    assert apply_gpu_defaults(load_settings(device="cpu")).input_size < accurate.input_size
