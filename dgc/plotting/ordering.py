"""Order blocks so that similar ones are adjacent, which reveals hierarchical structure."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from dgc.summary.block_pairs import get_row_indices, merge_blocks
from dgc.summary.summary import Summary

#: Linkage takes O(k^2) memory and more than O(k^3) time, so more blocks are first contracted.
MAX_LINKAGE_BLOCKS = 600


def order_levels(summary: Summary) -> list[np.ndarray]:
    """Return the plotting order of each level, finest first. Siblings are adjacent."""
    orders = [np.zeros(1, int)]
    for level in reversed(summary.levels):
        order = order_blocks(level.sums_sparse, level.block_sides)
        keys = np.argsort(orders[0])[level.parents[order]], level.block_sides[order]
        orders.insert(0, order[np.lexsort(keys)])
    return orders[:-1]


def order_blocks(sums: np.ndarray | csr_array, sides: np.ndarray | None = None) -> np.ndarray:
    """Return the block indices in plotting order, with side 0 before side 1."""
    if sums.shape[0] > MAX_LINKAGE_BLOCKS:
        group_count, groups = _group_by_strongest_edge(sums := csr_array(sums))
        ranks = np.argsort(order_blocks(merge_blocks(sums, groups, group_count)))[groups]
        return np.lexsort((ranks,) if sides is None else (ranks, sides))
    sums = sums if isinstance(sums, np.ndarray) else sums.toarray()
    if sides is None or not sides.any():
        return _order_rows(np.hstack([sums, sums.T]))
    first_blocks, second_blocks = np.flatnonzero(sides == 0), np.flatnonzero(sides)
    first_blocks = first_blocks[_order_rows(sums[first_blocks])]
    # Sort the second side by the barycenter of each block's connections to the first.
    weights = sums[np.ix_(first_blocks, second_blocks)] ** 2
    weights /= np.abs(sums[first_blocks]).sum(1, keepdims=True).clip(1e-300)
    barycenters = np.arange(len(first_blocks)) @ weights / weights.sum(0).clip(1e-300)
    return np.r_[first_blocks, second_blocks[np.argsort(barycenters, kind="stable")]]


def _group_by_strongest_edge(sums: csr_array) -> tuple[int, np.ndarray]:
    """Return the number of groups, at most k / 2 + 1, and the group of each block.

    Each block joins its strongest neighbor, relative to degree. Isolated blocks form one group.
    """
    k, rows, columns = sums.shape[0], get_row_indices(sums), sums.indices
    strengths, maxima = np.abs(sums.data), np.zeros(k)
    roots = np.sqrt(np.bincount(rows, strengths, k) + np.bincount(columns, strengths, k))
    strengths[rows == columns] = 0
    for blocks in (rows, columns):
        strengths /= roots[blocks]
    for blocks in (rows, columns):
        np.maximum.at(maxima, blocks, strengths)
    neighbors = np.full(k, maxima.argmin())
    for blocks, adjacent_blocks in ((rows, columns), (columns, rows)):
        is_strongest = (strengths == maxima[blocks]) & (strengths > 0)
        neighbors[blocks[is_strongest]] = adjacent_blocks[is_strongest]
    return connected_components(csr_array((np.ones(k), neighbors, np.arange(k + 1)), (k, k)))


def _order_rows(rows: np.ndarray) -> np.ndarray:
    """Return the leaf order of average linkage on the Hellinger distances between `rows`."""
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    if (k := len(rows)) < 3:
        return np.arange(k)
    roots = np.sign(rows) * np.sqrt(np.abs(rows) / np.abs(rows).sum(1, keepdims=True).clip(1e-300))
    distances = squareform(np.sqrt((1 - roots @ roots.T).clip(0)), checks=False)
    order = leaves_list(linkage(distances, "average", optimal_ordering=True))
    return order if order[0] < order[-1] else order[::-1]
