import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from sals_ros.visualization.fonts import use_plot_fonts
from sals_ros.visualization.overlay import BLACK, render_caption


@pytest.mark.parametrize("names", [("猫", "犬"), ("a 地毯", "a 草坪"), ("고양이", "강아지"), ("ねこ", "いぬ")])
def test_cjk_captions_differ_instead_of_being_the_same_boxes(names):
    first, second = (render_caption(name, BLACK, 16) for name in names)
    assert not np.array_equal(first, second)


@pytest.mark.filterwarnings("error:Glyph")
def test_cjk_plot_labels_differ_instead_of_being_the_same_boxes():
    def render_label(text):
        figure = Figure((1, 1))
        figure.text(0.1, 0.5, text)
        figure.savefig(buffer := io.BytesIO(), format="raw")
        return buffer.getvalue()

    with use_plot_fonts():
        assert render_label("猫 $_$") != render_label("犬 $_$")
