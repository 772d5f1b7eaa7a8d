"""Building the segmenter and the tracker that the settings select."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import TrackingSettings
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.gpu_defaults import apply_gpu_defaults
from sals_ros.tracking.interfaces import Segmenter, Tracker
from sals_ros.tracking.segmenters.sam2 import Sam2Segmenter
from sals_ros.tracking.session import Executors, TrackingSession
from sals_ros.tracking.trackers.sam2 import Sam2Tracker

create_cached_networks = cache(Sam2Networks)


def get_sam2_networks(settings: TrackingSettings, size: int) -> Sam2Networks:
    return create_cached_networks(settings.sam2_model, size, Backend.select(settings), settings.memory_frames)


def build_session(
    settings: TrackingSettings, track_ids: Iterator[int] | None = None, executors: Executors | None = None
) -> TrackingSession:
    settings = apply_gpu_defaults(settings)
    tracker = build_tracker(settings)  # first, so that a missing checkpoint is reported before any long download
    return TrackingSession(build_segmenter(settings), tracker, settings, track_ids, executors)


def build_segmenter(settings: TrackingSettings) -> Segmenter:
    settings = apply_gpu_defaults(settings)
    if settings.segmenter == "sam2":
        zoom_size = min(settings.input_size, settings.prompt_size)
        return Sam2Segmenter(get_sam2_networks(settings, settings.prompt_size), get_sam2_networks(settings, zoom_size))
    from sals_ros.tracking.segmenters.sam import SamSegmenter

    return SamSegmenter(settings.sam_model, Backend.select(settings))


def build_tracker(settings: TrackingSettings) -> Tracker:
    settings = apply_gpu_defaults(settings)
    if settings.tracker == "sam2":
        networks = get_sam2_networks(settings, settings.input_size)
        return Sam2Tracker(networks, settings.carry_frames, settings.passes_per_frame, settings.snap_edges)
    if not settings.deaot_checkpoint:
        raise SalsError(
            "the DeAOT tracker needs the setting deaot_checkpoint: a .pth file from the model zoo of "
            "github.com/yoxu515/aot-benchmark"
        )
    from sals_ros.tracking.trackers.deaot import DeaotTracker

    return DeaotTracker(Path(settings.deaot_checkpoint).expanduser(), settings.deaot_variant, Backend.select(settings))
