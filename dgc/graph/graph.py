"""`Graph`: vertex ids, metadata, and channel matrices that are read slab by slab."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dgc.graph.csr_rows import NO_ROWS, CsrRows
from dgc.graph.matrix import Matrix
from dgc.graph.read_report import ReadReport, format_count

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The target entries per slab. Slab boundaries affect results, so they depend only on the graph.
SLAB_ENTRIES = 1 << 22
#: The time and memory overhead of one row, in entries.
ROW_COST_ENTRIES = 8


class Slab(NamedTuple):
    """The rows of every channel for vertices `start` to `stop`. An absent channel is `NO_ROWS`."""

    start: int
    stop: int
    #: The number of vertices in the graph, which is the column count.
    n: int
    out_rows: CsrRows
    #: Rows of the transpose, in a directed graph.
    in_rows: CsrRows = NO_ROWS
    mask_rows: CsrRows = NO_ROWS
    mask_in_rows: CsrRows = NO_ROWS

    @property
    def nbytes(self) -> int:
        return sum(rows.nbytes for rows in self[3:])


class Channels(NamedTuple):
    """The matrices of a graph: the only part of it that workers need."""

    out_matrix: Matrix
    in_matrix: Matrix | None = None
    #: Unweighted pairs, observed or unobserved according to `Graph.mask_lists_observed`. It is
    #: symmetric in an undirected graph. No edge lies on an unobserved pair.
    mask: Matrix | None = None
    mask_in: Matrix | None = None

    @property
    def resident(self) -> bool:
        return any(matrix.resident for matrix in self if matrix is not None)

    def read_slab(self, start: int, stop: int) -> Slab:
        rows = (NO_ROWS if matrix is None else matrix.read_rows(start, stop) for matrix in self)
        return Slab(start, stop, self.out_matrix.n, *rows)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A graph in memory, in a store or defined by a kernel function. `dgc.load` returns one.

    Attributes
    ----------
    n_vertices, n_edges : the counts; an undirected edge counts once, and so does a self-loop
    ids : the id of each vertex, in the order of the labels
    directed, weighted : whether the edges have directions and weights
    n_loops : the number of self-loops. The diagonal counts as observed only if this is not 0.
    n_left : in a two-mode graph, the first `n_left` vertices are one side
    report : the format, direction and record counts of the input

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.load(np.ones((3, 3)) - np.eye(3))
    <Graph: 3 vertices, 3 edges, undirected>
    """

    channels: Channels
    n_edges: int
    n_loops: int = 0
    weighted: bool = False
    n_left: int | None = None
    #: Whether the mask lists the observed pairs, not the unobserved ones.
    mask_lists_observed: bool = False
    report: ReadReport = field(default_factory=ReadReport)
    #: Loads the ids lazily, as they can be larger than all other state. None means 0 to n - 1.
    read_ids: Callable[[], np.ndarray] | None = None

    @property
    def n_vertices(self) -> int:
        return self.channels.out_matrix.n

    @property
    def directed(self) -> bool:
        return self.channels.in_matrix is not None

    @property
    def masked(self) -> bool:
        return self.channels.mask is not None

    @property
    def n_entries(self) -> int:
        """The number of nonzero entries in the adjacency matrix."""
        return self.n_edges if self.directed else 2 * self.n_edges - self.n_loops

    @cached_property
    def ids(self) -> np.ndarray:
        return np.arange(self.n_vertices) if self.read_ids is None else self.read_ids()

    @cached_property
    def borders(self) -> np.ndarray:
        """The first vertex of each slab, followed by `n_vertices`. Slabs have about equal cost."""
        costs = np.arange(self.n_vertices + 1, dtype=np.int64) * ROW_COST_ENTRIES
        for matrix in filter(None, self.channels):
            costs += matrix.read_offsets()
        slab_count = max(1, -(-int(costs[-1]) // SLAB_ENTRIES))
        if slab_count > 1:  # Round up to a multiple of common core counts, so that no core idles.
            slab_count += -slab_count % (2 if slab_count < 8 else 4)
        starts = np.searchsorted(costs, np.arange(1, slab_count) * (costs[-1] // slab_count))
        return np.r_[0, np.unique(np.r_[starts, self.n_vertices])]

    def to_scipy(self) -> csr_array:
        """Return the whole adjacency matrix, in the order of `ids`."""
        n = self.n_vertices
        return self.channels.out_matrix.read_rows(0, n).to_scipy(n).copy()

    def __repr__(self) -> str:
        properties = [
            format_count(self.n_vertices, "vertex", "vertices"),
            format_count(self.n_edges, "edge"),
            "directed" if self.directed else "undirected",
            *["weighted"] * self.weighted,
            *["two-mode"] * (self.n_left is not None),
        ]
        return f"<Graph: {', '.join(properties)}>"
