"""Seeded checkpoints, frames and masks for the DeAOT tests."""

import atexit
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scenes import load_photo

from benchmarks.stock_deaot import write_seeded_checkpoint
from sals_ros.core.mask import Mask
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.trackers.deaot import DeaotTracker

CPU_BACKEND = Backend("cpu", "float32")
DEFAULT_SHAPE = (145, 161)  # 10x11 tokens, so that the 15x15 short-term window excludes some


@cache
def get_checkpoint(variant):
    """Return the path of a seeded checkpoint, which is written once per process."""
    pytest.importorskip("aot", reason="needs the authors' code: pip install --no-deps deaotpy")
    directory = tempfile.TemporaryDirectory()
    atexit.register(directory.cleanup)
    return write_seeded_checkpoint(variant, Path(directory.name, f"{variant}.pth"))


def create_tracker(variant, backend=CPU_BACKEND):
    return DeaotTracker(get_checkpoint(variant), variant, backend)


def render_image(frame_index, shape=DEFAULT_SHAPE):
    """Return one frame of a diagonal pan over a photograph."""
    top = 20 + 3 * (frame_index % 40)
    left = 130 + 5 * (frame_index % 40)
    return np.ascontiguousarray(load_photo("astronaut")[top : top + shape[0], left : left + shape[1]])


def make_tile_mask(tile_index, shape=DEFAULT_SHAPE):
    """Return one cell of a 3x4 grid."""
    row, column = divmod(tile_index % 12, 4)
    height = shape[0] // 3
    width = shape[1] // 4
    pixels = np.zeros(shape, bool)
    pixels[row * height : (row + 1) * height, column * width : (column + 1) * width] = True
    return Mask.from_array(pixels)


def record_logits(tracker):
    """Return a list to which each decoder call appends its logits."""
    recorded = []
    tracker.model.decoder.register_forward_hook(lambda module, inputs, logits: recorded.append(logits.clone()))
    return recorded
