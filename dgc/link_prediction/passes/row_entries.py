"""Passes that read single entries. Their slabs come from `WeightTransform.prepare_slab`."""

from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.csr_rows import NO_DATA
from dgc.graph.graph import Slab
from dgc.graph_operations.graph_statistics import remove_loops
from dgc.link_prediction.kernels.path_counts import look_up_entries


class WeightTransform(NamedTuple):
    """Maps weights to scores of mean 0 and variance 1. Stores depend on the field order."""

    has_loops: bool
    weighted: bool = False
    unit: float = 1.0
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def from_sample(cls, weights: np.ndarray, has_loops: bool) -> WeightTransform:
        # arcsinh accepts any sign, and is logarithmic for all but the smallest weights.
        unit = float(np.quantile(np.abs(weights), 0.25))
        values = np.arcsinh(weights / unit)
        return cls(has_loops, True, unit, float(values.mean()), max(float(values.std()), 1e-9))

    def compute_scores(self, weights: np.ndarray) -> np.ndarray:
        return (np.arcsinh(weights / self.unit) - self.center) / self.scale

    def compute_weights(self, scores: np.ndarray) -> np.ndarray:
        return self.unit * np.sinh(scores * self.scale + self.center) if self.weighted else scores

    def prepare_slab(self, slab: Slab) -> Slab:
        """Return `slab` with sparse rows, without loops, and with scores in place of weights."""
        channels = []
        for i, rows in enumerate(slab[3:]):
            rows = rows.drop_zeros()
            rows = remove_loops(rows, slab.start) if self.has_loops else rows
            if i < 2:  # The other two channels are masks.
                scores = self.compute_scores(rows.data) if self.weighted else NO_DATA
                rows = rows._replace(data=scores)
            channels.append(rows)
        return Slab(*slab[:3], *channels)


def read_entry_columns(
    runner: PassRunner, channel: str, vertices: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Return the column of entry `offsets[i]` in row `vertices[i]` of the slab field `channel`."""
    state = channel, vertices.astype(np.int32), offsets.astype(np.int32)
    slab_indices = find_slab_indices(runner, vertices)
    return merge_slab_results(runner.run_pass(_read_columns, *state, slab_indices=slab_indices))[0]


@reduce_with(COLLECT)
def _read_columns(slab: Slab, channel: str, vertices: np.ndarray, offsets: np.ndarray) -> tuple:
    rows, indices = getattr(slab, channel), find_indices_in_slab(slab, vertices)
    columns = rows.indices[rows.indptr[vertices[indices] - slab.start] + offsets[indices]]
    return indices, columns.astype(np.int32, copy=False)


def read_pair_entries(runner: PassRunner, pairs: np.ndarray) -> list[np.ndarray]:
    """Return `PairStatistics.edge_scores` and `PairStatistics.in_mask` for (m, 2) `pairs`."""
    pairs = np.ascontiguousarray(pairs, np.int32)
    return merge_slab_results(runner.run_pass(read_slab_entries, pairs, 1 + runner.graph.directed))


@reduce_with(COLLECT)
def read_slab_entries(slab: Slab, pairs: np.ndarray, direction_count: int) -> tuple:
    indices = find_indices_in_slab(slab, pairs[:, 0])
    row_indices, columns = pairs[indices, 0] - np.int32(slab.start), pairs[indices, 1]
    values = np.full((2, 2, len(indices)), np.nan)
    for channel, out in zip(slab[3:], values.reshape(4, len(indices)), strict=True):
        if channel.row_count:
            look_up_entries(channel, row_indices, columns, out)
    return indices, values[0, :direction_count].T, ~np.isnan(values[1, :direction_count].T)


def merge_slab_results(results: list[tuple]) -> list[np.ndarray]:
    """Merge per-slab tuples (indices, *arrays) into arrays whose rows are in index order."""
    if len(results) == 1:
        return list(results[0][1:])
    indices, *arrays = map(np.concatenate, zip(*results, strict=True))
    order = np.empty_like(indices)
    order[indices] = np.arange(len(indices))
    return [array[order] for array in arrays]


def find_slab_indices(runner: PassRunner, vertices: np.ndarray) -> list[int]:
    """Return the indices of the slabs that contain any of `vertices`, or [0] if there are none."""
    is_selected, starts = np.zeros(runner.graph.n_vertices, bool), runner.graph.borders[:-1]
    is_selected[vertices] = True
    return np.flatnonzero(np.logical_or.reduceat(is_selected, starts)).tolist() or [0]


def find_indices_in_slab(slab: Slab, vertices: np.ndarray) -> np.ndarray:
    """Return the indices of the elements of `vertices` that `slab` contains."""
    return np.flatnonzero((vertices >= slab.start) & (vertices < slab.stop))
