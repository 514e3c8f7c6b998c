"""Kernels for batched Lanczos iteration and the eigenvalue bounds that it yields."""

import math
from typing import NamedTuple

import numpy as np

from dgc.jit.counter_rng import hash_pair, sample_uniform
from dgc.jit.decorators import jit_helper, jit_kernel
from dgc.regularity.kernels.segmented_vectors import Segments


class LanczosState(NamedTuple):
    """One tridiagonal matrix per pair, with diagonal `alphas` and off-diagonal `betas`."""

    alphas: np.ndarray
    betas: np.ndarray
    step_counts: np.ndarray
    #: The largest Ritz value of each pair.
    top_values: np.ndarray


@jit_kernel
def sample_unit_vectors(segments: Segments, seed: int, keys: np.ndarray, out: np.ndarray) -> None:
    """Fill each segment with a uniform unit vector that depends only on `seed` and its key."""
    for pair in range(len(keys)):
        stream, start, squared_norm = hash_pair(seed, keys[pair]), segments.starts[pair], 0.0
        for i in range(start, segments.starts[pair + 1]):
            radius = math.sqrt(-2 * math.log(1 - sample_uniform(stream, 2 * (i - start))))
            value = radius * math.cos(2 * math.pi * sample_uniform(stream, 2 * (i - start) + 1))
            out[i] = value / math.sqrt(segments.counts[i]) if segments.counts[i] else 0.0
            squared_norm += segments.counts[i] * out[i] ** 2
        for i in range(start, segments.starts[pair + 1]):
            out[i] /= math.sqrt(squared_norm)


@jit_kernel
def run_lanczos_step(
    segments: Segments,
    active: np.ndarray,
    product: np.ndarray,
    vector: np.ndarray,
    previous: np.ndarray,
    state: LanczosState,
) -> None:
    """Advance each active segment in place, given the `product` of its matrix with `vector`."""
    for pair in range(len(active)):
        if not active[pair]:
            continue
        start, stop = np.uint64(segments.starts[pair]), np.uint64(segments.starts[pair + 1])
        step = state.step_counts[pair]
        alpha, beta, previous_beta = 0.0, 0.0, state.betas[pair, step - 1] if step else 0.0
        for i in range(start, stop):
            product[i] -= previous_beta * previous[i]
            alpha += segments.counts[i] * product[i] * vector[i]
        for i in range(start, stop):
            product[i] -= alpha * vector[i]
            beta += segments.counts[i] * product[i] * product[i]
        beta = math.sqrt(beta)
        inverse_beta = 1 / beta if beta else 0.0
        for i in range(start, stop):
            previous[i], vector[i] = (
                vector[i],
                product[i] * inverse_beta if segments.counts[i] else 0.0,
            )
        state.alphas[pair, step], state.betas[pair, step] = alpha, beta
        state.step_counts[pair] = step + 1
        state.top_values[pair] = _find_bound(state, pair, step + 1, -np.inf, state.top_values[pair])


@jit_kernel
def compute_upper_bounds(
    state: LanczosState, log_targets: np.ndarray, active: np.ndarray, bounds: np.ndarray
) -> None:
    """Write to `bounds` the x at which each active Lanczos polynomial is exp(`log_targets`)."""
    for pair in range(len(active)):
        if active[pair]:
            bounds[pair] = _find_bound(state, pair, state.step_counts[pair], log_targets[pair], 0.0)


@jit_kernel
def add_ritz_vectors(
    segments: Segments, state: LanczosState, basis: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` each unnormalized top Ritz vector in `basis`, by one inverse iteration."""
    pivots, weights = scratch[0], scratch[1]
    for pair in range(len(state.step_counts)):
        step_count = min(state.step_counts[pair], len(basis))
        shift = _find_bound(state, pair, step_count, -np.inf, 0.0) * (1 + 1e-6)
        if shift <= 0:
            continue
        for j in range(step_count):
            ratio = state.betas[pair, j - 1] / pivots[j - 1] if j else 0.0
            pivots[j] = shift - state.alphas[pair, j] - ratio * state.betas[pair, max(j - 1, 0)]
            weights[j] = ratio * weights[j - 1] if j else shift
        coefficient = 0.0
        for j in range(step_count - 1, -1, -1):
            coefficient = (weights[j] + state.betas[pair, j] * coefficient) / pivots[j]
            for i in range(np.uint64(segments.starts[pair]), np.uint64(segments.starts[pair + 1])):
                out[i] += coefficient * basis[j, i]


@jit_helper
def _find_bound(
    state: LanczosState, pair: int, degree: int, log_target: float, lower_bound: float
) -> float:
    """Return the least x above all roots with polynomial(x) >= exp(log_target), by bisection."""
    upper_bound = 0.0
    for j in range(degree):
        upper_bound = max(upper_bound, abs(state.alphas[pair, j]) + state.betas[pair, j])
    if upper_bound == 0:
        return 0.0
    while not _is_bound(state, pair, degree, log_target, upper_bound):
        lower_bound, upper_bound = upper_bound, 2 * upper_bound
    for _ in range(60):
        if upper_bound - lower_bound < 1e-7 * upper_bound:
            break
        midpoint = (lower_bound + upper_bound) / 2
        if _is_bound(state, pair, degree, log_target, midpoint):
            upper_bound = midpoint
        else:
            lower_bound = midpoint
    return upper_bound


@jit_helper
def _is_bound(state: LanczosState, pair: int, degree: int, log_target: float, x: float) -> bool:
    # The pivots are ratios of successive polynomials: all are positive only beyond the last root.
    pivot, beta, value = 1.0, 0.0, 1.0
    for j in range(degree):
        pivot = x - state.alphas[pair, j] - beta * beta / pivot
        if pivot <= 0:
            return False
        beta = state.betas[pair, j]
        value *= pivot / beta
    return log_target == -np.inf or value >= math.exp(log_target)
