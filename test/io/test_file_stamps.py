"""Timestamps in file names."""

import pytest

from sals_ros.io.file_stamps import parse_stamps


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["1305031102.175304", "1305031102.211214"], [1305031102175304000, 1305031102211214000]),
        (["1403636579763555584"], [1403636579763555584]),
        (["left_1403636579763"], [1403636579763000000]),
        (["1.9658000", "1.145716000"], [1009658000, 1145716000]),
        (["000001", "000002"], None),
        (["20240101120000", "20240101120001"], None),
        (["1.9", "1.10"], None),
        (["shot1.0001", "shot1.0002"], None),
    ],
)
def test_file_name_stamps(stems, expected):
    assert parse_stamps(stems) == expected
