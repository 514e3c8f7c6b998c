"""The objective in nats, and its change when a set of vertices joins a block.

The delta of a move or a merge is the join cost of the target minus that of the source block.
Each model is therefore defined once, by the cost of a block pair and the cost of a block.
"""

import math

import numpy as np

from dgc.blockmodel.kernels.log_combinatorics import (
    log_binomial,
    log_count,
    log_factorial,
    log_partitions,
)
from dgc.blockmodel.kernels.state import (
    ADJACENT_COUNT_INDEX,
    BERNOULLI,
    CLASS_COUNT_INDEX,
    DEGREE_CORRECTED,
    LEAST_SQUARES,
    SIZE_INDEX,
    BlockStatistics,
    ModelSpec,
    MoveStatistics,
)
from dgc.jit.decorators import jit_helper, jit_inline, jit_kernel
from dgc.jit.ordered_sums import LANE_COUNT, sum_square_quotients


@jit_inline
def get_exposure(spec: ModelSpec, total: float, mask_sum: float) -> float:
    """Return the observed exposure of a block pair from its `total` and its `mask_sum`."""
    if spec.mask_index == 0:
        return total
    return mask_sum if spec.mask_lists_observed else total - mask_sum


@jit_inline
def get_inner_exposure(
    spec: ModelSpec, out_weight: float, in_weight: float, mask_sum: float
) -> float:
    diagonal = 0.0 if spec.has_loops or spec.model == DEGREE_CORRECTED else out_weight
    return get_exposure(spec, out_weight * in_weight - diagonal, mask_sum)


@jit_inline
def _compute_pair_cost(
    spec: ModelSpec, edge_sum: float, weight: float, count: float, exposure: float
) -> float:
    """Return the cost of a block pair. `weight` is the sum of `count` weight scores."""
    if spec.model == LEAST_SQUARES:
        return -0.5 * spec.precision * edge_sum * edge_sum / exposure if exposure > 1e-4 else 0.0
    if spec.model == BERNOULLI:
        cost = log_binomial(spec.log_table, exposure, edge_sum) if edge_sum > 0 else 0.0
    else:
        cost = -log_factorial(spec.log_table, edge_sum)
        if spec.mask_index and edge_sum > 0:
            cost += edge_sum * math.log(max(exposure, 1e-9))
    if spec.weight_index:
        # The pair's mean weight is integrated out under a prior with a pseudocount of one edge.
        explained_squares = spec.precision * weight * weight / (count + 1)
        cost += 0.5 * (log_count(spec.log_table, edge_sum + 1) - explained_squares)
    return cost


@jit_inline
def _compute_inner_cost(
    spec: ModelSpec, edge_sum: float, weight: float, count: float, exposure: float
) -> float:
    """Return the cost of a diagonal block pair, whose sums count undirected entries twice."""
    if spec.direction_count == 2:
        return _compute_pair_cost(spec, edge_sum, weight, count, exposure)
    edge_sum, weight, count = edge_sum / 2, weight / 2, count / 2
    if spec.model == DEGREE_CORRECTED:
        return _compute_pair_cost(spec, edge_sum, weight, count, exposure) - edge_sum * math.log(2)
    return _compute_pair_cost(spec, edge_sum, weight, count, exposure / 2)


@jit_helper
def _compute_block_cost(spec: ModelSpec, size: float, out_sum: float, in_sum: float) -> float:
    """Return the cost of a block's labels and degrees, from its size and its degree sums."""
    table = spec.log_table
    if spec.model != DEGREE_CORRECTED:
        return -log_factorial(table, size) if spec.has_label_cost else 0.0
    # The labels contribute -log(size!), and each direction's degree sequence +log(size!).
    cost = log_factorial(table, size) if spec.direction_count == 2 else 0.0
    for direction in range(spec.direction_count):
        degree_sum = in_sum if direction else out_sum
        cost += log_factorial(table, degree_sum) + log_partitions(table, degree_sum, size)
        if spec.mask_index:
            cost -= degree_sum * log_count(table, degree_sum)
    return cost


@jit_kernel
def compute_partition_cost(spec: ModelSpec, statistics: BlockStatistics) -> float:
    """Return the terms of the objective that depend on the labels."""
    sums, sizes, block_weights, degree_sums, degree_counts = statistics
    cost, reverse_direction = 0.0, spec.direction_count - 1
    for r in range(len(sizes)):
        for s in range(0 if reverse_direction else r, len(sizes)):
            edge_sum, weight = sums[0, r, s], sums[spec.weight_index, r, s]
            mask_sum, count = sums[spec.mask_index, r, s], sums[spec.precision_index, r, s]
            out_weight, in_weight = block_weights[0, r], block_weights[reverse_direction, s]
            if s == r:
                exposure = get_inner_exposure(spec, out_weight, in_weight, mask_sum)
                cost += _compute_inner_cost(spec, edge_sum, weight, count, exposure)
            else:
                exposure = get_exposure(spec, out_weight * in_weight, mask_sum)
                cost += _compute_pair_cost(spec, edge_sum, weight, count, exposure)
        cost += _compute_block_cost(
            spec, sizes[r], degree_sums[0, r], degree_sums[reverse_direction, r]
        )
    for vertex_count in degree_counts.ravel():
        cost -= log_factorial(spec.log_table, float(vertex_count))
    return cost


@jit_inline
def _get_pair_sum(
    sums: np.ndarray, move: MoveStatistics, direction: int, plane: int, source: int, t: int, s: int
) -> float:
    """Return the sum between blocks t != s after removing the moving set from `source`."""
    plane_, t_, s_ = np.uint64(plane), np.uint64(t), np.uint64(s)
    value = sums[plane_, s_, t_] if direction else sums[plane_, t_, s_]
    if t == source:
        return value - move.sums[np.uint64(direction), plane_, s_]
    if s == source:
        return value - move.sums[np.uint64(len(move.sums) - 1 - direction), plane_, t_]
    return value


@jit_inline
def _sum_squares(sums: np.ndarray, sizes: np.ndarray) -> float:
    total = sum_square_quotients(sums, sizes, len(sizes) // LANE_COUNT)
    for s in range(len(sizes) - len(sizes) % LANE_COUNT, len(sizes)):
        total += sums[s] * sums[s] / max(sizes[s], 1.0)
    return total


@jit_inline
def _compute_size_delta(
    spec: ModelSpec,
    statistics: BlockStatistics,
    move: MoveStatistics,
    direction: int,
    source: int,
    t: int,
) -> float:
    """Return the least-squares delta if block t gains the moving set's size but not its edges.

    All pairs of the block scale by the same factor, so one vectorized sum replaces k pair costs.
    """
    sums, sizes, move_size = statistics.sums, statistics.sizes, move.counts[SIZE_INDEX]
    row = sums[0, :, t] if direction else sums[0, t, :]
    squares = _sum_squares(row, sizes) if direction else _sum_squares(sums[0, t], sizes)
    squares -= row[t] ** 2 / sizes[t]
    # Correct the terms that change when the set is removed from `source`.
    for j in range(move.counts[ADJACENT_COUNT_INDEX] if t == source else 1):
        s = np.int64(move.adjacent_blocks[j]) if t == source else source
        if s != t:
            remaining_size = max(sizes[s] - (s == source) * move_size, 1.0)
            remaining_sum = _get_pair_sum(sums, move, direction, 0, source, t, s)
            squares += remaining_sum**2 / remaining_size - row[s] ** 2 / max(sizes[s], 1.0)
    size = sizes[t] - (t == source) * move_size
    return 0.5 * spec.precision * squares * move_size / (size * (size + move_size)) if size else 0.0


@jit_inline
def _is_small_change(
    spec: ModelSpec, edge_sum: float, exposure: float, new_exposure: float
) -> bool:
    is_sparse = spec.model == DEGREE_CORRECTED or (
        spec.model == BERNOULLI and 16 * edge_sum < exposure
    )
    return is_sparse and 8 * abs(new_exposure - exposure) < exposure


@jit_inline
def _estimate_delta(
    spec: ModelSpec, edge_sum: float, exposure: float, new_exposure: float
) -> float:
    """Return the pair cost delta for a small change in exposure, which is the common case.

    A series with a relative error of about 1e-4 replaces the logarithm.
    """
    occupied_count = edge_sum - 1 if spec.model == BERNOULLI else 0.0
    ratio = (new_exposure - exposure) / (new_exposure + exposure - occupied_count)
    square = ratio * ratio
    return 2 * edge_sum * ratio * (1 + square * (1 / 3 + square / 5))


@jit_inline
def _compute_off_diagonal_delta(
    spec: ModelSpec, statistics: BlockStatistics, move: MoveStatistics, source: int, t: int
) -> float:
    """Return the cost delta of the pairs (t, s), s != t, when the moving set joins block t."""
    sums, sizes, block_weights, _, _ = statistics
    # Non-adjacent blocks contribute 0 under degree correction, and one closed-form term under least
    # squares. A mask or the Bernoulli model requires a loop over all blocks.
    adjacent_only = spec.model != BERNOULLI and spec.mask_index == 0
    uses_exposure = spec.model != DEGREE_CORRECTED or spec.mask_index != 0
    cost = 0.0
    for direction in range(spec.direction_count):
        reverse_direction = spec.direction_count - 1 - direction
        t_weight = block_weights[direction, t] - (t == source) * move.vertex_weights[direction]
        if adjacent_only and uses_exposure:
            cost += _compute_size_delta(spec, statistics, move, direction, source, t)
        for j in range(move.counts[ADJACENT_COUNT_INDEX] if adjacent_only else len(sizes)):
            s = np.int64(move.adjacent_blocks[np.uint64(j)]) if adjacent_only else j
            if s == t:
                continue
            edge_sum = _get_pair_sum(sums, move, direction, 0, source, t, s)
            new_edge_sum = edge_sum + move.sums[np.uint64(direction), 0, np.uint64(s)]
            weight = new_weight = exposure = new_exposure = 0.0
            count, new_count = edge_sum, new_edge_sum
            if spec.weight_index:
                weight = _get_pair_sum(sums, move, direction, spec.weight_index, source, t, s)
                new_weight = weight + move.sums[direction, spec.weight_index, s]
                if spec.precision_index:
                    count = _get_pair_sum(sums, move, direction, spec.precision_index, source, t, s)
                    new_count = count + move.sums[direction, spec.precision_index, s]
            if uses_exposure:
                if edge_sum == 0 and new_edge_sum == 0:
                    continue
                s_weight = (
                    block_weights[reverse_direction, s]
                    - (s == source) * move.vertex_weights[reverse_direction]
                )
                exposure = new_exposure = (t_weight + move.vertex_weights[direction]) * s_weight
                if not adjacent_only:
                    mask_sum = _get_pair_sum(sums, move, direction, spec.mask_index, source, t, s)
                    new_mask_sum = mask_sum + move.sums[direction, spec.mask_index, s]
                    exposure = get_exposure(spec, t_weight * s_weight, mask_sum)
                    new_exposure = get_exposure(spec, new_exposure, new_mask_sum)
                    if new_edge_sum == edge_sum and _is_small_change(
                        spec, edge_sum, exposure, new_exposure
                    ):
                        cost += _estimate_delta(spec, edge_sum, exposure, new_exposure)
                        continue
            new_cost = _compute_pair_cost(spec, new_edge_sum, new_weight, new_count, new_exposure)
            cost += new_cost - _compute_pair_cost(spec, edge_sum, weight, count, exposure)
    return cost


@jit_inline
def _get_inner_sum(
    sums: np.ndarray, move: MoveStatistics, plane: int, t: int, sign: float
) -> float:
    """Return `sums[plane, t, t]` after adding (`sign` 1) or removing (-1) the moving set."""
    cross_sum = move.sums[0, plane, t] + move.sums[len(move.sums) - 1, plane, t]
    return sums[plane, t, t] + sign * (cross_sum + move.inner_sums[plane])


@jit_inline
def _compute_diagonal_cost(
    spec: ModelSpec, statistics: BlockStatistics, move: MoveStatistics, t: int, sign: float
) -> float:
    """Return the cost of block t and pair (t, t) after adding `sign` times the moving set."""
    sums, reverse_direction, count_index = (
        statistics.sums,
        spec.direction_count - 1,
        spec.precision_index,
    )
    out_weight = statistics.block_weights[0, t] + sign * move.vertex_weights[0]
    in_weight = (
        statistics.block_weights[reverse_direction, t]
        + sign * move.vertex_weights[reverse_direction]
    )
    mask_sum = _get_inner_sum(sums, move, spec.mask_index, t, sign)
    exposure = get_inner_exposure(spec, out_weight, in_weight, mask_sum)
    edge_sum = _get_inner_sum(sums, move, 0, t, sign)
    weight = _get_inner_sum(sums, move, spec.weight_index, t, sign)
    count = _get_inner_sum(sums, move, count_index, t, sign) if count_index else edge_sum
    size = statistics.sizes[t] + sign * move.counts[SIZE_INDEX]
    out_sum = statistics.degree_sums[0, t] + sign * move.degree_sums[0]
    in_sum = (
        statistics.degree_sums[reverse_direction, t] + sign * move.degree_sums[reverse_direction]
    )
    inner_cost = _compute_inner_cost(spec, edge_sum, weight, count, exposure)
    return inner_cost + _compute_block_cost(spec, size, out_sum, in_sum)


@jit_helper
def compute_current_cost(
    spec: ModelSpec, statistics: BlockStatistics, move: MoveStatistics, t: int
) -> float:
    """Return the cost of block t and pair (t, t), which callers cache in `current_costs`."""
    return _compute_diagonal_cost(spec, statistics, move, t, 0.0)


@jit_inline
def compute_join_cost(
    spec: ModelSpec,
    statistics: BlockStatistics,
    current_costs: np.ndarray,
    move: MoveStatistics,
    source: int,
    t: int,
) -> float:
    """Return the cost of adding the moving set to block t after removing it from `source`."""
    sign, table = -1.0 if t == source else 1.0, spec.log_table
    cost = sign * (_compute_diagonal_cost(spec, statistics, move, t, sign) - current_costs[t])
    for j in range(move.counts[CLASS_COUNT_INDEX]):
        added_count = float(move.class_sizes[j])
        class_size = (
            statistics.degree_counts[move.degree_classes[j], t] - (t == source) * added_count
        )
        cost -= log_factorial(table, class_size + added_count) - log_factorial(table, class_size)
    return cost + _compute_off_diagonal_delta(spec, statistics, move, source, t)


@jit_inline
def apply_move(
    spec: ModelSpec,
    statistics: BlockStatistics,
    current_costs: np.ndarray,
    move: MoveStatistics,
    source: int,
    t: int,
) -> None:
    """Update `statistics` and `current_costs` in place for a move from `source` to block t."""
    sums, reverse_direction = statistics.sums, np.uint64(spec.direction_count - 1)
    for plane in range(len(sums)):
        plane_, source_, t_ = np.uint64(plane), np.uint64(source), np.uint64(t)
        for j in range(move.counts[ADJACENT_COUNT_INDEX]):
            s = np.uint64(move.adjacent_blocks[j])
            out_sum, in_sum = move.sums[0, plane_, s], move.sums[reverse_direction, plane_, s]
            sums[plane_, source_, s] -= out_sum
            sums[plane_, t_, s] += out_sum
            sums[plane_, s, source_] -= in_sum
            sums[plane_, s, t_] += in_sum
        sums[plane, source, source] -= move.inner_sums[plane]
        sums[plane, t, t] += move.inner_sums[plane]
    for r, sign in ((np.int64(source), -1), (np.int64(t), 1)):
        statistics.sizes[r] += sign * move.counts[SIZE_INDEX]
        for direction in range(spec.direction_count):
            statistics.block_weights[direction, r] += sign * move.vertex_weights[direction]
            statistics.degree_sums[direction, r] += sign * move.degree_sums[direction]
        for j in range(move.counts[CLASS_COUNT_INDEX]):
            statistics.degree_counts[move.degree_classes[j], r] += sign * move.class_sizes[j]
        current_costs[r] = compute_current_cost(spec, statistics, move, r)
