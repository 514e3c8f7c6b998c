"""Progress reporting through a callback. The library itself prints nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_callback: ContextVar[Callable[[str], None] | None] = ContextVar("progress_callback", default=None)


def report_progress(message: str) -> None:
    """Pass a short description of the driver's current step to the callback, if one is set."""
    if callback := _callback.get():
        callback(message)


@contextmanager
def use_progress_callback(callback: Callable[[str], None]) -> Iterator[None]:
    with _callback.set(callback):
        yield
