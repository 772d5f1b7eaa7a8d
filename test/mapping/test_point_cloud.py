"""Labelled point clouds."""

import numpy as np
import pytest
from mapping_inputs import CAMERA, make_known_object, make_unknown_object
from scenes import SHAPE

from sals_ros.core.class_mask import render_class_mask
from sals_ros.mapping.point_cloud import build_labeled_cloud


def test_cloud_has_labeled_point_for_each_pixel():
    objects = [
        make_known_object("a", np.s_[:100], class_id=7),
        make_unknown_object(np.s_[:10, :10]),
        make_known_object("b", np.s_[400:], class_id=300),
    ]
    cloud = build_labeled_cloud(render_class_mask(objects, SHAPE), np.full((240, 320), 2, np.float32), CAMERA)
    assert cloud["label"][[5, 50, 200, 450], 5].tolist() == [0, 7, 255, 0]
    assert cloud[240, 425].tolist()[:3] == pytest.approx((0.4, 0, 2))
