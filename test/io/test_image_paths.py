"""Image formats and directory listing."""

import numpy as np
import pytest
from PIL import ExifTags, Image

from sals_ros.io.image_paths import list_images, read_image


@pytest.mark.parametrize("suffix", ["HEIC", "avif", "JFIF", "webp", "png"])
def test_image_formats_are_listed_and_read_upright(tmp_path, suffix):
    stored = np.zeros((64, 96, 3), np.uint8)
    stored[:32, :48, 0] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(stored).save(tmp_path / f"a.{suffix}", exif=exif.tobytes())
    (path,) = list_images(tmp_path)
    assert np.abs(read_image(path).astype(int) - np.rot90(stored, -1)).mean() < 5


def test_symlinked_directories_are_listed_once(tmp_path):
    for name in ("root", "target"):
        (tmp_path / name).mkdir()
    (tmp_path / "target/a.png").touch()
    (tmp_path / "root/link").symlink_to("../target")
    (tmp_path / "target/cycle").symlink_to("../root")
    assert list_images(tmp_path / "root", recursive=True) == [tmp_path / "root/link/a.png"]


def test_unsupported_image_format_is_reported(tmp_path, caplog):
    (tmp_path / "a.DNG").touch()
    list_images(tmp_path)
    assert "a.DNG" in caplog.text
