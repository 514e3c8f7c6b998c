"""Counter-based random numbers, which do not depend on the order in which tasks run."""

import numpy as np

from dgc.jit.decorators import jit_inline


@jit_inline
def hash_pair(a: int, b: int) -> np.uint64:
    """Return a 64-bit hash of two integers, computed with the SplitMix64 finalizer."""
    x = np.uint64(a) * np.uint64(0xD1342543DE82EF95) + np.uint64(b) * np.uint64(0x9E3779B97F4A7C15)
    x += np.uint64(0x2545F4914F6CDD1D)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@jit_inline
def sample_uniform(a: int, b: int) -> float:
    """Return the uniform variate in [0, 1) that two integers determine."""
    return np.int64(hash_pair(a, b) >> np.uint64(11)) * 2.0**-53
