"""Rescale extreme weights, whose products would underflow or overflow."""

from dataclasses import replace

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph, Slab
from dgc.graph.matrix import Matrix

#: Weights are not rescaled if the binary exponent of their maximum is within this range.
_MAX_EXPONENT = 32


class _ScaledMatrix(Matrix):
    """The entries of `matrix` times 2 ** `exponent`."""

    def __init__(self, matrix: Matrix, exponent: int) -> None:
        self._matrix, self._exponent = matrix, exponent
        self.n, self.dense, self.resident = matrix.n, matrix.dense, matrix.resident
        self.read_buffer_bytes = matrix.read_buffer_bytes

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return self._scale_rows(self._matrix.read_rows(start, stop))

    def read_offsets(self) -> np.ndarray:
        return self._matrix.read_offsets()

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        return self._scale_rows(self._matrix.take_rows(rows, columns))

    def _scale_rows(self, rows: CsrRows) -> CsrRows:
        return rows._replace(data=np.ldexp(rows.data, self._exponent))


def choose_exponent(weights: np.ndarray) -> int:
    """Return the binary exponent that normalizes `weights`, or 0 if within `_MAX_EXPONENT`."""
    exponent = int(np.frexp(np.abs(weights).max(initial=0))[1])
    return -exponent if abs(exponent) > _MAX_EXPONENT else 0


def rescale_graph(graph: Graph, sample: np.ndarray | None) -> Graph:
    """Return `graph` with extreme weights rescaled. With a `sample`, at most 64 rows are read."""
    if not graph.weighted:
        return graph
    if sample is None:
        with PassRunner(
            graph, channels=Channels(graph.channels.out_matrix), single_pass=True
        ) as runner:
            weights = np.array(runner.run_pass(_find_max_weight))
    else:
        weights = graph.channels.out_matrix.take_rows(sample[:64], sample).data
    if not (exponent := choose_exponent(weights)):
        return graph
    out_matrix, in_matrix = graph.channels[:2]
    channels = graph.channels._replace(
        out_matrix=_ScaledMatrix(out_matrix, exponent),
        in_matrix=in_matrix and _ScaledMatrix(in_matrix, exponent),
    )
    return replace(graph, channels=channels)


@reduce_with(COLLECT)
def _find_max_weight(slab: Slab) -> float:
    return max(slab.out_rows.data.max(initial=0), -slab.out_rows.data.min(initial=0))
