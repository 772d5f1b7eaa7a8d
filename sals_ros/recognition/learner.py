"""The configured backbone and PNN type: embedding of crops and training of columns."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import repeat

import numpy as np

from sals_ros.core.crop import (
    compute_crop_box,
    compute_outline_box,
    extract_crop,
    extract_interior,
    extract_masked_crop,
)
from sals_ros.core.frame import limit_size
from sals_ros.core.mask import Mask
from sals_ros.core.region import Region, build_region, encode_region_image
from sals_ros.core.settings import RecognitionSettings
from sals_ros.recognition.backbone import Backbone
from sals_ros.recognition.classifiers.calibration import load_prior
from sals_ros.recognition.classifiers.column import Column, Pnn
from sals_ros.recognition.classifiers.exemplar_pnn import ExemplarPnn
from sals_ros.recognition.crop_codec import STORED_CROP_SIDE, decode_crop, encode_stored_crop
from sals_ros.recognition.features import compute_descriptors, get_mean_homogeneity, select_exemplars
from sals_ros.recognition.storage.class_store import StoredView
from sals_ros.recognition.views import View, augment_crop, decode_region, list_recordings, stack_features
from sals_ros.runtime.backend import Backend

MIN_SURFACE_HOMOGENEITY = 0.42  # of an outline; a car or an animal usually has less

get_shared_backbone = cache(Backbone)


class Learner:
    def __init__(self, settings: RecognitionSettings) -> None:
        is_plain = settings.column != "exemplar"
        self.backbone = get_shared_backbone(settings.backbone, settings.crop_size, Backend.select(settings), is_plain)
        self.max_crop_side = max(STORED_CROP_SIDE, self.backbone.size)
        self._max_views = settings.max_views
        self.empty_pnn: Pnn  # without columns
        if is_plain:
            from sals_ros.recognition.classifiers.trained_pnn import TrainedPnn

            self.empty_pnn = TrainedPnn(settings)
        else:
            self.empty_pnn = ExemplarPnn(settings.strictness, load_prior(self.backbone.weights_fingerprint))

    def embed_crop(self, crop: np.ndarray, recording: int = 0) -> View:
        """Embed an RGB or RGBA `crop`, and also its interior if its mask shows a surface."""
        view = View(crop, self.backbone.embed(crop), recording)
        if self.backbone.is_plain or get_mean_homogeneity(view.feature) < MIN_SURFACE_HOMOGENEITY:
            return view
        if (interior := extract_interior(crop)) is None:
            return view
        return view._replace(surface_features=np.stack([view.feature, self.backbone.embed(interior)]))

    def embed_crops(self, crops: Iterable[np.ndarray], recordings: Sequence[int] | None = None) -> list[View]:
        """Embed `crops`. `recordings` holds their recording ids, by default all 0."""
        return list(map(self.embed_crop, crops, repeat(0) if recordings is None else recordings))

    def embed_track_crop(self, crop: np.ndarray, stamp: int, region: Region | None = None) -> View:
        """Embed a track's `crop`. The crop is copied, since a slice would keep its frame in memory."""
        return self.embed_crop(crop.copy())._replace(stamp=stamp, region=region)

    def embed_region(self, image: np.ndarray, mask: Mask, recording: int = 0) -> View:
        """Embed the largest connected part of `mask`. The view's region keeps all of `mask`."""
        component = mask.extract_largest_component()
        view = self.embed_crop(extract_masked_crop(image, mask, compute_crop_box(component)), recording)
        return self._add_outline(view, image, component)._replace(region=build_region(encode_region_image(image), mask))

    def embed_stored_view(self, stored: StoredView) -> View:
        """Decode and embed `stored`. It is downscaled first, since a small archive can hold very large images."""
        view = self.embed_crop(extract_crop(limit_size(decode_crop(stored.crop), self.max_crop_side)), stored.recording)
        if stored.region:
            image, coverage = decode_region(stored.region)
            if mask := Mask.from_array(coverage > 127):
                return self._add_outline(view, image, mask.extract_largest_component())
        return view

    def _add_outline(self, view: View, image: np.ndarray, mask: Mask) -> View:
        """Add the outline of a surface whose crop is its interior, to match tracks in which the surface is narrow."""
        if self.backbone.is_plain or not mask.is_surface or view.surface_features is not None:
            return view
        outline_feature = self.backbone.embed(extract_masked_crop(image, mask, compute_outline_box(mask)))
        return view._replace(surface_features=np.stack([outline_feature, view.feature]))

    def train_column(self, pnn: Pnn, views: Sequence[View]) -> Column:
        """Train the next column of `pnn` on `views`."""
        if (missing_count := pnn.min_views - len(views)) > 0:
            rng = np.random.default_rng(0)
            augmented_crops = [augment_crop(views[index % len(views)].crop, rng) for index in range(missing_count)]
            views = [*views, *self.embed_crops(augmented_crops)]
        return pnn.train([view.form_features for view in views], list_recordings(views))

    def encode_stored_views(self, views: Sequence[View]) -> list[StoredView]:
        """Select and encode up to `max_views` of a lesson's `views` for the store, the most representative first.

        Views with a region precede all others.
        """
        selected: list[View] = []
        for group in ([view for view in views if view.region], [view for view in views if not view.region]):
            if group:
                indices = select_exemplars(compute_descriptors(stack_features(group)), self._max_views - len(selected))
                selected += [group[index] for index in indices]
        return [self.encode_view(view) for view in selected]

    def encode_view(self, view: View) -> StoredView:
        return StoredView(view.recording, encode_stored_crop(view.crop, self.max_crop_side), view.region)

    def get_signature(self, pnn: Pnn) -> str:
        """Return the key under which the next column of `pnn` is stored."""
        return f"{self.backbone.signature}/{pnn.signature}"
