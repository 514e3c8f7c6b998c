"""Subspace iteration kernels. Rows are 16 int8 values, to minimize cache misses in products."""

from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.state import ModelSlab
from dgc.graph.csr_rows import CsrRows
from dgc.graph.kernels.prefetching import get_prefetch_distance
from dgc.jit.counter_rng import hash_pair
from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    compute_maximum,
    load_vector,
    multiply_packed_row,
    prefetch_element,
    reduce_max,
    store_vector,
)

_INT8_MAX, _ONE, _EPSILON = np.float32(127), np.float32(1), np.float32(1e-30)
#: Rows per batch. Kernels run several short loops per batch, which the processor can pipeline.
BATCH_SIZE = 64
#: The number of leading columns that a warm start reinitializes with noise.
NOISE_COLUMNS = 4


class Iterate(NamedTuple):
    """An int8 embedding. If `codes` is not empty, vertex v has the row `rows[codes[v]]`."""

    codes: np.ndarray
    rows: Any

    def get_rows(self, start: int, stop: int) -> np.ndarray:
        codes, rows = self
        return rows.take(codes[start:stop], 0) if len(codes) else rows[start:stop]


class MatrixTerm(NamedTuple):
    """`sign` times a slab's `rows`, or times their sparsity pattern unless `use_data`."""

    rows: CsrRows
    use_data: bool
    sign: float
    #: float32 (k, k): a factor for each entry by its endpoints' blocks. Empty means 1.
    rates: np.ndarray


class Recurrence(NamedTuple):
    """The coefficients of one step, as used by `finish_step`."""

    #: float32 (directions, k, 16): the block model's product per unit of vertex weight
    expected: np.ndarray
    regularizer: float
    #: float32 (k,): the backtracking correction per edge, by block
    backtracking: np.ndarray
    #: The previous step's whitening matrix from `pack_matrices`. `backtracking` includes its scale.
    whitening: np.ndarray
    #: Whether walks arrived along an edge, which the backtracking correction then excludes.
    has_incoming_edge: bool


@jit_inline
def _add_to_row(sums: np.ndarray, i: int, values: Any) -> None:
    store_vector(sums, i * SIMD_WIDTH, load_vector(sums, i * SIMD_WIDTH) + values)


@jit_inline
def _multiply_row(
    rows: CsrRows, i: int, labels: np.ndarray, rates: np.ndarray, x: Iterate, flags: tuple
) -> Any:
    is_dense, has_data, has_rates, has_codes = flags
    product, start, distance = broadcast_scalar(0.0), rows.indptr[i], get_prefetch_distance(rows, i)
    for p in range(start, rows.indptr[i + 1]):
        u = p - start
        if not is_dense:
            u, prefetch_index = rows.indices[np.uint64(p)], rows.indices[np.uint64(p) + distance]
            if has_codes:
                prefetch_element(x.codes, prefetch_index)
            else:
                prefetch_element(x.rows, prefetch_index * SIMD_WIDTH)
        term = load_vector(x.rows, (x.codes[np.uint64(u)] if has_codes else u) * SIMD_WIDTH)
        if has_data:
            term = term * broadcast_scalar(rows.data[np.uint64(p)])
        if has_rates:
            term = term * broadcast_scalar(rates[np.uint64(labels[np.uint64(u)])])
        product = product + term
    return product


@jit_kernel
def add_product(
    term: MatrixTerm, start: int, first_row: int, labels: np.ndarray, x: Iterate, out: np.ndarray
) -> None:
    """Add the rows of `term @ x` from `first_row` to `out`. Row 0 of `term` is vertex `start`."""
    rows, has_rates, has_codes = term.rows, len(term.rates) > 0, len(x.codes) > 0
    is_dense, has_data = len(rows.indices) < rows.indptr[-1], term.use_data and len(rows.data) > 0
    flags = is_dense, has_data, has_rates, has_codes
    for i in range(first_row, first_row + len(out)):
        rates = term.rates[labels[start + i]] if has_rates else out[0]
        # Constant flags compile the common cases to branchless loops.
        if is_dense or has_data or has_rates:
            row = _multiply_row(rows, i, labels, rates, x, flags)
        elif has_codes:
            row = _multiply_row(rows, i, labels, rates, x, (False, False, False, True))
        else:
            row = _multiply_row(rows, i, labels, rates, x, (False, False, False, False))
        _add_to_row(out, i - first_row, broadcast_scalar(term.sign) * row)


@jit_inline
def _compute_max_norm(row: Any) -> float:
    return reduce_max(compute_maximum(row, broadcast_scalar(0.0) - row))


@jit_inline
def _clip_norm(row: Any) -> Any:
    norm = _compute_max_norm(row)
    return row * broadcast_scalar(_INT8_MAX / norm) if norm > _INT8_MAX else row


@jit_inline
def _get_degree(slab: ModelSlab, i: int) -> np.float32:
    degree = slab.edges[0].indptr[i + 1] - slab.edges[0].indptr[i]
    if len(slab.vertex_weights) == 2:
        degree += slab.edges[1].indptr[i + 1] - slab.edges[1].indptr[i]
    return np.float32(degree)


@jit_inline
def _compute_strength(slab: ModelSlab, i: int) -> tuple[np.float32, np.float32]:
    """Return row i's sum of squares, and the expected squared entry of a walk's incoming edge."""
    squares = fourth_powers = 0.0
    for direction in range(len(slab.vertex_weights)):
        rows = slab.edges[1] if direction else slab.edges[0]
        for p in range(rows.indptr[i], rows.indptr[i + 1]):
            square = rows.data[np.uint64(p)] ** 2
            squares, fourth_powers = squares + square, fourth_powers + square * square
    return np.float32(squares), np.float32(fourth_powers / max(squares, 1e-300))


@jit_kernel
def finish_step(
    product: np.ndarray,
    first_row: int,
    slab: ModelSlab,
    recurrence: Recurrence,
    is_weighted: bool,
    inputs: tuple,
    outputs: tuple,
) -> None:
    """Apply the recurrence to the `product` of the slab's rows from `first_row`, and quantize it.

    A row becomes `f * (product - vertex_weights @ expected[:, label] - c * previous @ whitening)`.
    f is 1 / (degree + regularizer), or 1 if the regularizer is 0. c is `backtracking[label]` times
    the neighbor mean (1 if absent) and the strength: the degree, or if `is_weighted` the sum of
    squares. The result is the int8 `packed` times `scales`. Per block, `energy` accumulates the
    squares over f, and, if `backtracking` is 0, `closed_walks` sums f * neighbor mean * strength.
    Per-vertex `inputs` and `outputs` are aligned with `product`.
    """
    expected, regularizer, backtracking, whitening, has_incoming_edge = recurrence
    (labels, neighbor_means, previous), (packed, scales, energy, closed_walks) = inputs, outputs
    k = expected.shape[1]
    for start in range(0, len(product), BATCH_SIZE):
        batch = range(start, min(start + BATCH_SIZE, len(product)))
        for i in batch:
            row, r = load_vector(product, i * SIMD_WIDTH), np.int64(labels[i])
            v, degree = first_row + i, _get_degree(slab, first_row + i)
            for direction in range(len(slab.vertex_weights)):
                weight = broadcast_scalar(slab.vertex_weights[direction, v])
                row = row - weight * load_vector(expected, (direction * k + r) * SIMD_WIDTH)
            scales[i] = _ONE / (degree + np.float32(regularizer)) if regularizer else _ONE
            strength, incoming_square = (
                _compute_strength(slab, v) if is_weighted else (degree, _ONE)
            )
            neighbor_mean = np.float32(neighbor_means[i]) if len(neighbor_means) else _ONE
            if backtracking[np.uint64(r)]:
                excess = strength - incoming_square if has_incoming_edge else strength
                c = broadcast_scalar(excess * neighbor_mean * backtracking[np.uint64(r)])
                row = row - c * multiply_packed_row(previous, i * SIMD_WIDTH, whitening, 0)
            else:
                closed_walks[np.uint64(r)] += scales[i] * neighbor_mean * strength
            store_vector(product, i * SIMD_WIDTH, row)
        for i in batch:
            row = load_vector(product, i * SIMD_WIDTH)
            _add_to_row(energy, labels[i], row * row * broadcast_scalar(scales[i]))
            gain = _INT8_MAX / max(_compute_max_norm(row), _EPSILON)
            store_vector(packed, i * SIMD_WIDTH, row * broadcast_scalar(gain))
            scales[i] /= gain


@jit_kernel
def average_neighbors(slab: ModelSlab, values: np.ndarray, out: np.ndarray) -> None:
    """Write the rounded mean of uint8 `values` over each row's neighbors in all directions."""
    for i in range(len(out)):
        total = np.int64(0)
        for direction in range(len(slab.vertex_weights)):
            rows = slab.edges[1] if direction else slab.edges[0]
            for p in range(rows.indptr[i], rows.indptr[i + 1]):
                total += values[np.uint64(rows.indices[np.uint64(p)])]
        out[i] = total / max(_get_degree(slab, i), _ONE) + 0.5


@jit_kernel
def transform_batch(
    batch: tuple, transform: tuple, out: np.ndarray, is_outlier: np.ndarray, buffer: np.ndarray
) -> None:
    """Write a quantized `batch` times a packed `transform` to int8 `out`, via a float32 `buffer`.

    Overflowing rows are rescaled, so that hubs or one dense subgraph cannot dominate the embedding.
    `is_outlier` marks those that exceed twice the int8 range, which noise does not reach.
    """
    (packed, scales), (matrix, matrix_scale) = batch, transform
    for start in range(0, len(packed), BATCH_SIZE):
        indices = range(start, min(start + BATCH_SIZE, len(packed)))
        for i in indices:
            scale = broadcast_scalar(scales[i] * np.float32(matrix_scale))
            row = scale * multiply_packed_row(packed, i * SIMD_WIDTH, matrix, 0)
            store_vector(buffer, (i - start) * SIMD_WIDTH, row)
        for i in indices:
            row = load_vector(buffer, (i - start) * SIMD_WIDTH)
            is_outlier[i] = _compute_max_norm(row) > 2 * _INT8_MAX
            store_vector(out, i * SIMD_WIDTH, _clip_norm(row))


@jit_kernel
def add_moments(
    x: np.ndarray, labels: np.ndarray, weights: np.ndarray, factors: np.ndarray, moments: tuple
) -> None:
    """Accumulate by block the rows times each direction's `weights`, and squares over `factors`."""
    (sums, energy), k = moments, len(moments[1])
    for i in range(len(x)):
        row = load_vector(x, i * SIMD_WIDTH)
        for direction in range(len(weights)):
            weight = broadcast_scalar(weights[direction, i])
            _add_to_row(sums, direction * k + labels[i], weight * row)
        _add_to_row(energy, labels[i], row * row * broadcast_scalar(_ONE / factors[i]))


@jit_kernel
def reset_rows(x: np.ndarray, start: int, inputs: tuple, means: np.ndarray, seed: int) -> None:
    """Subtract `weights * means[labels]` from `x`, and fill its first columns with noise."""
    labels, weights, noise_scales = inputs
    for i in range(len(x)):
        mean = broadcast_scalar(weights[i]) * load_vector(means, labels[i] * SIMD_WIDTH)
        store_vector(x, i * SIMD_WIDTH, _clip_norm(load_vector(x, i * SIMD_WIDTH) - mean))
        bits = hash_pair(seed, start + i)
        for j in range(NOISE_COLUMNS):
            noise = np.float32(bits >> np.uint64(8 * j) & np.uint64(255)) - np.float32(127.5)
            x[i, j] = np.rint(min(max(noise * noise_scales[i], -_INT8_MAX), _INT8_MAX))
