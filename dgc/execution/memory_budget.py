"""The limit on the resident size of a whole process, including imported libraries."""

from dgc.errors import BudgetError
from dgc.execution.context import MemoryLimit, get_execution_context
from dgc.execution.memory_forecast import get_forecast
from dgc.execution.process_memory import (
    MIB,
    estimate_compilation_bytes,
    estimate_import_bytes,
    get_baseline_rss,
    get_total_memory,
    release_freed_memory,
)
from dgc.execution.slab_cache import SLAB_CACHE
from dgc.storage.byte_sizes import format_size, parse_size

#: The default limit, as a fraction of the memory of the machine or container.
DEFAULT_MEMORY_FRACTION = 0.8
#: Without a user limit, reservations below this size are not checked.
NEGLIGIBLE_BYTES = 64 * MIB
#: Covers heap fragmentation and small undeclared objects.
HEADROOM_BYTES = 48 * MIB
#: The libraries and compiled kernels that the steps after a `BudgetError` would load.
_LATER_CODE_BYTES = 256 * MIB
#: A graph stays in memory if it takes under a quarter of the available bytes, at any budget.
_RESIDENT_GRAPH_FACTOR = 4 / 3


class MemoryBudget:
    """The limit on the resident size of this process. The default is the execution context's."""

    def __init__(self, limit: MemoryLimit = None) -> None:
        self.user_limit = parse_size(limit) if limit else get_execution_context().memory_limit

    @property
    def limit(self) -> int:
        return self.user_limit or int(DEFAULT_MEMORY_FRACTION * get_total_memory())

    def get_committed_bytes(self) -> int:
        """Return the memory that cannot be evicted, including code that is not loaded yet."""
        if self.user_limit is None:  # Code fits in the memory outside the default limit.
            return get_baseline_rss()
        return get_baseline_rss() + estimate_import_bytes() + estimate_compilation_bytes()

    def get_available_bytes(self) -> int:
        """Return the bytes that can be allocated if all cached slabs are evicted."""
        return self.limit - HEADROOM_BYTES - self.get_committed_bytes()

    def reserve_memory(self, description: str, byte_count: float) -> None:
        """Evict slabs until `byte_count` more bytes fit, or raise `BudgetError`.

        `description` is the subject of the error message, such as "Reading graph.gml".
        """
        is_negligible = self.user_limit is None and byte_count < NEGLIGIBLE_BYTES
        if is_negligible or self.get_available_bytes() - SLAB_CACHE.nbytes >= byte_count:
            return
        release_freed_memory()
        if (available_bytes := self.get_available_bytes()) < byte_count:
            raise self.make_error(description, self.get_committed_bytes(), byte_count)
        SLAB_CACHE.shrink_to(available_bytes - byte_count)
        release_freed_memory()

    def make_error(
        self, description: str, committed_bytes: float, step_bytes: float, location: str = ""
    ) -> BudgetError:
        """Return the error for a step that adds `step_bytes` to `committed_bytes`.

        The first size in its message is a limit that also suffices for the later steps.
        """
        peak_bytes = _RESIDENT_GRAPH_FACTOR * get_forecast().estimate_peak_bytes(step_bytes)
        total_limit = self._format_limit(committed_bytes + _LATER_CODE_BYTES + peak_bytes)
        limit_phrase, hint = self._describe_limit()
        return BudgetError(
            f"{description} needs {total_limit} of memory{location}, but {limit_phrase}. That "
            "amount allows for the later steps; this step alone needs at least "
            f"{self._format_limit(committed_bytes + step_bytes)}. {hint}."
        )

    def _describe_limit(self) -> tuple[str, str]:
        """Return a phrase with the current limit, and a hint on how to raise it."""
        if self.user_limit:
            return f"the budget is {format_size(self.limit)}", "Raise --memory"
        return f"dgc may use {format_size(self.limit)}", "Use a larger machine or --memory"

    def _format_limit(self, byte_count: float) -> str:
        """Return a limit that fits `byte_count`, despite rounding and variation between runs."""
        return format_size(1.02 * (byte_count + HEADROOM_BYTES) + 8 * MIB)
