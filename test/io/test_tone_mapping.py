"""The 8-bit mapping of a stream with more than 8 bits per sample."""

import numpy as np
import pytest

from sals_ros.io.message_decoding import FrameDecoder, to_rgb
from sals_ros.segmentation.drmn.color_input import reduce_color_depth

RANDOM = np.random.default_rng(0)
THERMAL = RANDOM.integers(29000, 29400, (60, 80), np.uint16)
COLOR_12_BIT = RANDOM.integers(0, 4096, (60, 80, 3), np.uint16)
STREAMS = {
    "mono16": THERMAL,
    "16SC1": THERMAL.astype(np.int16),
    "32FC1": THERMAL.astype(np.float32) / 100,
    "rgb16": COLOR_12_BIT // 4,
    "bayer_rggb16": COLOR_12_BIT[..., 0] // 4,
}


def convert_sequence(frames, encoding):
    decoder = FrameDecoder()
    return [decoder.to_rgb(frame, encoding) for frame in frames]


@pytest.mark.parametrize("encoding", STREAMS)
def test_a_hot_or_bright_object_does_not_change_other_pixels(encoding):
    with_object = STREAMS[encoding].copy()
    with_object[:20, :40] = 32000
    before, after = convert_sequence([STREAMS[encoding], with_object], encoding)
    np.testing.assert_array_equal(after[22:], before[22:])
    assert after[:18, :38].min() == 255


@pytest.mark.parametrize("encoding", STREAMS)
@pytest.mark.parametrize("value", [0, 29200])
def test_a_blank_first_frame_does_not_set_the_range(encoding, value):
    scene = STREAMS[encoding]
    images = convert_sequence([np.full_like(scene, value), scene], encoding)
    np.testing.assert_array_equal(images[1], to_rgb(scene, encoding))


@pytest.mark.parametrize("first_frame", [THERMAL + 5000, THERMAL - 300, THERMAL % 4 + 29200, THERMAL % 400 * 150])
def test_a_scene_change_sets_a_new_range(first_frame):
    images = convert_sequence([first_frame, THERMAL], "mono16")
    np.testing.assert_array_equal(images[1], to_rgb(THERMAL, "mono16"))


@pytest.mark.parametrize("shutter", [THERMAL * 0, THERMAL % 4 + 29200, THERMAL % 4 + 31000])
def test_the_range_is_restored_after_a_closed_shutter(shutter):
    images = convert_sequence([THERMAL, THERMAL + 50, shutter, shutter, THERMAL + 50], "mono16")
    np.testing.assert_array_equal(images[4], images[1])


def test_invalid_pixels_are_black_and_do_not_affect_the_range():
    kelvin = STREAMS["32FC1"].copy()
    kelvin[:10] = np.nan
    kelvin[10:20] = np.inf
    image = to_rgb(kelvin, "32FC1")
    assert not image[:20].any()
    np.testing.assert_array_equal(image[20:], to_rgb(kelvin[20:], "32FC1"))


def test_the_bit_depth_increases_after_a_dark_first_frame():
    images = convert_sequence([COLOR_12_BIT // 32, COLOR_12_BIT], "rgb16")
    np.testing.assert_allclose(images[1], COLOR_12_BIT / 4095 * 255, atol=0.51)


def test_a_dark_color_frame_stays_dark_in_the_drmn_input():
    decoder = FrameDecoder()
    reduce_color_depth((COLOR_12_BIT, "rgb16"), decoder)
    pixels, _ = reduce_color_depth((COLOR_12_BIT // 32, "rgb16"), decoder)
    assert pixels.max() == 8


def test_temperatures_keep_their_values_in_the_drmn_input():
    pixels, _ = reduce_color_depth((THERMAL, "mono16"), FrameDecoder())
    np.testing.assert_array_equal(pixels, THERMAL)
