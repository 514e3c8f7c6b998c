"""Single-vertex moves: first-order scores select candidates, and exact costs select the target."""

import math
from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.costs import (
    apply_move,
    compute_current_cost,
    compute_join_cost,
    get_exposure,
)
from dgc.blockmodel.kernels.log_combinatorics import log_count, log_factorial
from dgc.blockmodel.kernels.move_statistics import clear_move, gather_vertex
from dgc.blockmodel.kernels.scores import (
    Scorer,
    add_self_terms,
    allocate_scorer,
    score_tiles,
    update_weight_rows,
    write_terms,
)
from dgc.blockmodel.kernels.state import (
    ADJACENT_COUNT_INDEX,
    BERNOULLI,
    DEGREE_CORRECTED,
    BlockStatistics,
    ModelSlab,
    ModelSpec,
    MoveStatistics,
    allocate_move,
)
from dgc.jit.counter_rng import hash_pair, sample_uniform
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    compute_maximum,
    find_lane,
    load_vector,
    reduce_max,
    store_vector,
)

#: Limits on the tiles of 16 blocks scored per vertex, so that time does not grow as n k.
_MAX_TILES, _MAX_NEIGHBOR_TILES = 12, 6
#: At most this many candidates get an exact cost, all within this many nats of the best score.
_MAX_CANDIDATES, _SCORE_WINDOW = 3, 3.0
#: The score bias toward a source block of at least `_LARGE_BLOCK_SIZE` is under `_MAX_BIAS` nats.
_MAX_BIAS, _LARGE_BLOCK_SIZE = 10.0, 200
#: The nats subtracted from a margin when a neighbor moves, and its multiplier per skipped sweep.
_NEIGHBOR_MARGIN_DECREMENT, _MARGIN_DECAY = 2.0, 0.85
#: Margins below this many nats count as low.
LOW_MARGIN = 4.0
#: A smaller cost decrease may be rounding error.
_MIN_DECREASE = 1e-6


class SweepState(NamedTuple):
    """The mutable state and buffers of one slab's sweeps."""

    statistics: BlockStatistics
    labels: np.ndarray
    #: float32: the cost gap in nats between each vertex's block and the next best at its last visit
    margins: np.ndarray
    current_costs: np.ndarray
    scorer: Scorer
    move: MoveStatistics
    #: The first column of each selected tile, and a mask of those tiles (False between uses).
    tiles: np.ndarray
    is_selected: np.ndarray
    #: The source block followed by the candidate blocks, and their costs.
    candidates: np.ndarray
    costs: np.ndarray
    #: int64 (directions, k): for each block, the block with the most edges to it per unit weight
    max_rate_blocks: np.ndarray
    #: float32 (2, padded k): for each side of the graph, -inf at the blocks of the other side
    side_penalties: np.ndarray


class SweepOptions(NamedTuple):
    temperature: float
    #: Vertices with a larger margin, in nats, are skipped.
    max_margin: float
    visit_fraction: float
    seed: int


def make_sweep_state(
    spec: ModelSpec, statistics: BlockStatistics, labels: np.ndarray, is_second_side: np.ndarray
) -> SweepState:
    k, scorer, edges = len(is_second_side), allocate_scorer(spec, statistics), statistics.sums[0]
    weights = np.maximum(statistics.block_weights, 1)
    max_rate_blocks = np.zeros(weights.shape, np.int64)
    for direction in range(spec.direction_count if k > _MAX_TILES * SIMD_WIDTH else 0):
        incoming_edges = edges.T if direction < spec.direction_count - 1 else edges
        max_rate_blocks[direction] = (incoming_edges / weights[direction]).argmax(axis=1)
    penalties = np.zeros((2, len(scorer.scores)), np.float32)
    penalties[:, :k] = np.where([is_second_side, ~is_second_side], -np.inf, 0)
    statistics = BlockStatistics(*map(np.ndarray.copy, statistics))
    values = statistics, labels.copy(), np.zeros(len(labels), np.float32), np.zeros(k)
    tiles = np.zeros(_MAX_TILES, np.int64), np.zeros(k, bool)
    candidates = np.zeros(_MAX_CANDIDATES + 1, np.int64), np.zeros(_MAX_CANDIDATES + 1)
    move = allocate_move(statistics)
    return SweepState(*values, scorer, move, *tiles, *candidates, max_rate_blocks, penalties)


@jit_inline
def _predict_block(move: MoveStatistics, max_rate_blocks: np.ndarray) -> tuple[Any, bool]:
    """Return `max_rate_blocks` at the block with the most edges, and whether that one dominates."""
    max_edges, second_edges, prediction = -np.inf, -np.inf, np.int64(0)
    for direction in range(len(max_rate_blocks)):
        for j in range(move.counts[ADJACENT_COUNT_INDEX]):
            direction_, s = np.uint64(direction), np.uint64(move.adjacent_blocks[np.uint64(j)])
            edges, block = move.sums[direction_, 0, s], max_rate_blocks[direction_, s]
            second_edges = max(second_edges, min(max_edges, edges))
            max_edges, prediction = (
                max(max_edges, edges),
                block if edges > max_edges else prediction,
            )
    return prediction, max_edges >= 2 * max(second_edges, 0.0) + 2


@jit_inline
def _add_tile(state: SweepState, tile_count: int, block: int) -> int:
    tile = np.uint64(block // SIMD_WIDTH)
    state.tiles[np.uint64(tile_count)] = tile * np.uint64(SIMD_WIDTH)
    is_new, state.is_selected[tile] = not state.is_selected[tile], True
    return tile_count + is_new


@jit_inline
def _select_tiles(state: SweepState, total_tile_count: int, source: int, random_bits: int) -> int:
    """Select the source, predicted and adjacent blocks' tiles and a random one; return the count.

    Blocks from one split have consecutive indices, so a tile holds related blocks.
    """
    tiles, move = state.tiles, state.move
    if total_tile_count <= _MAX_TILES:
        for j in range(total_tile_count):
            tiles[j] = j * SIMD_WIDTH
        return total_tile_count
    prediction, is_dominant = _predict_block(move, state.max_rate_blocks)
    tile_count = _add_tile(state, _add_tile(state, np.int64(0), source), prediction)
    # `random_bits` has 31 bits. Multiplying and shifting is faster than a modulo.
    adjacent_count, is_confirmed = (
        move.counts[ADJACENT_COUNT_INDEX],
        is_dominant and prediction == source,
    )
    j = random_bits * adjacent_count >> 31
    for _ in range(0 if is_confirmed else min(adjacent_count, _MAX_NEIGHBOR_TILES)):
        tile_count = _add_tile(state, tile_count, move.adjacent_blocks[j])
        j = j + 1 if j + 1 < adjacent_count else 0
    tile_count = _add_tile(
        state, tile_count, ((random_bits & 0xFFFF) * total_tile_count >> 16) * SIMD_WIDTH
    )
    for j in range(tile_count):
        state.is_selected[np.uint64(tiles[j] // SIMD_WIDTH)] = False
    return tile_count


@jit_inline
def _find_best_block(scores: np.ndarray, tiles: np.ndarray, tile_count: int) -> tuple[Any, float]:
    maxima = broadcast_scalar(-np.inf)
    for j in range(tile_count):
        maxima = compute_maximum(maxima, load_vector(scores, tiles[j]))
    best_score, block = reduce_max(maxima), np.int64(0)
    for j in range(tile_count):
        lane = find_lane(load_vector(scores, tiles[j]), best_score)
        block = tiles[j] + lane if lane < SIMD_WIDTH else block
    return block, best_score


@jit_inline
def _is_first_order_accurate(
    spec: ModelSpec, statistics: BlockStatistics, r: int, move: MoveStatistics
) -> bool:
    """Return True if block r is large enough for the score to replace the exact cost."""
    sums, sizes, weights, degree_sums, _ = statistics
    # Where an exact cost takes O(k) time, `_compute_score_error` is the cheaper correction.
    min_ratio = 32 if spec.model == BERNOULLI or spec.mask_index else 4 * max(len(sizes), 64)
    is_accurate = sizes[r] > min_ratio and degree_sums[0, r] >= min_ratio * move.degree_sums[0]
    # Under a mask, even a large block may have little exposure to the adjacent blocks.
    for direction in range(spec.direction_count if spec.mask_index and is_accurate else 0):
        for j in range(move.counts[ADJACENT_COUNT_INDEX]):
            s = move.adjacent_blocks[j]
            s_weight = weights[spec.direction_count - 1 - direction, s]
            mask_sum = sums[spec.mask_index, s if direction else r, r if direction else s]
            added_mask_sum = move.sums[direction, spec.mask_index, s]
            added_exposure = get_exposure(
                spec, move.vertex_weights[direction] * s_weight, added_mask_sum
            )
            exposure = get_exposure(spec, weights[direction, r] * s_weight, mask_sum)
            is_accurate &= exposure >= 16 * added_exposure
    return is_accurate


@jit_inline
def _estimate_self_bias(spec: ModelSpec, source_size: float, move: MoveStatistics) -> float:
    """Return the extra score bias of a small source block, which counts the vertex's own edges."""
    if source_size >= _LARGE_BLOCK_SIZE:
        return 0.0
    if spec.model != DEGREE_CORRECTED or spec.weight_index or spec.mask_index:
        return np.inf
    reverse_direction = spec.direction_count - 1
    return move.degree_sums[0] + move.degree_sums[reverse_direction] * reverse_direction


@jit_inline
def _compute_score_error(
    spec: ModelSpec, sums: np.ndarray, move: MoveStatistics, source: int, t: int
) -> float:
    """Return the overestimate in block t's score from treating small edge counts as rates."""
    error, table = 0.0, spec.log_table
    for direction in range(spec.direction_count):
        for j in range(move.counts[ADJACENT_COUNT_INDEX]):
            s = move.adjacent_blocks[j]
            added_count = move.sums[direction, 0, s]
            edge_count = sums[0, s if direction else t, t if direction else s]
            remaining_count = max(edge_count - added_count * (t == source), 0.0)
            exact_gain = log_factorial(table, remaining_count + added_count) - log_factorial(
                table, remaining_count
            )
            error += added_count * log_count(table, edge_count + 1) - exact_gain
    return error


@jit_inline
def _sample_candidate(costs: np.ndarray, candidate_count: int, temperature: float, u: float) -> int:
    """Sample an index by Boltzmann weights with the uniform variate `u`. Index 0 is no move."""
    best_index = 0
    for j in range(1, candidate_count):
        if costs[j] < min(costs[best_index], costs[0] - _MIN_DECREASE):
            best_index = j
    if temperature == 0:
        return best_index
    total_weight, choice = 1.0, best_index
    for j in range(candidate_count):
        if j != best_index and costs[j] - costs[best_index] < 8 * temperature:
            weight = math.exp((costs[best_index] - costs[j]) / temperature)
            total_weight += weight
            p = weight / total_weight
            choice, u = (j, u / p) if u < p else (choice, (u - p) / (1 - p))
    return choice


@jit_kernel
def move_vertices(
    spec: ModelSpec, slab: ModelSlab, labels: np.ndarray, state: SweepState, options: SweepOptions
) -> tuple[int, int]:
    """Sweep the slab once, and return the counts of moved and of low-margin vertices.

    Updates `state` in place; `labels` is read for vertices of other slabs.
    No move crosses the sides of a two-mode graph or empties a block.
    """
    temperature, max_margin, visit_fraction, seed = options
    statistics, slab_labels, margins, current_costs, scorer, move, tiles = state[:7]
    candidates, costs, penalties = state.candidates, state.costs, state.side_penalties
    for r in range(len(statistics.sizes)):
        current_costs[r] = compute_current_cost(spec, statistics, move, r)
    model, scores, is_two_mode = spec.model, scorer.scores, False
    for penalty in penalties[0]:
        is_two_mode |= penalty < 0
    move_count = low_margin_count = 0
    for i in range(len(slab_labels)):
        source = np.int64(slab_labels[i])
        if margins[i] > max_margin:
            margins[i] *= _MARGIN_DECAY
            continue
        random_bits = np.int64(hash_pair(seed, slab.start + i) >> np.uint64(33))
        if statistics.sizes[source] < 2 or random_bits >= visit_fraction * 2**31:
            continue
        gather_vertex(spec, slab, i, labels, slab_labels, move)
        term_count = add_self_terms(spec, scorer, move, source, write_terms(scorer, move))
        tile_count = _select_tiles(state, len(scores) // SIMD_WIDTH, source, random_bits)
        score_tiles(scorer, term_count, tiles, tile_count)
        for j in range(tile_count * is_two_mode):
            side = np.int64(penalties[0, source] < 0)
            side_penalty = load_vector(penalties, side * len(scores) + tiles[j])
            store_vector(scores, tiles[j], load_vector(scores, tiles[j]) + side_penalty)
        source_score, scores[source] = scores[source], -np.inf
        block, best_score = _find_best_block(scores, tiles, tile_count)
        margin = source_score - best_score
        bias = _estimate_self_bias(spec, statistics.sizes[source], move)
        if best_score > -np.inf and margin < _MAX_BIAS + max_margin + bias:
            is_accurate = _is_first_order_accurate(spec, statistics, source, move)
            candidate_count, score, candidates[0], costs[0] = (
                np.int64(1),
                best_score,
                source,
                -source_score,
            )
            while score > best_score - _SCORE_WINDOW:
                candidates[candidate_count], costs[candidate_count], scores[block] = (
                    block,
                    -score,
                    -np.inf,
                )
                is_accurate &= _is_first_order_accurate(spec, statistics, block, move)
                candidate_count += 1
                if candidate_count > _MAX_CANDIDATES:
                    break
                block, score = _find_best_block(scores, tiles, tile_count)
            for j in range(candidate_count):
                t = candidates[j]
                if not is_accurate:
                    costs[j] = compute_join_cost(spec, statistics, current_costs, move, source, t)
                elif model == BERNOULLI or (spec.mask_index and model == DEGREE_CORRECTED):
                    costs[j] += _compute_score_error(spec, statistics.sums, move, source, t)
            u = sample_uniform(seed + 1, slab.start + i)
            choice = _sample_candidate(costs, candidate_count, temperature, u)
            margin = np.inf
            for j in range(candidate_count):
                margin = margin if j == choice else min(margin, costs[j] - costs[choice])
            if choice:
                apply_move(spec, statistics, current_costs, move, source, candidates[choice])
                update_weight_rows(spec, scorer, move, source, candidates[choice])
                slab_labels[i] = candidates[choice]
                move_count += 1
                _decrement_margins(spec, slab, i, margins)
        margins[i] = margin
        low_margin_count += margin < LOW_MARGIN
        clear_move(move)
    return move_count, low_margin_count


@jit_inline
def _decrement_margins(spec: ModelSpec, slab: ModelSlab, i: int, margins: np.ndarray) -> None:
    for direction in range(spec.direction_count):
        rows = slab.edges[1] if direction else slab.edges[0]
        for p in range(rows.indptr[i], min(rows.indptr[i + 1], len(rows.indices))):
            j = np.uint64(rows.indices[np.uint64(p)] - slab.start)
            if j < len(margins):
                margins[j] -= _NEIGHBOR_MARGIN_DECREMENT
