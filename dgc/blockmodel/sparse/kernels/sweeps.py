"""Move the nodes of a graph between the blocks of a nested partition."""

import math
from typing import NamedTuple

import numpy as np

from dgc.blockmodel.sparse.kernels.costs import apply_move, compute_move_cost
from dgc.blockmodel.sparse.kernels.node_graph import COUNT, DEGREE, KEY, SIZE, NodeGraph
from dgc.blockmodel.sparse.kernels.state import Move, NestedState, clear_move, gather_node
from dgc.jit.counter_rng import hash_pair, sample_uniform
from dgc.jit.decorators import jit_inline, jit_kernel

DEGREE_BIN_COUNT = 16
#: The number of adjacent blocks that are candidates, and the maximum total candidate count.
ADJACENT_CANDIDATE_COUNT, MAX_CANDIDATE_COUNT = 3, 16
#: A margin is at most this many nats. It decays in each sweep, and with each neighbor's move.
_MAX_MARGIN, _MARGIN_DECAY, _NEIGHBOR_DECREMENT = 30.0, 0.85, 2.0
#: The upper levels are assumed to offset at most this many nats per sqrt(adjacent blocks).
_UPPER_LEVEL_BOUND = 3.0


class Sweep(NamedTuple):
    """The labels that sweeps change, and what they record about the visited nodes."""

    #: int32: the block of each node.
    labels: np.ndarray
    #: float32 (rows,): the cost of each node's best move when it was last visited.
    margins: np.ndarray
    #: int32 (rows,): the target of that move, or -1.
    best_targets: np.ndarray
    #: int32 (keys,): the block of a recently visited node whose row has that key, or -1.
    recent_neighbors: np.ndarray
    #: int32 (blocks * DEGREE_BIN_COUNT,): a recently visited descendant, by its mean degree.
    recent_descendants: np.ndarray
    #: int32 (blocks,): each block's ancestor on the root level, which moves never change.
    roots: np.ndarray
    #: Buffers: int64 (MAX_CANDIDATE_COUNT,), float64 (ADJACENT_CANDIDATE_COUNT,), int64 of the
    #: same shape, and float64 (levels,).
    candidates: np.ndarray
    top_scores: np.ndarray
    top_blocks: np.ndarray
    source_costs: np.ndarray


class SweepOptions(NamedTuple):
    temperature: float = 0.0
    #: The number of candidates that are drawn from the neighbors of neighbors.
    sample_count: int = 1
    #: Nats that are subtracted from the cost of a move that empties a block.
    merge_bonus: float = 0.0
    #: Whether to record each node's best move without applying it.
    is_dry_run: bool = False
    seed: int = 0


@jit_inline
def _add_candidate(state: NestedState, sweep: Sweep, candidate_count: int, block: int) -> int:
    """Append `block` unless it is listed, empty or under another root. Return the new count."""
    is_valid = block >= 0 and state.totals[block, SIZE] > 0
    is_valid = is_valid and sweep.roots[block] == sweep.roots[sweep.candidates[0]]
    for index in range(candidate_count):
        is_valid &= sweep.candidates[index] != block
    sweep.candidates[candidate_count] = block
    return candidate_count + is_valid


@jit_inline
def _rank_adjacent_blocks(state: NestedState, move: Move, sweep: Sweep, bits: np.uint64) -> None:
    """Fill `sweep.top_blocks` with the largest `edges**2 / degree sum`, times a random factor."""
    shift, scores, blocks = state.spec.directed, sweep.top_scores, sweep.top_blocks
    for rank in range(ADJACENT_CANDIDATE_COUNT):
        scores[rank], blocks[rank] = 0.0, -1
    for p in range(np.uint64(2 + shift), np.uint64(move.offsets[1])):
        block, edge_count = move.entries[p, KEY] >> shift, float(move.entries[p, COUNT])
        if block < 0:
            continue
        degree = state.totals[np.uint64(block), DEGREE] + state.totals[np.uint64(block), DEGREE + 1]
        bits = bits * np.uint64(6364136223846793005) + np.uint64(1)
        score = edge_count * edge_count * (256 + np.int64(bits >> np.uint64(56))) / (degree + 2)
        rank = ADJACENT_CANDIDATE_COUNT - 1
        if score > scores[rank]:
            while rank > 0 and score > scores[rank - 1]:
                scores[rank], blocks[rank] = scores[rank - 1], blocks[rank - 1]
                rank -= 1
            scores[rank], blocks[rank] = score, block


@jit_inline
def _get_descendant_index(move: Move) -> int:
    """Return the node's index in `recent_descendants`, under its first non-singleton ancestor."""
    mean_degree = (move.totals[DEGREE] + move.totals[DEGREE + 1]) / (2 * move.totals[SIZE])
    level = 1
    while move.removed_sizes[level + 1] and level + 1 < len(move.sources):
        level += 1
    degree_bin = min(int(3 * math.log(mean_degree + 1)), DEGREE_BIN_COUNT - 1)
    return move.sources[level] * DEGREE_BIN_COUNT + degree_bin


@jit_inline
def _list_candidates(
    state: NestedState, move: Move, sweep: Sweep, graph: NodeGraph, row: int, options: SweepOptions
) -> int:
    """Fill `sweep.candidates`, with the source block first. Return the candidate count.

    Adjacent blocks find communities. Neighbors of neighbors find nodes with equal roles. Siblings
    of similar degree find those that share no neighbor, such as small components.
    """
    source, row_start = move.sources[0], graph.indptr[row]
    row_length = graph.indptr[row + 1] - row_start
    sweep.candidates[0] = source
    candidate_count = _add_candidate(state, sweep, np.int64(1), np.int64(sweep.best_targets[row]))
    if options.sample_count:
        _rank_adjacent_blocks(state, move, sweep, hash_pair(options.seed + 1, row))
        for block in sweep.top_blocks:
            candidate_count = _add_candidate(state, sweep, candidate_count, block)
    for sample in range(min(options.sample_count, row_length)):
        bits = np.int64(hash_pair(options.seed + 2 + sample, row) >> np.uint64(33))
        key = graph.entries[row_start + (bits * row_length >> 31), KEY]
        if key >= 0:
            candidate_count = _add_candidate(
                state, sweep, candidate_count, np.int64(sweep.recent_neighbors[key])
            )
            sweep.recent_neighbors[key] = source
    sibling = sweep.recent_descendants[_get_descendant_index(move)]
    return _add_candidate(state, sweep, candidate_count, np.int64(sibling))


@jit_inline
def _choose_target(
    state: NestedState,
    move: Move,
    sweep: Sweep,
    candidate_count: int,
    row: int,
    options: SweepOptions,
) -> tuple[int, float]:
    """Draw one of `candidate_count` candidates by its Boltzmann weight. Return it and its cost."""
    for level in range(len(sweep.source_costs)):
        sweep.source_costs[level] = np.nan
    temperature, bonus = options.temperature, options.merge_bonus * move.removed_sizes[1]
    bound = _UPPER_LEVEL_BOUND * math.sqrt(move.offsets[1]) + 3 * temperature
    target, target_cost, alternative, alternative_cost = move.sources[0], 0.0, np.int64(-1), np.inf
    # The minimum of the costs minus Gumbel noise has the Boltzmann distribution.
    min_noisy_cost = np.inf
    for index in range(candidate_count):
        block, cost = sweep.candidates[index], 0.0
        cost_limit = bound + (alternative_cost if options.is_dry_run else min_noisy_cost + bonus)
        if index:
            cost = compute_move_cost(state, move, sweep.source_costs, block, cost_limit)
        # The source block is chosen in ties, including those within the rounding error.
        noisy_cost = cost - bonus if index else -1e-6
        if temperature > 0 and noisy_cost < min_noisy_cost + 10 * temperature:
            uniform = sample_uniform(options.seed, row * MAX_CANDIDATE_COUNT + index)
            noisy_cost += temperature * math.log(-math.log(uniform + 1e-300))
        if (
            noisy_cost < min_noisy_cost
            and cost <= cost_limit
            and not (index and options.is_dry_run)
        ):
            block, cost, target, target_cost, min_noisy_cost = (
                target,
                target_cost,
                block,
                cost,
                noisy_cost,
            )
        if index and cost < alternative_cost:
            alternative, alternative_cost = block, cost
    margin = alternative_cost - target_cost
    sweep.best_targets[row] = alternative
    sweep.margins[row] = margin if options.is_dry_run else min(margin, _MAX_MARGIN)
    return target, target_cost


@jit_kernel
def move_nodes(
    state: NestedState,
    move: Move,
    sweep: Sweep,
    graph: NodeGraph,
    first_node: int,
    rows: np.ndarray,
    options: SweepOptions,
) -> tuple[int, float]:
    """Move each of `rows`, the nodes from `first_node`, unless its margin is large.

    Return the number of rows that were visited and the change in length. The sweep stops early if
    one more move could exhaust the slots of `state.rows`.
    """
    length_delta, max_margin = 0.0, 1 + 5 * options.temperature + options.merge_bonus
    for index in range(len(rows)):
        row = np.int64(rows[index])
        if sweep.margins[row] > max_margin:
            sweep.margins[row] *= _MARGIN_DECAY
            continue
        if 3 * state.rows.allocated[0] + 32 * len(move.entries) > len(state.rows.slots):
            return index, length_delta
        source = np.int64(sweep.labels[first_node + row])
        gather_node(state, move, graph, row, source, sweep.labels)
        candidate_count = _list_candidates(state, move, sweep, graph, row, options)
        target, cost = _choose_target(state, move, sweep, candidate_count, row, options)
        sweep.recent_descendants[_get_descendant_index(move)] = target
        if target != source:
            apply_move(state, move, target)
            sweep.labels[first_node + row] = target
            length_delta += cost
            for p in range(graph.indptr[row], graph.indptr[row + 1]):
                neighbor = np.uint64((graph.entries[p, KEY] >> graph.directed) - first_node)
                if neighbor < len(sweep.margins):
                    sweep.margins[neighbor] -= _NEIGHBOR_DECREMENT
        clear_move(move)
    return len(rows), length_delta
