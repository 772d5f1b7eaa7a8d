"""The public Python API against docs/library.md."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from scenes import render_scene

import sals_ros
from sals_ros.visualization.video import VideoWriter

MANUAL = (Path(__file__).parents[1] / "docs/library.md").read_text()


@pytest.mark.slow
def test_the_example_runs_as_written(tmp_path):
    example = MANUAL.split("```python")[1].split("```")[0]
    with closing(VideoWriter(tmp_path / "walk.mp4")) as video:
        for step in range(5):
            video.write(step * 10**8, render_scene(("chelsea", 320 + step, 240), radius=100)[0])
    output = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert output.splitlines() == ["0 1 None", "1 1 None", "2 1 None", "3 1 floor", "4 1 floor"]


@pytest.mark.parametrize("name", sals_ros.__all__)
def test_a_public_name_exists_and_is_documented(name):
    assert getattr(sals_ros, name).__name__ == name
    assert f"`{name}" in MANUAL
