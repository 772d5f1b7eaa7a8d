import json

import pytest
from scenes import save_image

from sals_ros.evaluation.benchmark.clips import render_clip

pytestmark = pytest.mark.slow


@pytest.fixture
def clip_directory(tmp_path):
    clip = render_clip(1, 5)
    for index, (image, labels) in enumerate(zip(clip.images, clip.labels, strict=True)):
        save_image(tmp_path / f"clips/disc/images/{index}.png", image)
        save_image(tmp_path / f"clips/disc/masks/{index}.png", labels * 255)
    return tmp_path / "clips"


def test_benchmark_scores_a_clip_and_leaves_no_class_store(sals, tmp_path, clip_directory):
    report = json.loads(sals("benchmark", clip_directory, "--json"))
    (row,) = report["clips"]
    assert row["clip"] == "disc"
    assert row["J"] > 0.9
    assert min(report["stages"].values()) > 0
    assert not list(tmp_path.rglob("*.sqlite3"))


def test_benchmark_names_a_clip_that_lacks_a_mask(sals, clip_directory):
    (clip_directory / "disc/masks/3.png").unlink()
    assert "clip 'disc' needs" in sals("benchmark", clip_directory, status=1)
