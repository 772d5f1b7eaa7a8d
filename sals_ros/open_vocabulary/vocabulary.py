"""The vocabulary file: one name per line."""

import re
from collections.abc import Iterable
from pathlib import Path

from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_text
from sals_ros.core.settings import CONFIG_DIRECTORY
from sals_ros.io.class_lists import COMMENT, clean_line

DEFAULT_VOCABULARY_PATH = CONFIG_DIRECTORY / "vocabulary.txt"
MAX_NAME_COUNT = 2000
LIST_MARKER = re.compile(r"^([-*\u2022]|\d+[.)])\s+")
COLUMN_SEPARATOR = re.compile(r"[;\t]|(?<!\d),|,(?!\d)")  # `1,5 l bottle` is one name


def read_vocabulary(path_setting: str = "") -> list[str]:
    """Return the distinct names in the file `path_setting`, or in the default vocabulary if that is empty."""
    path = Path(path_setting).expanduser() if path_setting else DEFAULT_VOCABULARY_PATH
    if not path.is_file():
        raise SalsError(f"vocabulary '{path}' is not a file; give a text file with one name per line")
    names = []
    for number, raw_line in enumerate(read_text(path).splitlines(), 1):
        line = LIST_MARKER.sub("", clean_line(raw_line))
        if not line or COMMENT.match(line):
            continue
        try:
            if COLUMN_SEPARATOR.search(line):
                raise SalsError("it has several columns; put one name on each line")
            names.append(normalize_name(line))
        except SalsError as error:
            raise SalsError(f"{path}, line {number}: {error}") from None
    names = remove_duplicate_names(names)
    if not 1 <= len(names) <= MAX_NAME_COUNT:
        raise SalsError(f"{path} has {len(names)} names; a vocabulary has 1 to {MAX_NAME_COUNT}, one per line")
    return names


def remove_duplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` in order, with only the first spelling of each class name."""
    first_names: dict[str, str] = {}
    for name in names:
        first_names.setdefault(get_name_key(name), name)
    return list(first_names.values())
