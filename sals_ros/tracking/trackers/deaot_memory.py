"""DeAOT's memory for a group of up to ten objects. Its size is bounded under any sequence of prompts and drops."""

from collections import deque
from dataclasses import dataclass

from torch import Tensor

from sals_ros.models.deaot.modules import MAX_IDENTITIES, Activations, Deaot, Memory

MAX_RECENT_FRAMES = 4  # long-term frames kept beside the prompted ones


@dataclass(eq=False)
class MemoryFrame:
    """A labelled frame. It keeps the embedding, so that its memory can be recomputed when its labels change."""

    tokens: Tensor  # hxwx256
    labels: Tensor  # HxW identities, uint8
    memory: list[Memory] | None = None

    def get_memory(self, model: Deaot) -> list[Memory]:
        if self.memory is None:
            self.memory = model.encode_prompt_memory(self.tokens, self.labels)
        return self.memory


class ObjectGroup:
    def __init__(self, model: Deaot, long_term_interval: int | None, first: MemoryFrame) -> None:
        self._model = model
        self._long_term_interval = long_term_interval
        self.identities: dict[int, int] = {}  # by track id
        self._prompted: dict[int, MemoryFrame] = {}  # each track's latest prompt
        self._recent: deque[MemoryFrame] = deque(maxlen=MAX_RECENT_FRAMES)
        self.previous = first
        self._frames_since_stored = 0

    @property
    def is_full(self) -> bool:
        return len(self.identities) == MAX_IDENTITIES

    @property
    def long_term(self) -> list[MemoryFrame]:
        return [*dict.fromkeys(self._prompted.values()), *self._recent]

    def prompt(self, track_id: int, frame: MemoryFrame, pixels: Tensor) -> None:
        """Assign the HxW bool `pixels` of `frame` to the track, and continue from that frame."""
        if track_id in self.identities:
            self._recent.clear()  # they contain the error that is being corrected
        else:
            self.identities[track_id] = min(set(range(1, MAX_IDENTITIES + 1)) - set(self.identities.values()))
        if frame in self._recent:
            self._recent.remove(frame)
        identity = self.identities[track_id]
        frame.labels = frame.labels.masked_fill(frame.labels == identity, 0).masked_fill(pixels, identity)
        frame.memory = None
        self._prompted[track_id] = self.previous = frame
        self._frames_since_stored = 0

    def drop(self, track_id: int) -> None:
        """Relabel the object as background in every memory, so that its identity can be reused."""
        identity = self.identities.pop(track_id)
        del self._prompted[track_id]
        for frame in {self.previous, *self.long_term}:
            pixels = frame.labels == identity
            # A tracked frame has read the identity from earlier ones, even where its own labels lack it.
            if pixels.any() or frame not in self._prompted.values():
                frame.labels = frame.labels.masked_fill(pixels, 0)
                frame.memory = None

    def propagate(self, tokens: Tensor) -> tuple[Tensor, list[Activations]]:
        memories = [frame.get_memory(self._model) for frame in self.long_term]
        return self._model.propagate(tokens, memories, self.previous.get_memory(self._model))

    def advance(self, frame: MemoryFrame) -> None:
        self.previous = frame
        self._frames_since_stored += 1
        if self._frames_since_stored == self._long_term_interval:
            self._recent.append(frame)
            self._frames_since_stored = 0
