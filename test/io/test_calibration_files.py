import pytest

from sals_ros.core.errors import SalsError
from sals_ros.io.calibration_files import read_calibration

ROS_YAML = """image_width: 640
image_height: 480
camera_matrix: {rows: 3, cols: 3, data: [500.5, 0, 320, 0, 510, 240, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [0.1, 0, 0, 0, 0]}
projection_matrix: {rows: 3, cols: 4, data: [490, 0, 320, 0, 0, 495, 240, 0, 0, 0, 1, 0]}
"""


def read_text_as(path, text):
    path.write_text(text)
    return read_calibration(path, (480, 640))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("camera.json", '{"width": 640, "height": 480, "fx": 500.5, "fy": 510, "cx": 320, "cy": 240}'),
        ("camera.json", '{"K": [[500.5, 0, 320], [0, 510, 240], [0, 0, 1]]}'),
        ("camera.yaml", ROS_YAML),
        ("echo.yaml", "height: 480\nwidth: 640\nk: [500.5, 0, 320, 0, 510, 240, 0, 0, 1]\n---\n"),
        ("intrinsics.txt", "# K\n5.005e+02 0 320\n0 510 240\n0 0 1\n"),
        ("intrinsics.csv", "500,5;0;320\n0;510;240\n0;0;1\n"),
        ("intrinsics.csv", "500.5,0,320\n0,510,240\n0,0,1\n"),
    ],
)
def test_forms_of_a_calibration(tmp_path, name, text):
    calibration = read_text_as(tmp_path / name, text)
    assert (calibration.height, calibration.width) == (480, 640)
    assert calibration.k == (500.5, 0, 320, 0, 510, 240, 0, 0, 1)


def test_ros_file_has_distortion_and_projection(tmp_path):
    calibration = read_text_as(tmp_path / "camera.yaml", ROS_YAML)
    assert calibration.d == (0.1, 0, 0, 0, 0)
    assert calibration.p[0] == 490


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("camera.json", '{"fx": 500, "fy": 500}', "expected fx, fy, cx and cy"),
        ("camera.json", '{"fx": "500 px", "fy": 500, "cx": 320, "cy": 240}', "fx must be a number"),
        ("camera.json", '{"fx": 500,', "not valid JSON"),
        ("transposed.txt", "500 0 0\n0 500 0\n320 240 1", "expected the rows `fx 0 cx`"),
        ("double_size.txt", "1000 0 640\n0 1000 480\n0 0 1", "do not fit 640x480 images"),
        ("short.txt", "500 500 320 240", "holds 4 numbers"),
    ],
)
def test_invalid_calibration_is_rejected(tmp_path, name, text, cause):
    with pytest.raises(SalsError, match=cause):
        read_text_as(tmp_path / name, text)
