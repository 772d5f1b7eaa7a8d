"""Suggested names for the entries of the queue of unknowns."""

from collections.abc import Mapping, Sequence

import numpy as np

from sals_ros.io.message_decoding import decode_image
from sals_ros.open_vocabulary.finder import Finder


class SuggestionQueue:
    """Embeds one thumbnail per step, so that the caller can publish early and serve a search between steps."""

    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._embeddings: dict[int, tuple[bytes, np.ndarray]] = {}  # a thumbnail and its embedding, by unknown_id

    def embed_next_thumbnail(self, thumbnails: Mapping[int, bytes]) -> bool:
        """Embed one new or changed JPEG of `thumbnails`, by unknown_id. Return whether others are left.

        Entries without suggestions go first. An entry keeps its suggestions until its new thumbnail is embedded.
        """
        self._embeddings = {key: entry for key, entry in self._embeddings.items() if key in thumbnails}
        pending_ids = [key for key in thumbnails if key not in self._embeddings]
        pending_ids += [key for key, (jpeg, _) in self._embeddings.items() if jpeg != thumbnails[key]]
        for unknown_id in pending_ids[:1]:
            jpeg = thumbnails[unknown_id]
            self._embeddings.pop(unknown_id, None)  # move it to the end, so that changed entries take turns
            self._embeddings[unknown_id] = (jpeg, self._finder.embed_crop(decode_image(jpeg)))
        return len(pending_ids) > 1

    def list_suggestions(self, class_names: Sequence[str]) -> dict[int, list[str]]:
        """Return the names for each embedded entry, by unknown_id."""
        if not self._embeddings:
            return {}
        embeddings = np.stack([embedding for _, embedding in self._embeddings.values()])
        return dict(zip(self._embeddings, self._finder.rank_names(embeddings, class_names), strict=True))
