"""Detection of the large, persistent unknown regions of a stream, each reported once."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID
from sals_ros.core.mask import Mask
from sals_ros.recognition.features import normalize_vectors
from sals_ros.segmentation.few_shot.examples import grow_region
from sals_ros.segmentation.few_shot.patch_column import MAX_EXAMPLE_PROTOTYPES, cluster_rows
from sals_ros.segmentation.few_shot.refinement import refine_labels
from sals_ros.segmentation.few_shot.segmenter import Segmenter, use_one_blas_thread

MIN_AREA_FRACTION = 0.04  # of the frame
MIN_DURATION_SECONDS = 1.5
MIN_FRAME_COUNT = 3
MAX_REGIONS_PER_FRAME = 3
MAX_REPORTED_COUNT = 100
OUTLINE_KERNEL_SIDE = 7  # pixels
NEIGHBOR_COSINE = 0.6  # between two patches of one surface
MEMBER_COSINE = 0.62  # between a patch and the mean of its region
GROWTH_COSINE = 0.5  # the same, for a patch with a similar neighbour in the region
REPORTED_COSINE = 0.58  # between a patch and a prototype of a reported region
SAME_REGION_COSINE = 0.72  # between the means of two regions


class Candidate(NamedTuple):
    mean: np.ndarray  # unit descriptor
    first_stamp: int
    frame_count: int


class UnknownRegionDetector:
    """Regions are identified by appearance, so one that moves, or leaves and returns, is still the same."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._checked_readout = segmenter.readout
        self._candidates: list[Candidate] = []
        self._reported_prototypes: deque[np.ndarray] = deque(maxlen=MAX_REPORTED_COUNT)  # one array per region

    @use_one_blas_thread
    def detect_regions(self, stamp: int) -> list[Mask]:
        """Return the regions of the segmenter's last frame that have just become persistent, at its working size."""
        embedded = self._segmenter.last_input
        segmentation = self._segmenter.last_output
        previous_candidates = [candidate for candidate in self._candidates if candidate.first_stamp < stamp]
        self._candidates = []
        if not (embedded and segmentation) or embedded.descriptors is None:
            return []
        descriptors = embedded.descriptors
        self._remove_named_regions()
        is_unknown = segmentation.class_ids == UNKNOWN_ID
        unknown_fractions = cv2.resize(
            is_unknown.astype(np.float32), descriptors.shape[1::-1], None, 0, 0, cv2.INTER_AREA
        )
        is_free = unknown_fractions > 0.5
        is_free &= ~self._find_reported(descriptors, is_free)
        masks = []
        while len(self._candidates) < MAX_REGIONS_PER_FRAME and (region := find_region(descriptors, is_free)).any():
            is_free &= ~region
            mean = normalize_vectors(descriptors[region].mean(0))
            matches = [item for item in previous_candidates if item.mean @ mean >= SAME_REGION_COSINE]
            match = matches[0] if matches else Candidate(mean, stamp, 0)
            self._candidates.append(Candidate(mean, match.first_stamp, match.frame_count + 1))
            is_persistent = (
                match.frame_count + 1 >= MIN_FRAME_COUNT and stamp - match.first_stamp >= MIN_DURATION_SECONDS * 1e9
            )
            if is_persistent:
                self._reported_prototypes.append(cluster_rows(descriptors[region], MAX_EXAMPLE_PROTOTYPES))
                is_free &= ~self._find_reported(descriptors, is_free)
                masks.append(refine_region(region, is_unknown, embedded.image))
        return [mask for mask in masks if mask]

    def _remove_named_regions(self) -> None:
        """Stop suppressing what resembles a region that now has a class, so that its unknown relatives are reported."""
        if (readout := self._segmenter.readout) is None or readout is self._checked_readout:
            return
        self._checked_readout = readout
        for _ in range(len(self._reported_prototypes)):
            prototypes = self._reported_prototypes.popleft()
            class_ids = readout.output_ids[readout.compute_scores(prototypes[None]).argmax(2)]
            if np.mean(class_ids == UNKNOWN_ID) > 0.5:
                self._reported_prototypes.append(prototypes)

    def _find_reported(self, descriptors: np.ndarray, is_free: np.ndarray) -> np.ndarray:
        """Return the patches within `is_free` that resemble a reported region."""
        is_reported = np.zeros_like(is_free)
        if self._reported_prototypes:
            similarities = descriptors[is_free] @ np.concatenate(self._reported_prototypes).T
            is_reported[is_free] = similarities.max(1) >= REPORTED_COSINE
        return is_reported


def refine_region(region: np.ndarray, is_unknown: np.ndarray, image: np.ndarray) -> Mask | None:
    """Return the unknown pixels of the patches in `region`, as one component with a smooth outline."""
    is_inside = refine_labels(np.dstack([~region, region]).astype(np.float32), image) == 1
    mask = Mask.from_array(cv2.medianBlur((is_inside & is_unknown).view(np.uint8), OUTLINE_KERNEL_SIDE))
    return mask and mask.extract_largest_component()


def find_region(descriptors: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Return the largest connected set of similar patches within `is_free`, or none if it is too small."""
    min_count = MIN_AREA_FRACTION * is_free.size
    if np.count_nonzero(is_free) < min_count:
        return np.zeros_like(is_free)
    patches = descriptors[is_free]
    are_neighbors = patches @ patches.T >= NEIGHBOR_COSINE
    mean = normalize_vectors(patches[are_neighbors[are_neighbors.sum(1).argmax()]].mean(0))
    if (members := Mask.from_array(is_free & (descriptors @ mean >= MEMBER_COSINE))) is None:
        return np.zeros_like(is_free)
    region = is_free & grow_region(descriptors, members.extract_largest_component().to_array(), GROWTH_COSINE)
    return region if np.count_nonzero(region) >= min_count else np.zeros_like(is_free)
