"""Frame numbering, damaged packets and rotation in videos."""

import av
import numpy as np
import pytest

from sals_ros.io.recording import open_recording

FRAME_COUNT = 40
LEVEL_STEP = 6


def write_video(path, codec, pixel_format="yuv420p", rotation=0):
    """Write frames whose left half has the grey level `LEVEL_STEP * index`."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=48, pix_fmt=pixel_format, gop_size=10)
        if rotation:
            stream.set_display_rotation(rotation)
        for index in range(FRAME_COUNT):
            image = np.full((48, 64, 3), 255, np.uint8)
            image[:, :32] = LEVEL_STEP * index
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode(None))
    return path


def erase_packet(path, packet_index):
    with av.open(str(path)) as container:
        payload = bytes(list(container.demux(video=0))[packet_index])
    path.write_bytes(path.read_bytes().replace(payload, bytes(len(payload))))


def read_true_indices(path):
    return {index: round(frame.image[24, 8, 0] / LEVEL_STEP) for index, frame in open_recording(path)}


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "ts", "h264"])
def test_intact_video_has_every_frame(tmp_path, caplog, suffix):
    indices = read_true_indices(write_video(tmp_path / f"a.{suffix}", "libx264"))
    assert list(indices.items()) == list(enumerate(range(FRAME_COUNT)))
    assert not caplog.records


@pytest.mark.parametrize("packet_index", [0, 3, 10])
@pytest.mark.parametrize(
    ("suffix", "codec", "pixel_format"),
    [("mp4", "libx264", "yuv420p"), ("mkv", "libx264", "yuv420p"), ("avi", "mjpeg", "yuvj420p")],
)
def test_frame_numbers_survive_a_damaged_packet(tmp_path, caplog, suffix, codec, pixel_format, packet_index):
    path = write_video(tmp_path / f"a.{suffix}", codec, pixel_format)
    erase_packet(path, packet_index)
    indices = read_true_indices(path)
    assert [indices[index] for index in range(25, FRAME_COUNT)] == list(range(25, FRAME_COUNT))
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_video_rotation_is_applied(tmp_path, rotation):
    stored = open_recording(write_video(tmp_path / "a.mp4", "libx264")).read_first_frame().image
    upright = open_recording(write_video(tmp_path / "b.mp4", "libx264", rotation=rotation)).read_first_frame().image
    np.testing.assert_array_equal(upright, np.rot90(stored, rotation // 90))


@pytest.mark.slow
def test_real_video_has_every_frame_and_stamp(data):
    stamps = [frame.stamp for _, frame in open_recording(data / "demo_clips/highway.mp4")]
    assert len(stamps) == 221
    assert set(np.diff(stamps)) == {40_000_000}
