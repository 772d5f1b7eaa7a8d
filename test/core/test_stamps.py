"""Detection of time jumps."""

import pytest

from sals_ros.core.stamps import StampMonitor

PERIOD_NS = 33_333_333


@pytest.mark.parametrize(("frame_count", "period"), [(6, PERIOD_NS), (300, PERIOD_NS), (3, 10**9)])
def test_each_loop_is_reported_once_at_its_second_frame(frame_count, period):
    monitor = StampMonitor()
    restarts = [index for index in range(3 * frame_count) if monitor.detect_restart(index % frame_count * period)]
    assert restarts == [frame_count + 1, 2 * frame_count + 1]
