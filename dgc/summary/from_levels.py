"""Build a `Summary` and its coarser levels from nested labels, without k x k arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dgc.blockmodel.fit_error import compute_fit_error
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.graph import SLAB_ENTRIES, Graph, Slab
from dgc.graph_operations.graph_statistics import MERGE_MOMENTS
from dgc.graph_operations.moments import Moments
from dgc.summary.block_pairs import make_csr, merge_blocks
from dgc.summary.derived_statistics import get_stored_pair_counts
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.store_writer import SPARSE_FIELDS
from dgc.summary.summary import Fit, Summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Peak bytes per entry of a sparse block matrix: its copies in a reduction, and the coarser levels.
_ENTRY_BYTES = 56


def build_nested_summary(
    graph: Graph,
    model: str,
    level_labels: Sequence[np.ndarray],
    lengths: Sequence[float],
    one_block_length: float,
    history: Sequence[float] = (),
    seed: int = 0,
    renumber: bool = True,
) -> Summary:
    """Return the summary of the finest level, in one pass over the edges.

    Parameters
    ----------
    level_labels : the (n,) labels of each level, finest first, each nested in the next
    lengths : for each level, the description length of the hierarchy from that level upward
    renumber : whether to number the blocks by decreasing size, which also drops empty blocks
    """
    level_labels = [sort_labels_by_size(labels) if renumber else labels for labels in level_labels]
    labels, k = level_labels[0].astype(np.int32, copy=False), int(level_labels[0].max()) + 1
    with PassRunner(graph, single_pass=True) as runner:
        mask = graph.channels.mask
        entry_counts = [graph.n_entries] * (1 + graph.weighted)
        entry_counts += [] if mask is None else [int(mask.read_offsets()[-1])]
        runner.reserve_memory(
            f"Summing the edges between {k:,} blocks",
            32 * len(labels) + _ENTRY_BYTES * sum(min(count, k * k) for count in entry_counts),
            40 * min(2 * SLAB_ENTRIES, max(entry_counts)),
        )
        *matrices, out_degrees, in_degrees, nonzeros = runner.run_pass(
            _sum_slab, k, graph.weighted, broadcast=[labels]
        )
    sums, counts, mask_counts = map(make_csr, matrices)
    finest_level = Summary(
        labels=labels,
        sums_sparse=sums,
        out_degrees=out_degrees,
        in_degrees=in_degrees if graph.directed else out_degrees,
        model=model,
        fit=Fit(0, 0, 0, 0),
        history=np.array(history if len(history) else lengths[:1], float),
        n_edges=graph.n_edges,
        n_loops=graph.n_loops,
        directed=graph.directed,
        weighted=graph.weighted,
        n_left=graph.n_left,
        seed=seed,
        counts_sparse=counts if graph.weighted else None,
        mask_counts=mask_counts if graph.masked else None,
        mask_lists_observed=graph.mask_lists_observed,
        read_ids=make_id_reader(graph),
    )
    levels = [finest_level]
    for labels, length in zip(level_labels[1:], lengths[1:], strict=True):
        levels.append(make_coarser_level(levels[-1], labels, Fit(0, 0, length, 0)))
    fits = [
        compute_fit(level, nonzeros, length, one_block_length)
        for level, length in zip(levels, lengths, strict=True)
    ]
    return link_levels([replace(level, fit=fit) for level, fit in zip(levels, fits, strict=True)])


def order_blocks_by_size(labels: np.ndarray) -> np.ndarray:
    """Return the blocks by decreasing size, and then by first member."""
    sizes = np.bincount(labels)
    first_members = np.full(len(sizes), len(labels))
    np.minimum.at(first_members, labels, np.arange(len(labels)))
    return np.lexsort((first_members, -sizes))


def sort_labels_by_size(labels: np.ndarray) -> np.ndarray:
    return np.argsort(order_blocks_by_size(labels)).astype(np.int32)[labels]


def coarsen_summary(summary: Summary, labels: np.ndarray) -> Summary:
    """Return `summary` with the blocks of `labels`, which are unions of its own. `fit` is kept."""
    parents, parent_count = np.zeros(summary.k, np.int32), int(labels.max()) + 1
    parents[summary.labels] = labels
    matrices = {
        name: merge_blocks(matrix, parents, parent_count)
        for name in SPARSE_FIELDS
        if (matrix := getattr(summary, name)) is not None
    }
    return replace(summary, labels=labels.astype(np.int32, copy=False), names=None, **matrices)


def make_coarser_level(summary: Summary, labels: np.ndarray, fit: Fit) -> Summary:
    history = np.array([fit.description_length], float)
    return replace(coarsen_summary(summary, labels), fit=fit, history=history)


def link_levels(levels: Sequence[Summary]) -> Summary:
    """Return `levels[0]` with the other summaries as its coarser levels."""
    summary = levels[-1]
    for level in reversed(levels[:-1]):
        summary = replace(level, next_level=summary)
    return summary


def compute_fit(summary: Summary, nonzeros: Moments, length: float, one_block_length: float) -> Fit:
    """Return the fit of the block means of `summary` to a graph whose entries are `nonzeros`."""
    sums, pair_counts = summary.sums_sparse.data, get_stored_pair_counts(summary)
    return Fit(
        *compute_fit_error(summary.model, nonzeros, sums, pair_counts, summary.pair_count),
        description_length=float(length),
        one_block_length=float(one_block_length),
    )


@reduce_with(SUM, SUM, SUM, CONCATENATE, CONCATENATE, MERGE_MOMENTS)
def _sum_slab(
    slab: Slab, k: int, weighted: bool, labels: np.ndarray
) -> tuple[csr_array, csr_array, csr_array, np.ndarray, np.ndarray, Moments]:
    """Return the block sums, entry counts and mask counts, both degrees, and the moments."""
    from scipy.sparse import csc_array, csr_array

    rows, row_count = slab.out_rows.drop_zeros(), slab.stop - slab.start
    indicator = np.ones(row_count), labels[slab.start : slab.stop], np.arange(row_count + 1)
    row_blocks = csc_array(indicator, (k, row_count)).tocsr()

    def sum_blocks(rows: CsrRows) -> csr_array:
        if rows.indptr[-1] == 0:
            return csr_array((k, k))
        return row_blocks @ rows._replace(indices=labels[rows.indices]).to_scipy(k)

    return (
        sum_blocks(rows),
        sum_blocks(rows._replace(data=NO_DATA)) if weighted else csr_array((k, k)),
        sum_blocks(slab.mask_rows._replace(data=NO_DATA)),
        rows.to_scipy(slab.n).sum(axis=1),
        slab.in_rows.to_scipy(slab.n).sum(axis=1),
        Moments.from_nonzeros(rows.data)
        if len(rows.data)
        else Moments.from_constant(1.0, len(rows.indices)),
    )
