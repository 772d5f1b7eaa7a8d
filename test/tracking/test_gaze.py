"""Gaze mode, with SAM 2.1's real weights."""

from collections import defaultdict

import numpy as np
import pytest
from scenes import make_frame, render_scene
from tracking_sessions import compute_iou, create_session

from benchmarks.clips import Clip, add_camera_shake
from sals_ros.core.frame import Frame
from sals_ros.demo.scene import SURFACES, render_frame

pytestmark = pytest.mark.slow


@pytest.fixture
def session():
    return create_session("gaze")


def test_moving_gaze_replaces_track(session):
    image, (cat_mask, cup_mask) = render_scene(("chelsea", 320, 240), ("coffee", 128, 120))
    ((first_id, first_mask),) = session.step(make_frame(0, image)).items()
    assert compute_iou(first_mask, cat_mask) > 0.9
    session.move_gaze(0.2, 0.25)
    ((second_id, second_mask),) = session.step(make_frame(1, image)).items()
    assert compute_iou(second_mask, cup_mask) > 0.8
    assert second_id != first_id


def test_camera_shake_near_mask_boundary_keeps_track_id(session):
    image, (mask,) = render_scene(("chelsea", 240, 240), radius=90)  # the image centre is 10 px inside the disc
    clip = add_camera_shake(Clip("static", [image] * 40, [mask.to_array().view(np.uint8)] * 40), seed=0)
    gaze_miss_count = sum(not labels[240, 320] for labels in clip.labels)
    assert gaze_miss_count > 5
    session.move_gaze(0.4, 0.5)
    (track_id,) = session.step(make_frame(0, image))
    session.move_gaze(0.5, 0.5)
    for index, shaken_image in enumerate(clip.images, 1):
        assert list(session.step(make_frame(index, shaken_image))) == [track_id]


def test_ground_refresh_starts_new_track_on_next_surface(session):
    surfaces_by_track = defaultdict(set)
    for demo_frame in map(render_frame, (186, 190, 192, 194, 196, 198)):  # the transition from grass to gravel
        ((track_id, mask),) = session.step(Frame(demo_frame.image, demo_frame.stamp)).items()
        surface_fractions = np.bincount(demo_frame.truth[mask.to_array()]) / mask.area
        if surface_fractions.max() > 0.85:
            surfaces_by_track[track_id].add(SURFACES[surface_fractions.argmax()])
    assert list(surfaces_by_track.values()) == [{"grass"}, {"gravel"}]
