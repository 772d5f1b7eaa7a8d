from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenes import load_photo

from sals_ros.core.errors import SalsError
from sals_ros.io.depth import convert_to_meters
from sals_ros.io.message_decoding import decode_frame, decode_pixels

RGB = cv2.GaussianBlur(load_photo("astronaut"), (0, 0), 2)[:240, :320]
GREY = cv2.cvtColor(RGB, cv2.COLOR_RGB2GRAY)
HEADER = SimpleNamespace(stamp=SimpleNamespace(sec=3, nanosec=4), frame_id="camera")


def build_raw_message(pixels, encoding, padding=0, big_endian=False, height=None):
    rows = pixels.astype(pixels.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    size = {"height": height or len(pixels), "width": pixels.shape[1], "step": rows.shape[1]}
    return SimpleNamespace(header=HEADER, encoding=encoding, is_bigendian=big_endian, data=rows.tobytes(), **size)


def build_compressed_message(pixels, image_format, suffix=".png", prefix=b""):
    return SimpleNamespace(header=HEADER, format=image_format, data=prefix + cv2.imencode(suffix, pixels)[1].tobytes())


def build_bayer_image(pattern):
    pixels = np.empty_like(GREY)
    for index, channel in enumerate(pattern):
        pixels[index // 2 :: 2, index % 2 :: 2] = RGB[index // 2 :: 2, index % 2 :: 2, "rgb".index(channel)]
    return pixels


def build_nv_image(order):
    luma, chroma = np.split(cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420), [240])
    return np.vstack([luma, chroma.reshape(2, -1)[::order].T.reshape(120, 320)])


PIXELS_BY_ENCODING = {
    "rgb8": RGB,
    "bgr8": RGB[..., ::-1],
    "8UC3": RGB[..., ::-1],
    "rgba8": cv2.cvtColor(RGB, cv2.COLOR_RGB2RGBA),
    "bgra8": cv2.cvtColor(RGB, cv2.COLOR_RGB2BGRA),
    "rgb16": RGB.astype(np.uint16) * 257,
    "bgr16": RGB[..., ::-1].astype(np.uint16) * 16,  # a 12-bit camera
    "yuv422": cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_UYVY),
    "yuv422_yuy2": cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_YUY2),
    "nv12": build_nv_image(1),
    "nv21": build_nv_image(-1),
    **{f"bayer_{pattern}8": build_bayer_image(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
    "bayer_rggb16": build_bayer_image("rggb").astype(np.uint16) * 257,
}


def compute_mean_error(message, expected):
    return np.abs(decode_frame(message).image.astype(int) - expected).mean()


@pytest.mark.parametrize("encoding", PIXELS_BY_ENCODING)
@pytest.mark.parametrize(("padding", "big_endian"), [(0, False), (8, True)])
def test_one_scene_is_the_same_in_every_encoding(encoding, padding, big_endian):
    assert compute_mean_error(build_raw_message(PIXELS_BY_ENCODING[encoding], encoding, padding, big_endian), RGB) < 1.5


def test_nv12_whose_height_leaves_out_the_chroma_rows():
    assert compute_mean_error(build_raw_message(build_nv_image(1), "nv12", height=240), RGB) < 1.5


@pytest.mark.parametrize(
    "message",
    [
        build_compressed_message(RGB[..., ::-1], "rgb8; jpeg compressed bgr8", ".jpg"),
        build_compressed_message(RGB[..., ::-1], "jpg", ".jpg"),
        build_compressed_message(RGB, "rgb8; png compressed rgb8"),
        build_compressed_message(RGB[..., ::-1].astype(np.uint16) * 257, "bgr16; png compressed bgr16"),
        build_compressed_message(RGB, "rgb8; tiff compressed ", ".tiff"),
        build_compressed_message(RGB[..., ::-1], "bgr8; tiff compressed ", ".tiff"),
        build_compressed_message(build_bayer_image("grbg"), "bayer_grbg8; png compressed "),
    ],
)
def test_compressed_colour(message):
    assert compute_mean_error(message, RGB) < 1.5
    assert decode_frame(message).stamp == 3_000_000_004


def test_a_bayer_image_converted_to_grey_is_not_demosaiced():
    assert (
        compute_mean_error(build_compressed_message(GREY, "bayer_rggb8; jpeg compressed mono8"), GREY[..., None]) == 0
    )


def test_a_narrow_band_of_16_bits_is_spread_over_the_grey_scale():
    thermal = GREY.astype(np.uint16) * 2 + 29000
    for message in (
        build_raw_message(thermal, "mono16"),
        build_raw_message(thermal, "16UC1"),
        build_compressed_message(thermal, "16UC1; png compressed "),
    ):
        image = decode_frame(message).image[..., 0]
        assert np.ptp(image) == 255
        assert np.corrcoef(image.ravel(), GREY.ravel())[0, 1] > 0.999


def test_compressed_depth_keeps_its_values():
    millimeters = np.array([[0, 700], [1234, 9000]], np.uint16)
    assert np.array_equal(
        decode_pixels(build_compressed_message(millimeters, "16UC1; compressedDepth", prefix=bytes(12)))[0], millimeters
    )
    header = bytes(4) + np.array([10100, -1009], "<f4").tobytes()
    inverse = np.array([[0, 10100 / 2 - 1009]], np.uint16)
    meters = decode_pixels(build_compressed_message(inverse, "32FC1; compressedDepth png", prefix=header))[0]
    np.testing.assert_allclose(meters, [[np.nan, 2]])


@given(
    arrays(np.uint16, (3, 4), elements=st.just(0) | st.integers(200, 9000)),
    st.sampled_from([0, np.nan, np.inf, -np.inf]),
)
def test_depth_is_the_same_in_every_coding_and_with_any_kind_of_hole(millimeters, hole):
    expected = np.where(millimeters, millimeters / 1000, np.nan)
    inverse = np.nan_to_num(np.rint(10100 / expected - 1009)).astype(np.uint16)
    for message in (
        build_raw_message(millimeters, "16UC1"),
        build_raw_message(np.where(millimeters, expected, hole).astype(np.float32), "32FC1"),
        build_compressed_message(millimeters, "16UC1; compressedDepth png", prefix=bytes(12)),
        build_compressed_message(
            inverse, "32FC1; compressedDepth png", prefix=np.array([0, 10100, -1009], "<f4").tobytes()
        ),
    ):
        np.testing.assert_allclose(convert_to_meters(decode_pixels(message)[0]), expected, rtol=1e-3)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 7), st.booleans(), st.sampled_from(["16UC1", "32FC1"]))
def test_values_survive_any_padding_and_byte_order(height, width, padding, big_endian, encoding):
    pixels = (np.arange(height * width).reshape(height, width) * 701).astype("u2" if encoding == "16UC1" else "f4")
    assert np.array_equal(decode_pixels(build_raw_message(pixels, encoding, padding, big_endian))[0], pixels)


@given(
    st.sampled_from([*PIXELS_BY_ENCODING, "", "8UC2", "8UC0", "32FC1", "64FC3", "mono8"]),
    st.lists(st.integers(0, 9), min_size=3, max_size=3),
    st.binary(max_size=300),
)
def test_any_message_gives_an_image_or_an_error(encoding, sizes, content):
    fields = dict(zip(("height", "width", "step"), sizes, strict=True))
    try:
        image = decode_frame(
            SimpleNamespace(header=HEADER, encoding=encoding, is_bigendian=0, data=content, **fields)
        ).image
    except SalsError as error:
        assert "\n" not in str(error)
    else:
        assert image.dtype == np.uint8
        assert image.shape[1:] == (fields["width"], 3)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (build_raw_message(RGB, "nonsense"), "encoding 'nonsense'"),
        (build_raw_message(RGB, "rgb8", height=241), "needs 231360 bytes, but has 230400"),
        (build_raw_message(RGB, "rgb8", height=10**6), "1 to 8192 pixels"),
        (build_compressed_message(np.zeros((9000, 8), np.uint8), "png"), "1 to 8192 pixels"),
        (SimpleNamespace(format="jpeg", data=b""), "not a JPEG"),
        (SimpleNamespace(format="png", data=build_compressed_message(RGB, "png").data[:900]), "cut short"),
    ],
)
def test_invalid_messages_are_refused_with_the_cause(message, cause):
    with pytest.raises(SalsError, match=cause):
        decode_frame(message)
