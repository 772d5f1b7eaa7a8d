"""The stage that suggests names for crops and finds the regions that match a text."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sals_ros.core.class_names import MAX_NAME_LENGTH
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import check_image, get_shape, limit_size
from sals_ros.core.progress import Progress, no_progress
from sals_ros.core.settings import FinderSettings
from sals_ros.models.siglip.networks import SiglipNetworks
from sals_ros.open_vocabulary.matching import (
    Candidate,
    TextMatch,
    collect_evidence,
    compute_score,
    select_matches,
)
from sals_ros.open_vocabulary.name_embeddings import NameEmbedder, format_caption
from sals_ros.open_vocabulary.scene_features import SceneFeatures
from sals_ros.open_vocabulary.vocabulary import read_vocabulary, remove_duplicate_names
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.factory import build_segmenter
from sals_ros.tracking.interfaces import Segmenter
from sals_ros.tracking.rescale import rescale_mask

SUGGESTION_COUNT = 3
CENTER_SIGMA = 0.21  # of the crop's side; the pooling favours the centre, where the object is
MAX_SEARCH_SIDE = 960  # pixels; the networks' inputs are smaller


def normalize_description(text: str) -> str:
    """Return `text` with collapsed whitespace. Reject a text that cannot describe a region."""
    if len(text) > MAX_NAME_LENGTH:
        raise SalsError(f"text has {len(text)} characters; the limit is {MAX_NAME_LENGTH}")
    text = " ".join(text.split())
    if not (text.isprintable() and any(map(str.isalnum, text))):
        raise SalsError(f"text {text!a} is not a description; give a few printable words, such as 'red mug'")
    return text


class Finder:
    """Not thread-safe. Each model is loaded on first use, and never downloaded; images are HxWx3 RGB."""

    def __init__(self, settings: FinderSettings) -> None:
        self._settings = settings
        self._vocabulary = read_vocabulary(settings.vocabulary)
        self._last_scene: SceneFeatures | None = None

    @cached_property
    def backend(self) -> Backend:
        return Backend.select(self._settings)

    def load_models(self, progress: Progress = no_progress) -> None:
        """Load everything that `find` needs, so that a search does not wait for it."""
        self._networks.load_all()
        self._name_embedder.embed_names(self._background_names, progress)
        _ = self._segmenter

    def embed_vocabulary(self, progress: Progress = no_progress) -> None:
        """Fill the cache of the vocabulary's embeddings."""
        self._name_embedder.embed_names(self._vocabulary, progress)

    def suggest_names(self, image: np.ndarray, class_names: Sequence[str] = ()) -> list[str]:
        """Return the three best names for the object in the centre of `image`, of `class_names` and the vocabulary."""
        return self.rank_names(self.embed_crop(image)[None], class_names)[0]

    def embed_crop(self, image: np.ndarray) -> np.ndarray:
        check_image(image)
        grid_size = self._networks.grid_size
        offsets = (np.arange(grid_size) + 0.5) / grid_size - 0.5
        weights = np.exp(-0.5 * (offsets / CENTER_SIGMA) ** 2)
        features = self._networks.encode_patches(image)
        return self._networks.embed_regions(features, np.outer(weights, weights).reshape(1, -1))[0]

    def rank_names(self, embeddings: np.ndarray, class_names: Sequence[str]) -> list[list[str]]:
        """Return the best names for each of the NxD `embeddings`. A class's spelling overrides the vocabulary's."""
        names = remove_duplicate_names([*class_names, *self._vocabulary])
        rankings = np.argsort(-embeddings @ self._name_embedder.embed_names(names).T, kind="stable")
        return [[names[index] for index in ranking[:SUGGESTION_COUNT]] for ranking in rankings]

    def find(self, image: np.ndarray, text: str) -> list[TextMatch]:
        """Return the regions of `image` that match `text`, the best first. The list is empty if none does."""
        candidates = self.list_candidates(image, text)
        matches = [TextMatch(mask, compute_score(evidence)) for mask, evidence in candidates]
        stabilities = [evidence.stability for _, evidence in candidates]
        return [
            TextMatch(rescale_mask(match.mask, get_shape(image)), match.score)
            for match in select_matches(matches, stabilities, self._settings.find_strictness)
        ]

    def list_candidates(self, image: np.ndarray, text: str) -> list[Candidate]:
        """Return every proposal for `text`, with masks of at most `MAX_SEARCH_SIDE` pixels per side."""
        caption = format_caption(normalize_description(text))
        image = limit_size(check_image(image), MAX_SEARCH_SIDE)
        query = self._networks.embed_text(caption)
        if self._last_scene is None or not np.array_equal(image, self._last_scene.image):
            self._last_scene = SceneFeatures(self._networks, image.copy())
        background = self._name_embedder.embed_names(self._background_names)
        return collect_evidence(self._last_scene, self._segmenter, query, background)

    @cached_property
    def _background_names(self) -> list[str]:
        """The score is calibrated against the default vocabulary, so the user's does not replace it."""
        return read_vocabulary()

    @cached_property
    def _networks(self) -> SiglipNetworks:
        return SiglipNetworks(self._settings.siglip_model, self.backend)

    @cached_property
    def _name_embedder(self) -> NameEmbedder:
        return NameEmbedder(self._networks)

    @cached_property
    def _segmenter(self) -> Segmenter:
        return build_segmenter(self._settings)
