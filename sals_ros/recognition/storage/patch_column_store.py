"""The cache of the lessons' patch-level columns, which the dense labels use."""

from contextlib import suppress

import numpy as np
from safetensors.numpy import load, save

from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.database import Database
from sals_ros.recognition.storage.schema import REGION_FORMAT


class PatchColumnStore:
    """`signature` identifies the backbone and the column type."""

    def __init__(self, database: Database, signature: str) -> None:
        self._database = database
        self._signature = signature

    def read_weights(self, lesson_id: int) -> dict[str, np.ndarray] | None:
        """Return None for a missing or damaged column, so that the caller retrains it."""
        if self._database.get_format() < REGION_FORMAT:
            return None
        condition = "lesson_id = ? AND signature = ?"
        rows = self._database.select_intact("patch_columns", "weights", condition, lesson_id, self._signature)
        return load(rows[0][0]) if rows else None

    def try_write_weights(self, lesson_id: int, weights: dict[str, np.ndarray]) -> None:
        """Ignore a failure: a read-only store works, but retrains at every start."""
        sql = "INSERT OR IGNORE INTO patch_columns (lesson_id, signature, weights) VALUES (?, ?, ?)"
        with suppress(SalsError):
            self._database.query(sql, lesson_id, self._signature, save(weights))
