"""Passes that compute or update the block statistics of a partition."""

import numpy as np

from dgc.blockmodel.kernels.block_sums import add_vertices
from dgc.blockmodel.kernels.state import LEAST_SQUARES, BlockStatistics, ModelSlab, ModelSpec
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph_operations.kernels.block_sums import add_block_sums, shift_block_sums

#: The shape of `BlockStatistics.degree_counts`: (degree classes, k).
type Shape = tuple[int, ...]


def compute_statistics(
    runner: PassRunner, spec: ModelSpec, labels: np.ndarray, shape: Shape
) -> BlockStatistics:
    spec = spec._replace(log_table=NO_DATA)
    return BlockStatistics(
        *runner.run_pass(_compute_slab_statistics, spec, shape, broadcast=[labels])
    )


def update_statistics(
    runner: PassRunner,
    spec: ModelSpec,
    statistics: BlockStatistics,
    old_labels: np.ndarray,
    labels: np.ndarray,
) -> BlockStatistics:
    """Return `statistics` updated from `old_labels` to `labels`, reading only moved rows."""
    changed_slabs = [
        i
        for i, (start, stop) in enumerate(runner.spans)
        if (old_labels[start:stop] != labels[start:stop]).any()
    ]
    args = spec._replace(log_table=NO_DATA), statistics.degree_counts.shape
    deltas = runner.run_pass(
        _compute_delta, *args, slab_indices=changed_slabs, broadcast=(old_labels, labels)
    )
    return BlockStatistics(*map(np.add, statistics, deltas, strict=True))


@reduce_with(SUM)
def sum_block_squares(slab: ModelSlab, labels: np.ndarray, k: int) -> np.ndarray:
    """Return the (k, k) sums of squares of the slab's encoded data."""
    rows, squares = slab.edges[0], np.zeros((k, k))
    add_block_sums(rows._replace(data=np.square(rows.data)), slab.start, labels, True, squares)
    return squares


def _allocate_statistics(spec: ModelSpec, shape: Shape, plane_count: int) -> BlockStatistics:
    k = shape[1]
    sums = np.zeros((plane_count, k, k))
    weights, degree_sums = np.zeros((2, spec.direction_count, k))
    return BlockStatistics(sums, np.zeros(k), weights, degree_sums, np.zeros(shape, np.int32))


def _list_planes(slab: ModelSlab, spec: ModelSpec) -> list[tuple[tuple[CsrRows, CsrRows], bool]]:
    """Return each plane's rows by direction, and whether it sums their data or counts entries."""
    planes = [(slab.edges, spec.model == LEAST_SQUARES)]
    planes += [(slab.edges, True)] if spec.weight_index else []
    return [*planes, (slab.masks, True)] if spec.mask_index else planes


@reduce_with(SUM, SUM, SUM, SUM, SUM)
def _compute_slab_statistics(
    slab: ModelSlab, spec: ModelSpec, shape: Shape, labels: np.ndarray
) -> BlockStatistics:
    planes = _list_planes(slab, spec)
    statistics = _allocate_statistics(spec, shape, len(planes))
    for ((rows, _), use_data), sums in zip(planes, statistics.sums, strict=True):
        if len(sums) == 1 and not use_data:
            sums[:] = rows.indptr[-1]
        else:
            add_block_sums(rows, slab.start, labels, use_data, sums)
    add_vertices(slab, np.arange(slab.stop - slab.start), labels, statistics)
    return statistics


@reduce_with(SUM, SUM, SUM, SUM, SUM)
def _compute_delta(
    slab: ModelSlab, spec: ModelSpec, shape: Shape, old_labels: np.ndarray, labels: np.ndarray
) -> BlockStatistics:
    sources, targets = old_labels[slab.start : slab.stop], labels[slab.start : slab.stop]
    moved_rows, planes = np.flatnonzero(sources != targets), _list_planes(slab, spec)
    moves = moved_rows, sources[moved_rows], targets[moved_rows]
    added_statistics, removed_statistics = (
        _allocate_statistics(spec, shape, plane_count) for plane_count in (len(planes), 0)
    )
    # Move the columns under the old row labels, and then the rows under the new column labels.
    for (rows, use_data), sums in zip(planes, added_statistics.sums, strict=True):
        shift_block_sums(rows[spec.direction_count - 1], *moves, old_labels, use_data, sums)
        sums[:] = sums.T
        shift_block_sums(rows[0], *moves, labels, use_data, sums)
    add_vertices(slab, moved_rows, labels, added_statistics)
    add_vertices(slab, moved_rows, old_labels, removed_statistics)
    return BlockStatistics(
        added_statistics.sums,
        *map(np.subtract, added_statistics[1:], removed_statistics[1:], strict=True),
    )
