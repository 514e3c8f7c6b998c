"""Regularized degree normalization of an embedding, and its effect on backtracking walks."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dgc.blockmodel.kernels.state import ModelSlab
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.search.embedding.kernels.power_iteration import average_neighbors

#: The pass for `neighbor_means` is skipped if their relative variance is at most this value.
_MIN_RELATIVE_VARIANCE = 0.005
#: The lower bound of `noise_growth`. In star graphs, a smaller value would measure rounding error.
_MIN_NOISE_GROWTH = 0.8


class Normalization(NamedTuple):
    #: A vertex's factor is 1 / (degree + regularizer), or 1 if the regularizer is 0.
    regularizer: float
    #: float32 (n,)
    factors: np.ndarray
    #: uint8 (n,): the scaled mean factor of each vertex's neighbors. Empty if nearly constant.
    neighbor_means: np.ndarray
    #: The growth rate of noise along non-backtracking walks, relative to that of the first step.
    noise_growth: float


_CACHE: WeakKeyDictionary[PassRunner, Normalization] = WeakKeyDictionary()


def get_normalization(runner: PassRunner, degrees: np.ndarray, is_corrected: bool) -> Normalization:
    """Return the normalization for `degrees`, (directions, n). It is 1 unless `is_corrected`."""
    if runner in _CACHE:
        return _CACHE[runner]
    degrees = degrees.sum(axis=0, dtype=np.float32)
    mean = float(degrees.mean(dtype=float))
    regularizer = max(mean / 2, 1.0) if is_corrected else 0.0
    factors = 1 / (degrees + np.float32(regularizer)) if is_corrected else np.ones_like(degrees)
    weights, neighbor_means = degrees * factors, np.empty(0, np.uint8)
    first_moment = float(weights.mean(dtype=float))
    second_moment = float((weights * factors).mean(dtype=float))
    branching = float((weights * (weights - factors)).mean(dtype=float))
    growth = min(max(branching / first_moment**2, _MIN_NOISE_GROWTH), 1.0) if first_moment else 1.0
    is_heterogeneous = mean * second_moment > (1 + _MIN_RELATIVE_VARIANCE * mean) * first_moment**2
    if is_corrected and is_heterogeneous:
        quantized = np.rint(factors * np.float32(255 * regularizer)).astype(np.uint8)
        neighbor_means = runner.run_pass(_average_slab_neighbors, quantized)
    return _CACHE.setdefault(runner, Normalization(regularizer, factors, neighbor_means, growth))


@reduce_with(CONCATENATE)
def _average_slab_neighbors(slab: ModelSlab, values: np.ndarray) -> np.ndarray:
    means = np.empty(slab.stop - slab.start, np.uint8)
    average_neighbors(slab, values, means)
    return means
