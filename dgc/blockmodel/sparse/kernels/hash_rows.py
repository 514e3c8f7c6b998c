"""A mutable sparse matrix: one open-addressing hash table per row, in a shared pool of slots."""

from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.sparse.kernels.node_graph import COUNT, KEY, MASKED, SCORE
from dgc.jit.decorators import jit_helper, jit_inline

EMPTY_KEY = np.iinfo(np.int32).min
#: Columns of `HashRows.headers`. The capacity of a row is its bit mask plus 1.
START, BIT_MASK, USED = range(3)


class HashRows(NamedTuple):
    #: int64 (rows, 3)
    headers: np.ndarray
    #: int32 (capacity, 2) and float64 (capacity or 0, 2), as in `NodeGraph`. Empty slots hold 0.
    slots: np.ndarray
    values: np.ndarray
    #: int64 (1,): the number of slots that are allocated.
    allocated: np.ndarray


@jit_inline
def find_slot(slots: np.ndarray, start: int, bit_mask: int, key: int) -> Any:
    """Return the slot of `key` in a row, or the empty slot where it would be inserted."""
    # An odd multiplier permutes the low bits, so a row with one slot per key has no collisions.
    offset = key * 0x9E3779B1 & bit_mask
    while True:
        slot = np.uint64(start + offset)
        stored_key = slots[slot, KEY]
        if (stored_key == key) | (stored_key == EMPTY_KEY):
            return slot
        offset = (offset + 1) & bit_mask


@jit_helper
def resize_row(rows: HashRows, row: int, extra_count: int) -> None:
    """Reallocate a row without its zeros, at most 3/8 full after `extra_count` insertions."""
    start, has_values = rows.headers[row, START], len(rows.values) > 0
    stop, used_count = start + rows.headers[row, BIT_MASK] + 1, 0
    for slot in range(start, stop):
        used_count += rows.slots[slot, COUNT] != 0 or (
            has_values and rows.values[slot, MASKED] != 0
        )
    capacity, new_start = 4, rows.allocated[0]
    while 3 * capacity < 8 * (used_count + extra_count):
        capacity *= 2
    rows.allocated[0] += capacity
    for slot in range(new_start, new_start + capacity):
        rows.slots[slot, KEY], rows.slots[slot, COUNT] = EMPTY_KEY, 0
        if has_values:
            rows.values[slot, SCORE] = rows.values[slot, MASKED] = 0.0
    for slot in range(start, stop):
        if rows.slots[slot, COUNT] != 0 or (has_values and rows.values[slot, MASKED] != 0):
            target = find_slot(rows.slots, new_start, capacity - 1, np.int64(rows.slots[slot, KEY]))
            for column in range(2):
                rows.slots[target, column] = rows.slots[slot, column]
                if has_values:
                    rows.values[target, column] = rows.values[slot, column]
    rows.headers[row, START], rows.headers[row, BIT_MASK] = new_start, capacity - 1
    rows.headers[row, USED] = used_count


@jit_helper
def add_entry(rows: HashRows, row: int, key: int, count: int, score: float, masked: float) -> None:
    """Add to the entry of `row` at `key`, which is inserted if it is absent."""
    if 2 * rows.headers[row, USED] > rows.headers[row, BIT_MASK]:
        resize_row(rows, row, np.int64(1))
    slot = find_slot(rows.slots, rows.headers[row, START], rows.headers[row, BIT_MASK], key)
    rows.headers[row, USED] += rows.slots[slot, KEY] == EMPTY_KEY
    rows.slots[slot, KEY] = key
    rows.slots[slot, COUNT] += count
    if len(rows.values):
        rows.values[slot, SCORE] += score
        rows.values[slot, MASKED] += masked
