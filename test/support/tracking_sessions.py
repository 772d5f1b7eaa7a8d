"""Tracking sessions with real models, and mask comparisons for their tests."""

import threading
from contextlib import contextmanager

from scenes import make_frame, render_scene

from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import load_settings
from sals_ros.tracking.factory import build_session


def create_session(mode="prompt", executors=None, **overrides):
    return build_session(load_settings(mode=mode, **overrides), executors=executors)


def prompt_objects(session, *objects, **scene_options):
    """Process frame 0 of a scene, prompt each object with its true mask, and return the track ids."""
    image, masks = render_scene(*objects, **scene_options)
    session.step(make_frame(0, image))
    return [session.prompt(Prompt(mask=mask)) for mask in masks]


def repeat_image(session, image, frame_indices):
    """Process `image` once per frame index, and return the last frame's masks by track id."""
    for index in frame_indices:
        session.step(make_frame(index, image))
    return session.tracks


def compute_iou(actual, expected):
    """Return the IoU, which is 0 for a lost track."""
    return 0 if actual is None else actual.iou(expected)


@contextmanager
def block_executor(executor):
    """Occupy the thread of `executor`, as a slow network would."""
    released = threading.Event()
    executor.submit(released.wait, 120)
    try:
        yield
    finally:
        released.set()


def drain_executor(executor):
    executor.submit(int).result()
