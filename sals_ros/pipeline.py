"""Tracking, track classification and, with depth, the terrain in one process. The nodes run the same stages."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from sals_ros.core.class_names import get_name_key
from sals_ros.core.crop import extract_masked_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, check_image, limit_size
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.prompt import Prompt
from sals_ros.core.region import build_region, encode_region_image
from sals_ros.core.settings import Settings
from sals_ros.mapping.stored_policy import load_policy_classes
from sals_ros.mapping.traversability import Gait, TerrainTable, TraversabilityPolicy
from sals_ros.recognition.labeling import LabelingService
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.recognition.track_classifier import TrackClassifier, TrackPrediction
from sals_ros.replay.inputs import RgbdFrame
from sals_ros.replay.terrain_stage import GroundResult, TerrainStage
from sals_ros.tracking.factory import build_session
from sals_ros.visualization.overlay import draw_overlay, get_class_gaits


class Pipeline:
    """`tracking` takes prompts and modes, `judge` takes labels for tracks, and `recogniser` holds the classes.

    `ground` is the result for the latest frame if that was an `RgbdFrame`. The first one loads the dense segmenter.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stage_seconds: dict[str, float] = defaultdict(float)  # cumulative, by stage
        self._terrain_table = TerrainTable.read(settings.terrains)
        self.tracking = build_session(settings)
        self.recogniser = Recogniser(settings)
        self.classifier = TrackClassifier(self.recogniser.learner, lambda: self.recogniser.snapshot)
        self.judge = LabelingService(self.recogniser, self.classifier)
        self.ground: GroundResult | None = None
        self._terrain_stage: TerrainStage | None = None
        self._policy = TraversabilityPolicy(self._terrain_table)
        self._policy_revision = -1
        self._class_gaits: dict[int, Gait] = {}

    def process(self, frame: Frame, prompts: Iterable[Prompt] = ()) -> list[SeenObject]:
        """Propagate the tracks to `frame`, start a track for each of `prompts`, and classify all tracks."""
        check_image(frame.image)
        with self.measure_stage("tracking"):
            self.tracking.step(frame)
            for prompt in prompts:
                self.tracking.prompt(prompt)
        with self.measure_stage("recognising"):
            self.recogniser.refresh()
            tracks = self.tracking.tracks
            masks = {track_id: mask for track_id, mask in tracks.items() if mask}
            predictions = self.classifier.classify_tracks(
                frame.stamp,
                extract_track_crops(frame, masks),
                lambda track_id: build_region(encode_region_image(frame.image), masks[track_id]),
            )
            self._update_policy()
        self.ground = self._map_terrain(frame) if isinstance(frame, RgbdFrame) else None
        return [
            build_seen_object(track_id, not mask, predictions.get(track_id), mask) for track_id, mask in tracks.items()
        ]

    def label_ground(self, name: str, gait: str = "") -> KnownClass:
        """Teach the class `name` from the ground just driven over. `gait` is one of the terrain table's `gaits`."""
        if self._terrain_stage is None:
            raise SalsError("the ground that was driven over is unknown; process frames with depth and odometry first")
        if gait and get_name_key(gait) not in self._terrain_table.selectable_gaits:
            choices = ", ".join(self._policy.get_selectable_gait_names()) or "none"
            raise SalsError(f"the terrain table has no gait '{gait}'; it has {choices}")
        return self._terrain_stage.label_ground(name, gait)

    def draw_objects(self, frame: Frame, objects: Sequence[SeenObject], max_side: int) -> np.ndarray:
        """Return the overlay of the latest `frame`, with at most `max_side` pixels per side."""
        image = limit_size(frame.image, max_side)
        scale = image.shape[1] / frame.image.shape[1]
        gaze = self.tracking.gaze_point
        return draw_overlay(image, objects, gaze and (gaze[0] * scale, gaze[1] * scale), gaits=self._class_gaits)

    @contextmanager
    def measure_stage(self, stage: str) -> Iterator[None]:
        """Add the duration of the block to `stage_seconds[stage]`."""
        start = time.perf_counter()
        yield
        self.stage_seconds[stage] += time.perf_counter() - start

    def _map_terrain(self, frame: RgbdFrame) -> GroundResult:
        self._terrain_stage = self._terrain_stage or TerrainStage(self.settings, self.recogniser, self._policy)
        with self.measure_stage("terrain"):
            return self._terrain_stage.process_frame(frame)

    def _update_policy(self) -> None:
        if (snapshot := self.recogniser.snapshot).revision == self._policy_revision:
            return
        load_policy_classes(self._policy, self.recogniser.store)
        self._class_gaits = get_class_gaits(self._policy, {known.id for known in snapshot.column_classes})
        self._policy_revision = snapshot.revision


def extract_track_crops(frame: Frame, tracks: Mapping[int, Mask | None]) -> dict[int, np.ndarray]:
    return {track_id: extract_masked_crop(frame.image, mask) for track_id, mask in tracks.items() if mask}


def build_seen_object(
    track_id: int, is_lost: bool, track_prediction: TrackPrediction | None, mask: Mask | None = None
) -> SeenObject:
    if is_lost:
        return SeenObject(track_id, State.LOST)
    if track_prediction is None:
        return SeenObject(track_id, State.PENDING, mask)
    known, score = track_prediction.prediction
    if known is None:
        return SeenObject(track_id, State.UNKNOWN, mask, score=score, unknown_id=track_prediction.unknown_id)
    return SeenObject(track_id, State.KNOWN, mask, known.id, known.name, score)
