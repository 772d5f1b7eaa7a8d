import subprocess
import sys

import pytest

from sals_ros.runtime.backend import Backend

PIPELINE_SCRIPT = """
import sys
import numpy as np
from sals_ros.core.frame import Frame

socket_events = []

def record_socket_event(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        socket_events.append(event)

sys.addaudithook(record_socket_event)

from sals_ros.core.settings import load_settings
from sals_ros.pipeline import Pipeline

Pipeline(load_settings(store=sys.argv[1])).process(Frame(np.zeros((48, 64, 3), np.uint8), 0))
print(socket_events, [name for name in ("torch", "openvino_telemetry", "rclpy") if sys.modules.get(name)])
"""


@pytest.mark.slow
def test_pipeline_with_cached_models_uses_no_network_telemetry_or_torch(settings):
    if Backend.select(settings).precision != "int8":
        pytest.skip("needs the OpenVINO backend")
    command = [sys.executable, "-c", PIPELINE_SCRIPT, settings.store]
    subprocess.run(command, capture_output=True)  # converts any model that is not cached yet
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[] []\n"
