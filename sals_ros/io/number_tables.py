"""Splitting of text files whose rows are numbers, as programs and spreadsheets write them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_text
from sals_ros.core.scalars import is_decimal

COMMENT_MARKERS = ("#", "%", "//")
DECIMAL_COMMA_CELL = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?", re.ASCII)


class TableRow(NamedTuple):
    location: str  # path and line number, for error messages
    cells: list[str]
    is_comment: bool

    def parse_numbers(self, start: int = 0) -> list[float]:
        """Return the cells from index `start`, which must be finite numbers."""
        for cell in self.cells[start:]:
            if not is_decimal(cell) or abs(float(cell)) == float("inf"):
                raise SalsError(f"{self.location}: '{cell[:40]}' is not a number")
        return [float(cell) for cell in self.cells[start:]]


def read_table(path: Path, max_bytes: int) -> Iterator[TableRow]:
    """Yield the non-empty rows. Cells are separated by white space, commas, semicolons or vertical bars."""
    if not path.is_file():
        raise SalsError(f"there is no file {path}")
    for line_number, line in enumerate(read_text(path, max_bytes).splitlines(), 1):
        is_comment = line.lstrip(" \t\"'").startswith(COMMENT_MARKERS)
        content = line.lstrip(" \t\"'#%/") if is_comment else re.split(r"\s#(?:\s|$)", line)[0]
        if cells := split_cells(content):
            yield TableRow(f"{path}, line {line_number}", cells, is_comment)


def split_cells(line: str) -> list[str]:
    """A comma is a decimal mark if the line has other separators and each comma lies within one number."""
    cells = re.findall(r"""[^\s;|"'\[\]]+""", line.replace("\u2212", "-").replace('","', " "))
    if len(cells) > 1 and all(DECIMAL_COMMA_CELL.fullmatch(cell) for cell in cells if "," in cell):
        return [cell.replace(",", ".") for cell in cells]
    return [part for cell in cells for part in cell.split(",") if part]
