"""Properties of a graph's entries that determine its default model and how it is encoded."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.graph import Graph, Slab
from dgc.graph_operations.graph_statistics import GraphStatistics

#: Weights with a larger kurtosis are heavy-tailed. Normal weights have 3, and exponential ones 9.
_MAX_KURTOSIS = 12
#: Deviations beyond 3 sigma form a mode, not a tail, given this count and max-to-median ratio.
_MIN_MODE_SIZE, _MAX_MODE_RATIO = 40, 2.0
#: An outlier lies outside the trimmed range of the entries by this multiple of that range.
_OUTLIER_DISTANCE = 30
#: The trimmed range omits this many rows' entries in each tail, which covers two corrupt vertices.
_TRIMMED_ROWS = 5
#: The mean outlier count in rows that have any is 1 for isolated pairs, and 2 or more for a block.
_MAX_SCATTERED_COUNT = 1.5


def is_heavy_tailed(weights: np.ndarray) -> bool:
    deviations = np.abs(weights - weights.mean())
    deviations /= deviations.max() or 1.0
    variance = (deviations**2).mean()
    if (deviations**4).mean() <= _MAX_KURTOSIS * variance**2:
        return False
    # Many small blocks also raise the kurtosis, but their entries form a second mode.
    tail = deviations[deviations**2 > 9 * variance]
    return bool(len(tail) < _MIN_MODE_SIZE or tail.max() > _MAX_MODE_RATIO * np.median(tail))


def find_outlier_bounds(
    graph: Graph, statistics: GraphStatistics, pair_count: float
) -> tuple[float, float] | None:
    """Return the interval outside which entries are outliers, or None if there is no outlier.

    The graph must be mostly nonzero among its `pair_count` observed ordered pairs.
    """
    n, sample = graph.n_vertices, statistics.weight_sample
    if len(sample) == 0:
        return None
    moments = statistics.edge_moments.pad_with_zeros(pair_count - n * (graph.n_loops > 0))
    zero_count = (moments.size - statistics.edge_moments.size) * len(sample) / graph.n_entries
    sample = np.sort(np.r_[sample, np.zeros(int(zero_count))])
    trimmed_count = min(1 + int(len(sample) * _TRIMMED_ROWS * n / pair_count), len(sample) // 8)
    trimmed_min, trimmed_max = float(sample[trimmed_count]), float(sample[-1 - trimmed_count])
    distance = _OUTLIER_DISTANCE * (trimmed_max - trimmed_min)
    has_outlier = (
        moments.minimum < trimmed_min - distance or moments.maximum > trimmed_max + distance
    )
    return (trimmed_min - distance, trimmed_max + distance) if has_outlier and distance else None


def has_scattered_outliers(graph: Graph, statistics: GraphStatistics, pair_count: float) -> bool:
    """Return whether a few vertices have outliers that form no block, such as corrupt entries."""
    if (bounds := find_outlier_bounds(graph, statistics, pair_count)) is None:
        return False
    with PassRunner(graph, single_pass=True) as runner:
        outlier_counts = runner.run_pass(_count_row_outliers, *bounds)
    return bool(
        0 < len(outlier_counts) < graph.n_vertices / 2
        and outlier_counts.mean() < _MAX_SCATTERED_COUNT
    )


@reduce_with(CONCATENATE)
def _count_row_outliers(slab: Slab, lower_bound: float, upper_bound: float) -> np.ndarray:
    """Return the number of nonzero outliers in each row that has any."""
    indptr, _, data = slab.out_rows
    offsets = np.flatnonzero(((data < lower_bound) | (data > upper_bound)) & (data != 0))
    return np.unique_counts(np.searchsorted(indptr, offsets, "right")).counts
