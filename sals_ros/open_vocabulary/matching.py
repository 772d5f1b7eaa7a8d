"""The calibrated rule that decides which proposed regions match a text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sals_ros.core.mask import Mask
from sals_ros.open_vocabulary.proposals import propose_regions
from sals_ros.open_vocabulary.scene_features import SceneFeatures
from sals_ros.tracking.interfaces import Segmenter

LOGIT_SCALE = 112.7  # SigLIP 2's learned inverse temperature
SURROUND_FRACTION = 0.05  # width of the band around a region, relative to the frame's longer side
SURROUND_PERCENTILE = 90
MAX_SCORE_GAP = 1.0  # below the best region's score
MIN_STABILITY = 0.85  # of a mask that suppresses its parts
MAX_OVERLAP_FRACTION = 0.5  # of the smaller of two matches


class RegionEvidence(NamedTuple):
    text_logit: float  # of the region's embedding
    vocabulary_logit: float  # log-sum-exp over the default vocabulary: how well other names describe the region
    patch_logit: float  # mean over the region's patches, each embedded alone
    surround_logit: float  # of the patches around it; the ground beside an object resembles the object's name too
    stability: float
    log_area_fraction: float


# A logistic regression for "the region is what the text names"; `python -m benchmarks.words fit` gives it.
EVIDENCE_WEIGHTS = RegionEvidence(0.13, -0.38, 0.83, -0.34, 0.59, 0.55)
INTERCEPT = 1.50


@dataclass(frozen=True)
class TextMatch:
    mask: Mask
    score: float  # log-odds that the region matches


type Candidate = tuple[Mask, RegionEvidence]


def collect_evidence(
    scene: SceneFeatures, segmenter: Segmenter, query: np.ndarray, vocabulary: np.ndarray
) -> list[Candidate]:
    """Propose regions for the text embedding `query`. `vocabulary` holds the default vocabulary's embeddings."""
    similarity_map = scene.compute_similarity_map(query)
    if not (proposals := propose_regions(segmenter, scene.image, similarity_map)):
        return []
    embeddings = scene.embed_masks([proposal.mask for proposal in proposals])
    candidates = []
    for proposal, embedding in zip(proposals, LOGIT_SCALE * embeddings, strict=True):
        inside, surround = measure_similarities(similarity_map, proposal.mask)
        evidence = RegionEvidence(
            text_logit=float(embedding @ query),
            vocabulary_logit=float(np.logaddexp.reduce(vocabulary @ embedding)),
            patch_logit=LOGIT_SCALE * inside,
            surround_logit=LOGIT_SCALE * surround,
            stability=proposal.stability,
            log_area_fraction=math.log(proposal.mask.area / similarity_map.size),
        )
        candidates.append((proposal.mask, evidence))
    return candidates


def measure_similarities(similarity_map: np.ndarray, mask: Mask) -> tuple[float, float]:
    """Return the mean of `similarity_map` inside `mask`, and a high percentile in the band around it."""
    pixels = mask.to_array()
    kernel_size = 2 * int(SURROUND_FRACTION * max(mask.shape)) + 1
    band = cv2.dilate(pixels.view(np.uint8), np.ones((kernel_size, kernel_size), np.uint8)).view(bool) & ~pixels
    inside = float(similarity_map[pixels].mean())
    return inside, float(np.percentile(similarity_map[band], SURROUND_PERCENTILE)) if band.any() else inside


def compute_score(evidence: RegionEvidence) -> float:
    return INTERCEPT + math.sumprod(EVIDENCE_WEIGHTS, evidence)


def select_matches(candidates: Sequence[TextMatch], stabilities: Sequence[float], threshold: float) -> list[TextMatch]:
    """Return the `candidates` that score `threshold` and nearly the best, the best first.

    Of overlapping candidates, the largest stable one is kept, or else the best.
    """
    min_score = max([threshold, *(candidate.score - MAX_SCORE_GAP for candidate in candidates)])
    priorities = {
        candidate: (candidate.mask.area if stability >= MIN_STABILITY else 0, candidate.score)
        for candidate, stability in zip(candidates, stabilities, strict=True)
        if candidate.score >= min_score
    }
    matches: list[TextMatch] = []
    for candidate in sorted(priorities, key=priorities.__getitem__, reverse=True):
        if not any(is_overlapping(candidate.mask, match.mask) for match in matches):
            matches.append(candidate)
    return sorted(matches, key=lambda match: -match.score)


def is_overlapping(first: Mask, second: Mask) -> bool:
    return first.count_overlap(second) >= MAX_OVERLAP_FRACTION * min(first.area, second.area)
