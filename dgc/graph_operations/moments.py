"""Moments of a set of weights, computed so that no unit or offset loses precision."""

from math import hypot, inf, sqrt
from typing import NamedTuple

import numpy as np

#: Values per batch, so that the temporary arrays fit in the CPU cache.
_BATCH_SIZE = 1 << 16


class Moments(NamedTuple):
    """The count, mean, centered norm and range of a set of values. The default is the empty set."""

    size: float = 0.0
    mean: float = 0.0
    #: The Euclidean norm of the deviations from `mean`. Its square may not fit in float64.
    centered_norm: float = 0.0
    minimum: float = inf
    maximum: float = -inf

    @classmethod
    def from_nonzeros(cls, values: np.ndarray) -> Moments:
        """Return the moments of the nonzero `values`."""
        moments = cls()
        for start in range(0, len(values), _BATCH_SIZE):
            batch = values[start : start + _BATCH_SIZE]
            if len(batch := batch[batch != 0]):
                minimum, maximum = float(batch.min()), float(batch.max())
                mean = min(max(float(batch.mean()), minimum), maximum)
                unit = maximum - minimum or 1.0
                batch -= mean
                batch /= unit
                norm = unit * sqrt(np.einsum("i,i", batch, batch))
                moments = moments.merge_moments(cls(len(batch), mean, norm, minimum, maximum))
        return moments

    @classmethod
    def from_constant(cls, value: float, size: float) -> Moments:
        return cls(size, value, 0.0, value, value) if size > 0 else cls()

    @property
    def total(self) -> float:
        return self.size * self.mean

    @property
    def norm(self) -> float:
        return hypot(self.centered_norm, sqrt(self.size) * self.mean)

    @property
    def max_magnitude(self) -> float:
        return max(self.maximum, -self.minimum, 0.0)

    def merge_moments(self, other: Moments) -> Moments:
        """Return the moments of the union (Chan, Golub and LeVeque, 1979)."""
        if not (self.size and other.size):
            return self if self.size else other
        size, difference = self.size + other.size, other.mean - self.mean
        between_norm = difference * sqrt(self.size * other.size / size)
        return Moments(
            size,
            self.mean + difference * (other.size / size),
            hypot(self.centered_norm, other.centered_norm, between_norm),
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
        )

    def pad_with_zeros(self, size: float) -> Moments:
        """Return the moments after adding zeros until there are `size` values."""
        return self.merge_moments(Moments.from_constant(0.0, size - self.size))


def compute_norm(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return `sqrt(sum(weights * values**2))` without overflow, underflow or BLAS."""
    unit = max(float(values.max(initial=0)), -float(values.min(initial=0))) or 1.0
    squares = values / unit
    squares *= squares
    return unit * sqrt((squares if weights is None else squares * weights).sum())


def compute_block_norm(
    sums: np.ndarray, pairs: np.ndarray, pair_count: float, center: float
) -> float:
    """Return the Frobenius norm of the block means minus `center`, over `pair_count` entries.

    `sums` and the observed `pairs` have one shape, and may omit block pairs whose sum is 0.
    """
    means = np.divide(sums, pairs, out=np.full(sums.shape, center), where=pairs > 0)
    omitted_norm = center * sqrt(max(pair_count - pairs.sum(), 0))
    return hypot(compute_norm(means - center, pairs), omitted_norm)
