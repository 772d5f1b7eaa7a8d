"""Class list formats."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.io.class_lists import read_class_names


@pytest.mark.parametrize(
    "text",
    [
        "# my classes\n\nfloor\nred ball  # the toy\n",
        "1 red ball\n0 floor",
        'id,name\n0,"floor"\n1,red ball,\n255,void',
        "0: floor\n# toys\n1: red ball",
        "floor\t0\nred ball\t1",
        "__ignore__\nfloor\nred ball",
    ],
)
def test_class_list_formats(tmp_path, text):
    (tmp_path / "classes.txt").write_text(text)
    assert read_class_names(tmp_path / "classes.txt") == ["floor", "red ball"]


@pytest.mark.parametrize(
    "text", ["1. floor\n2. ball", "name\nfloor", "floor\n# wall\nball", "floor, ball", "0 floor\nball", "0 a\n0 b"]
)
def test_ambiguous_class_list_is_rejected(tmp_path, text):
    (tmp_path / "classes.txt").write_text(text)
    with pytest.raises(SalsError, match="line"):
        read_class_names(tmp_path / "classes.txt")
