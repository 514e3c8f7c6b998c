"""The execution context: the memory limit and the scratch directory of the current call."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, NamedTuple

from dgc.errors import InputError
from dgc.execution.memory_forecast import open_forecast
from dgc.storage.byte_sizes import parse_size
from dgc.storage.paths import Location, is_remote, resolve_location

#: The `memory` argument of a public function: bytes, a size such as "2GiB", or None.
type MemoryLimit = int | str | None


class ExecutionContext(NamedTuple):
    #: The user's limit on the resident size of each process, in bytes. None selects the default.
    memory_limit: int | None = None
    scratch_directory: Location | None = None


_DEFAULT_CONTEXT = ExecutionContext()
_context = ContextVar("execution_context", default=_DEFAULT_CONTEXT)


def get_execution_context() -> ExecutionContext:
    """Return the context of the calling thread. Tasks do not inherit the driver's context."""
    return _context.get()


@contextmanager
def use_resources(memory: MemoryLimit = None, scratch: Location | None = None) -> Iterator[None]:
    """Set the execution context for a `with` block. None keeps the enclosing context's value."""
    outer_context = _context.get()
    memory_limit = outer_context.memory_limit if memory is None else parse_size(memory)
    context = ExecutionContext(memory_limit, scratch or outer_context.scratch_directory)
    with _context.set(context), open_forecast():
        yield


def bind_resources[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Run a public function in the context set by its `memory` and `scratch` keywords."""

    @wraps(function)
    def call_in_context(*args: P.args, **kwargs: P.kwargs) -> R:
        keywords: dict[str, Any] = kwargs
        with use_resources(keywords.get("memory"), keywords.get("scratch")):
            return function(*args, **kwargs)

    return call_in_context


def get_scratch_directory() -> str | None:
    """Return the absolute URL of the context's scratch directory, or None if it has none."""
    if (scratch := _context.get().scratch_directory) is None:
        return None
    url = resolve_location(scratch)
    if not is_remote(url) and not os.path.isdir(url):
        raise InputError(f"The scratch directory {url} does not exist.")
    return url
