"""Segment, track and recognise the objects that a robot sees, and learn new classes online.

The names in `__all__` are the public API. They are imported lazily, so that `sals --help` and the launch file do not
load their dependencies.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sals_ros.api import *  # noqa: F403

__all__ = [  # noqa: F405
    "CameraModel",
    "Finder",
    "Frame",
    "Mask",
    "Pipeline",
    "Pose",
    "Prompt",
    "Recogniser",
    "RgbdFrame",
    "SalsError",
    "SeenObject",
    "Segmentation",
    "Segmenter",
    "State",
    "Terrain",
    "TerrainInputs",
    "TextMatch",
    "load_settings",
    "open_fused_sensors",
    "open_recording",
    "open_sensor",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sals_ros' has no attribute '{name}'")
    return getattr(importlib.import_module("sals_ros.api"), name)
