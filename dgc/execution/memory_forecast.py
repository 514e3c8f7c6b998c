"""An upper estimate of the memory of a whole command or call, for the limit in a `BudgetError`.

Each step reserves only its own memory, and a later step may need more. The forecast never causes
an error, so it may overestimate. `benchmarks/budgets.py` checks that it suffices.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

#: The maximum bytes of one task, which processes one run or slab, and its bytes per edge.
_MAX_TASK_BYTES, _TASK_BYTES_PER_EDGE = 192 << 20, 256
#: A search that selects k splits into at most about this many blocks, before it merges them.
_MAX_SEARCH_BLOCKS = 4096
_BLOCK_PAIR_BYTES = 128


class Footprint(NamedTuple):
    """The parameters of a command's peak memory. The defaults are those of a search."""

    bytes_per_vertex: int = 128
    #: Non-zero only if the edges must stay in memory.
    bytes_per_edge: int = 0
    #: The memory of batches whose size does not depend on the graph.
    fixed_bytes: int = 0
    #: Whether the command selects the block count itself.
    has_search: bool = True
    #: Whether it stores all k x k block pairs, and not only those with edges.
    has_dense_blocks: bool = True


@dataclass
class MemoryForecast:
    """The largest input sizes recorded for a command. A size of 0 is unknown."""

    footprint: Footprint
    vertex_count: int = 0
    edge_count: int = 0
    block_count: int = 0

    def estimate_peak_bytes(self, step_bytes: float) -> float:
        """Return the peak from a step of `step_bytes` on, excluding libraries and caches."""
        if not self.vertex_count:  # The step reads an input, which may stay in memory.
            return step_bytes + self._estimate_graph_bytes()
        return max(step_bytes, self._estimate_graph_bytes())

    def _estimate_graph_bytes(self) -> int:
        n, k = self.vertex_count or 2 * self.edge_count, self.block_count
        if self.footprint.has_search:
            worst_case_vertex_count = self.vertex_count or self.edge_count // 2
            k = max(k, estimate_search_blocks(worst_case_vertex_count, self.edge_count))
        task_bytes = min(_MAX_TASK_BYTES, _TASK_BYTES_PER_EDGE * max(n, self.edge_count))
        pair_count = k * k if self.footprint.has_dense_blocks else min(k * k, 2 * self.edge_count)
        resident_bytes = self.footprint.fixed_bytes + self.footprint.bytes_per_vertex * n
        resident_bytes += self.footprint.bytes_per_edge * self.edge_count
        return resident_bytes + task_bytes + _BLOCK_PAIR_BYTES * pair_count


_forecast: ContextVar[MemoryForecast | None] = ContextVar("memory_forecast", default=None)


@contextmanager
def open_forecast(footprint: Footprint | None = None) -> Iterator[None]:
    """Start a forecast for a `with` block, unless an enclosing block has one."""
    with _forecast.set(_forecast.get() or MemoryForecast(footprint or Footprint())):
        yield


def get_forecast() -> MemoryForecast:
    """Return the current forecast, or an empty one outside `open_forecast`."""
    return _forecast.get() or MemoryForecast(Footprint())


def record_input_size(vertex_count: int = 0, edge_count: int = 0, block_count: int = 0) -> None:
    """Add the sizes of an input to the current forecast, before reserving memory for it."""
    forecast = get_forecast()
    forecast.vertex_count = max(forecast.vertex_count, vertex_count)
    forecast.edge_count = max(forecast.edge_count, edge_count)
    forecast.block_count = max(forecast.block_count, block_count)


def estimate_search_blocks(vertex_count: int, edge_count: int) -> int:
    """Return the peak block count of a search on a graph with structure at every scale.

    The first `vertex_count` edges offset the description length of the labels, and the rest that
    of the k x k matrix. The factor 2.4 is the largest measured on square grids.
    """
    surplus_edge_count = min(max(edge_count - vertex_count, 0), vertex_count)
    first_split_count = 2 * vertex_count**0.35
    return int(min(max(2.4 * surplus_edge_count**0.5, first_split_count), _MAX_SEARCH_BLOCKS))
