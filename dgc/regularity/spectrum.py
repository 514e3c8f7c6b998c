"""Lower and upper bounds on the top singular values of a batch of matrices, by Lanczos iteration.

After q steps the current unit vector is p(G) times the initial one, for a known polynomial p and
the Gram matrix G. So if the initial vector has a component c along the top eigenvector, p is at
most 1 / |c| at the top eigenvalue. A small c is improbable for a random vector, and that one event
covers every step (Hochstenbach, Probabilistic upper bounds for the matrix two-norm, 2013).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dgc.regularity.kernels import lanczos
from dgc.regularity.kernels.segmented_vectors import Segments

#: The probability that any upper bound in one result is wrong.
FAILURE_PROBABILITY = 1e-10
#: The number of Lanczos vectors stored for the singular vector, and the iteration limit.
BASIS_SIZE, MAX_STEPS = 12, 64
#: Bisection finds both bounds with a smaller relative error than this.
_BISECTION_RTOL = 1e-6


class Spectrum(NamedTuple):
    lower: np.ndarray
    upper: np.ndarray
    #: An unnormalized estimate of each top right singular vector.
    vector: np.ndarray


def bound_singular_values(
    multiply_gram: Callable[[np.ndarray, np.ndarray], np.ndarray],
    segments: Segments,
    seed: int,
    keys: np.ndarray,
    failure_probability: float,
    is_done: Callable[[int, np.ndarray, np.ndarray, np.ndarray], np.ndarray],
) -> Spectrum:
    """Iterate on each matrix A until `is_done(step_count, previous_lower, lower, upper)` holds.

    `multiply_gram(vector, active)` returns A.T @ A @ x for each active segment x. Each upper bound
    fails with at most `failure_probability`. `is_done` must stay true if `upper` decreases.
    """
    matrix_count, length = len(keys), len(segments.counts)
    alphas, betas = np.zeros((2, matrix_count, MAX_STEPS))
    state = lanczos.LanczosState(
        alphas, betas, np.zeros(matrix_count, np.int64), np.zeros(matrix_count)
    )
    # On the unit sphere in d dimensions, a component's density is at most sqrt(d / (2 pi)).
    log_targets = np.log(np.sqrt(2 / np.pi * np.diff(segments.starts)) / failure_probability)
    vector, previous_vector = np.empty(length), np.zeros(length)
    basis = np.empty((BASIS_SIZE, length), np.float32)
    lower, bounds, active = (
        np.zeros(matrix_count),
        np.zeros(matrix_count),
        np.ones(matrix_count, bool),
    )
    lanczos.sample_unit_vectors(segments, int(seed) % 2**63, keys, vector)
    for step in range(1, MAX_STEPS + 1):
        if step <= BASIS_SIZE:
            basis[step - 1] = vector
        product = multiply_gram(vector, active)
        lanczos.run_lanczos_step(segments, active, product, vector, previous_vector, state)
        del product  # Free it before the next one is allocated.
        previous_lower, lower = lower, np.sqrt(state.top_values)
        can_continue = betas[:, step - 1] > 1e-14 * state.top_values
        # Upper bounds are expensive, so compute them only if `upper == lower` would stop.
        may_stop = is_done(step, previous_lower, lower, lower * (1 - _BISECTION_RTOL))
        may_stop |= ~can_continue | (step == MAX_STEPS)
        lanczos.compute_upper_bounds(state, log_targets, active & may_stop, bounds)
        active &= can_continue & ~(may_stop & is_done(step, previous_lower, lower, np.sqrt(bounds)))
        if not active.any():
            break
    vector[:] = 0
    lanczos.add_ritz_vectors(segments, state, basis, np.zeros((2, BASIS_SIZE)), vector)
    return Spectrum(lower, np.sqrt(bounds), vector)
