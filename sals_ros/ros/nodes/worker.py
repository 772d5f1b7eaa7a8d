"""A node's worker thread, which keeps the executor free for subscriptions and services."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from sals_ros.core.errors import SalsError


class Worker:
    """Processes only the newest input of each source, in round-robin order.

    Jobs have priority and run between inputs, so the state that they modify needs no lock.
    """

    def __init__(self, process_input: Callable[[Any], None], on_error: Callable[[BaseException], None]) -> None:
        self._process_input = process_input
        self._on_error = on_error
        self._condition = threading.Condition()
        self._pending_inputs: dict[str, Any] = {}  # by source; a replacement keeps the queue position
        self._start_times: dict[str, float] = {}  # by source, on the monotonic clock
        self._pending_jobs: deque[tuple[Callable[[], Any], Future]] = deque()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run_loop, daemon=True)
        self._thread.start()

    def submit_input(self, item: Any, source: str = "") -> bool:
        """Queue `item`. Return whether it replaced an unprocessed input from `source`."""
        with self._condition:
            is_replacement = source in self._pending_inputs
            self._pending_inputs[source] = item
            self._condition.notify()
        return is_replacement

    def defer_source(self, source: str, start_time: float) -> None:
        """Hold back the input of `source` until `start_time` on the monotonic clock. Call it on the worker thread."""
        self._start_times[source] = start_time

    def run_job[T](self, job: Callable[[], T]) -> T:
        """Run `job` on the worker thread, and return its result or raise its exception."""
        future: Future[T] = Future()
        with self._condition:
            if self._is_stopping:
                raise SalsError("the node is stopping")
            self._pending_jobs.append((job, future))
            self._condition.notify()
        return future.result()

    def stop(self) -> None:
        with self._condition:
            self._is_stopping = True
            self._condition.notify()
        self._thread.join()

    def _run_loop(self) -> None:
        while True:
            with self._condition:
                while not (self._is_stopping or self._pending_jobs):
                    delay = min(map(self._get_delay_seconds, self._pending_inputs), default=None)
                    if delay == 0:
                        break
                    self._condition.wait(delay)
                jobs = self._pending_jobs
                self._pending_jobs = deque()
                is_stopping = self._is_stopping
            for job, future in jobs:
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
            if is_stopping:
                return
            self._process_next_input()

    def _get_delay_seconds(self, source: str) -> float:
        return max(0, self._start_times.get(source, 0) - time.monotonic())

    def _process_next_input(self) -> None:
        with self._condition:
            if not (sources := [source for source in self._pending_inputs if not self._get_delay_seconds(source)]):
                return
            item = self._pending_inputs.pop(sources[0])
        try:
            self._process_input(item)
        except Exception as error:
            self._on_error(error)
