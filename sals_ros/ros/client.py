"""A client of the running graph, for consoles and scripts."""

import itertools
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import Trigger

from sals_ros import msg, srv
from sals_ros.core.errors import SalsError
from sals_ros.ros.graph import NAMESPACE
from sals_ros.ros.nodes.base import LATCHED_QOS

PRIVATE_DOMAIN_IDS = range(215, 233)
CLIENT_INDICES = itertools.count()
SERVICES = {
    "label": srv.Label,
    "reject": srv.Reject,
    "dismiss": srv.Dismiss,
    "rename": srv.Rename,
    "forget": srv.Forget,
    "set_gait": srv.SetGait,
    "thumbnail": srv.Thumbnail,
    "edit_class": srv.EditClass,
    "remove_lesson": srv.RemoveLesson,
    "move_lesson": srv.MoveLesson,
    "undo": Trigger,
    "redo": Trigger,
    "step_history": srv.StepHistory,
    "export_classes": srv.ExportClasses,
    "import_classes": srv.ImportClasses,
    "prompt": srv.Prompt,
    "drop_track": srv.DropTrack,
    "reset": Trigger,
    "set_gaze": srv.SetGaze,
    "set_mode": srv.SetMode,
    "teach": srv.Teach,
    "label_ground": srv.LabelGround,
    "find": srv.Find,
}
OPTIONAL_SERVICES = ("label_ground", "find")  # a graph need not have a locator or a finder


class WaitTimeoutError(SalsError):
    """A service did not appear or respond, or a condition did not become true, within its timeout."""


@cache
def reserve_domain() -> tuple[int, socket.socket]:
    """Return a domain id that no other process has reserved, and the socket whose name reserves it until exit."""
    reservation = socket.socket(socket.AF_UNIX)
    for domain_id in PRIVATE_DOMAIN_IDS:
        with suppress(OSError):
            reservation.bind(f"\0sals_ros_domain_{domain_id}")
            return domain_id, reservation
    raise SalsError(f"all {len(PRIVATE_DOMAIN_IDS)} private DDS domains are in use; stop another demo or benchmark")


def isolate_dds_domain() -> None:
    """Move this process, and the nodes that it starts, to a separate DDS domain that is limited to this host."""
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(reserve_domain()[0]))
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):  # it ignores the discovery range, and needs a router
        del os.environ["RMW_IMPLEMENTATION"]
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)


class GraphClient:
    """A context manager with its own node and executor thread. `objects` holds the latest results, newest last."""

    def __init__(self, namespace: str = NAMESPACE) -> None:
        self.namespace = namespace
        self._context = rclpy.Context()
        self._context.init(args=[])
        self.node = rclpy.create_node(
            f"client_{os.getpid()}_{next(CLIENT_INDICES)}", namespace=namespace, context=self._context
        )
        self.objects: deque[Any] = deque(maxlen=1000)
        self.unknowns: list[Any] = []
        self.classes: list[Any] = []
        self.has_classes = False  # whether `classes` has been received
        self.node_statuses: dict[str, tuple[float, Any]] = {}  # (monotonic arrival time, latest status), by node name
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.node.create_subscription(msg.ObjectArray, "objects", self._on_objects, 10)
        self.node.create_subscription(msg.UnknownArray, "unknowns", self._on_unknowns, LATCHED_QOS)
        self.node.create_subscription(msg.KnownClassArray, "classes", self._on_classes, LATCHED_QOS)
        self._clients = {name: self.node.create_client(service_type, name) for name, service_type in SERVICES.items()}
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._thread = threading.Thread(target=self._spin_executor, daemon=True)

    def __enter__(self) -> "GraphClient":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown()
        self._thread.join()
        self.node.destroy_node()
        with suppress(RuntimeError):  # a signal handler may have shut it down already
            self._context.shutdown()

    def _spin_executor(self) -> None:
        try:
            self._executor.spin()
        except Exception:
            if self._context.ok():  # otherwise a signal shut the context down
                raise

    def _on_objects(self, message: Any) -> None:
        self.objects.append(message)

    def _on_unknowns(self, message: Any) -> None:
        self.unknowns = message.unknowns

    def _on_classes(self, message: Any) -> None:
        self.classes = message.classes
        self.has_classes = True

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            namespace, _, node_name = status.name.rpartition("/")
            if namespace == self.namespace:
                # Replace the dictionary, since other threads iterate over it.
                self.node_statuses = self.node_statuses | {node_name: (time.monotonic(), status)}

    def are_services_ready(self) -> bool:
        """Return whether the services of the tracker and the classifier are available."""
        return all(self.is_service_ready(name) for name in SERVICES if name not in OPTIONAL_SERVICES)

    def is_service_ready(self, service: str) -> bool:
        return self._clients[service].service_is_ready()

    def call_service(self, service: str, timeout: float = 30.0, discovery_timeout: float = 30.0, **fields: Any) -> Any:
        """Return the response of `service`. Raise `SalsError` with the node's message if the request fails.

        The timeouts, in seconds, bound the wait for the response and for the discovery of the service.
        """
        return send_request(self._clients[service], SERVICES[service].Request(**fields), timeout, discovery_timeout)


def send_request(client: Any, request: Any, timeout: float, discovery_timeout: float) -> Any:
    """Return the successful response to `request`, or raise `SalsError`. It blocks, so call it off the executor."""
    wait_until(client.service_is_ready, discovery_timeout, f"{client.service_name} to appear")
    future = client.call_async(request)
    completion = threading.Event()
    future.add_done_callback(lambda _: completion.set())
    if not (future.done() or completion.wait(timeout)):
        client.remove_pending_request(future)
        raise WaitTimeoutError(f"waited {timeout:g} s for {client.service_name} to respond")
    response = future.result()
    if not response.success:
        raise SalsError(response.message)
    return response


def wait_until[T](condition: Callable[[], T], timeout_seconds: float, description: str) -> T:
    """Poll `condition` and return its first true value. Raise `SalsError` with `description` on timeout."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise WaitTimeoutError(f"waited {timeout_seconds:g} s for {description}")
        time.sleep(0.01)
    return value
