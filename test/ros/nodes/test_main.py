"""Start-up errors of a node process."""

import subprocess
import sys
from pathlib import Path

import pytest

from sals_ros.ros.graph import CONFIGURATION_ERROR_STATUS

pytestmark = pytest.mark.slow


def test_interpreter_without_dependencies_prints_hint():
    command = [sys.executable, "-S", "-E", "-m", "sals_ros.ros.nodes", "sam_track"]
    process = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert process.returncode == CONFIGURATION_ERROR_STATUS
    assert "Activate the virtual environment" in process.stderr


@pytest.mark.ros
@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("parameter", "expected_error"),
    [
        ("device:=gpu", "auto, cpu, cuda"),
        ("min_aera:=5", "did you mean 'min_area'"),
        ("device:=cuda:99", "no such GPU"),
    ],
)
def test_invalid_parameter_exits_with_one_line(parameter, expected_error):
    command = [sys.executable, "-m", "sals_ros.ros.nodes", "sam_track", "--ros-args", "-p", parameter]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == CONFIGURATION_ERROR_STATUS
    assert expected_error in process.stderr
    assert process.stderr.count("\n") == 1
