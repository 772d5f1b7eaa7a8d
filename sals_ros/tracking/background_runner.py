"""Running the networks beside a live stream, which waits for them only if they are faster than its frames."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait

MAX_WAIT_FRACTION = 0.5  # of the interval between two frames
MAX_WAIT_SECONDS = 3.0  # for the first frame, or one after a pause, which may be the only one


class BackgroundRunner:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._future: Future[None] | None = None
        self._network_seconds = 0.0  # of the latest job that ran a network
        self._last_frame_time = -math.inf

    def submit_job(self, job: Callable[[], bool]) -> None:
        """Call once a frame. Start `job`, which returns whether it ran a network, unless the previous one is running.

        An exception of the previous job is raised here.
        """
        now = time.monotonic()
        timeout = min(MAX_WAIT_FRACTION * (now - self._last_frame_time), MAX_WAIT_SECONDS)
        self._last_frame_time = now
        if self._future and not self._future.done():
            return
        previous, self._future = self._future, None
        if previous:
            previous.result()
        is_fast = self._network_seconds < timeout
        self._future = self._executor.submit(self._run_job, job)
        if is_fast:
            wait([self._future], timeout)

    def _run_job(self, job: Callable[[], bool]) -> None:
        start_time = time.monotonic()
        if job():
            self._network_seconds = time.monotonic() - start_time
