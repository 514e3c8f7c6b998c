"""Validation of the `seed` parameter."""

from numbers import Integral

from dgc.errors import InputError


def validate_seed(seed: int) -> int:
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a non-negative integer, got {seed!r}.")
    return int(seed)
