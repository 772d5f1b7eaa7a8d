"""The cache of the features of the rejections' views."""

from contextlib import suppress

import numpy as np
from safetensors.numpy import load, save

from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.database import Database


class RejectionFeatureStore:
    """`signature` identifies the backbone."""

    def __init__(self, database: Database, signature: str) -> None:
        self._database = database
        self._signature = signature

    def read_features(self, rejection_id: int) -> np.ndarray | None:
        """Return None for missing or damaged features, so that the caller embeds the views again."""
        condition = "rejection_id = ? AND signature = ?"
        rows = self._database.select_intact("rejection_features", "features", condition, rejection_id, self._signature)
        return load(rows[0][0])["features"] if rows else None

    def try_write_features(self, rejection_id: int, features: np.ndarray) -> None:
        """Ignore a failure: a read-only store works, but embeds the views at every start."""
        sql = "INSERT OR IGNORE INTO rejection_features (rejection_id, signature, features) VALUES (?, ?, ?)"
        with suppress(SalsError):
            self._database.query(sql, rejection_id, self._signature, save({"features": features}))
