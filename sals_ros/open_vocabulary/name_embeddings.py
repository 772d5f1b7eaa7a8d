"""The text embeddings of names, cached on disk."""

import logging
import re
from collections.abc import Sequence
from itertools import batched

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from sals_ros.core.errors import SalsError
from sals_ros.core.files import write_atomically
from sals_ros.core.progress import Progress, no_progress
from sals_ros.models.siglip.networks import SiglipNetworks

log = logging.getLogger(__name__)
CAPTION_TEMPLATE = "a photo of a {}."
ARTICLE = re.compile(r"^(an?|the) ")  # the template has one
MAX_CACHED_COUNT = 10_000  # 30 MB
SAVE_INTERVAL = 100  # names between saves, so that an interruption loses little work


def format_caption(name: str) -> str:
    return CAPTION_TEMPLATE.format(ARTICLE.sub("", name.replace("_", " ").lower()).removesuffix("."))


class NameEmbedder:
    """Not thread-safe. Processes may share the cache file; the last writer wins."""

    def __init__(self, networks: SiglipNetworks) -> None:
        self._networks = networks
        self._path = user_cache_path("sals_ros") / f"siglip-names-{networks.fingerprint}.safetensors"
        try:
            self._embeddings = load_file(self._path)  # by caption
        except (OSError, SafetensorError):
            self._embeddings = {}

    def embed_names(self, names: Sequence[str], progress: Progress = no_progress) -> np.ndarray:
        """Return an embedding for each of `names`. Only those that are not cached run the text encoder."""
        captions = list(map(format_caption, names))
        missing = [caption for caption in dict.fromkeys(captions) if caption not in self._embeddings]
        if len(missing) > SAVE_INTERVAL:
            log.info("Embedding %d names; this happens once", len(missing))
        if len(self._embeddings) + len(missing) > MAX_CACHED_COUNT:
            self._embeddings = {caption: self._embeddings[caption] for caption in self._embeddings.keys() & captions}
        embedded = ((caption, self._networks.embed_text(caption)) for caption in missing)
        for batch in batched(progress(embedded, "Embedding names", len(missing)), SAVE_INTERVAL):
            self._embeddings.update(batch)
            self._save_cache()
        return np.stack([self._embeddings[caption] for caption in captions])

    def _save_cache(self) -> None:
        try:
            with FileLock(f"{self._path}.lock"):  # it also creates the directory
                write_atomically(self._path, save(self._embeddings))
        except (OSError, SalsError) as error:
            log.warning("The embeddings of names are not cached: %s", error)
