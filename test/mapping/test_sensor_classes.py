import numpy as np
import pytest

from sals_ros.core.errors import SalsError
from sals_ros.mapping.sensor_classes import SensorClassMap

SENSOR_NAMES = dict(enumerate(["unknown", "Grass", "mud", "lawn"]))
MASK = np.uint8([[0, 1, 2, 3, 4, 255]])


def test_names_select_taught_merged_and_unused_ids():
    class_map = SensorClassMap(SENSOR_NAMES, [(7, "grass", "careful"), (65535, "water", "")], [(65535, "mud")])
    assert class_map.convert_mask(MASK).class_ids.tolist() == [[0, 7, 65535, 65534, 0, 0]]
    assert class_map.classes == [(7, "grass", "careful"), (65535, "water", ""), (65534, "lawn", "")]


def test_revision_changes_with_the_ids_only():
    def get_revision(*classes):
        return SensorClassMap(SENSOR_NAMES, classes, ()).convert_mask(MASK).revision

    assert get_revision((7, "grass", "")) == get_revision((7, "grass", "avoid"), (8, "tree", ""))
    assert get_revision((7, "grass", "")) != get_revision((7, "grass", ""), (8, "lawn", ""))


def test_color_mask_is_refused():
    with pytest.raises(SalsError, match="must be mono8"):
        SensorClassMap(SENSOR_NAMES, (), ()).convert_mask(np.zeros((2, 2, 3), np.uint8))
