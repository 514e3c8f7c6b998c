"""The callback through which readers reserve memory. Importing it does not import NumPy."""

from collections.abc import Callable

#: Takes a description of an allocation and its bytes, and raises `BudgetError` if they do not fit.
type MemoryReserver = Callable[[str, float], object]


def skip_memory_check(description: str, byte_count: float) -> None:
    """The `MemoryReserver` that allows any amount of memory."""
