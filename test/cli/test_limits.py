"""Input past a limit, under a cap on memory; and writes that fail, under a cap on the size of files."""

import io
import os
import resource
import subprocess
import sys
import zipfile
from itertools import islice

import numpy as np
import pytest
import torch
from faults import limit_file_size
from PIL import Image
from scenes import load_photo, render_scene, save_image

from sals_ros.core.errors import SalsError
from sals_ros.ros.track_ids import generate_persistent_ids
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.network import Network

pytestmark = pytest.mark.slow
MEMORY_LIMIT_BYTES = 400_000_000  # each input below would need more, or minutes, if it were read


@pytest.fixture(scope="module")
def oversized(tmp_path_factory):
    directory = tmp_path_factory.mktemp("oversized")
    save_image(directory / "cup.png", load_photo("coffee"))
    Image.new("1", (13_000, 13_000)).save(directory / "huge.png")
    with (directory / "huge").open("wb") as sparse:
        sparse.truncate(2 * 10**9)
    with zipfile.ZipFile(directory / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", b"[" * 11 * 10**6)
    doubling = [f"&a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 40)]
    (directory / "aliases.yaml").write_text(f"min_area: [&a0 x, {', '.join(doubling)}]")
    return directory


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run huge.png --out out", "each side must be 1 to 8192 pixels"),
        ("run cup.png --out out --mask huge.png", "each side must be 1 to 8192 pixels"),
        ("run cup.png --out out --profile huge", "limit of 1 MB"),
        ("run cup.png --out out --profile aliases.yaml", "with its aliases expanded"),
        ("run cup.png --out out --set max_obj_num=256", "from 1 to 255"),
        ("run cup.png --out out" + " --point 5,5" * 33, "raise max_obj_num"),
        ("eval bag cup.png --truth huge", "limit of 100 MB"),
        ("classes import huge", "limit of 1000 MB"),
        ("classes import packed.zip", "limit of 10 MB"),
        (f"teach {'x' * 101} cup.png", "the limit is 100"),
    ],
    ids=lambda value: value[:40],
)
def test_input_past_a_limit_is_refused_before_it_is_read(oversized, command, cause):
    result = subprocess.run(
        [sys.executable, "-m", "sals_ros.cli.main", *command.split()],
        cwd=oversized,
        env=os.environ | {"OMP_NUM_THREADS": "1"},  # each thread of BLAS reserves memory
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES)),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 1, result.stderr
    assert cause in result.stderr, result.stderr
    assert result.stderr.count("\n") == 1, result.stderr


def test_a_video_or_an_export_that_cannot_be_written_is_an_error(sals, tmp_path):
    rng = np.random.default_rng(0)
    for step in range(6):
        save_image(tmp_path / f"clip/{step}.png", rng.permutation(render_scene()[0]))
    sals("teach", "gravel", "clip")
    sals("run", "clip", "--out", "out", "--set", "mode=prompt")
    with limit_file_size(30_000):
        video_error = sals("run", "clip", "--out", "out", "--set", "mode=prompt", status=1)
        export_error = sals("classes", "export", "all.zip", status=1)
    assert "overlay.mp4 could not be written" in video_error
    assert "all.zip could not be written" in export_error
    sals("classes", "export", "all.zip")
    assert zipfile.ZipFile(io.BytesIO((tmp_path / "all.zip").read_bytes())).testzip() is None


def test_a_model_that_cannot_be_cached_leaves_no_partial_entry(tmp_path, monkeypatch):
    pytest.importorskip("openvino", reason="needs OpenVINO")

    class Layer(torch.nn.Linear):
        def forward(self, x):
            return (super().forward(x),)

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    layer = Layer(300, 300)
    ones = np.ones((1, 300), np.float32)
    network = Network("layer", (), lambda: layer, lambda: [(ones,)], quantize=False)
    with limit_file_size(100_000), pytest.raises(SalsError, match="could not be written"):
        Backend("cpu", "int8").load(network)
    actual = Backend("cpu", "int8").load(network)(ones)[0]
    np.testing.assert_allclose(actual, layer(torch.tensor(ones))[0].detach(), atol=1e-4)


def test_track_ids_keep_increasing_on_a_full_disk_and_after_a_damaged_state_file(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with limit_file_size(0):
        ids = list(islice(generate_persistent_ids(), 3000))
    assert ids == sorted(set(ids))
    (tmp_path / "sals_ros/next_track_id").write_bytes(bytes(13))  # as a power cut may leave it
    assert next(generate_persistent_ids()) < next(generate_persistent_ids())
