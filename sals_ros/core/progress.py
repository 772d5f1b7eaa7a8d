"""The callback through which long-running library functions report progress."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], description: str, /, total: int | None = None) -> Iterable[T]: ...


def no_progress[T](items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    return items
