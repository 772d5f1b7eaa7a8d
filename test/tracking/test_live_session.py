"""A session whose networks run in the background, with SAM 2.1's real weights."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scenes import make_frame, render_scene
from tracking_sessions import block_executor, compute_iou, create_session, drain_executor, prompt_objects

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame
from sals_ros.core.prompt import Prompt
from sals_ros.tracking import background_runner, modes
from sals_ros.tracking.background_runner import BackgroundRunner
from sals_ros.tracking.session import Executors

pytestmark = pytest.mark.slow


@pytest.fixture
def executor():
    with ThreadPoolExecutor(1) as executor:
        yield executor


@pytest.fixture
def session(executor, monkeypatch):
    monkeypatch.setattr(background_runner, "MAX_WAIT_SECONDS", 0)
    return create_session(executors=Executors(executor, executor))


def step_cat(session, index):
    """Process a frame in which the cat has moved by 8 pixels. Return the tracks and its true mask."""
    image, (expected,) = render_scene(("chelsea", 280 + 8 * index, 240))
    return session.step(make_frame(index, image)), expected


def test_every_frame_has_its_own_mask_while_the_network_is_busy(session, executor):
    with block_executor(executor):
        (track_id,) = prompt_objects(session, ("chelsea", 280, 240))
        for index in range(1, 16):
            masks, expected = step_cat(session, index)
            assert compute_iou(masks[track_id], expected) > 0.88


def test_late_result_is_brought_forward_to_the_newest_frame(session, executor):
    session.set_mode("gaze")
    with block_executor(executor):
        assert not any(step_cat(session, index)[0] for index in range(14))
    drain_executor(executor)
    masks, expected = step_cat(session, 14)
    assert [compute_iou(mask, expected) > 0.85 for mask in masks.values()] == [True]


def test_vanished_object_is_lost_before_the_network_answers(session, executor):
    with block_executor(executor):
        (track_id,) = prompt_objects(session, ("chelsea", 280, 240))
        assert session.step(make_frame(1, render_scene()[0])) == {track_id: None}


@pytest.mark.parametrize("send_request", [lambda session: session.set_mode("prompt"), lambda session: session.reset()])
def test_request_during_a_pass_discards_its_result(session, executor, monkeypatch, send_request):
    def segment_during_request(*arguments):
        send_request(session)
        return segment_prompt(*arguments)

    segment_prompt = modes.segment_prompt
    monkeypatch.setattr(modes, "segment_prompt", segment_during_request)
    session.set_mode("gaze")
    step_cat(session, 0)
    drain_executor(executor)
    assert session.tracks == {}


def test_correction_is_not_overwritten_by_an_earlier_pass(session, executor, monkeypatch):
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 150, 240), ("coffee", 480, 240))
    session.step(make_frame(0, image))
    drain_executor(executor)
    track_id = session.prompt(Prompt(mask=cat_mask))

    def track_during_correction(*_):
        session.prompt(Prompt(mask=cup_mask), track_id=track_id)
        return {track_id: cat_mask}

    monkeypatch.setattr(session._tracker, "track", track_during_correction)
    session.step(make_frame(1, image))
    drain_executor(executor)
    assert compute_iou(session.tracks[track_id], cup_mask) > 0.95


def test_prompt_uses_its_own_image_once_its_stamp_has_left_the_buffer(session):
    image, (cat_mask,) = render_scene(("chelsea", 280, 240))
    session.step(make_frame(200, image))
    displayed = make_frame(0, image)
    frame = session.get_frame(displayed.stamp, displayed)
    track_id, mask = session.prompt_frame(Prompt(box=cat_mask.box), frame)
    assert mask.iou(cat_mask) > 0.9
    assert compute_iou(session.tracks[track_id], cat_mask) > 0.9
    with pytest.raises(SalsError, match="image is 100x100, but the camera's frames are 640x480"):
        session.get_frame(0, Frame(np.zeros((100, 100, 3), np.uint8), 0))


def test_single_frame_gets_its_gaze_track(session, monkeypatch):
    monkeypatch.setattr(background_runner, "MAX_WAIT_SECONDS", 120)
    session.set_mode("gaze")
    masks, expected = step_cat(session, 0)
    assert [compute_iou(mask, expected) > 0.9 for mask in masks.values()] == [True]


def test_stream_waits_for_a_network_that_is_faster_than_its_frames(executor):
    runner = BackgroundRunner(executor)
    completed = []

    def run_job():
        time.sleep(0.01)
        completed.append(True)
        return True

    runner.submit_job(run_job)
    time.sleep(1)  # the frame interval
    runner.submit_job(run_job)
    assert len(completed) == 2


def test_error_of_a_background_job_reaches_the_stream(executor):
    runner = BackgroundRunner(executor)
    runner.submit_job(lambda: 1 / 0)
    drain_executor(executor)
    with pytest.raises(ZeroDivisionError):
        runner.submit_job(bool)
