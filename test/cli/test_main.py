"""Start-up cost, and how every command reports bad input."""

import subprocess
import sys

import pytest
from scenes import load_photo, save_image


@pytest.mark.slow
def test_help_imports_no_heavy_library():
    program = (
        "import sys, sals_ros.cli.main; print([m for m in ('torch', 'cv2', 'numpy', 'rclpy') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run missing.mp4 --out out", "missing.mp4 does not exist"),
        ("run bad.jpg --out out", "bad.jpg holds no readable frame"),
        ("run cup.png --out out --point 9000,5", "outside the 600x400 frame"),
        ("run cup.png --out out --box 1,2,3", "--box takes X0,Y0,X1,Y1"),
        ("run cup.png --out out --mask missing.png", "missing.png: No such file"),
        ("run cup.png --out out --device gpu", "auto, cpu, cuda"),
        ("run cup.png --out .", "000000.png is not recorded as an output"),
        ("run cup.png --out out --profile thesis", "needs the setting deaot_checkpoint"),
        ("run cup.png --out out --rate 0", "rate must be a positive number"),
        ("classify cup.png --store typo", "typo does not exist"),
        ("teach  cup.png", "the name is empty"),
        ("teach cup cup.png bad.jpg", "bad.jpg: the file is damaged"),
        ("classes forget cup", "no class 'cup'"),
        ("classes undo", "nothing to undo"),
        ("classes import cup.png", "not a complete archive"),
        ("classes export cup.png", "exists already"),
        ("up --image-topic 3d", "not a topic name"),
        ("up --namespace 1st", "not a namespace"),
        ("up --sensor thermal=/ir", "no DRMN model"),
        ("up --sensor thermal", "takes NAME=VALUE"),
        ("up --nodes laptop", "expected robot, workstation"),
    ],
)
def test_bad_input_gives_one_line_and_changes_no_file(sals, tmp_path, command, cause):
    save_image(tmp_path / "cup.png", load_photo("coffee"))
    save_image(tmp_path / "masks/000000.png", load_photo("coins"))
    (tmp_path / "bad.jpg").write_text("oops")
    message = sals(*command.split(" "), status=1)
    assert cause in message
    assert "\n" not in message
    assert (tmp_path / "masks/000000.png").exists()
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_an_error_is_one_line_on_standard_error_with_status_one(tmp_path):
    (tmp_path / "bad.mp4").write_text("oops")
    command = [sys.executable, "-m", "sals_ros.cli.main", "run", "bad.mp4", "--out", "out"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert "not a video" in result.stderr


@pytest.mark.slow
def test_doctor_reports_each_fault_with_its_fix(sals, tmp_path, monkeypatch, capsys):
    (tmp_path / "store").write_text("not a database, but long enough to be taken for one")
    (other_rclpy := tmp_path / "ros/lib/python3.8/site-packages/rclpy").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(other_rclpy.parent))
    faults = ("--store", "store", "--device", "cuda:99", "--set", "backbone=nobody/nothing")
    assert sals("doctor", *faults, status=1) == "sals: 4 faults found"
    output = capsys.readouterr().out
    for hint in ("python3.8 -m venv", "valid here: auto, cpu", "sals models fetch", "move it aside"):
        assert hint in output
