"""The pass that samples observed edges and non-edges from the rows of the held-out vertices."""

from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CHAIN, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.filtered_matrix import PairList, filter_entries
from dgc.graph.graph import Slab
from dgc.graph.matrix import select_submatrix

#: The expected number of edges, and of non-edges, sampled from a long row.
_SAMPLES_PER_ROW = 32


class TrainingPairs(NamedTuple):
    held_out_vertices: np.ndarray
    other_vertices: np.ndarray
    #: Whether the held-out vertex is the pair's target.
    is_incoming: np.ndarray
    values: np.ndarray
    sample_weight: np.ndarray

    def select_pairs(self, indices: np.ndarray | slice) -> TrainingPairs:
        return TrainingPairs(*(field[indices] for field in self))


def sample_training_pairs(runner: PassRunner, vertices: np.ndarray, seed: int) -> TrainingPairs:
    """Return a weighted sample of the observed pairs of the sorted `vertices`."""
    flags = runner.graph.directed, runner.graph.masked, runner.graph.mask_lists_observed
    samples = runner.run_pass(_sample_slab, vertices, seed, *flags)
    return TrainingPairs(*map(np.concatenate, zip(*samples, strict=True)))


@reduce_with(CHAIN)
def _sample_slab(
    slab: Slab, vertices: np.ndarray, seed: int, directed: bool, masked: bool, lists_observed: bool
) -> list[TrainingPairs]:
    vertices = vertices[slice(*np.searchsorted(vertices, [slab.start, slab.stop]))]
    rng, samples = np.random.default_rng([seed, slab.start]), []

    def select_rows(channel: CsrRows) -> CsrRows:
        return select_submatrix(channel, slab.n, vertices - slab.start, None).drop_zeros()

    def add_sample(rows: CsrRows, direction: int, value: float, inclusion_rate: float = 1) -> None:
        lengths = np.diff(rows.indptr)
        sources = vertices.repeat(lengths)
        rates = np.minimum(_SAMPLES_PER_ROW / lengths.repeat(lengths), 1)
        i = np.flatnonzero((rng.random(len(rates)) < rates) & (sources != rows.indices))
        values = rows.data[i] if len(rows.data) else np.full(len(i), value)
        is_incoming, weights = np.full(len(i), direction == 1), 1 / (rates[i] * inclusion_rate)
        samples.append(TrainingPairs(sources[i], rows.indices[i], is_incoming, values, weights))

    for direction in range(1 + directed if len(vertices) else 0):
        edges = select_rows((slab.out_rows, slab.in_rows)[direction])
        add_sample(edges, direction, 1.0)
        mask = select_rows((slab.mask_rows, slab.mask_in_rows)[direction]) if masked else None
        if mask is not None and lists_observed:
            add_sample(filter_entries(mask, edges, False), direction, 0.0)
            continue
        rows = np.arange(len(vertices)).repeat(_SAMPLES_PER_ROW)
        pairs = np.column_stack([rows, rng.integers(slab.n, size=len(rows))])
        candidates = PairList(pairs, len(vertices), True).csr_rows
        candidates = candidates if mask is None else filter_entries(candidates, mask, False)
        inclusion_rate = 1 - (1 - 1 / slab.n) ** _SAMPLES_PER_ROW
        add_sample(filter_entries(candidates, edges, False), direction, 0.0, inclusion_rate)
    return samples
