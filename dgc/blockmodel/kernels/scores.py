"""First-order scores of a vertex for each block, in nats: a weighted sum of table rows.

The rows are, in order: one per (direction, plane, block); one per direction for the vertex weight;
one per direction for the degree; one per degree class; if pair costs depend on exposure, one loss
row per (direction, block), which is subtracted from the weight rows per unit of block weight; and
a constant row. The columns are the blocks, padded to tiles of 16. Higher scores are better.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.costs import get_exposure, get_inner_exposure
from dgc.blockmodel.kernels.log_combinatorics import log_count, log_partitions
from dgc.blockmodel.kernels.move_statistics import clear_move, gather_vertex
from dgc.blockmodel.kernels.state import (
    ADJACENT_COUNT_INDEX,
    BERNOULLI,
    CLASS_COUNT_INDEX,
    DEGREE_CORRECTED,
    LEAST_SQUARES,
    BlockStatistics,
    ModelSlab,
    ModelSpec,
    MoveStatistics,
)
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import (
    SIMD_WIDTH,
    allocate_aligned_zeros,
    broadcast_scalar,
    load_vector,
    store_vector,
)


class Scorer(NamedTuple):
    """The score table, and the buffers for scoring one vertex."""

    table: np.ndarray
    #: For each term of the weighted sum: the flat offset of its table row, and its factor.
    offsets: np.ndarray
    factors: np.ndarray
    scores: np.ndarray


def allocate_scorer(spec: ModelSpec, statistics: BlockStatistics) -> Scorer:
    plane_count, k, _ = statistics.sums.shape
    uses_exposure = spec.model != DEGREE_CORRECTED or spec.mask_index > 0
    width = -(-k // SIMD_WIDTH) * SIMD_WIDTH
    rows_per_direction = (plane_count + uses_exposure) * k + 2
    row_count = spec.direction_count * rows_per_direction + len(statistics.degree_counts) + 1
    terms = np.zeros(row_count, np.int64), np.zeros(row_count, np.float32)
    return Scorer(allocate_aligned_zeros(row_count, width), *terms, allocate_aligned_zeros(width))


@jit_inline
def _has_loss_rows(spec: ModelSpec) -> bool:
    return (spec.model != DEGREE_CORRECTED or spec.mask_index > 0) and not spec.mask_lists_observed


@jit_inline
def _get_loss_row(spec: ModelSpec, table: np.ndarray, k: int, direction: int, s: int) -> int:
    return len(table) - 1 - (spec.direction_count - direction) * k + s


@jit_inline
def _compute_pair_terms(spec: ModelSpec, edge_sum: float, exposure: float) -> tuple[float, float]:
    """Return a block pair's score gain per edge and score loss per unit of exposure."""
    if spec.model == LEAST_SQUARES:
        mean = edge_sum / exposure if exposure > 0.25 else 0.0
        return spec.precision * mean, 0.5 * spec.precision * mean * mean
    if spec.model == BERNOULLI:
        log_zeros = math.log(exposure - edge_sum + 1)
        return log_count(spec.log_table, edge_sum + 1) - log_zeros, math.log(
            exposure + 1
        ) - log_zeros
    if spec.mask_index:
        return math.log((edge_sum + 1) / (exposure + 1)), edge_sum / (exposure + 1)
    # Without a mask the exposure factors into block weights, which the degree rows account for.
    return log_count(spec.log_table, edge_sum + 1), 0.0


@jit_kernel
def fill_table(spec: ModelSpec, statistics: BlockStatistics, table: np.ndarray) -> None:
    sums, sizes, block_weights, degree_sums, degree_counts = statistics
    k, direction_count, log_table = len(sizes), spec.direction_count, spec.log_table
    weight_row, mask_index = direction_count * len(sums) * k, spec.mask_index
    degree_row, class_row = weight_row + direction_count, weight_row + 2 * direction_count
    for r in range(table.shape[1]):
        has_prior = spec.model != DEGREE_CORRECTED and spec.has_label_cost and r < k
        table[-1, r] = math.log(sizes[r] + 1) if has_prior else 0 if r < k else -np.inf
    for direction in range(direction_count):
        reverse_direction = direction_count - 1 - direction
        for r in range(k):
            table[weight_row + direction, r] = 0
        for s in range(k):
            row = direction * len(sums) * k + s
            loss_row = _get_loss_row(spec, table, k, direction, s)
            for r in range(k):
                # An undirected matrix is symmetric, so it is read in row-major order.
                a, b = (
                    (np.uint64(r), np.uint64(s))
                    if reverse_direction
                    else (np.uint64(s), np.uint64(r))
                )
                edge_sum, mask_sum = sums[0, a, b], sums[np.uint64(mask_index), a, b]
                r_weight, s_weight = (
                    block_weights[direction, r],
                    block_weights[reverse_direction, s],
                )
                exposure = get_exposure(spec, r_weight * s_weight, mask_sum)
                if r == s:
                    exposure = get_inner_exposure(spec, r_weight, s_weight, mask_sum)
                if mask_index and spec.model != LEAST_SQUARES and not spec.mask_lists_observed:
                    # A joining vertex adds its own exposure, even to an unobserved block pair.
                    exposure = max(exposure, r_weight * s_weight / max(sizes[r], 1))
                gain, loss = _compute_pair_terms(spec, edge_sum, exposure)
                if spec.weight_index:
                    mean = sums[spec.weight_index, a, b] / (edge_sum + 1)
                    table[row + spec.weight_index * k, r] = spec.precision * mean
                    gain -= 0.5 * spec.precision * mean * mean
                table[np.uint64(row), np.uint64(r)] = gain
                if mask_index:
                    table[row + mask_index * k, r] = -loss if spec.mask_lists_observed else loss
                if _has_loss_rows(spec):
                    table[np.uint64(loss_row), np.uint64(r)] = loss
                    table[np.uint64(weight_row + direction), np.uint64(r)] -= loss * s_weight
        if spec.model == DEGREE_CORRECTED:
            for r in range(k):
                degree_sum, size = degree_sums[direction, r], sizes[r] + 1
                step, base_log_partitions = (
                    np.floor(degree_sum / size) + 1,
                    log_partitions(log_table, degree_sum, size),
                )
                slope = (
                    log_partitions(log_table, degree_sum + step, size) - base_log_partitions
                ) / step
                log_degree_sum = 0 if mask_index else math.log(degree_sum + step)
                table[degree_row + direction, r] = -slope - log_degree_sum
                table[-1, r] -= (
                    log_partitions(log_table, degree_sum, size + 1) - base_log_partitions
                )
                table[-1, r] -= direction * math.log(size)
    for j in range(len(degree_counts)):
        for r in range(k):
            table[class_row + j, r] = log_count(log_table, degree_counts[j, r] + 1.0)


@jit_inline
def _add_term(scorer: Scorer, term_count: int, row: int, factor: float) -> int:
    scorer.offsets[np.uint64(term_count)] = row * scorer.table.shape[1]
    scorer.factors[np.uint64(term_count)] = factor
    return term_count + 1


@jit_inline
def write_terms(scorer: Scorer, move: MoveStatistics) -> Any:
    """Write the terms of a vertex's scores to `scorer`, and return the term count."""
    direction_count, plane_count, k = move.sums.shape
    weight_row, term_count = direction_count * plane_count * k, np.int64(0)
    degree_row, class_row = weight_row + direction_count, weight_row + 2 * direction_count
    for direction in range(direction_count):
        for plane in range(plane_count):
            for j in range(move.counts[ADJACENT_COUNT_INDEX]):
                s = move.adjacent_blocks[np.uint64(j)]
                factor = move.sums[np.uint64(direction), np.uint64(plane), np.uint64(s)]
                term_count = _add_term(
                    scorer, term_count, (direction * plane_count + plane) * k + s, factor
                )
        term_count = _add_term(
            scorer, term_count, weight_row + direction, move.vertex_weights[direction]
        )
        term_count = _add_term(
            scorer, term_count, degree_row + direction, move.degree_sums[direction]
        )
    for j in range(move.counts[CLASS_COUNT_INDEX]):
        term_count = _add_term(scorer, term_count, class_row + move.degree_classes[j], 1.0)
    return term_count


@jit_inline
def add_self_terms(
    spec: ModelSpec, scorer: Scorer, move: MoveStatistics, source: int, term_count: int
) -> int:
    """Append terms that cancel the vertex's exposure to itself, and return the new term count."""
    if _has_loss_rows(spec) and spec.model != DEGREE_CORRECTED:
        for direction in range(spec.direction_count):
            loss_row = _get_loss_row(spec, scorer.table, move.sums.shape[2], direction, source)
            term_count = _add_term(scorer, term_count, loss_row, 1.0)
    return term_count


@jit_inline
def update_weight_rows(
    spec: ModelSpec, scorer: Scorer, move: MoveStatistics, source: int, t: int
) -> None:
    """Update the table's vertex weight rows for a move from `source` to block t.

    Edge terms use the latest labels. In a dense graph they nearly cancel the weight terms, so the
    error of stale weight rows would dominate the score.
    """
    direction_count, plane_count, k = move.sums.shape
    table, width = scorer.table, scorer.table.shape[1]
    for direction in range(direction_count * _has_loss_rows(spec)):
        offset = (direction_count * plane_count * k + direction) * width
        weight = broadcast_scalar(move.vertex_weights[direction_count - 1 - direction])
        source_offset = _get_loss_row(spec, table, k, direction, source) * width
        target_offset = _get_loss_row(spec, table, k, direction, t) * width
        for j in range(0, width, SIMD_WIDTH):
            loss_delta = load_vector(table, source_offset + j) - load_vector(
                table, target_offset + j
            )
            store_vector(table, offset + j, load_vector(table, offset + j) + weight * loss_delta)


@jit_inline
def _score_tile_batch(scorer: Scorer, term_count: int, columns: tuple, tile_count: int) -> None:
    """Score 1, 2 or 4 tiles in one loop over terms. A constant `tile_count` needs no branch."""
    table, constant_offset = scorer.table, scorer.table.size - scorer.table.shape[1]
    a, b, c, d = columns
    scores_a = load_vector(table, constant_offset + a)
    scores_b = load_vector(table, constant_offset + b)
    scores_c = load_vector(table, constant_offset + c)
    scores_d = load_vector(table, constant_offset + d)
    for j in range(term_count):
        offset = scorer.offsets[np.uint64(j)]
        factor = broadcast_scalar(scorer.factors[np.uint64(j)])
        scores_a = scores_a + factor * load_vector(table, offset + a)
        scores_b = scores_b + factor * load_vector(table, offset + b)
        scores_c = scores_c + factor * load_vector(table, offset + c)
        scores_d = scores_d + factor * load_vector(table, offset + d)
    store_vector(scorer.scores, a, scores_a)
    if tile_count > 1:
        store_vector(scorer.scores, b, scores_b)
    if tile_count > 2:
        store_vector(scorer.scores, c, scores_c)
        store_vector(scorer.scores, d, scores_d)


@jit_inline
def score_tiles(scorer: Scorer, term_count: int, tiles: np.ndarray, tile_count: int) -> None:
    """Write to `scorer.scores` the 16 scores that start at each column in `tiles[:tile_count]`."""
    for j in range(0, tile_count, 4):
        b, c, d = min(j + 1, tile_count - 1), min(j + 2, tile_count - 1), min(j + 3, tile_count - 1)
        columns = tiles[j], tiles[b], tiles[c], tiles[d]
        if tile_count - j > 2:
            _score_tile_batch(scorer, term_count, columns, 4)
        elif tile_count - j == 2:
            _score_tile_batch(scorer, term_count, columns, 2)
        else:
            _score_tile_batch(scorer, term_count, columns, 1)


@jit_kernel
def score_vertices(
    spec: ModelSpec,
    slab: ModelSlab,
    first_row: int,
    labels: np.ndarray,
    scorer: Scorer,
    move: MoveStatistics,
    out: np.ndarray,
) -> None:
    """Write the scores of the slab's rows from `first_row` to `out`, float32 (rows, padded k)."""
    tiles = np.arange(0, out.shape[1], SIMD_WIDTH)
    for i in range(len(out)):
        gather_vertex(spec, slab, first_row + i, labels, labels[:0], move)
        score_tiles(scorer, write_terms(scorer, move), tiles, len(tiles))
        for column in tiles:
            store_vector(out, i * out.shape[1] + column, load_vector(scorer.scores, column))
        clear_move(move)
