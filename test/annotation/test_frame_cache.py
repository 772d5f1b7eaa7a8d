import numpy as np
import pytest
from scenes import save_image

from sals_ros.annotation import frame_cache
from sals_ros.core.errors import SalsError
from sals_ros.io.recording import open_recording


@pytest.mark.parametrize("max_bytes", [1, 1000])
def test_frames_are_read_in_any_order_around_damaged_and_missing_ones(tmp_path, monkeypatch, max_bytes):
    monkeypatch.setattr(frame_cache, "MAX_CACHED_BYTES", max_bytes)
    for index in range(6):
        save_image(tmp_path / f"{index}.png", np.full((2, 2, 3), index, np.uint8))
    (tmp_path / "2.png").write_text("damaged")
    frames = frame_cache.FrameCache(open_recording(tmp_path))
    for index, cause in ((2, "damaged"), (6, "past the last frame")):
        with pytest.raises(SalsError, match=cause):
            frames.read_frame(index)
    indices = [4, 3, 5, 0, 1, 5]
    assert [frames.read_frame(index).image.max() for index in indices] == indices
