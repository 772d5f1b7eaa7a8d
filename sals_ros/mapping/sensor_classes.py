"""Translation of a DRMN's classes to those of the traversability policy."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID, UNLABELED
from sals_ros.core.class_names import get_name_key
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import get_shape
from sals_ros.core.segmentation import Segmentation

MAX_CLASS_ID = 65535


class SensorClassMap:
    """A sensor's class is the taught class of the same name, and so has its gait and prohibitions.

    Any other class gets an unused id, so that only the terrain table decides its gait.
    """

    def __init__(
        self,
        sensor_names: Mapping[int, str],
        taught_classes: Iterable[tuple[int, str, str]],
        merged_classes: Iterable[tuple[int, str]],
    ) -> None:
        """`sensor_names` are keyed by mask value. The two lists are those of `TraversabilityPolicy`."""
        self.classes = list(taught_classes)  # for `TraversabilityPolicy.set_classes`
        ids_by_key = {get_name_key(name): class_id for class_id, name in merged_classes}
        ids_by_key |= {get_name_key(name): class_id for class_id, name, _ in self.classes}
        ids_by_key["unknown"] = UNKNOWN_ID
        used_ids = set(ids_by_key.values())
        unused_ids = (class_id for class_id in range(MAX_CLASS_ID, 0, -1) if class_id not in used_ids)
        self._class_ids = np.full(UNLABELED + 1, UNKNOWN_ID, np.uint16)  # by mask value
        for mask_value, name in sensor_names.items():
            if (class_id := ids_by_key.get(get_name_key(name))) is None:
                class_id = next(unused_ids)
                self.classes.append((class_id, name, ""))
            if mask_value < UNLABELED and class_id <= MAX_CLASS_ID:
                self._class_ids[mask_value] = class_id
        # The grid discards its labels when the revision changes, since their ids may then have other meanings.
        self._revision = zlib.crc32(self._class_ids.tobytes() + repr(dict(sensor_names)).encode())

    def convert_mask(self, mask: np.ndarray) -> Segmentation:
        if mask.ndim != 2 or mask.dtype != np.uint8:
            raise SalsError(f"a sensor's mask must be mono8, not {mask.dtype} of shape {mask.shape}")
        return Segmentation(self._class_ids.take(mask), get_shape(mask), self._revision)
