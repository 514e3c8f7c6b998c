"""The description length of the nested model in nats, and its change when a node moves.

The length is a sum over block pairs, blocks and levels (Peixoto, Phys. Rev. E 95, 012317).
"""

import math

import numpy as np

from dgc.blockmodel.kernels.log_combinatorics import (
    log_binomial,
    log_count,
    log_factorial,
    log_partitions,
)
from dgc.blockmodel.kernels.state import BERNOULLI, DEGREE_CORRECTED
from dgc.blockmodel.sparse.kernels.hash_rows import BIT_MASK, START, find_slot
from dgc.blockmodel.sparse.kernels.node_graph import (
    COUNT,
    DEGREE,
    INNER_COUNT,
    INNER_MASKED,
    INNER_SCORE,
    KEY,
    MASKED,
    SCORE,
    SIZE,
    WEIGHT,
)
from dgc.blockmodel.sparse.kernels.state import (
    MULTIGRAPH,
    LevelSpec,
    Move,
    NestedState,
    add_node,
    gather_next_level,
)
from dgc.jit.decorators import jit_helper, jit_inline, jit_kernel

#: Columns of `NestedState.slopes`.
_SHRINKING, _GROWING, _REFERENCE_WEIGHT = range(3)
#: A cached slope is used within this fraction of the block weight at which it was computed.
_SLOPE_RANGE = 0.125


@jit_inline
def _get_model(spec: LevelSpec, level: int) -> int:
    return MULTIGRAPH if level else spec.model


@jit_inline
def _log_rising_factorial(table: np.ndarray, first: float, count: float) -> float:
    """Return the log of the product of `count` consecutive integers from `first`."""
    if count == 1:
        return log_count(table, first)
    if 32 * count < first:
        midpoint = first + (count - 1) / 2
        return count * (math.log(midpoint) - (count * count - 1) / (24 * midpoint * midpoint))
    return log_factorial(table, first + count - 1) - log_factorial(table, first - 1)


@jit_inline
def _compute_pair_cost(
    spec: LevelSpec, level: int, exposure: float, edge_count: float, score: float, masked: float
) -> float:
    """Return the cost of `edge_count` edges among `exposure` pairs, `masked` of them masked."""
    table, model = spec.log_table, _get_model(spec, level)
    if edge_count <= 0:
        return 0.0
    if model == MULTIGRAPH:
        return _log_rising_factorial(table, max(exposure, 1.0), edge_count) - log_factorial(
            table, edge_count
        )
    if spec.has_mask:
        exposure = masked if spec.mask_lists_observed else exposure - masked
    if model == BERNOULLI:
        cost = log_binomial(table, max(exposure, edge_count), edge_count)
    else:
        cost = -log_factorial(table, edge_count)
        if spec.has_mask:
            cost += edge_count * math.log(max(exposure, 1e-9))
    if spec.has_scores:
        cost += 0.5 * (
            log_count(table, edge_count + 1) - spec.precision * score * score / (edge_count + 1)
        )
    return cost


@jit_inline
def _compute_block_cost(
    state: NestedState, move: Move, level: int, block: int, sign: float, size: float
) -> float:
    """Return the cost of a block of `size` items and of its diagonal pair.

    The node is added to the block's other totals (`sign` 1), subtracted (-1) or ignored (0).
    """
    spec, totals, b = state.spec, state.totals, np.uint64(block)
    table, shift, model = spec.log_table, spec.directed, _get_model(spec, level)
    edge_count, score = move.totals[INNER_COUNT], move.totals[INNER_SCORE]
    masked = move.totals[INNER_MASKED]
    for direction in range(1 + shift):
        index = np.uint64(move.positions[np.uint64(block << shift | direction)])
        edge_count += move.entries[index, COUNT]
        if len(move.values):
            score, masked = score + move.values[index, SCORE], masked + move.values[index, MASKED]
    edge_count = totals[b, INNER_COUNT] + sign * edge_count
    score, masked = totals[b, INNER_SCORE] + sign * score, totals[b, INNER_MASKED] + sign * masked
    if model != DEGREE_CORRECTED:
        diagonal = -1 if model == BERNOULLI else 1 - shift
        exposure = size * (size + diagonal) / (2 - shift)
        cost = _compute_pair_cost(spec, level, exposure, edge_count, score, masked)
        return cost - log_factorial(table, size)
    if len(move.values):
        out_weight = totals[b, WEIGHT] + sign * move.totals[WEIGHT]
        exposure = out_weight * (totals[b, WEIGHT + 1] + sign * move.totals[WEIGHT + 1])
        cost = _compute_pair_cost(spec, level, exposure, edge_count, score, masked * (2 - shift))
    else:
        cost = -log_factorial(table, edge_count)
    # ln(size!) is subtracted once in the label term, and added once per direction of degrees.
    cost += log_factorial(table, size) if shift else -edge_count * math.log(2)
    for direction in range(1 + shift):
        degree = totals[b, DEGREE + direction] + sign * move.totals[DEGREE + direction]
        cost += log_factorial(table, degree) + log_partitions(table, degree, size)
        if spec.has_mask:
            cost -= degree * log_count(table, degree)
    return cost


@jit_helper
def compute_block_cost(
    state: NestedState, move: Move, level: int, block: int, sign: float, size: float
) -> float:
    """Call `_compute_block_cost` without inlining it."""
    return _compute_block_cost(state, move, level, block, sign, size)


@jit_helper
def _compute_row_cost(
    state: NestedState, level: int, block: int, direction: int, weight: float
) -> float:
    """Return the cost of one direction of a block's row, if the block had `weight`."""
    rows, shift, cost = state.rows, state.spec.directed, 0.0
    start = rows.headers[block, START]
    for slot in range(np.uint64(start), np.uint64(start + rows.headers[block, BIT_MASK] + 1)):
        key, edge_count = rows.slots[slot, KEY], float(rows.slots[slot, COUNT])
        if edge_count > 0 and key >= 0 and key & shift == direction:
            exposure = weight * state.totals[np.uint64(key >> shift), WEIGHT + shift - direction]
            score = rows.values[slot, SCORE] if len(rows.values) else 0.0
            masked = rows.values[slot, MASKED] if len(rows.values) else 0.0
            cost += _compute_pair_cost(state.spec, level, exposure, edge_count, score, masked)
    return cost


@jit_helper
def compute_exposure_change(
    state: NestedState, level: int, block: int, direction: int, weight: float
) -> float:
    """Return the cost change of one direction of a block's row if its weight became `weight`.

    The change is nearly linear in the logarithm of the weight. `state.slopes` caches the slopes
    for weight - 1 and weight + 1, per edge of the row, and the reference weight of those slopes.
    """
    current_weight, slopes = state.totals[block, WEIGHT + direction], state.slopes
    inner_count = state.totals[block, INNER_COUNT] * (2 - state.spec.directed)
    edge_count = state.totals[block, DEGREE + direction] - inner_count
    if weight == current_weight or edge_count <= 0:
        return 0.0
    if (
        abs(weight - current_weight) > max(1.0, _SLOPE_RANGE * current_weight)
        or min(weight, current_weight) < 1
    ):
        cost = _compute_row_cost(state, level, block, direction, weight)
        return cost - _compute_row_cost(state, level, block, direction, current_weight)
    if (
        abs(slopes[block, direction, _REFERENCE_WEIGHT] - current_weight)
        > _SLOPE_RANGE * current_weight
    ):
        cost = _compute_row_cost(state, level, block, direction, current_weight)
        for column, adjacent_weight in enumerate(
            (max(current_weight - 1, 0.5), current_weight + 1)
        ):
            cost_delta = _compute_row_cost(state, level, block, direction, adjacent_weight) - cost
            slopes[block, direction, column] = cost_delta / (
                edge_count * math.log(adjacent_weight / current_weight)
            )
        slopes[block, direction, _REFERENCE_WEIGHT] = current_weight
    slope = slopes[block, direction, _GROWING if weight > current_weight else _SHRINKING]
    return slope * edge_count * math.log(weight / current_weight)


@jit_inline
def _compute_count_cost(table: np.ndarray, item_count: float, block_count: float) -> float:
    """Return the part of a level's partition cost that depends on the two counts alone."""
    if block_count == 0:
        return 0.0
    cost = log_binomial(table, item_count - 1, block_count - 1)
    return cost + log_factorial(table, item_count) + log_count(table, item_count)


@jit_inline
def _compute_row_change(
    state: NestedState, move: Move, level: int, block: int, size: float, first_entry: int
) -> float:
    """Return the cost of `move.entries` from `first_entry` in the row of a block of `size` items.

    It applies to the models whose pair costs depend only on edge counts and sizes.
    """
    table, shift, source = state.spec.log_table, state.spec.directed, move.sources[level]
    start, bit_mask = state.rows.headers[block, START], state.rows.headers[block, BIT_MASK]
    is_multigraph = _get_model(state.spec, level) == MULTIGRAPH
    is_source, cost = block == source, 0.0
    for p in range(np.uint64(first_entry), np.uint64(move.offsets[level + 1])):
        key, added_count = np.int64(move.entries[p, KEY]), np.int64(move.entries[p, COUNT])
        if added_count == 0 or key >> shift == block:
            continue
        slot = find_slot(state.rows.slots, start, bit_mask, key)
        edge_count = state.rows.slots[slot, COUNT] - is_source * added_count
        if key >> shift == source:
            edge_count -= move.entries[move.positions[block << shift | ~key & shift], COUNT]
        cost -= log_factorial(table, float(edge_count + added_count)) - log_factorial(
            table, float(edge_count)
        )
        if is_multigraph:
            exposure = size * state.totals[np.uint64(key >> shift), SIZE]
            cost += _log_rising_factorial(table, exposure + edge_count, float(added_count))
    return cost


@jit_helper
def _compute_general_row_change(
    state: NestedState, move: Move, level: int, block: int, added_size: float, stop: int
) -> float:
    """Return the row's exposure change plus the cost of `move.entries` up to index `stop`."""
    spec, rows, totals = state.spec, state.rows, state.totals
    shift, source, cost = spec.directed, move.sources[level], 0.0
    start, bit_mask = rows.headers[block, START], rows.headers[block, BIT_MASK]
    has_values, is_source = level == 0 and len(move.values) > 0, block == source
    is_empty = totals[block, SIZE] == is_source * move.removed_sizes[level]
    for direction in range(1 + shift):
        weight_column, neighbor_column = WEIGHT + direction, WEIGHT + shift - direction
        removed_weight = move.removed_sizes[level] if level else move.totals[weight_column]
        old_weight = totals[block, weight_column] - is_source * removed_weight
        new_weight = old_weight + (added_size if level else move.totals[weight_column])
        # Every pair of a block that contains only the node is in `move`, so no other pair changes.
        old_weight = totals[block, weight_column] if is_empty else old_weight
        if _get_model(spec, level) != DEGREE_CORRECTED or spec.has_mask:
            cost += compute_exposure_change(state, level, block, direction, new_weight)
            cost -= compute_exposure_change(state, level, block, direction, old_weight)
        for p in range(np.uint64(move.offsets[level]), np.uint64(stop)):
            key, added_count = np.int64(move.entries[p, KEY]), float(move.entries[p, COUNT])
            if key >> shift == block or key & shift != direction:
                continue
            slot = find_slot(rows.slots, start, bit_mask, key)
            entry_count = float(rows.slots[slot, COUNT])
            if key < 0:
                entry_count -= is_source * added_count
                cost += log_factorial(spec.log_table, entry_count)
                cost -= log_factorial(spec.log_table, entry_count + added_count)
                continue
            weight = remaining_weight = totals[np.uint64(key >> shift), neighbor_column]
            # The entry of `move` that the pair includes now: 0, an entry of zeros, if none.
            q = p if is_source else np.uint64(0)
            if key >> shift == source:
                q = np.uint64(move.positions[block << shift | ~key & shift])
                remaining_weight -= (
                    move.removed_sizes[level] if level else move.totals[neighbor_column]
                )
            score = masked = new_score = new_masked = 0.0
            if has_values:
                score, masked = rows.values[slot, SCORE], rows.values[slot, MASKED]
            for sign, block_weight in ((1, new_weight), (-1, old_weight)):
                new_count = entry_count - move.entries[q, COUNT] + (sign > 0) * added_count
                if has_values:
                    new_score = score - move.values[q, SCORE] + (sign > 0) * move.values[p, SCORE]
                    new_masked = masked - move.values[q, MASKED]
                    new_masked += (sign > 0) * move.values[p, MASKED]
                if is_source != (sign > 0) or key >> shift == source:
                    exposure = block_weight * remaining_weight
                    cost_delta = _compute_pair_cost(
                        spec, level, exposure, new_count, new_score, new_masked
                    )
                    cost_delta -= _compute_pair_cost(
                        spec, level, block_weight * weight, entry_count, score, masked
                    )
                    cost += sign * cost_delta
    return cost


@jit_inline
def _compute_join_cost(
    state: NestedState, move: Move, level: int, block: int, added_size: float
) -> float:
    """Return the cost on one level of adding the node to `block`, once it has left its source."""
    if level == move.level_count[0]:
        gather_next_level(state, move)
    spec, removed_size, is_source = (
        state.spec,
        move.removed_sizes[level],
        block == move.sources[level],
    )
    size, sign = state.totals[np.uint64(block), SIZE], -1.0 if is_source else 1.0
    new_size = size - removed_size if is_source else size + added_size
    cost = sign * (
        _compute_block_cost(state, move, level, block, sign, new_size) - state.block_costs[block]
    )
    if is_source and added_size != removed_size:
        cost += (
            compute_block_cost(state, move, level, block, 0.0, new_size) - state.block_costs[block]
        )
    # The entries before `split_index` use the general formula, and the others the fast path.
    split_index, model = move.offsets[level], _get_model(spec, level)
    if model == BERNOULLI or (level == 0 and len(move.values) > 0):
        split_index = move.offsets[level + 1]
    elif model == MULTIGRAPH and removed_size > 0:
        split_index += 1 + spec.directed
    if split_index > move.offsets[level]:
        cost += _compute_general_row_change(state, move, level, block, added_size, split_index)
    cost += _compute_row_change(
        state, move, level, block, new_size if new_size else size, split_index
    )
    if added_size > 0 and (level or new_size == 0):
        item_count, block_count = state.counts[level], state.counts[level + 1]
        cost += _compute_count_cost(spec.log_table, item_count, block_count)
        cost -= _compute_count_cost(
            spec.log_table, item_count - (level > 0), block_count - (new_size == 0)
        )
    return cost


@jit_inline
def compute_move_cost(
    state: NestedState, move: Move, source_costs: np.ndarray, target: int, limit: float
) -> float:
    """Return the change in length if the node moved to the non-empty block `target`.

    `source_costs` caches the join cost of each of the node's ancestors; NaN marks an unknown one.
    If the sum over the first levels exceeds `limit`, that partial sum is returned.
    """
    cost = 0.0
    for level in range(len(move.sources)):
        source, removed_size = move.sources[level], move.removed_sizes[level]
        if removed_size == 0 and (target == source or cost > limit):
            break
        # One call site for the source and the target, because the callee is inlined.
        for is_target in range(0 if np.isnan(source_costs[level]) else 1, 2):
            added_size = 0.0 if is_target and level else removed_size
            join_cost = _compute_join_cost(
                state, move, level, target if is_target else source, added_size
            )
            if is_target:
                cost += join_cost - source_costs[level]
            else:
                source_costs[level] = join_cost
        target = int(state.parents[np.uint64(target)])
    return cost


@jit_helper
def apply_move(state: NestedState, move: Move, target: int) -> None:
    """Move the node to block `target`, whose cost `compute_move_cost` has returned."""
    for level in range(len(move.sources)):
        source, removed_size = move.sources[level], move.removed_sizes[level]
        if target == source and removed_size == 0:
            break
        add_node(state, move, level, source, np.int64(-1), removed_size)
        add_node(state, move, level, target, np.int64(1), 0.0)
        state.counts[level + 1] -= move.removed_sizes[level + 1]
        for block in (source, target):
            size = state.totals[block, SIZE]
            state.block_costs[block] = compute_block_cost(state, move, level, block, 0.0, size)
        target = int(state.parents[target])


@jit_kernel
def compute_level_cost(state: NestedState, move: Move, level: int, start: int, stop: int) -> float:
    """Return the cost of the level of blocks `start` to `stop`, and fill their `block_costs`."""
    table, rows = state.spec.log_table, state.rows
    cost = _compute_count_cost(table, state.counts[level], state.counts[level + 1])
    for block in range(start, stop):
        size = state.totals[block, SIZE]
        state.block_costs[block] = compute_block_cost(state, move, level, block, 0.0, size)
        cost += state.block_costs[block]
        row_cost = _compute_row_cost(state, level, block, np.int64(0), state.totals[block, WEIGHT])
        cost += row_cost / (2 - state.spec.directed)
        first_slot = rows.headers[block, START]
        for slot in range(
            first_slot, first_slot + (level == 0) * (rows.headers[block, BIT_MASK] + 1)
        ):
            if rows.slots[slot, KEY] < 0:
                cost -= log_factorial(table, float(rows.slots[slot, COUNT]))
    return cost
