"""Class lists: one name per line from id 0, or one id and one name per line."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_text

MAX_CLASS_COUNT = 255
COMMENT = re.compile(r"#(?!\d)|//")  # `#3 bolt` is a name
HEADER_WORD = r"(class|label|category)?[ _]?(class(es)?|labels?|names?|ids?|index|category|categories)"
HEADER = re.compile(rf"{HEADER_WORD}([\s,;:]+{HEADER_WORD})*|.*:", re.IGNORECASE)
ID_THEN_NAME = re.compile(r"(?P<id>\d{1,9})(\s*[,;:=|)]\s*|\.?\s+(-\s+)?)(?P<name>\S.*)")
NAME_THEN_ID = re.compile(r"(?P<name>.*\S)\s*[,;:=|\t]\s*(?P<id>\d{1,9})")
UNLABELED_NAME = re.compile(r"_*(unknown|unlabell?ed|void|ignored?|_background_)_*")
NumberedLines = dict[int, str]


def read_class_names(path: Path) -> list[str]:
    """Return the class names, indexed by id. Comment lines are skipped."""
    lines = {number: clean_line(line) for number, line in enumerate(read_text(path).splitlines(), 1)}
    entries = {
        number: line
        for number, line in lines.items()
        if line and not COMMENT.match(line) and line != "__ignore__"  # labelme lists `__ignore__` before id 0
    }
    if not entries:
        raise SalsError(f"{path} names no class; it should name 1 to {MAX_CLASS_COUNT} classes, one a line")
    names = parse_explicit_ids(path, entries) or parse_positional_names(path, entries, lines)
    if len(names) > MAX_CLASS_COUNT:
        raise SalsError(f"{path} has {len(names)} lines; it should name 1 to {MAX_CLASS_COUNT} classes, one a line")
    return [" ".join(name.split()) for name in names]


def group_class_ids(names: Sequence[str], ignore_id: int | None) -> dict[str, list[int]]:
    """Return the ids of each class in `names`, which may repeat a name. Omit the ids that stand for no class."""
    first_names: dict[str, str] = {}
    ids_by_name: dict[str, list[int]] = {}
    for class_id, name in enumerate(names):
        key = get_name_key(name)
        if class_id != ignore_id and name != f"class {class_id}" and not UNLABELED_NAME.fullmatch(key):
            ids_by_name.setdefault(first_names.setdefault(key, normalize_name(name)), []).append(class_id)
    return ids_by_name


def clean_line(line: str) -> str:
    """Remove a trailing comment, and the quotes and empty cells that a spreadsheet adds."""
    line = re.sub(r"(?<=\S)\s+#\s.*", "", line).strip().rstrip(",;").strip()
    if '"' not in line:
        return line
    delimiter = re.search(r"[,;\t]|$", re.sub(r'"[^"]*"', "", line))
    separator = (delimiter[0] if delimiter else "") or ","
    cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
    return separator.join(cells).strip()


def parse_explicit_ids(path: Path, entries: NumberedLines) -> list[str] | None:
    """Return the names by their stated ids, or None if the lines state no ids. An omitted id N is `class N`."""
    first_number = min(entries)
    has_header = HEADER.fullmatch(entries[first_number])
    rows = {number: line for number, line in entries.items() if number != first_number or not has_header}
    for pattern in (ID_THEN_NAME, NAME_THEN_ID):
        matches = {number: match for number, line in rows.items() if (match := pattern.fullmatch(line))}
        has_id_zero = any(int(match["id"]) == 0 for match in matches.values())
        if not matches or (len(matches) < len(rows) and not has_id_zero):
            continue
        if unmatched := rows.keys() - matches.keys():
            raise SalsError(f"{path}, line {min(unmatched)}: '{rows[min(unmatched)]}' has no id, but other lines do")
        if not has_id_zero:
            raise SalsError(f"{path} has no id 0, so its numbers may be line numbers; add a line that names id 0")
        names: dict[int, str] = {}
        for number, match in matches.items():
            class_id = int(match["id"])
            if class_id in names or class_id > MAX_CLASS_COUNT:
                raise SalsError(f"{path}, line {number}: id {class_id} is repeated or exceeds {MAX_CLASS_COUNT}")
            names[class_id] = match["name"].strip("'")
        if len(names) > 1 and len(set(names.values())) == 1:  # as in `0 degrees`, `45 degrees`
            raise SalsError(f"{path}: every line has the same name after its number; write each as `id,name`")
        class_count = max(names.keys() - {MAX_CLASS_COUNT}) + 1  # id 255 is always unlabelled
        return [names.get(class_id, f"class {class_id}") for class_id in range(class_count)]
    return None


def parse_positional_names(path: Path, entries: NumberedLines, lines: NumberedLines) -> list[str]:
    first_number = min(entries)
    first_line = entries[first_number]
    if HEADER.fullmatch(first_line):
        raise SalsError(f"{path}, line {first_number}: '{first_line}' may be a header or id 0; remove or rename it")
    if len(entries) == 1 and re.search(r"[,;\t]", first_line):
        raise SalsError(f"{path}, line {first_number}, lists several classes; put one class on each line")
    for number in range(first_number, max(entries)):
        if number not in entries:
            problem = "is a comment between names" if lines[number] else "is empty"
            raise SalsError(f"{path}, line {number}, {problem}, which would shift the ids; name or remove it")
    return list(entries.values())
