import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from sals_ros.ros.client import reserve_domain


@pytest.mark.slow
def test_two_processes_get_different_domains():
    domain_id, _ = reserve_domain()
    program = "from sals_ros.ros.client import reserve_domain; print(reserve_domain()[0])"
    assert int(subprocess.check_output([sys.executable, "-c", program])) != domain_id
    assert reserve_domain()[0] == domain_id
