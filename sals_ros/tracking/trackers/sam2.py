"""SAM 2.1 as a tracker. Each frame has three steps: plan the passes, run them in batches, update the objects."""

from collections.abc import Iterator, Mapping
from itertools import batched

import numpy as np

from sals_ros.core.frame import get_shape, resize_image
from sals_ros.core.mask import Box, Mask
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.runtime.engine import DeviceArrays
from sals_ros.tracking.color_model import ColorModel
from sals_ros.tracking.crossing import Template, is_intruding
from sals_ros.tracking.edge_refinement import refine_edges
from sals_ros.tracking.interfaces import FlowEstimate
from sals_ros.tracking.rescale import rescale_mask
from sals_ros.tracking.scheduler import MAX_FLOW_ERROR, PassRequest, PassScheduler
from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry, collate_memory_banks
from sals_ros.tracking.trackers.sam2_separation import separate_object
from sals_ros.tracking.trackers.sam2_state import ObjectPrediction, ObjectState
from sals_ros.tracking.windows import compute_window, is_truncated

MAX_BATCH_SIZE = 16  # objects per engine call; bounds the activation memory
MASK_LOGIT = 10  # the magnitude that stands for a certain pixel


class Sam2Tracker:
    def __init__(self, networks: Sam2Networks, carry_frames: int, passes_per_frame: float, snap_edges: bool) -> None:
        self._networks = networks
        # Load the engines now, so that `sals models fetch` converts them and the first frame waits for none.
        self._image_encoder = networks.image_encoder
        self._prompt_encoder = networks.mask_prompt_encoder
        self._propagator = networks.mask_propagator
        self._scheduler = PassScheduler(passes_per_frame, carry_frames)
        self.uses_flow = carry_frames > 0
        self._snap_edges = snap_edges
        self._objects: dict[int, ObjectState] = {}

    def add(self, track_id: int, image: np.ndarray, mask: Mask) -> None:
        window = compute_window(mask.box, mask.shape)
        coverage = resize_image(mask.to_array(window).astype(np.float32), self._networks.size, self._networks.size)
        previous = self._objects.get(track_id)
        memory_bank = previous.memory_bank if previous else MemoryBank(self._networks.memory_count)
        features = self._networks.encode_windows(image, [window])
        memory_bank.add_prompt(MemoryEntry(*self._prompt_encoder(*features, coverage[None])))
        extent = np.array([mask.box.width, mask.box.height])
        template = Template.from_image(image, mask)
        state = ObjectState(memory_bank, mask, ColorModel.fit(image, mask), template, extent, mask.area)
        self._objects[track_id] = state
        for other in self._objects.values():
            if not other.miss_count and is_intruding(mask, rescale_mask(other.mask, mask.shape)):
                state.nested_objects.add(other)
                other.nested_objects.add(state)

    def drop(self, track_id: int) -> None:
        del self._objects[track_id]

    def track(self, image: np.ndarray, estimates: Mapping[int, FlowEstimate]) -> dict[int, Mask | None]:
        plan = self._plan_passes(image, estimates)
        feature_cache: dict[Box, DeviceArrays] = {}
        predictions = dict(self._predict_objects(image, plan, feature_cache))
        retries = self._plan_retries(predictions)
        predictions.update(self._predict_objects(image, retries, feature_cache))
        self._scheduler.record_passes([*plan.values(), *retries.values()])
        return self._update_objects(image, predictions, estimates)

    def _update_objects(
        self, image: np.ndarray, predictions: Mapping[int, ObjectPrediction], estimates: Mapping[int, FlowEstimate]
    ) -> dict[int, Mask | None]:
        expected_masks = {
            state: mask
            for track_id, state in self._objects.items()
            if not state.miss_count and (mask := estimates[track_id].mask if track_id in estimates else state.mask)
        }
        masks: dict[ObjectState, Mask | None] = dict(expected_masks)
        results = {}
        for track_id, prediction in predictions.items():
            state = self._objects[track_id]
            masks[state] = None
            prediction = separate_object(image, state, prediction, expected_masks)
            mask = masks[state] = state.update(image, prediction, masks.values())
            results[track_id] = refine_edges(image, mask, prediction.window) if mask and self._snap_edges else mask
        return results

    def _plan_passes(self, image: np.ndarray, estimates: Mapping[int, FlowEstimate]) -> dict[int, Box]:
        """Return the windows of the objects that get a pass."""
        requests = {}
        for track_id, state in self._objects.items():
            state.rescale(get_shape(image))
            state.frames_waited += 1
            mask, error = estimates.get(track_id, (None, 0))
            window = state.compute_search_window() if state.miss_count else state.compute_tracking_window(mask)
            requests[track_id] = PassRequest(window, error if mask else MAX_FLOW_ERROR, state.frames_waited)
        return self._scheduler.plan_passes(requests)

    def _plan_retries(self, predictions: Mapping[int, ObjectPrediction]) -> dict[int, Box]:
        """Return a centred window for each object that was truncated by its window, or found by a search."""
        retries = {}
        for track_id, (mask, window, *_) in predictions.items():
            state = self._objects[track_id]
            needs_centering = mask and (state.miss_count or is_truncated(mask.box, window, mask.shape))
            if needs_centering and (centered := state.compute_tracking_window(mask)) != window:
                retries[track_id] = centered
        return retries

    def _predict_objects(
        self, image: np.ndarray, windows: Mapping[int, Box], feature_cache: dict[Box, DeviceArrays]
    ) -> Iterator[tuple[int, ObjectPrediction]]:
        """Run one pass for each track id. Only logits and scores are downloaded, once per batch."""
        engine = self._propagator
        for track_ids in batched(windows, MAX_BATCH_SIZE):
            features = self._encode_windows(image, [windows[track_id] for track_id in track_ids], feature_cache)
            banks = [self._objects[track_id].memory_bank for track_id in track_ids]
            *results, memories, pointers = engine(*features, *collate_memory_banks(banks, engine))
            batch_logits, predicted_ious, object_scores = map(engine.download, results)
            for index, track_id in enumerate(track_ids):
                window = windows[track_id]
                logits = batch_logits[index]
                entry: MemoryEntry | None = MemoryEntry(memories[index : index + 1], pointers[index : index + 1])
                if foreign_components := self._objects[track_id].find_foreign_components(image, logits, window):
                    logits = np.where(np.any(foreign_components, axis=0), -MASK_LOGIT, logits)
                    entry = None
                object_score = float(object_scores[index])
                mask = Mask.from_logits(logits, window, get_shape(image)) if object_score > 0 else None
                yield (
                    track_id,
                    ObjectPrediction(mask, window, float(predicted_ious[index]), object_score, entry),
                )

    def _encode_windows(self, image: np.ndarray, windows: list[Box], cache: dict[Box, DeviceArrays]) -> DeviceArrays:
        """Return the batched features of `windows`, encoding each distinct window once per frame."""
        if missing := [window for window in dict.fromkeys(windows) if window not in cache]:
            features = self._networks.encode_windows(image, missing)
            for index, window in enumerate(missing):
                cache[window] = tuple(level[index : index + 1] for level in features)
        return tuple(map(self._image_encoder.concatenate, zip(*(cache[window] for window in windows), strict=True)))
