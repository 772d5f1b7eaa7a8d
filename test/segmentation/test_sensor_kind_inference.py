"""Inference of a sensor's kind from its name and pixel format."""

import numpy as np
import pytest

from sals_ros.segmentation.drmn.sensor import AmbiguousKindError, infer_kind


def test_thermal_sensor_with_a_dead_pixel_is_thermal():
    assert infer_kind("lwir", (np.array([[0, 29000]], np.uint16), "generic")) == "thermal"


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_kind_is_not_guessed_from_values(dtype):
    with pytest.raises(AmbiguousKindError):
        infer_kind("front", (np.array([[0, 29000]], dtype), "generic"))
