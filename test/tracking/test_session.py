"""Prompts, resets and request validation, with SAM 2.1's real weights."""

import gc
import tracemalloc

import numpy as np
import pytest
from scenes import make_frame, render_scene
from tracking_sessions import compute_iou, create_session, prompt_objects, repeat_image

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.core.prompt import Prompt

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("prompt", [Prompt(points=((200, 255),)), Prompt(box=(138, 178, 262, 302))])
@pytest.mark.parametrize("scale", [1, 6])
def test_prompted_object_is_tracked_at_source_resolution(prompt, scale):
    session = create_session()
    shape = (360 * scale, 640 * scale)
    image, _ = render_scene(("chelsea", 200 * scale, 240 * scale), shape=shape, radius=60 * scale)
    session.step(make_frame(0, image))
    points = tuple((x * scale, y * scale) for x, y in prompt.points)
    box = prompt.box and tuple(coordinate * scale for coordinate in prompt.box)
    track_id = session.prompt(Prompt(points, box=box))
    for index in range(1, 5):
        x = (200 + 12 * index) * scale
        image, (expected,) = render_scene(("chelsea", x, 240 * scale), shape=shape, radius=60 * scale)
        actual = session.step(make_frame(index, image))[track_id]
        assert compute_iou(actual, expected) > 0.9
        assert actual.shape == shape


def test_negative_point_corrects_track_and_keeps_its_id():
    session = create_session()
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 250, 240), ("coffee", 390, 240))
    session.step(make_frame(0, image))
    track_id = session.prompt(Prompt(mask=Mask.from_array(cat_mask.to_array() | cup_mask.to_array())))
    correction = Prompt(((250, 240), (390, 240)), (True, False), (185, 175, 315, 305))
    assert session.prompt(correction, track_id=track_id) == track_id
    for index in range(1, 6):
        assert compute_iou(session.step(make_frame(index, image))[track_id], cat_mask) > 0.85


def test_prompt_with_old_stamp_selects_object_in_that_frame():
    session = create_session()
    scenes = [
        render_scene(("chelsea", 150 + 25 * index, 150), ("coffee", 150, 330 - 30 * index), radius=50)
        for index in range(8)
    ]
    frames = [make_frame(index, image) for index, (image, _) in enumerate(scenes[:7])]
    for frame in frames:
        session.step(frame)
    # This point is on the cat in frame 0, and on the cup in the newest frame.
    track_id = session.prompt(Prompt(points=((150, 160),)), stamp=frames[0].stamp)
    image, (cat_mask, _) = scenes[7]
    assert any(compute_iou(session.step(make_frame(index, image))[track_id], cat_mask) > 0.8 for index in (7, 8, 9))


def test_backward_time_jump_resets_tracks_without_reusing_ids():
    session = create_session()
    (old_track_id,) = prompt_objects(session, ("chelsea", 150, 240))
    image, _ = render_scene(("chelsea", 150, 240))
    session.step(make_frame(1, image))
    session.step(make_frame(-30, image))
    assert session.step(make_frame(-29, image)) == {}
    assert session.prompt(Prompt(box=(10, 10, 100, 100))) > old_track_id


def test_memory_is_released_after_corrections_drops_and_resets():
    session = create_session()
    (cat_id,) = prompt_objects(session, ("chelsea", 150, 240))
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 150, 240), ("coffee", 480, 240))
    track_ids = [cat_id]
    allocated_bytes = []
    tracemalloc.start()
    for correction_count, drop_count, reset_count in ((5, 5, 1), (200, 300, 50)):
        for _ in range(correction_count):
            session.prompt(Prompt(mask=cat_mask), track_id=cat_id)
        for _ in range(drop_count):
            track_ids.append(session.prompt(Prompt(mask=cup_mask)))
            session.drop(track_ids[-1])
        assert compute_iou(session.step(make_frame(1, image))[cat_id], cat_mask) > 0.9
        gc.collect()
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
        for _ in range(reset_count):
            session.reset()
            cat_id = session.prompt(Prompt(mask=cat_mask))
            track_ids.append(cat_id)
    tracemalloc.stop()
    assert allocated_bytes[1] - allocated_bytes[0] < image.nbytes + 200_000  # the frame buffer holds one more
    assert len(set(track_ids)) == len(track_ids)


@pytest.mark.parametrize(
    ("send_request", "message"),
    [
        (lambda session: session.prompt(Prompt(points=((700, 10),))), "outside the 640x480 frame"),
        (lambda session: session.prompt(Prompt(points=((float("nan"), 10),))), "outside"),
        (lambda session: session.prompt(Prompt(((5, 5),), (False,))), "needs a point on the object"),
        (lambda session: session.prompt(Prompt(box=(50, 50, 10, 10))), "top left corner first"),
        (lambda session: session.prompt(Prompt(mask=Mask.from_array(np.ones((4, 4), bool)))), "mask is 4x4"),
        (lambda session: session.prompt(Prompt(points=((5, 5),)), stamp=1), "outside the frame buffer"),
        (lambda session: session.prompt(Prompt(points=((5, 5),)), track_id=9), "no track 9; current tracks: 1"),
        (lambda session: session.drop(9), "no track 9"),
        (lambda session: session.move_gaze(320, 240), "from 0 to 1"),
        (lambda session: session.set_mode("all"), "gaze, auto, prompt"),
    ],
)
def test_invalid_request_is_rejected_and_tracks_are_unchanged(send_request, message):
    session = create_session()
    track_ids = prompt_objects(session, ("chelsea", 150, 240))
    with pytest.raises(SalsError, match=message):
        send_request(session)
    assert list(session.tracks) == track_ids


def test_prompt_on_an_unbuffered_frame_finds_the_object_where_it_has_moved():
    session = create_session()
    image, (mask,) = render_scene(("chelsea", 200, 240), radius=90)
    moved_image, (expected,) = render_scene(("chelsea", 300, 260), radius=90)
    session.step(make_frame(200, moved_image))
    track_id, _ = session.prompt_frame(Prompt(mask=mask), make_frame(0, image))
    assert compute_iou(repeat_image(session, moved_image, range(201, 204))[track_id], expected) > 0.85
