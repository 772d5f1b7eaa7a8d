"""Timing and scoring the pipeline on every frame of a clip."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sals_ros.core.frame import Frame
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.evaluation.benchmark.clips import Clip
from sals_ros.pipeline import Pipeline

FRAME_RATE_HZ = 24  # that of DAVIS


class OfflineScore(NamedTuple):
    jaccard: float
    frame_seconds: float
    tracking_seconds: float  # per frame; the rest is classification
    frame_count: int


def track_clip(settings: Settings, clip: Clip, object_ids: Sequence[int] = ()) -> OfflineScore:
    """Track and classify `object_ids`, by default all. The prompted frame counts towards the time, but not J."""
    object_ids = object_ids or clip.object_ids
    pipeline = Pipeline(settings)
    prompts = [Prompt(mask=clip.get_mask(0, object_id)) for object_id in object_ids]
    start_time = time.perf_counter()
    objects_by_frame = [
        pipeline.process(Frame(image, index * 10**9 // FRAME_RATE_HZ), () if index else prompts)
        for index, image in enumerate(clip.images)
    ]
    frame_count = len(clip.images)
    frame_seconds = (time.perf_counter() - start_time) / frame_count
    scores = [
        clip.compute_iou(seen_object.mask, frame_index, object_id)
        for frame_index in range(1, frame_count)
        for seen_object, object_id in zip(objects_by_frame[frame_index], object_ids, strict=True)
    ]
    tracking_seconds = pipeline.stage_seconds["tracking"] / frame_count
    return OfflineScore(float(np.mean(scores)), frame_seconds, tracking_seconds, frame_count)


def average_scores(scores: Sequence[OfflineScore]) -> OfflineScore:
    """Average J over the clips, and the times over all their frames."""
    jaccards, frame_seconds, tracking_seconds, frame_counts = np.transpose(scores)
    return OfflineScore(
        float(jaccards.mean()),
        float(np.average(frame_seconds, weights=frame_counts)),
        float(np.average(tracking_seconds, weights=frame_counts)),
        int(frame_counts.sum()),
    )
