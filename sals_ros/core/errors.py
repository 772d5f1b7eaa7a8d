"""The user-facing exception."""

from collections.abc import Iterator
from contextlib import contextmanager


class SalsError(Exception):
    """Invalid input or configuration. The message is one line that names the cause and, if there is one, the fix."""


@contextmanager
def add_error_context(source: object) -> Iterator[None]:
    """Prefix the message of a `SalsError` raised in the block with `source`, such as a path or a topic."""
    try:
        yield
    except SalsError as error:
        raise SalsError(f"{source}: {error}") from error
