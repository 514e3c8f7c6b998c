"""Logarithms of counts: tabulated for small arguments, approximated for large ones."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from dgc.jit.decorators import jit_inline

#: Exclusive bounds on the tabulated counts and partition totals, and the interpolation knot count.
_TABLE_LIMIT, _EXACT_LIMIT, _KNOT_COUNT = 1 << 14, 256, 2048
#: The range of log u that the knots of `_tabulate_szekeres` cover.
_MIN_LOG_U, _MAX_LOG_U = -8.0, 4.0
# The tables share one array, so that kernels pass one pointer. Log factorials are at offset 0.
_LOG_OFFSET = _TABLE_LIMIT
_PARTITION_OFFSET = _LOG_OFFSET + _TABLE_LIMIT
_SZEKERES_OFFSET = _PARTITION_OFFSET + _EXACT_LIMIT**2


@cache
def get_log_table() -> np.ndarray:
    logs = _map_scalar(math.log, np.maximum(np.arange(_TABLE_LIMIT), 1.0))
    return np.concatenate([np.cumsum(logs), logs, _tabulate_partitions(), _tabulate_szekeres()])


def _map_scalar(function: Callable[[float], float], values: np.ndarray) -> np.ndarray:
    """Apply a `math` function. Each worker builds the table, and NumPy's rounding varies by CPU."""
    return np.fromiter(map(function, values.data), float, len(values))


def _tabulate_partitions() -> np.ndarray:
    """Return log q[total, parts], flattened, from q[t, p] = q[t, p - 1] + q[t - p, p]."""
    q = np.ones((_EXACT_LIMIT, _EXACT_LIMIT))
    for total in range(1, _EXACT_LIMIT):
        parts = np.arange(1, total + 1)
        q[total, parts] = np.cumsum(q[total - parts, parts])
        q[total, total:] = q[total, total]
    return _map_scalar(math.log, q.ravel())


def _tabulate_szekeres() -> np.ndarray:
    """Tabulate log f and g of q = f(u) exp(g(u) sqrt(total)) / total, u = parts / sqrt(total).

    Szekeres (1953) defines them through v, where (v / u)**2 is the integral of t / (e**t - 1) up
    to v. A grid over v gives u directly, with no root finding.
    """
    v = _map_scalar(math.exp, np.linspace(2 * _MIN_LOG_U - 1, _MAX_LOG_U + 1, 8 * _KNOT_COUNT))
    midpoints = (v[1:] + v[:-1]) / 2
    areas = np.diff(v) * midpoints / _map_scalar(math.expm1, midpoints)
    u = v / np.sqrt(np.cumsum(np.r_[v[0], areas]))
    complement = -_map_scalar(math.expm1, -v)
    # For small u the difference suffers catastrophic cancellation; its limit is u**2 / 2.
    root = np.sqrt(np.where(u < 0.01, u * u / 2, complement - u * u / 2 * (1 - complement)))
    log_f = _map_scalar(math.log, v / (2**1.5 * np.pi * u * root))
    terms = log_f, 2 * v / u - u * _map_scalar(math.log, complement)
    knots, log_u = np.linspace(_MIN_LOG_U, _MAX_LOG_U, _KNOT_COUNT), _map_scalar(math.log, u)
    return np.column_stack([np.interp(knots, log_u, term) for term in terms]).ravel()


@jit_inline
def log_count(table: np.ndarray, count: float) -> float:
    """Return the logarithm of a non-negative integer, or 0 if `count` is 0."""
    return table[np.uint64(_LOG_OFFSET + int(count))] if count < _TABLE_LIMIT else math.log(count)


@jit_inline
def log_factorial(table: np.ndarray, count: float) -> float:
    if count < _TABLE_LIMIT:
        return table[np.uint64(int(count))]
    return (count + 0.5) * math.log(count) - count + 0.9189385332046728 + 1 / (12 * count)


@jit_inline
def log_binomial(table: np.ndarray, n: float, k: float) -> float:
    return log_factorial(table, n) - log_factorial(table, k) - log_factorial(table, n - k)


@jit_inline
def log_partitions(table: np.ndarray, total: float, parts: float) -> float:
    """Return the log of the number of integer partitions of `total` into at most `parts` terms."""
    parts = min(parts, total)
    if total < _EXACT_LIMIT:
        return table[np.uint64(_PARTITION_OFFSET + int(total) * _EXACT_LIMIT + int(parts))]
    if parts * parts * parts * parts < total:
        return log_binomial(table, total - 1, parts - 1) - log_factorial(table, parts)
    log_total, knot_density = log_count(table, total), (_KNOT_COUNT - 1) / (_MAX_LOG_U - _MIN_LOG_U)
    position = (log_count(table, parts) - log_total / 2 - _MIN_LOG_U) * knot_density
    knot = min(int(position), _KNOT_COUNT - 2)
    fraction, offset = min(position - knot, 1.0), _SZEKERES_OFFSET + 2 * knot
    log_f = table[offset] + fraction * (table[offset + 2] - table[offset])
    g = table[offset + 1] + fraction * (table[offset + 3] - table[offset + 1])
    return log_f - log_total + g * math.sqrt(total)
