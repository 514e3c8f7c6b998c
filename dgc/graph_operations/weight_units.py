"""Rescale weights whose squares or fourth powers would overflow or underflow."""

from dataclasses import replace
from math import frexp

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Graph, Slab
from dgc.graph.matrix import Matrix

#: Magnitudes between 2 to the power of minus and plus this value need no rescaling.
_MAX_EXPONENT = 64


class RescaledMatrix(Matrix):
    """The entries of `source` divided by `unit`."""

    def __init__(self, source: Matrix, unit: float) -> None:
        self._source, self._unit, self.read_buffer_bytes = source, unit, source.read_buffer_bytes
        self.n, self.dense, self.resident = source.n, source.dense, source.resident

    def read_rows(self, start: int, stop: int) -> CsrRows:
        rows = self._source.read_rows(start, stop)
        return rows._replace(data=rows.data / self._unit)

    def read_offsets(self) -> np.ndarray:
        return self._source.read_offsets()


def choose_unit(magnitude: float) -> float:
    """Return 1, or for an extreme `magnitude` a nearby power of 2, by which division is exact."""
    exponent = frexp(magnitude)[1] - 1
    return 2.0**exponent if abs(exponent) > _MAX_EXPONENT else 1.0


def rescale_weights(graph: Graph) -> tuple[Graph, float]:
    """Return `graph` with its weights divided by `choose_unit` of the largest, and that unit."""
    if not graph.weighted:
        return graph, 1.0
    with PassRunner(graph, single_pass=True) as runner:
        unit = choose_unit(max(runner.run_pass(_find_max_magnitude)))
    if unit == 1:
        return graph, unit
    out_matrix, in_matrix = graph.channels[:2]
    channels = graph.channels._replace(
        out_matrix=RescaledMatrix(out_matrix, unit),
        in_matrix=in_matrix and RescaledMatrix(in_matrix, unit),
    )
    return replace(graph, channels=channels), unit


@reduce_with(COLLECT)
def _find_max_magnitude(slab: Slab) -> float:
    data = slab.out_rows.data
    return float(max(data.max(initial=0), -data.min(initial=0)))
