"""Scoring a live stream, in which a late mask is a wrong one."""

import time
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import TrackingSettings
from sals_ros.evaluation.benchmark.clips import Clip
from sals_ros.tracking.factory import build_session
from sals_ros.tracking.session import Executors

CAMERA_RATE_HZ = 15


class StreamResult(NamedTuple):
    capture_time: float  # of its frame, in seconds
    publish_time: float
    masks: Mapping[int, Mask | None]  # by object id


class StreamScore(NamedTuple):
    rate_hz: float
    p95_age_seconds: float
    jaccard: float


def score_stream(clip: Clip, start_time: float, results: Sequence[StreamResult]) -> StreamScore:
    """Compare each frame's truth with the newest of `results` that was published before the next frame.

    Frame 0, which is prompted and not scored, is captured at `start_time`, and the others follow at `CAMERA_RATE_HZ`.
    """
    publish_times = [result.publish_time for result in results]
    scores = []
    for frame_index in range(1, len(clip.images)):
        result_count = bisect_left(publish_times, start_time + (frame_index + 1) / CAMERA_RATE_HZ)
        masks = results[result_count - 1].masks if result_count else {}
        scores += [clip.compute_iou(masks.get(object_id), frame_index, object_id) for object_id in clip.object_ids]
    first_time, last_time = start_time + np.array([0.5, len(clip.images) - 0.5]) / CAMERA_RATE_HZ
    ages = [
        result.publish_time - result.capture_time for result in results if first_time < result.capture_time < last_time
    ]
    rate_hz = len(ages) / (last_time - first_time)
    return StreamScore(rate_hz, float(np.percentile(ages or [np.nan], 95)), float(np.mean(scores)))


def stream_clip(settings: TrackingSettings, clip: Clip) -> StreamScore:
    """Play `clip` in real time to a live session, which skips to the newest frame as the node does."""
    with ThreadPoolExecutor(1) as tracker_executor, ThreadPoolExecutor(1) as search_executor:
        session = build_session(settings, executors=Executors(tracker_executor, search_executor))
        session.step(Frame(clip.images[0], 0))
        track_ids = {index: session.prompt(Prompt(mask=clip.get_mask(0, index))) for index in clip.object_ids}
        for _ in track_ids:  # the first frame is held until the prompts are encoded
            session.step(Frame(clip.images[0], 0))
            tracker_executor.submit(int).result()
        results = []
        start_time = time.monotonic()
        frame_index = 0
        while frame_index < len(clip.images):
            capture_time = start_time + frame_index / CAMERA_RATE_HZ
            time.sleep(max(capture_time - time.monotonic(), 0))
            tracks = session.step(Frame(clip.images[frame_index], frame_index * 10**9 // CAMERA_RATE_HZ))
            masks = {object_id: tracks[track_id] for object_id, track_id in track_ids.items()}
            results.append(StreamResult(capture_time, time.monotonic(), masks))
            frame_index = max(frame_index + 1, int((time.monotonic() - start_time) * CAMERA_RATE_HZ))
    return score_stream(clip, start_time, results)
