"""Trajectory files: a pose on each line, after an optional name and an optional timestamp."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.scalars import is_decimal
from sals_ros.io.csv_io import MAX_BYTES
from sals_ros.io.file_stamps import EPOCH_NANOSECONDS, NANOSECONDS_PER_SECOND
from sals_ros.io.number_tables import TableRow, read_table

TUM_COLUMNS = ("tx", "ty", "tz", "qx", "qy", "qz", "qw")
VALUE_COUNTS = (16, 12, len(TUM_COLUMNS))  # a 4x4 matrix, a 3x4 matrix, or a translation and a quaternion
MAX_KEY_COUNT = 2
MIN_NUMBER_COUNT = 5  # a line with fewer is text
NAME_COLUMNS = ("name", "image", "file", "filename", "frame")
TIME_NAME = re.compile(r"^t$|time|stamp")
POSE_NAME = re.compile(r"([tpq]|.*[_./])?[xyzw]")  # such as x, tx, q_w and pose.position.x
QUATERNION_NAME = re.compile(r"^q|quat|orient|rot")
MAX_ORTHOGONALITY_ERROR = 0.02
EXPECTED_FORMAT = "expected `[name] [timestamp] tx ty tz qx qy qz qw`, or a row-major 3x4 or 4x4 matrix as the pose"


class PoseRow(NamedTuple):
    location: str
    keys: list[str]  # the cells before the pose: a name, a timestamp, both or neither
    values: list[float]  # in the order of TUM_COLUMNS, or the rows of a matrix

    def parse_stamp(self) -> int:
        """Return the last key in nanoseconds. It is in seconds, unless it is an epoch time in a smaller unit."""
        if not (self.keys and is_decimal(self.keys[-1]) and 0 <= float(self.keys[-1]) < EPOCH_NANOSECONDS.stop):
            cause = f"'{self.keys[-1][:40]}' is not a timestamp" if self.keys else "there is no timestamp"
            raise SalsError(f"{self.location}: {cause}; {EXPECTED_FORMAT}")
        value = Decimal(self.keys[-1])
        epoch_stamps = (stamp for unit in (1, 10**3, 10**6) if (stamp := int(value * unit)) in EPOCH_NANOSECONDS)
        return next(epoch_stamps, int(value * NANOSECONDS_PER_SECOND))

    def parse_matrix(self) -> np.ndarray:
        """Return the 3x4 matrix of a row that has one, with its rotation made orthonormal."""
        matrix = np.reshape(self.values, (-1, 4))
        rotation = matrix[:3, :3]
        is_rotation = np.abs(rotation @ rotation.T - np.eye(3)).max() < MAX_ORTHOGONALITY_ERROR
        if not (is_rotation and np.linalg.det(rotation) > 0 and np.allclose(matrix[3:], (0, 0, 0, 1))):
            raise SalsError(f"{self.location}: the matrix is not a rigid transform; {EXPECTED_FORMAT}")
        left, _, right = np.linalg.svd(rotation)
        return np.column_stack([left @ right, matrix[:3, 3]])


class PoseHeader(NamedTuple):
    cell_count: int
    key_indices: list[int]  # of the name and the timestamp, where present
    pose_indices: list[int]  # of each of TUM_COLUMNS


def read_pose_rows(path: Path) -> list[PoseRow]:
    """Lines of text above the first pose are titles or a header, which may give other columns in any order."""
    pose_rows: list[PoseRow] = []
    header = None
    column_count = 0
    for row in read_table(path, MAX_BYTES):
        if not pose_rows and sum(map(is_decimal, row.cells)) < MIN_NUMBER_COUNT:
            header = parse_header(row.cells) or header
        elif not row.is_comment:
            column_count = column_count or len(row.cells)
            if len(row.cells) != column_count:
                raise SalsError(f"{row.location}: {len(row.cells)} columns, but the first pose has {column_count}")
            pose_rows.append(parse_pose_row(row, header))
    if not pose_rows:
        raise SalsError(f"{path} holds no poses; {EXPECTED_FORMAT}")
    return pose_rows


def parse_pose_row(row: TableRow, header: PoseHeader | None) -> PoseRow:
    """A header with another number of cells, such as one with a remark, gives only the order of the pose's values."""
    if header and header.cell_count == len(row.cells):
        values = row._replace(cells=[row.cells[index] for index in header.pose_indices]).parse_numbers()
        return PoseRow(row.location, [row.cells[index] for index in header.key_indices], values)
    key_counts = (len(row.cells) - value_count for value_count in VALUE_COUNTS)
    key_count = next((count for count in key_counts if 0 <= count <= MAX_KEY_COUNT), None)
    if key_count is None:
        raise SalsError(f"{row.location}: {len(row.cells)} columns; {EXPECTED_FORMAT}")
    values = row.parse_numbers(key_count)
    if header and len(values) == len(TUM_COLUMNS):
        values = [values[sorted(header.pose_indices).index(index)] for index in header.pose_indices]
    return PoseRow(row.location, row.cells[:key_count], values)


def parse_header(cells: Sequence[str]) -> PoseHeader | None:
    """Return None unless `cells` name all of `TUM_COLUMNS`. The last time column is used: a header stamp."""
    names = [cell.lower() for cell in cells]
    pose_names = [
        ("q" if QUATERNION_NAME.search(name) else "t") + name[-1] if POSE_NAME.fullmatch(name) else "" for name in names
    ]
    if not set(pose_names) >= set(TUM_COLUMNS):
        return None
    pose_indices = [pose_names.index(name) for name in TUM_COLUMNS]
    name_indices = [index for index, name in enumerate(names) if name in NAME_COLUMNS]
    time_indices = [index for index, name in enumerate(names) if TIME_NAME.search(name)]
    key_indices = name_indices[:1] + time_indices[-1:]
    return PoseHeader(len(names), key_indices or list(range(min(pose_indices)))[:MAX_KEY_COUNT], pose_indices)
