import numpy as np

from sals_ros.core.segmentation import Segmentation
from sals_ros.visualization.segmentation_overlay import draw_segmentation


def test_classes_have_distinct_colors_and_unknown_is_hatched():
    segmentation = Segmentation(np.array([[1, 300, 0]], np.uint16), (120, 360), names={1: "grass", 300: "brick"})
    overlay = draw_segmentation(np.full((240, 720, 3), 100, np.uint8), segmentation)
    grass, brick, unknown = (np.unique(part.reshape(-1, 3), axis=0) for part in np.split(overlay[120:], 3, 1))
    assert [len(grass), len(brick), len(unknown)] == [1, 1, 2]
    assert (grass != brick).any()
    assert (overlay[:60, :120] == 255).all(2).any()  # the legend's text
