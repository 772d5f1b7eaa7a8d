"""Labelled frame and time ranges, as users and spreadsheets write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import write_bag

from sals_ros.core.errors import SalsError
from sals_ros.io.csv_io import escape_cell, unescape_cell
from sals_ros.io.frame_ranges import RangeLabels
from sals_ros.io.recording import open_recording

START_S = 1_700_000_000


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    frames = [(START_S + step / 2, "", np.zeros((4, 6), np.uint8)) for step in range(4)]
    return open_recording(write_bag(tmp_path_factory.mktemp("truth") / "bag", {"/camera": frames}))


def read_frame_labels(content, recording, tmp_path):
    (tmp_path / "truth.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    labels = RangeLabels(tmp_path / "truth.csv", recording)
    return [labels.get_label(index, frame.stamp) for index, frame in recording]


@pytest.mark.parametrize(
    "text",
    [
        "frame,label\n0,café\n1,café\n3,wet grass\n",
        "\ufeffsep=;\r\nWalk 3;;\r\n;;\r\n Frame ;LABEL;\r\n0;café;\r\n1,0;Café ;\r\n;;\r\n2;;\r\n3;wet  grass;\r\n",
        'notes\tlabel\tframe\r"a\nb"\twet\xa0grass\t3\r\tcafe\u0301\t0\r\tcafé\t1.0',
        'First frame, Last frame, Label\n0, 1, "café"\n3, 3, wet grass',
        "start (s);end (s);label\n0;1,0;café\n1,5;2;wet grass",
        "start (ms),end [ms],label\n0,1000,café\n1500,2000,wet grass",
        "start_ms,end in ms,label\n0,1000,café\n1500,2000,wet grass",
        "start (min),end (minutes),label\n0,0.0125,café\n0.025,1,wet grass",
        "start (mm:ss),end (mm:ss),label\n0:00,0:01,café\n0:01.5,1:30,wet grass",
        "start,end,label\n0 s,1000 ms,café\n1500000µs,1 min,wet grass",
        f"start (ns),end (ns),label\n0,750000000,café\n{START_S + 1}500000000,{2 * 10**18},wet grass",
        "start,end,label\n0:00:00,0:00:01,café\n00:00:01.5,0:01:00,wet grass",
        f"start,end,label\n{START_S},{START_S}.75,café\n{START_S + 1}.5,{START_S + 9},wet grass",
    ],
)
def test_csv_variants_give_the_same_labels(text, recording, tmp_path):
    assert read_frame_labels(text, recording, tmp_path) == ["café", "café", None, "wet grass"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0,a\n1,b", "line 1: it should name the columns"),
        ("frame,label\n1,a\n4,a", "line 3: there is no frame 4"),
        ("frame,label\n1,a\n1,b", "line 3: 'b' overlaps 'a'"),
        ("frame;label\n1.000;a", "line 2: '1.000' is not a whole number"),
        ("frame,label\n1,table, wooden", "line 2: more cells than columns"),
        ("frame,label,label\n1,a,b", "two columns 'label'"),
        ("start,end,label\n1.7E+09,1.7E+09,a", "line 2: '1.7E.09' is not a time"),
        ("start,end,label\n0:30,1:30,a", "line 2: '0:30' is not a time"),
        ("start;end;label\n0;1,250;a", "line 2: '1,250' may be a fraction or thousands"),
        ("start (frames),end (frames),label\n0,1,a", "line 2: the header's unit 'frames'"),
        ("start (ms),end,label\n0,1000,a", "line 2: '1000' has no unit"),
        ("start (ms),end (ms),label\n0,1 s,a", "line 2: '1 s' contradicts"),
        ("frame (from 1),label\n1,a", "line 2: column 'frame' must hold frame indices from 0"),
        ("start,end,label\n2,1,a", "line 2: the range ends before"),
        ('frame,label\n0,"a\n1,b\n2,b', "line 2: a quote is not closed"),
        ("frame,label\n0,a\n1,café".encode("cp1252"), "line 3: this is not UTF-8"),
        ("frame,label\n0,a".encode("utf-16"), "line 1: this is not UTF-8"),
    ],
)
def test_ambiguous_csv_is_refused_with_its_line_number(content, message, recording, tmp_path):
    with pytest.raises(SalsError, match=message):
        read_frame_labels(content, recording, tmp_path)


@given(st.text("=+-@'1a ", min_size=1) | st.sampled_from(["MARCH1", "true", "1/2"]))
def test_escaped_label_is_text_and_round_trips(label):
    cell = escape_cell(label)
    assert cell[0] in "'a "
    assert unescape_cell(cell) == label
