"""Parse numbers from `text`, a uint8 array that ends with a line terminator."""

import sys
from typing import Any

import numpy as np

from dgc.jit.byte_intrinsics import load_uint64
from dgc.jit.decorators import jit_inline
from dgc.jit.numba_internals import count_trailing_zeros

MINUS, POINT, ZERO = b"-.0"
_LITTLE_ENDIAN = sys.byteorder == "little"
#: Every power of ten that a float64 represents exactly.
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])


@jit_inline
def get_byte(text: np.ndarray, offset: int) -> Any:
    # An unsigned index avoids the check for negative indices.
    return np.int64(text[np.uint64(offset)])


@jit_inline
def _parse_digits(text: np.ndarray, offset: int) -> tuple[Any, Any]:
    """Return the value of the digits at `offset` modulo 2**64, and their end offset.

    The first eight are parsed as one word, because a loop mispredicts a branch on each number.
    """
    u64, value = np.uint64, np.uint64(0)
    if _LITTLE_ENDIAN and offset + 8 < len(text):
        word = load_uint64(text, offset) ^ u64(0x3030303030303030)
        non_digits = ((word + u64(0x7676767676767676)) | word) & u64(0x8080808080808080)
        digit_count: Any = np.int64(count_trailing_zeros(non_digits) >> u64(3))
        if digit_count == 0:
            return value, offset
        word <<= u64(64 - 8 * digit_count)
        word = (word * u64(10) + (word >> u64(8))) & u64(0x00FF00FF00FF00FF)
        word = (word * u64(100) + (word >> u64(16))) & u64(0x0000FFFF0000FFFF)
        value, offset = (
            (word * u64(10000) + (word >> u64(32))) & u64(0xFFFFFFFF),
            offset + digit_count,
        )
        if digit_count < 8:
            return value, offset
    while u64(get_byte(text, offset) - ZERO) < u64(10):
        value = value * u64(10) + u64(get_byte(text, offset) - ZERO)
        offset += 1
    return value, offset


@jit_inline
def parse_integer(text: np.ndarray, offset: int) -> tuple[Any, int]:
    """Return an int64 and its end offset, which is -1 unless the text equals `str(value)`."""
    if get_byte(text, offset) == MINUS:
        value, end = _parse_digits(text, offset + 1)
        is_valid = (offset + 1 < end <= offset + 20) & (np.int64(value) > 0)
        is_valid &= get_byte(text, offset + 1) != ZERO
        return -np.int64(value), end if is_valid else -1
    value, end = _parse_digits(text, offset)
    has_leading_zero = (get_byte(text, offset) == ZERO) & (end > offset + 1)
    is_invalid = (end == offset) | (end > offset + 19) | (np.int64(value) < 0) | has_leading_zero
    return np.int64(value), -1 if is_invalid else end


@jit_inline
def parse_decimal(text: np.ndarray, offset: int) -> tuple[float, int]:
    """Return a number such as -12.5 and its end offset, which is -1 for more than 15 digits.

    Up to 15 digits, the mantissa and the power of ten are exact, so the result rounds correctly.
    """
    is_negative = get_byte(text, offset) == MINUS
    digits_start = offset + is_negative
    integer_part, end = _parse_digits(text, digits_start)
    integer_digit_count, scale, fraction = end - digits_start, 0, np.uint64(0)
    if get_byte(text, end) == POINT:
        fraction, stop = _parse_digits(text, end + 1)
        scale, end = stop - end - 1, stop
    if not 0 < integer_digit_count + scale <= 15:
        return 0.0, -1
    power = _POWERS_OF_TEN[scale]
    value = (np.int64(integer_part) * power + np.int64(fraction)) / power
    return -value if is_negative else value, end
