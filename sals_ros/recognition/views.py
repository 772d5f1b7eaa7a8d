"""Views, which are crops with their features: selection, augmentation and serialization."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.frame import limit_size
from sals_ros.core.mask import Box
from sals_ros.core.region import MAX_REGION_SIDE, Region
from sals_ros.io.message_decoding import decode_image
from sals_ros.recognition.features import compute_descriptors, get_same_object_threshold, select_exemplars

DUPLICATE_VIEW_COSINE = 0.97


class View(NamedTuple):
    crop: np.ndarray  # RGB, or RGBA with the coverage of its mask
    feature: np.ndarray
    recording: int = 0  # views of one recording may be near duplicates
    stamp: int = 0  # of its frame, if it belongs to a track
    region: Region | None = None  # the frame and mask that the crop was cut from
    # Above 0 for an unknown region of the dense labels. Its crop includes the surroundings, which earlier lessons may
    # accept, so only a lesson from this id on can recognise it.
    min_lesson_id: int = 0
    # For a surface, the features of its outline and of its interior (2xF). Only the interior matches a texture sample.
    surface_features: np.ndarray | None = None

    @property
    def form_features(self) -> np.ndarray:
        """Return the features by which the view is classified, one row for each."""
        return self.feature[None] if self.surface_features is None else self.surface_features


def list_recordings(views: Iterable[View]) -> np.ndarray:
    return np.array([view.recording for view in views])


def stack_form_features(views: Iterable[View]) -> np.ndarray:
    return np.vstack([view.form_features for view in views])


def stack_features(views: Sequence[View]) -> np.ndarray:
    return np.stack([view.feature for view in views])


def compute_similarities(views: Sequence[View], reference: View) -> np.ndarray:
    """Return the cosine similarity of each of `views` to `reference`."""
    return compute_descriptors(stack_features(views)) @ compute_descriptors(reference.feature)


def filter_similar_views(views: Sequence[View], reference: View) -> list[View]:
    """Return the `views` that closely match `reference`. This excludes those that span two surfaces."""
    threshold = (1 + get_same_object_threshold(reference.feature)) / 2
    similarities = compute_similarities(views, reference)
    return [view for view, similarity in zip(views, similarities, strict=True) if similarity >= threshold]


def select_lesson_views(reference: View, views: Sequence[View]) -> list[View]:
    """Return `reference`, the view that the operator saw, followed by the `views` that closely match it.

    Only `reference` keeps its region: the dense labels learn exactly the pixels that were displayed.
    """
    similar_views = filter_similar_views(views, reference)
    return [reference, *(view._replace(region=None) for view in similar_views if view is not reference)]


def find_medoid(views: Sequence[View]) -> View:
    return views[select_exemplars(compute_descriptors(stack_features(views)), 1)[0]]


def pack_features(view: View) -> bytes:
    """Return `feature` and, where there are any, `surface_features` as float32."""
    rows = [view.feature] if view.surface_features is None else [view.feature, view.surface_features]
    return np.vstack(rows).astype(np.float32).tobytes()


def unpack_features(data: bytes, feature_length: int) -> dict[str, Any]:
    """Return the fields of `View` that `pack_features` encoded."""
    rows = np.frombuffer(data, np.float32).reshape(-1, feature_length)
    return {"feature": rows[0], "surface_features": rows[1:] if len(rows) > 1 else None}


def decode_region(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """Return the RGB image and the uint8 coverage of its pixels by the mask."""
    image = limit_size(decode_image(region.image), MAX_REGION_SIDE)
    coverage = cv2.resize(decode_image(region.mask)[..., 0], image.shape[1::-1], interpolation=cv2.INTER_AREA)
    if not coverage.any():
        raise SalsError("the mask of a region is empty")
    return image, coverage


def augment_crop(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of `crop` with a random sub-crop, horizontal flip and brightness."""
    height, width = crop.shape[:2]
    fractions = rng.uniform((0.3, 0.3, 0.7, 0.7), (0.7, 0.7, 1, 1))
    x, y, box_width, box_height = fractions * (width, height, width, height)
    box = Box.from_center(x, y, box_width, box_height, (height, width))
    flipped = crop[..., :3][box.slices][:, :: rng.choice([-1, 1])]
    return cv2.convertScaleAbs(flipped, alpha=rng.uniform(0.7, 1.3))
