"""Standardize the entries that the least-squares model fits."""

import numpy as np

from dgc.jit.decorators import jit_kernel

#: Results are multiples of 1 / `_RESOLUTION`. Rounding removes the low bits, which depend on the
#: weights' unit and would break ties, and makes block sums exact in any order.
_RESOLUTION = 2.0**30


@jit_kernel
def standardize_values(
    values: np.ndarray, shift: float, scale: float, bounds: tuple[float, float], out: np.ndarray
) -> None:
    """Write `(values - shift) / scale` to `out`, clipped to `bounds` and rounded."""
    for p in range(len(values)):
        value = min(max((values[p] - shift) / scale, bounds[0]), bounds[1])
        out[p] = np.rint(value * _RESOLUTION) / _RESOLUTION
