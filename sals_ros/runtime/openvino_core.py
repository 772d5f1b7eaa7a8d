"""OpenVINO, imported with telemetry disabled. Other modules import it from here."""

import sys
from pathlib import Path

# OpenVINO reports its own import, and NNCF its use, unless this module is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402

__all__ = ["CORE", "HAS_VNNI", "ov"]
CORE = ov.Core()
HAS_VNNI = "vnni" in Path("/proc/cpuinfo").read_text()
