"""Map edge weights to the normal scores of their quantile bins."""

import numpy as np

from dgc.jit.decorators import jit_kernel

BIN_COUNT = 256


@jit_kernel
def score_weights(
    weights: np.ndarray, bounds: np.ndarray, scores: np.ndarray, out: np.ndarray
) -> None:
    """Write `scores[np.searchsorted(bounds, weights)]` to `out`, for 256 upper bin `bounds`."""
    for p in range(len(weights)):
        # `np.searchsorted` branches at each step, and takes five times as long.
        index, step = np.uint64(0), np.uint64(BIN_COUNT // 2)
        for _ in range(8):
            index += step * np.uint64(bounds[index + step - np.uint64(1)] < weights[p])
            step >>= np.uint64(1)
        out[p] = scores[index]
