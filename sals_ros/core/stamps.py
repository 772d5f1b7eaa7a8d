"""Detection of time jumps in a stream of stamps that may contain isolated outliers."""

from collections import deque

REORDER_TOLERANCE_NS = 100_000_000
DEFAULT_PERIOD_NS = 1e9 / 30
MAX_CLOCK_STEP_NS = 1e9


class StampMonitor:
    def __init__(self) -> None:
        self._stamps: deque[int] = deque(maxlen=4)
        self.elapsed_seconds = 0.0  # monotonic; advances even if the stamps do not

    def detect_restart(self, stamp: int) -> bool:
        """Record `stamp` and return whether it confirms a backward jump, such as a looping bag.

        One early or late stamp is an outlier, so a jump is reported at its second stamp.
        """
        if self._stamps:
            self.elapsed_seconds += self._estimate_step(stamp) / 1e9
        self._stamps.append(stamp)
        if len(self._stamps) < 4:
            return False
        penultimate_old, last_old, first_new, second_new = self._stamps
        return first_new < penultimate_old and max(first_new, second_new) < last_old - REORDER_TOLERANCE_NS

    def _estimate_step(self, stamp: int) -> float:
        """Return the nanoseconds since the previous frame, bounded so that an outlier cannot expire timeouts."""
        previous = list(self._stamps)[-2:]
        step = stamp - max(previous)
        if step <= 0:
            return DEFAULT_PERIOD_NS
        return min(step, max(MAX_CLOCK_STEP_NS, previous[-1] - previous[0]))
