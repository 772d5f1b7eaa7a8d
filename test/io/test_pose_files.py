import pytest

from sals_ros.core.errors import SalsError
from sals_ros.io.pose_files import read_pose_rows


def read_first_row(tmp_path, text):
    path = tmp_path / "poses.txt"
    path.write_text(text)
    return read_pose_rows(path)[0]


@pytest.mark.parametrize(
    "text",
    [
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n1700000000.25 1 2 3.5 0 0 0.6 0.8\n",
        "Run 3\n\ntime,x,y,z,qw,qx,qy,qz\r\n1700000000.25, 1, 2, 3.5, 0.8, 0, 0, 0.6\r\n",
        "t;position.x;position.y;position.z;orientation.x;orientation.y;orientation.z;orientation.w\n"
        "1700000000,25;1;2;3,5;0;0;0,6;0,8\n",
        "%time,field.header.stamp,field.pose.orientation.w,field.pose.orientation.x,field.pose.orientation.y,"
        "field.pose.orientation.z,field.pose.position.x,field.pose.position.y,field.pose.position.z,speed\n"
        "5,1700000000250000000,0.8,0,0,0.6,1,2,3.5,9\n",
        "# t x y z qw qx qy qz (in metres)\n1700000000.25 1 2 3.5 0.8 0 0 0.6\n",
        "first\t1700000000250000000\t1\t2\t3.5\t0\t0\t0.6\t0.8  # start\n",
    ],
)
def test_forms_of_a_pose(tmp_path, text):
    row = read_first_row(tmp_path, text)
    assert row.parse_stamp() == 1_700_000_000_250_000_000
    assert row.values == [1, 2, 3.5, 0, 0, 0.6, 0.8]


@pytest.mark.parametrize("last_row", ["", " 0 0 0 1"])
def test_pose_may_be_a_matrix(tmp_path, last_row):
    row = read_first_row(tmp_path, f"007 0 -1 0 4 1 0 0 5 0 0 1 6{last_row}")
    assert row.keys == ["007"]
    assert row.parse_matrix()[:, 3].tolist() == [4, 5, 6]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# empty\n", "holds no poses"),
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0 0 1\n", "line 2: 7 columns, but the first pose has 8"),
        ("1 0 0 nan 0 0 0 1\n", "line 1: 'nan' is not a number"),
        ("1 2 3 4 5 6 7 8 9 10\n", "line 1: 10 columns; expected"),
        ("1 0 0 0 0 1 0 0 0 0 1 0 4 5 6 1\n", "line 1: the matrix is not a rigid transform"),
    ],
)
def test_invalid_pose_is_rejected(tmp_path, text, cause):
    with pytest.raises(SalsError, match=cause):
        read_first_row(tmp_path, text).parse_matrix()
