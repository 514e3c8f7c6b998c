"""The interface between the edge readers and the graph builder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

#: int64 if every id in a batch is an integer in canonical decimal form, otherwise Arrow strings.
#: If any batch holds strings, all ids of the graph become strings.
type IdColumn = np.ndarray | pa.Array


class EdgeBatch(NamedTuple):
    """A few megabytes of edge records, including duplicates and self-loops."""

    source: IdColumn
    target: IdColumn
    #: Finite float64 values, or None if the input has no weights.
    weight: np.ndarray | None = None
    #: The number of malformed rows that `skip_bad_rows` removed from this batch.
    skipped_count: int = 0
    #: The number of rows that omit their weight, which is then 1.
    default_weight_count: int = 0


@dataclass(frozen=True)
class EdgeSource:
    """Edges that can be read in independent parts, and the metadata of their input."""

    #: Each part is picklable, and may be read more than once, by any worker.
    parts: Sequence[Callable[[], Iterator[EdgeBatch]]]
    format: str
    columns: tuple[str, ...] = ()
    #: If None, the direction is inferred from the edges.
    directed: bool | None = None
    #: The origin of `directed`, for the report, such as "as the file declares".
    direction_reason: str = ""
    #: Whether sources and targets are separate vertex sets, whose ids may coincide.
    bipartite: bool = False
    #: Whether a large edge list with no id as both a source and a target is bipartite.
    bipartite_if_disjoint: bool = False
    #: Whether duplicate records are summed even if every weight is 1 or absent.
    sums_repeats: bool = False
    #: If set, the error message for an id that occurs both as a source and as a target.
    overlap_error: str | None = None
    #: Declared ids, which may have no edge: one column, or one per side if bipartite.
    vertices: tuple[IdColumn, ...] = ()
    #: An upper estimate of the record count, for planning memory and disk space.
    expected_records: int = 0
    #: The paths or URLs that the parts read. Empty for in-memory parts.
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: Whether the graph is directed if `directed` is None and no edge is reciprocated. SNAP headers
    #: declare even symmetric files directed, so they are used only in this case.
    directed_if_unreciprocated: bool = False
    #: If set, the edges hold vertex indices into these ids, which `dgc.load` attaches to the graph.
    names: np.ndarray | None = None


@dataclass(frozen=True)
class InMemoryPart:
    batch: EdgeBatch

    def __call__(self) -> Iterator[EdgeBatch]:
        yield self.batch


def split_into_parts(edges: EdgeBatch, size: int = 1 << 19) -> list[InMemoryPart]:
    """Split in-memory edges into parts of at most `size` records."""
    source, target, weight = edges[:3]
    slices = (slice(start, start + size) for start in range(0, len(source), size))
    batches = ((source[s], target[s], None if weight is None else weight[s]) for s in slices)
    return [InMemoryPart(EdgeBatch(*columns)) for columns in batches]
