"""Automatic mode, with SAM 2.1's real weights."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from scenes import make_frame, render_scene
from tracking_sessions import block_executor, create_session, drain_executor, prompt_objects, repeat_image

from sals_ros.tracking.session import Executors

pytestmark = pytest.mark.slow

CAT = ("chelsea", 150, 240)
CUP = ("coffee", 480, 240)
RADIUS = 75


def find_matching_tracks(masks, expected):
    """Return the ids of the masks inside `expected` that cover 40% of it: a cup without its saucer is valid."""
    return [
        track_id
        for track_id, mask in masks.items()
        if mask and mask.count_overlap(expected) > max(0.9 * mask.area, 0.4 * expected.area)
    ]


def test_initial_and_later_objects_each_get_one_track():
    session = create_session("auto", sam_gap=3)
    first_image, _ = render_scene(CAT, radius=RADIUS)
    image, (cat_mask, cup_mask) = render_scene(CAT, CUP, radius=RADIUS)
    initial_masks = session.step(make_frame(0, first_image))
    final_masks = repeat_image(session, image, range(1, 8))
    cat_ids = find_matching_tracks(final_masks, cat_mask)
    cup_ids = find_matching_tracks(final_masks, cup_mask)
    assert len(cat_ids) == 1
    assert len(cup_ids) == 1
    assert cat_ids[0] in initial_masks
    assert cup_ids[0] not in initial_masks


def test_background_search_does_not_block_frames_or_the_tracker():
    image, (_, cup_mask) = render_scene(CAT, CUP, radius=RADIUS)
    with ThreadPoolExecutor(1) as tracker_executor, ThreadPoolExecutor(1) as search_executor:
        session = create_session(executors=Executors(tracker_executor, search_executor))
        with block_executor(search_executor):
            track_ids = prompt_objects(session, CAT, radius=RADIUS)
            session.set_mode("auto")
            for index in range(1, 4):
                drain_executor(tracker_executor)
                assert list(session.step(make_frame(index, image))) == track_ids
        drain_executor(search_executor)
        assert find_matching_tracks(session.step(make_frame(4, image)), cup_mask)
