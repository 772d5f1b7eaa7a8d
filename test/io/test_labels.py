"""Label images in the formats that annotation tools write."""

import struct
import zlib

import numpy as np
import pytest
from label_images import SOFT_DISC, TEXTURE, WHITE_DISC, save_pixels

from sals_ros.core.errors import SalsError
from sals_ros.io.image_paths import read_image
from sals_ros.io.labeled_images import read_examples
from sals_ros.io.labels import read_labels

IDS = np.random.default_rng(0).integers(0, 4, (16, 24), np.uint8)
ADAM7_PASSES = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def write_png(path, samples, bit_depth, color_type, interlaced=False, **chunks):
    """Write the PNG variants that Pillow cannot."""
    data = b""
    for top, left, row_step, column_step in ADAM7_PASSES if interlaced else [(0, 0, 1, 1)]:
        for row in samples[top::row_step, left::column_step].astype(int):
            bits = row.reshape(-1, 1) >> np.arange(bit_depth)[::-1] & 1
            data += b"\0" + np.packbits(bits.ravel()).tobytes()
    header = struct.pack(">IIBBBBB", samples.shape[1], samples.shape[0], bit_depth, color_type, 0, 0, interlaced)
    content = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(data), "IEND": b""}.items():
        content += struct.pack(">I", len(body)) + name.encode() + body
        content += struct.pack(">I", zlib.crc32(name.encode() + body))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("color_type", "bit_depth"),
    [(0, depth) for depth in (1, 2, 4, 8, 16)] + [(color_type, depth) for color_type in (2, 4, 6) for depth in (8, 16)],
)
def test_png_samples_are_the_ids(tmp_path, color_type, bit_depth, interlaced):
    ids = IDS % 2 if bit_depth == 1 else IDS
    channels = [ids] * (3 if color_type & 2 else 1) + [np.full(ids.shape, 2**bit_depth - 1)] * (color_type >= 4)
    path = write_png(tmp_path / "labels.png", np.dstack(channels), bit_depth, color_type, interlaced)
    np.testing.assert_array_equal(read_labels(path), ids)


@pytest.mark.parametrize("chunks", [{}, {"tRNS": b"\0"}])
@pytest.mark.parametrize("bit_depth", [2, 4, 8])
def test_color_palette_indices_are_the_ids(tmp_path, bit_depth, chunks):
    path = write_png(tmp_path / "labels.png", IDS, bit_depth, 3, PLTE=bytes(range(0, 240, 20)), **chunks)
    np.testing.assert_array_equal(read_labels(path), IDS)


def test_optimized_gray_palette_holds_the_ids(tmp_path):
    grays = np.array([7, 0, 255, 3], np.uint8)
    path = write_png(tmp_path / "labels.png", IDS, 2, 3, PLTE=grays.repeat(3).tobytes())
    np.testing.assert_array_equal(read_labels(path, 8), grays[IDS])


def test_transparent_pixels_are_unlabeled(tmp_path):
    path = save_pixels(tmp_path / "labels.png", np.dstack([np.where(IDS == 3, 0, IDS), (IDS != 3) * np.uint8(255)]))
    np.testing.assert_array_equal(read_labels(path), np.where(IDS == 3, 255, IDS))


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a.jpg", IDS, "lossy"),
        ("a.png", SOFT_DISC, "anti-aliased"),
        ("a.png", np.dstack([IDS * 0, IDS]), "alpha channel"),
        ("a.png", TEXTURE, "colours"),
    ],
)
def test_unusable_labels_are_rejected(tmp_path, name, pixels, cause):
    with pytest.raises(SalsError, match=cause):
        read_labels(save_pixels(tmp_path / name, pixels))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_and_images_follow_the_same_exif_orientation(tmp_path, orientation, suffix):
    path = save_pixels(tmp_path / f"a.{suffix}", IDS, orientation)
    np.testing.assert_array_equal(read_labels(path), read_image(path)[..., 0])


@pytest.mark.parametrize("stored", [IDS, np.rot90(IDS, -1)])
def test_labels_without_exif_are_aligned_by_size(tmp_path, stored):
    image_path = save_pixels(tmp_path / "a.jpg", IDS, 6)
    labels = read_labels(save_pixels(tmp_path / "a.png", stored), image_path=image_path)
    np.testing.assert_array_equal(labels, np.rot90(IDS, -1))


def test_labels_without_exif_are_rejected_for_an_inverted_image(tmp_path):
    with pytest.raises(SalsError, match="EXIF orientation 3"):
        read_labels(save_pixels(tmp_path / "a.png", IDS), image_path=save_pixels(tmp_path / "a.jpg", IDS, 3))


def test_0_255_labels_are_rejected(tmp_path):
    pair = (save_pixels(tmp_path / "a.png", TEXTURE), save_pixels(tmp_path / "b.png", WHITE_DISC))
    with pytest.raises(SalsError, match=r"255.*'ball'"):
        list(read_examples([pair], 2, None, ["floor", "ball"]))
