"""Limit BLAS to one thread during passes, because its rounding depends on the thread count."""

import sys
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


class _SingleBlasThread:
    """A reentrant, thread-safe context manager. The last exit restores the original limits."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entry_count = 0
        self._limiters: dict[bool, Any] = {}

    def __enter__(self) -> None:
        # SciPy bundles a second BLAS, which may be loaded at any time.
        has_scipy = "scipy.linalg" in sys.modules
        with self._lock:
            self._entry_count += 1
            if has_scipy not in self._limiters:
                self._limiters[has_scipy] = _get_blas_controller(has_scipy).limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            while self._limiters and not self._entry_count:
                self._limiters.popitem()[1].restore_original_limits()


@cache
def _get_blas_controller(has_scipy: bool) -> Any:
    return ThreadpoolController().select(user_api="blas")


SINGLE_BLAS_THREAD = _SingleBlasThread()
