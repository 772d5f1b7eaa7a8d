import os
import subprocess
import sys

import pytest

PROGRAM = """
import contextlib, sys
from sals_ros.cli.main import main
assert not {"numpy", "torch"} & sys.modules.keys(), "their thread pools would ignore the environment"
with contextlib.suppress(SystemExit):
    main()
import torch
"""


@pytest.mark.slow
def test_idle_torch_threads_of_a_command_do_not_spin():
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment["OMP_DISPLAY_ENV"] = "VERBOSE"
    command = [sys.executable, "-c", PROGRAM, "--help"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "GOMP_SPINCOUNT = '0'" in result.stderr, result.stderr
