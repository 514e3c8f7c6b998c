"""Hashing and interning of strings. String i is `text[offsets[i]:offsets[i + 1]]`."""

import numpy as np

from dgc.jit.byte_intrinsics import load_uint64
from dgc.jit.counter_rng import hash_pair
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import prefetch_element

#: The prefetch distance for hash table slots, in strings.
_LOOKAHEAD = 16


@jit_inline
def _load_word(text: np.ndarray, start: int, length: int, offset: int) -> np.uint64:
    """Return 8 bytes of a string from `min(offset, length - 8)`, or all bytes if `length` < 8."""
    if length >= 8:
        return load_uint64(text, start + min(offset, length - 8))
    word = np.uint64(0)
    for i in range(length):
        word = word << np.uint64(8) | text[np.uint64(start + i)]
    return word


@jit_kernel
def hash_strings(offsets: np.ndarray, text: np.ndarray, hashes: np.ndarray) -> None:
    """Fill `hashes` with a 32-bit hash of each string that is identical in every process."""
    for i in range(len(hashes)):
        length = offsets[i + 1] - offsets[i]
        state = np.uint64(length)
        for offset in range(0, length, 8):
            state = hash_pair(state, _load_word(text, offsets[i], length, offset))
        hashes[i] = state >> np.uint64(32)


@jit_kernel
def intern_strings(
    offsets: np.ndarray,
    text: np.ndarray,
    hashes: np.ndarray,
    slots: np.ndarray,
    codes: np.ndarray,
    first_indices: np.ndarray,
) -> int:
    """Number the unique strings in order of first occurrence, and return their count.

    Fills `codes` with each string's code, and `first_indices` with each code's first string.
    `slots` is a zeroed hash table whose length is a power of two greater than `len(codes)`.
    """
    mask, last_index, unique_count = len(slots) - 1, len(codes) - 1, 0
    for i in range(len(codes)):
        # Three dependent loads are prefetched at decreasing distances: slot, entry and text.
        prefetch_element(slots, hashes[min(i + _LOOKAHEAD, last_index)] & mask)
        far_entry = max(slots[hashes[min(i + _LOOKAHEAD // 2, last_index)] & mask] - 1, 0)
        prefetch_element(hashes, far_entry)
        prefetch_element(offsets, far_entry)
        prefetch_element(codes, far_entry)
        near_entry = max(slots[hashes[min(i + _LOOKAHEAD // 4, last_index)] & mask] - 1, 0)
        prefetch_element(text, offsets[near_entry])
        start, length, slot = offsets[i], offsets[i + 1] - offsets[i], hashes[i] & mask
        while slots[np.uint64(slot)]:
            j = slots[np.uint64(slot)] - 1
            is_equal = hashes[j] == hashes[i] and offsets[j + 1] - offsets[j] == length
            for offset in range(0, length * is_equal, 8):
                word = _load_word(text, start, length, offset)
                is_equal &= word == _load_word(text, offsets[j], length, offset)
            if is_equal:
                codes[i] = codes[j]
                break
            slot = (slot + 1) & mask
        else:
            slots[np.uint64(slot)], codes[i], first_indices[unique_count] = i + 1, unique_count, i
            unique_count += 1
    return unique_count
