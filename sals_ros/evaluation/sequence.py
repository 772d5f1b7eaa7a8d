"""The thesis's sequence experiment: track the gazed object while a simulated operator labels each unknown one."""

import random
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sals_ros.core.class_names import get_name_key
from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, encode_jpeg, limit_size
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.outline import draw_outline
from sals_ros.core.settings import Settings
from sals_ros.evaluation.ground_truth import GroundTruth, GroundTruthSource
from sals_ros.evaluation.sequence_metrics import FramePrediction, SequenceMetrics
from sals_ros.evaluation.terrain_metrics import TerrainTruth
from sals_ros.io.frame_ranges import UNKNOWN
from sals_ros.io.recording import Recording
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.tracking.factory import build_session
from sals_ros.tracking.gazed_object import find_gazed_object
from sals_ros.visualization.overlay import draw_overlay

MAX_CROPS_PER_SEQUENCE = 30  # of each class
MAX_CROPS_PER_CLASS = 1000  # over all sequences
THUMBNAIL_SIDE_PX = 400
THUMBNAIL_JPEG_QUALITY = 80
Crops = dict[str, list[np.ndarray]]  # by true class name


class LabeledSequence(NamedTuple):
    name: str
    recording: Recording
    truth: GroundTruthSource | None  # None if only the terrain is evaluated
    terrain_truth: TerrainTruth | None = None


class FrameEvaluation(NamedTuple):
    frame: Frame
    objects: list[SeenObject]
    truth: GroundTruth | None
    prediction: FramePrediction


def evaluate_sequence(
    pipeline: Pipeline, sequence: LabeledSequence, metrics: SequenceMetrics
) -> Iterator[FrameEvaluation]:
    """Yield each frame with its ground truth and prediction, and add them to `metrics`.

    A frame is scored before the operator labels it, so teaching does not count as recognition.
    """
    read_start = time.perf_counter()
    metrics.seconds = pipeline.stage_seconds
    for frame_index, frame in sequence.recording:
        metrics.seconds["reading"] += time.perf_counter() - read_start
        objects = pipeline.process(frame)
        with pipeline.measure_stage("scoring"):
            gazed, observation = find_gazed_object(objects, frame_index, frame, pipeline.settings)
            gazed = gazed or SeenObject(0, State.LOST)
            truth = sequence.truth.get_truth(observation) if sequence.truth else None
            is_queried = gazed.state == State.UNKNOWN and truth is not None and truth.has_class
            track_id = gazed.track_id if gazed.mask else 0
            prediction = FramePrediction(frame_index, track_id, gazed.label or UNKNOWN, gazed.score, is_queried)
            metrics.frames_read += 1
            if truth:
                metrics.add(truth, prediction, partial(render_thumbnail, frame, objects, truth))
        with pipeline.measure_stage("learning"):
            if truth and is_queried:
                pipeline.judge.label_track(truth.label, gazed.track_id)
        yield FrameEvaluation(frame, objects, truth, prediction)
        read_start = time.perf_counter()
    if sequence.truth and not metrics.confusion:
        raise SalsError(f"the truth covers no frame of {sequence.recording.path}; times count from its first frame")


def render_thumbnail(frame: Frame, objects: Sequence[SeenObject], truth: GroundTruth) -> bytes:
    overlay = draw_overlay(limit_size(frame.image, THUMBNAIL_SIDE_PX), objects)
    if truth.mask:
        overlay = draw_outline(overlay, truth.mask.to_array())
    return encode_jpeg(overlay, THUMBNAIL_JPEG_QUALITY)


def sample_crops(
    frames: Iterable[tuple[int, Frame]], source: GroundTruthSource, class_keys: Collection[str], settings: Settings
) -> Crops:
    """Draw a seeded reservoir sample of the gazed object's crops for each class in `class_keys` (empty: all)."""
    session = build_session(settings)
    crops = Crops()
    crop_counts = Counter[str]()
    rng = random.Random(0)
    for frame_index, frame in frames:
        objects = [SeenObject(track_id, State.PENDING, mask) for track_id, mask in session.step(frame).items()]
        _, observation = find_gazed_object(objects, frame_index, frame, settings)
        truth = source.get_truth(observation)
        if not (truth and truth.has_class and observation.mask):
            continue
        if class_keys and get_name_key(truth.label) not in class_keys:
            continue
        crop_counts[truth.label] += 1
        count = crop_counts[truth.label]
        slot = count - 1 if count <= MAX_CROPS_PER_SEQUENCE else rng.randrange(count)
        if slot < MAX_CROPS_PER_SEQUENCE:
            reservoir = crops.setdefault(truth.label, [])
            reservoir[slot : slot + 1] = [extract_crop(frame.image, observation.mask).copy()]
    return crops


def teach_samples(recogniser: Recogniser, samples: Sequence[Crops]) -> None:
    """Teach every class in `samples`. Each sample counts as one recording."""
    for name in dict.fromkeys(name for sample in samples for name in sample):
        crops = [crop for sample in samples for crop in sample.get(name, [])]
        recording_ids = [index for index, sample in enumerate(samples) for _ in sample.get(name, [])]
        recogniser.teach(name, crops[:MAX_CROPS_PER_CLASS], recording_ids[:MAX_CROPS_PER_CLASS])
