"""Reading and writing of CSV files that are compatible with spreadsheet applications."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_text
from sals_ros.io.times import SECONDS_PER_UNIT

MAX_BYTES = 100_000_000  # a day of frames at 30 Hz
MAX_HEADER_LINE = 20
DELIMITERS = ",;\t|"
# Text that a spreadsheet would convert to a formula, a number, a boolean or a date.
AUTO_CONVERTED_TEXT = re.compile(r"[=+\-@'\d.($#]|(true|false)$|[a-z]{3,9}[ -]?\d+$", re.IGNORECASE)


class Cells(dict[str, str]):
    """The cells of one row by column name. `units` holds the unit or annotation in each column's header."""

    def __init__(self, values: Iterable[tuple[str, str]], units: dict[str, str]) -> None:
        super().__init__(values)
        self.units = units


class Row(NamedTuple):
    location: str  # path and line number, for error messages
    cells: Cells


def read_rows(path: Path, layouts: Sequence[Sequence[str]]) -> Iterator[Row]:
    """Yield the rows below the header, which is the first line with all the columns of one of `layouts`."""
    text = read_text(path, MAX_BYTES)
    for delimiter in DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for line in islice(reader, MAX_HEADER_LINE):
                columns = parse_header(line)
                names = [name for name, _ in columns]
                if layout := next((layout for layout in layouts if set(layout) <= set(names)), None):
                    if duplicates := [name for name in layout if names.count(name) > 1]:
                        raise SalsError(f"{path}, line {reader.line_num}: there are two columns '{duplicates[0]}'")
                    yield from parse_rows(reader, path, columns, layout)
                    return
        except csv.Error as error:
            raise SalsError(f"{path}, line {reader.line_num}: {error}") from error
    expected_columns = " or ".join(f"`{','.join(layout)}`" for layout in layouts)
    raise SalsError(f"{path}, line 1: it should name the columns {expected_columns}")


def parse_header(cells: list[str]) -> list[tuple[str, str]]:
    """Return each column's name and unit, from headers such as `Start (ms)`, `start [ms]` or `start_ms`."""
    parts = [re.split(r"[(\[]", cell.lower(), maxsplit=1) for cell in cells]
    names = ["_".join(part[0].split()) for part in parts]
    unique_names = set(names)
    columns = []
    for name, part in zip(names, parts, strict=True):
        prefix, _, suffix = name.replace("/", "_").rpartition("_")
        prefix = prefix.removesuffix("_in").rstrip("_")
        if len(part) == 1 and prefix and suffix in SECONDS_PER_UNIT and prefix not in unique_names:
            columns.append((prefix, suffix))
        else:
            columns.append((name, "".join(part[1:]).strip(" )]")))
    return columns


def parse_rows(reader: Any, path: Path, columns: list[tuple[str, str]], required_names: Sequence[str]) -> Iterator[Row]:
    """Yield the remaining non-empty rows of `reader`. `columns` holds each column's name and unit."""
    names = [name for name, _ in columns]
    units = dict(columns)
    line_number = reader.line_num + 1
    for line in reader:
        values = [cell.strip() for cell in line]
        location = f"{path}, line {line_number}"
        line_number = reader.line_num + 1
        if any(values[len(names) :]):
            raise SalsError(f"{location}: more cells than columns; quote any text or number that contains a comma")
        padded_values = values + [""] * len(names)
        cells = Cells(zip(names, padded_values, strict=False), units)
        if any("\n" in cells[name] for name in required_names):
            raise SalsError(f"{location}: a quote is not closed, or a cell contains a line break")
        if any(values):
            yield Row(location, cells)


def escape_cell(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula or convert it to another type."""
    return f"'{text}" if AUTO_CONVERTED_TEXT.match(text) else text


def unescape_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and AUTO_CONVERTED_TEXT.match(cell[1:]) else cell


def parse_integer(cell: str) -> int:
    if not (match := re.fullmatch(r"'?(\d{1,18})([.,]0{1,2})?", cell, re.ASCII)):
        raise SalsError(f"'{cell[:40]}' is not a whole number from 0, written without separators")
    return int(match[1])


@contextmanager
def open_csv_writer(path: Path, header: Iterable[str]) -> Iterator[Any]:
    """Yield a `csv.writer`. A non-ASCII file gets a byte-order mark, from which Excel detects UTF-8."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield writer
    if not (content := path.read_bytes()).isascii():
        path.write_bytes(b"\xef\xbb\xbf" + content)
