"""Runs the graph as child processes, for machines without `ros2 launch`."""

import ctypes
import importlib.util
import signal
import subprocess
import sys
import time
from collections.abc import Sequence

from sals_ros.core.errors import SalsError
from sals_ros.ros.graph import CONFIGURATION_ERROR_STATUS, RESPAWN_DELAY_SECONDS, NodeSpec

PR_SET_PDEATHSIG = 1
SHUTDOWN_TIMEOUT_SECONDS = 5


def require_ros() -> None:
    if importlib.util.find_spec("rclpy") and importlib.util.find_spec("sals_ros.msg"):
        return
    if sys.version_info >= (3, 15):
        raise SalsError(
            "this needs ROS 2, whose rclpy has no build for Python {}.{}: ".format(*sys.version_info)
            + "run `make install` in a checkout, which uses Python 3.14, or build with colcon in a sourced ROS"
        )
    raise SalsError("this needs ROS 2: source it and build the package, or run `make install` for the ROS wheels")


class Supervisor:
    """A context manager that runs the nodes. They stop on exit, and also if this process is killed."""

    def __init__(self, graph: Sequence[NodeSpec]) -> None:
        require_ros()
        self._graph = graph
        self.processes: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> "Supervisor":
        for spec in self._graph:
            self._start_node(spec)
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.send_signal(signal.SIGINT)
        for process in self.processes.values():
            try:
                process.wait(SHUTDOWN_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def respawn_exited_nodes(self) -> None:
        """Restart each node that has exited; call it periodically. Raise `SalsError` after a configuration error."""
        for spec in self._graph:
            if (status := self.processes[spec.name].poll()) == CONFIGURATION_ERROR_STATUS:
                raise SalsError(f"{spec.name} cannot start; see its error message above")
            if status is not None:
                print(f"{spec.name} exited with status {status}; restarting it", file=sys.stderr)
                time.sleep(RESPAWN_DELAY_SECONDS)
                self._start_node(spec)

    def _start_node(self, spec: NodeSpec) -> None:
        prctl = ctypes.CDLL(None).prctl
        # Not `-m`, which would let a sals_ros checkout in the working directory shadow the installed package.
        program = f"import sys; del sys.path[0]; from sals_ros.ros.nodes.__main__ import main; main('{spec.name}')"
        self.processes[spec.name] = subprocess.Popen(
            [sys.executable, "-c", program, "--ros-args", *spec.arguments],
            # The node receives SIGINT once, from the supervisor. In a session of its own, its niceness would not count.
            process_group=0,
            preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
        )
