"""Reading one topic of a bag in step with another, in bounded memory."""

from collections import deque
from collections.abc import Iterator

from sals_ros.core.errors import SalsError
from sals_ros.io.bags.reader import Bag, BagMessage

LOOKAHEAD_NS = 1_000_000_000  # the longest that a message may be recorded after the frame that it belongs to
HISTORY_LENGTH = 4


class TopicCursor:
    """Advances by recording time, which stays monotonic when header stamps jump or are corrupt."""

    def __init__(self, bag: Bag, topic: str) -> None:
        self._entries = (entry for entry in bag.read_entries(topic) if entry.message is not None)
        self._next_entry = next(self._entries, None)
        self._history: deque[BagMessage] = deque(maxlen=HISTORY_LENGTH)

    def read_until(self, record_time: int) -> Iterator[BagMessage]:
        """Yield the unread messages that were recorded up to `LOOKAHEAD_NS` after `record_time`."""
        while (entry := self._next_entry) and entry.record_time <= record_time + LOOKAHEAD_NS:
            self._next_entry = next(self._entries, None)
            yield entry

    def find_nearest(self, stamp: int, record_time: int) -> BagMessage:
        """Return the message nearest to `stamp`, for a frame that was recorded at `record_time`."""
        entries = self.read_until(record_time)
        while not (self._history and 0 <= self._history[-1].stamp - stamp < LOOKAHEAD_NS):
            if (entry := next(entries, None)) is None:
                break
            self._history.append(entry)
        nearest = min(reversed(self._history), key=lambda entry: abs(entry.stamp - stamp), default=self._next_entry)
        if nearest is None:
            raise SalsError("every message is damaged")
        return nearest
