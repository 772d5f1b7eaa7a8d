"""The age of live frames, whether or not their stamps are on the receiver's clock."""

import math

from sals_ros.core.stamps import REORDER_TOLERANCE_NS

MAX_SHARED_CLOCK_AGE_SECONDS = 3600.0  # an older stamp is on another clock, such as a bag's or the camera's
MAX_CLOCK_DRIFT = 1e-3  # seconds per second
RESTART_TOLERANCE_SECONDS = 1.0  # a looping bag returns to within this of its first stamp
FORWARD_JUMP_SECONDS = 3.0


class FrameAgeEstimator:
    """On another clock, a frame's age is its delay beyond the least delay since that clock's stream started.

    A frozen camera, or one that falls behind, therefore ages whatever its stamps are, and a replayed bag does not.
    """

    def __init__(self) -> None:
        self._first_seconds = math.inf  # the stamp that started the stream
        self._min_delay = math.inf  # arrival time minus stamp
        self._last_arrival_time = 0.0
        self._last_stamp: int | None = None

    def is_repeated(self, stamp: int) -> bool:
        """Return whether `stamp` repeats the previous frame's, or precedes it by too little to be a jump."""
        return self._last_stamp is not None and 0 <= self._last_stamp - stamp <= REORDER_TOLERANCE_NS

    def estimate_age(self, stamp: int, arrival_time: float, clock_age: float, is_clock_shared: bool = False) -> float:
        """Record a frame and return its age in seconds on arrival; infinite for the first frame on another clock.

        `arrival_time` is on a monotonic clock, and `clock_age` is the receiver's clock minus the stamp at that time.
        `is_clock_shared` says that the two clocks are the same at any `clock_age`, as under simulated time.
        """
        seconds = stamp / 1e9
        delay = arrival_time - seconds
        is_backward = self._last_stamp is None or stamp < self._last_stamp
        is_restart = is_backward and seconds <= self._first_seconds + RESTART_TOLERANCE_SECONDS
        is_new_stream = is_restart or delay < self._min_delay - FORWARD_JUMP_SECONDS
        if is_new_stream:
            self._first_seconds = seconds
            self._min_delay = delay
        self._min_delay = min(delay, self._min_delay + MAX_CLOCK_DRIFT * (arrival_time - self._last_arrival_time))
        self._last_arrival_time = arrival_time
        self._last_stamp = stamp
        is_shared = is_clock_shared or clock_age < MAX_SHARED_CLOCK_AGE_SECONDS
        if is_shared and clock_age >= -REORDER_TOLERANCE_NS / 1e9:
            return max(clock_age, 0.0)
        return math.inf if is_new_stream else delay - self._min_delay
