"""A node's rates, counters and warnings, as a REP 107 status."""

import time
from collections import Counter, deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

WINDOW_SECONDS = 3.0  # over which rates are averaged, and for which a fault is reported
MAX_WARNING_COUNT = 100


class RateMeter:
    def __init__(self) -> None:
        self._event_times: deque[float] = deque(maxlen=1000)

    def record_event(self) -> None:
        self._event_times.append(time.monotonic())

    def compute_rate(self) -> float:
        """Return the events per second over the last `WINDOW_SECONDS`."""
        start_time = time.monotonic() - WINDOW_SECONDS
        return sum(event_time > start_time for event_time in list(self._event_times)) / WINDOW_SECONDS


class NodeDiagnostics:
    def __init__(self) -> None:
        self.device = "cpu"
        self.warnings_by_source: dict[str, str] = {}  # persistent conditions, such as a camera timeout, by source
        self.counters = Counter({"dropped": 0, "broken": 0, "lost in transport": 0})
        self.frame_age_seconds = float("nan")  # from the camera's stamp to the last output
        self.input_rate = RateMeter()
        self.output_rate = RateMeter()
        self._last_fault = (-WINDOW_SECONDS, "")  # (monotonic time, message), replaced atomically
        self._warning_keys: set[str] = set()

    def record_fault(self, counter_name: str, message: str, count: int = 1) -> bool:
        """Count a fault and return whether it is new. Messages that differ only in their digits are the same fault."""
        self.counters[counter_name] += count
        self._last_fault = (time.monotonic(), message)
        key = "".join(character for character in message if not character.isdigit())
        if key in self._warning_keys or len(self._warning_keys) >= MAX_WARNING_COUNT:
            return False
        self._warning_keys.add(key)
        return True

    def build_status(self, node_name: str, is_active: bool) -> DiagnosticStatus:
        warnings = list(self.warnings_by_source.values())
        fault_time, fault_message = self._last_fault
        if time.monotonic() - fault_time < WINDOW_SECONDS:
            warnings.append(fault_message)
        summary = "; ".join(filter(None, warnings)) if is_active else "not active"
        values = {
            "rate in (Hz)": f"{self.input_rate.compute_rate():.1f}",
            "rate out (Hz)": f"{self.output_rate.compute_rate():.1f}",
            **self.counters,
            "frame age (s)": f"{self.frame_age_seconds:.3f}",
            "device": self.device,
        }
        return DiagnosticStatus(
            level=DiagnosticStatus.WARN if summary else DiagnosticStatus.OK,
            name=node_name,
            message=summary or "running",
            hardware_id=self.device,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
