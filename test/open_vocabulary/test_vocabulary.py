"""The vocabulary file."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.open_vocabulary.vocabulary import MAX_NAME_COUNT, read_vocabulary


@pytest.mark.parametrize(
    "content",
    [
        "red mug\n1,5 l bottle\ncafé",
        "\ufeff# kitchen\r\n\r\n  red   mug  # on the shelf\r\n1,5 l bottle\r\nRED MUG\r\ncafe\u0301\r\n",
        '"red mug";;\n"1,5 l bottle";;\n;;\ncafé;;\n',
        "- red mug\n* 1,5 l bottle\n3. café\n",
    ],
)
def test_names_are_read_once_without_comments_or_formatting(tmp_path, content):
    (tmp_path / "names.txt").write_bytes(content.encode())
    assert read_vocabulary(str(tmp_path / "names.txt")) == ["red mug", "1,5 l bottle", "café"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# empty\n", "has 0 names"),
        (b"cup\nmug, plate", "line 2: it has several columns"),
        (b"0,cup\n1,mug", "line 1: it has several columns"),
        (b"cup\nunknown", "line 2: the name 'unknown' is reserved"),
        (b"x" * 101, "the limit is 100"),
        (b"caf\xe9", "not UTF-8"),
        pytest.param(b"".join(b"n%d\n" % index for index in range(MAX_NAME_COUNT + 1)), "1 to 2000", id="too_many"),
    ],
)
def test_invalid_vocabulary_error_names_the_cause(tmp_path, content, cause):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(SalsError, match=cause):
        read_vocabulary(str(tmp_path / "names.txt"))


def test_directory_is_not_a_vocabulary(tmp_path):
    with pytest.raises(SalsError, match="is not a file"):
        read_vocabulary(str(tmp_path))
