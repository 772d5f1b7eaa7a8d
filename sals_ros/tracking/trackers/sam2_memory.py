"""SAM 2.1's memory bank for one object. Its size is fixed for any track length and number of prompts."""

from collections import deque
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from sals_ros.models.sam2.networks import POINTER_COUNT, PROMPTED_AGE
from sals_ros.runtime.engine import DeviceArray, DeviceArrays, Engine

MAX_POINTER_AGE = 60  # steps; the largest in training


class MemoryEntry(NamedTuple):
    """The arrays stay on the engine's device, with a batch axis of length 1."""

    memory: DeviceArray
    pointer: DeviceArray


class MemoryBank:
    """The latest prompt and the first one, then the most recent frames, in `slot_count` slots."""

    def __init__(self, slot_count: int) -> None:
        self._slot_count = slot_count
        self._prompts: list[tuple[MemoryEntry, int]] = []  # with their steps, the first prompt first
        self._memories: deque[DeviceArray] = deque(maxlen=slot_count - 1)
        self._pointers: deque[DeviceArray] = deque(maxlen=POINTER_COUNT - 1)
        self._step = 0

    def add_prompt(self, entry: MemoryEntry) -> None:
        self._prompts[1:] = [(entry, self._step)]
        # A correction implies that the recent frames were wrong.
        self._memories.clear()
        self._pointers.clear()

    def add_frame(self, entry: MemoryEntry) -> None:
        self._memories.appendleft(entry.memory)
        self._pointers.appendleft(entry.pointer)
        self._step += 1

    def list_memories(self) -> list[tuple[DeviceArray, int]]:
        """Return (memory, age) for each slot. Repeats fill the slots that are still empty."""
        prompted = [(entry.memory, PROMPTED_AGE) for entry, _ in reversed(self._prompts)]
        recent = [(memory, age) for age, memory in enumerate(self._memories, 1)]
        return list(islice(cycle(prompted + recent), self._slot_count))

    def list_pointers(self) -> list[tuple[DeviceArray, int]]:
        """Return `POINTER_COUNT` pairs of (pointer, age), repeated in the same way."""
        prompted = [
            (entry.pointer, min(self._step - step + 1, MAX_POINTER_AGE)) for entry, step in reversed(self._prompts)
        ]
        recent = [(pointer, age) for age, pointer in enumerate(self._pointers, 1)]
        return list(islice(cycle(prompted + recent), POINTER_COUNT))


def collate_memory_banks(banks: Sequence[MemoryBank], engine: Engine) -> DeviceArrays:
    """Return the memories, memory ages, pointers and pointer ages that `MaskPropagator` takes for this batch."""

    def collate_slots(slots: list[list[tuple[DeviceArray, int]]], age_dtype: type) -> DeviceArrays:
        arrays = engine.concatenate([array for row in slots for array, _ in row])
        arrays = arrays.reshape(len(slots), -1, *arrays.shape[1:])
        return arrays, np.array([[age for _, age in row] for row in slots], age_dtype)

    return (
        *collate_slots([bank.list_memories() for bank in banks], np.int64),
        *collate_slots([bank.list_pointers() for bank in banks], np.float32),
    )
