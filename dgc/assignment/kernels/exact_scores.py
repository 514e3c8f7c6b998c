"""Exact block scores. Unlike first-order scores, they exclude a vertex's edges from its block."""

import numpy as np

from dgc.blockmodel.kernels.costs import compute_current_cost, compute_join_cost
from dgc.blockmodel.kernels.move_statistics import clear_move, gather_vertex
from dgc.blockmodel.kernels.state import BlockStatistics, ModelSlab, ModelSpec, MoveStatistics
from dgc.jit.decorators import jit_kernel


@jit_kernel
def compute_exact_scores(
    spec: ModelSpec,
    slab: ModelSlab,
    first_row: int,
    labels: np.ndarray,
    statistics: BlockStatistics,
    move: MoveStatistics,
    candidates: np.ndarray,
) -> np.ndarray:
    """Return minus the cost of moving slab row `first_row` + i to block `candidates[i, j]`.

    The vertex is first removed from its current block. A candidate of -1 has the score -inf.
    """
    costs, scores = np.empty(len(statistics.sizes)), np.empty(candidates.shape)
    for block in range(len(costs)):
        costs[block] = compute_current_cost(spec, statistics, move, block)
    for i in range(len(candidates)):
        gather_vertex(spec, slab, first_row + i, labels, labels[:0], move)
        r = np.int64(labels[slab.start + first_row + i])
        for j in range(candidates.shape[1]):
            s = candidates[i, j]
            cost = compute_join_cost(spec, statistics, costs, move, r, s) if s >= 0 else np.inf
            scores[i, j] = -cost
        clear_move(move)
    return scores
