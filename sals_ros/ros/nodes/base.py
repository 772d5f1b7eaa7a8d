"""The base class of the lifecycle nodes: worker thread, services with error messages, and diagnostics."""

import logging
import os
import signal
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, ClassVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup, ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.task import Future

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import SettingsGroup
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.ros.nodes.diagnostics import NodeDiagnostics
from sals_ros.ros.nodes.parameters import declare_parameters
from sals_ros.ros.nodes.worker import Worker
from sals_ros.ros.transport.middleware import prepare_transport

LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SERVICE_QOS = QoSProfile(depth=1000)  # the default depth of 10 drops a burst of requests without a response
STEADY_CLOCK = Clock(clock_type=ClockType.STEADY_TIME)  # timers must run while simulated time is paused
DIAGNOSTICS_PERIOD_SECONDS = 1.0
MAX_PENDING_REQUESTS = 64
SUCCESS = TransitionCallbackReturn.SUCCESS
FAILURE = TransitionCallbackReturn.FAILURE


class SalsNode(LifecycleNode):
    """A lifecycle node that processes only its newest input, on a worker thread.

    Publishers, subscriptions, timers and services that are added through this class are destroyed on deactivation.
    """

    NAME: ClassVar[str]
    NICENESS: ClassVar[int] = 0  # slower stages have higher values, so that they do not delay the terrain
    # Only raw images justify shared memory, whose ports do not survive a kill.
    RECEIVES_RAW_IMAGES: ClassVar[bool] = False
    SETTINGS: ClassVar[type[SettingsGroup]] = SettingsGroup
    # The descriptions of the string parameters that are not settings, by name.
    STRING_PARAMETERS: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        super().__init__(self.NAME, automatically_declare_parameters_from_overrides=True)
        self.settings, self.string_parameters = declare_parameters(self, self.SETTINGS, self.STRING_PARAMETERS)
        self.diagnostics = NodeDiagnostics()
        self.configured_resources = ExitStack()  # closed on cleanup
        self.active_resources = ExitStack()  # closed on deactivation
        self._is_active = False
        self._pending_request_count = 0
        self._transition_error: Exception | None = None
        self._service_thread = ThreadPoolExecutor(1)
        self._slow_service_thread = ThreadPoolExecutor(1)
        self._diagnostics_publisher = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(DIAGNOSTICS_PERIOD_SECONDS, self._publish_diagnostics, clock=STEADY_CLOCK)

    @classmethod
    def main(cls) -> None:
        """Configure, activate and spin the node until it is interrupted."""
        logging.basicConfig(format=f"[{cls.NAME}] %(message)s")
        logging.getLogger("sals_ros").setLevel(logging.INFO)
        with prepare_transport(cls.RECEIVES_RAW_IMAGES):
            rclpy.init()
            node = cls()
            # Only threads that start from here on inherit it. DDS's must stay prompt, or frames are lost.
            os.nice(cls.NICENESS)
            try:
                if node.trigger_configure() != SUCCESS or node.trigger_activate() != SUCCESS:
                    raise node._transition_error or SalsError("a lifecycle transition failed")
                rclpy.spin(node)
            except Exception:
                if rclpy.ok():  # otherwise a signal shut the context down during a call
                    raise
            finally:
                # One Ctrl-C delivers SIGINT twice: from the terminal and from launch.
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                node.on_shutdown(None)
                node.destroy_node()
                rclpy.try_shutdown()

    def configure(self) -> None:
        """Load models and files. Raise `SalsError` for an invalid configuration."""

    def activate(self) -> None:
        """Create the topics, timers and services."""
        raise NotImplementedError

    def process_input(self, item: Any) -> Any:
        """Process one input on the worker thread. Return the header of the published output, or None."""
        raise NotImplementedError

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._run_transition(self.configure, self.configured_resources)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._run_transition(self._start_processing, self.active_resources)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._is_active = False
        self.active_resources.close()
        return SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.configured_resources.close()
        return SUCCESS

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def add_publisher(self, message_type: type, topic: str, qos: Any = 5) -> Any:
        publisher = self.create_publisher(message_type, topic, qos)
        self.active_resources.callback(self.destroy_publisher, publisher)
        return publisher

    def add_subscription(self, message_type: type, topic: str, callback: Callable[[Any], None], qos: Any = 1) -> None:
        subscription = self.create_subscription(message_type, topic, callback, qos)
        self.active_resources.callback(self.destroy_subscription, subscription)

    def add_timer(self, period_seconds: float, callback: Callable[[], None], is_blocking: bool = False) -> None:
        """Add a timer. A blocking callback runs on the slow services' thread, and delays no subscription."""

        async def run_blocking_callback() -> None:
            await self._run_on_service_thread(callback, is_slow=True)

        timer_callback = run_blocking_callback if is_blocking else callback
        timer = self.create_timer(period_seconds, timer_callback, MutuallyExclusiveCallbackGroup(), STEADY_CLOCK)
        self.active_resources.callback(self.destroy_timer, timer)

    def add_service(
        self, service_type: type, name: str, handler: Callable[[Any, Any], str], is_slow: bool = False
    ) -> None:
        """Add a service. `handler(request, response)` returns the response's message or raises `SalsError`.

        Slow services, such as those that run a model, share a second thread, so that the others never wait for them.
        """

        async def handle_request(request: Any, response: Any) -> Any:
            self._pending_request_count += 1
            try:
                if self._pending_request_count > MAX_PENDING_REQUESTS:
                    raise SalsError(f"{MAX_PENDING_REQUESTS} requests are waiting already; retry when they complete")
                response.message = await self._run_on_service_thread(lambda: handler(request, response), is_slow)
                response.success = True
            except SalsError as error:
                response.message = str(error)
            finally:
                self._pending_request_count -= 1
            return response

        service = self.create_service(
            service_type, name, handle_request, qos_profile=SERVICE_QOS, callback_group=ReentrantCallbackGroup()
        )
        self.active_resources.callback(self.destroy_service, service)

    def submit_input(self, item: Any, source: str = "") -> None:
        """Queue an input for the worker thread, replacing an unprocessed one from the same `source`."""
        self.diagnostics.input_rate.record_event()
        self.diagnostics.counters["dropped"] += self.worker.submit_input(item, source)

    def warn_once(self, counter_name: str, message: str, count: int = 1) -> None:
        """Add `count` to a diagnostics counter, and log `message` on its first occurrence."""
        if self.diagnostics.record_fault(counter_name, message, count):
            self.get_logger().warning(message)

    def _start_processing(self) -> None:
        self.worker = Worker(self._run_input, self._exit_on_error)
        self.activate()
        self.active_resources.callback(self.worker.stop)
        self.active_resources.callback(self._drain_service_threads)
        self._is_active = True
        self.get_logger().info(f"running on {self.diagnostics.device}")

    def _drain_service_threads(self) -> None:
        for thread in (self._service_thread, self._slow_service_thread):
            thread.submit(lambda: None).result()

    async def _run_on_service_thread(self, job: Callable[[], Any], is_slow: bool) -> Any:
        """Await `job` without blocking the executor. rclpy's multi-threaded executor would busy-wait on one core."""
        executor = self.executor
        completion = Future(executor=executor)
        job_future = (self._slow_service_thread if is_slow else self._service_thread).submit(job)

        def signal_completion(_: Any) -> None:
            completion.set_result(None)
            executor.wake()

        job_future.add_done_callback(signal_completion)
        await completion
        return job_future.result()

    def _run_input(self, item: Any) -> None:
        try:
            header = self.process_input(item)
        except SalsError as error:
            self.warn_once("broken", f"skipping a frame: {error}")
            return
        if header is not None:
            self.diagnostics.output_rate.record_event()
            age_nanoseconds = self.get_clock().now().nanoseconds - to_nanoseconds(header.stamp)
            self.diagnostics.frame_age_seconds = age_nanoseconds / 1e9

    def _exit_on_error(self, error: BaseException) -> None:
        """Exit the process, so that a node in an undefined state is respawned."""
        if rclpy.ok():
            traceback.print_exception(error)
            os._exit(1)

    def _run_transition(self, transition: Callable[[], None], resources: ExitStack) -> TransitionCallbackReturn:
        try:
            transition()
        except Exception as error:  # rclpy would discard it
            self._transition_error = error
            if self.executor:
                self.get_logger().error(str(error))
            resources.close()
            return FAILURE
        return SUCCESS

    def _publish_diagnostics(self) -> None:
        status = self.diagnostics.build_status(self.get_fully_qualified_name(), self._is_active)
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics_publisher.publish(message)
