"""Greedy block merges by exact cost, computed from the k x k sums alone."""

from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.costs import apply_move, compute_current_cost, compute_join_cost
from dgc.blockmodel.kernels.move_statistics import clear_move, gather_block
from dgc.blockmodel.kernels.state import BlockStatistics, ModelSpec, MoveStatistics
from dgc.jit.decorators import jit_inline, jit_kernel


class MergeLimits(NamedTuple):
    #: The decrease in model cost from each successive merge. Its length bounds the merge count.
    savings: np.ndarray
    #: The number of merges to keep regardless of cost, if the candidates allow that many.
    forced_count: int
    #: Merging stops when the merges since the best state have cost this many nats.
    max_uphill_cost: float


@jit_inline
def _find_root(parents: np.ndarray, r: int) -> int:
    while parents[r] != r:
        r = parents[r]
    return r


@jit_kernel
def run_greedy_merges(
    spec: ModelSpec,
    statistics: BlockStatistics,
    move: MoveStatistics,
    candidates: np.ndarray,
    limits: MergeLimits,
    merges: np.ndarray,
    buffer: np.ndarray,
) -> int:
    """Repeatedly merge the lowest-cost pair of blocks, and return the number of merges to keep.

    Modifies `statistics` and `candidates`, (k, m), which lists each block's targets or -1.
    Writes each (source, target) to `merges`. `buffer` must be (4, k) zeros.
    """
    (k, width), parents = candidates.shape, np.arange(len(candidates))
    current_costs, deltas, targets, timestamps = buffer[0], buffer[1], buffer[2], buffer[3]
    for s in range(k):
        current_costs[s] = compute_current_cost(spec, statistics, move, s)
        deltas[s], targets[s] = np.inf, -1
        for candidate in candidates[s]:
            deltas[s] = -np.inf if candidate >= 0 else deltas[s]
    merge_count, kept_count, uphill_cost = 0, 0, 0.0
    while merge_count < len(limits.savings):
        r: Any = np.int64(0)  # An int literal would compile an extra callee specialization.
        for s in range(k):
            r = s if deltas[s] < deltas[r] else r
        if deltas[r] == np.inf:
            break
        gather_block(statistics, r, move)
        t = int(targets[r])
        if t >= 0 and timestamps[r] == merge_count:
            uphill_cost += deltas[r] - limits.savings[merge_count]
            apply_move(spec, statistics, current_costs, move, r, t)
            merges[merge_count, 0], merges[merge_count, 1], parents[r] = r, t, t
            # Replace the invalid candidates of block t with those of block r.
            row, source_row, i = candidates[t], candidates[r], 0
            for j in range(width):
                if row[j] < 0 or _find_root(parents, row[j]) == t:
                    while i < width - 1 and (
                        source_row[i] < 0 or _find_root(parents, source_row[i]) == t
                    ):
                        i += 1
                    row[j], i = source_row[i], min(i + 1, width - 1)
            deltas[r], deltas[t], targets[t] = np.inf, -np.inf, -1
            merge_count += 1
            if uphill_cost < 0 or merge_count <= limits.forced_count:
                kept_count, uphill_cost = merge_count, 0.0
        else:
            # Unrelated merges change a delta only slightly, so only the best target is reevaluated.
            is_unchanged = t >= 0 and parents[t] == t and timestamps[t] <= timestamps[r]
            deltas[r], timestamps[r], source_cost = np.inf, merge_count, 0.0
            for j in range(-1, 1 if is_unchanged else width):
                s = r if j < 0 else t if is_unchanged else candidates[r, j]
                s = _find_root(parents, s) if s >= 0 else r
                if j < 0 or s != r:
                    cost = compute_join_cost(spec, statistics, current_costs, move, r, s)
                    if j < 0:
                        source_cost = cost
                    elif cost - source_cost < deltas[r]:
                        deltas[r], targets[r] = cost - source_cost, s
        clear_move(move)
        if uphill_cost > limits.max_uphill_cost:
            break
    return kept_count


@jit_kernel
def find_nearest_blocks(distances: np.ndarray, query_blocks: np.ndarray, out: np.ndarray) -> None:
    """Fill each query block's row of `out` with the nearest other blocks at finite distance."""
    last_index = out.shape[1] - 1
    for i, r in enumerate(query_blocks):
        row, nearest_blocks, max_distance = distances[i], out[r], np.inf
        for s in range(len(row)):
            if row[s] < max_distance and s != r:
                j = last_index
                while j > 0 and (nearest_blocks[j - 1] < 0 or row[s] < row[nearest_blocks[j - 1]]):
                    nearest_blocks[j], j = nearest_blocks[j - 1], j - 1
                nearest_blocks[j] = s
                max_distance = (
                    row[nearest_blocks[last_index]] if nearest_blocks[last_index] >= 0 else np.inf
                )


@jit_kernel
def aggregate_sums(sums: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Add each `sums[:, r, s]` to `out[:, targets[r], targets[s]]`."""
    for plane in range(len(sums)):
        for r in range(len(targets)):
            row = out[plane, targets[r]]
            for s in range(len(targets)):
                row[np.uint64(targets[s])] += sums[plane, r, s]
