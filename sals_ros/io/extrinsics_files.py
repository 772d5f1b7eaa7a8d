"""Files that hold one rigid transform between two cameras."""

from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.io.number_tables import read_table
from sals_ros.io.pose_files import PoseRow

MAX_BYTES = 65_536


def read_extrinsics(path: Path) -> PoseRow:
    """Return the numbers in `path`, which may span several lines."""
    values = [value for row in read_table(path, MAX_BYTES) if not row.is_comment for value in row.parse_numbers()]
    if len(values) not in (7, 12, 16):
        raise SalsError(f"{path} holds {len(values)} numbers; expected `x y z qx qy qz qw`, or a 3x4 or 4x4 matrix")
    return PoseRow(str(path), [], values)
