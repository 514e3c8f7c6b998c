"""The passes of subspace iteration on a partition's residual matrix."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.state import ModelSlab
from dgc.execution.pass_runner import PassRunner, Span
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.execution.tree_reduction import run_tree
from dgc.graph.labels import LABEL_DTYPE
from dgc.jit.simd import SIMD_WIDTH, allocate_aligned_zeros, pack_matrices
from dgc.search.embedding.kernels.power_iteration import (
    BATCH_SIZE,
    Iterate,
    MatrixTerm,
    Recurrence,
    add_moments,
    add_product,
    finish_step,
    reset_rows,
    transform_batch,
)

#: The root mean square of an embedding's entries, which leaves headroom in int8.
TARGET_RMS = 32.0
#: Rows per slab for the Gram matrix estimate, per cache-resident float32 product, and per task.
_GRAM_ROWS, _PRODUCT_ROWS, _TASK_ROWS = 8192, 4096, 1 << 17
NO_RATES = np.empty((0, 0), np.float32)
NO_CODES: np.ndarray = np.empty(0, LABEL_DTYPE)


class Operator(NamedTuple):
    """The entrywise part of the residual matrix."""

    #: Each direction's sign, and whether entries are the data or the sparsity pattern.
    signs: tuple[float, ...]
    use_data: bool
    #: float32 (k, k), or `NO_RATES`: the value added for each pair in the mask
    mask_rates: np.ndarray
    #: float32 (k, k) and symmetric, or `NO_RATES` for all 1: each entry's factor
    entry_factors: np.ndarray


class VertexArrays(NamedTuple):
    labels: np.ndarray
    #: (directions, n)
    weights: np.ndarray
    #: float32 (n,): the degree normalization factors
    factors: np.ndarray


class StepResult(NamedTuple):
    whitening: np.ndarray
    #: (k, 16): the product's energy before whitening
    energy: np.ndarray
    #: (k,): the scaled weight of closed walks of length 2, after a step with no correction
    closed_walks: np.ndarray
    #: The result of `compute_moments` for the new iterate.
    moments: tuple[np.ndarray, np.ndarray]
    #: The vertices whose row norms far exceed the noise level.
    outliers: np.ndarray


def transform_rows(rows: np.ndarray, scales: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `scales * rows @ matrix` as int8, with overflowing rows rescaled."""
    out, is_outlier, packed = np.empty_like(rows), np.empty(len(rows), bool), pack_matrices(matrix)

    @reduce_with(COLLECT)
    def transform_span(start: int) -> None:
        span = slice(start, start + _TASK_ROWS)
        buffer = allocate_aligned_zeros(BATCH_SIZE, SIMD_WIDTH)
        transform_batch((rows[span], scales[span]), packed, out[span], is_outlier[span], buffer)

    _run_local_tasks(transform_span, range(0, len(rows), _TASK_ROWS))
    return out


def compute_moments(runner: PassRunner, x: Iterate, k: int, vertices: VertexArrays) -> tuple:
    """Return the blocks' weighted row sums, (directions, k, 16), and their energy, (k, 16).

    The energy is the sum of squares, each divided by its degree normalization factor.
    """

    @reduce_with(SUM, SUM)
    def sum_span_moments(span: Span) -> tuple:
        return _compute_span_moments(x.get_rows(*span), slice(*span), k, vertices)

    return _run_local_tasks(sum_span_moments, runner.spans)


def prepare_warm_start(
    runner: PassRunner,
    rows: np.ndarray,
    k: int,
    vertices: VertexArrays,
    noise_scales: np.ndarray,
    seed: int,
) -> None:
    """Center `rows` by block in place, and fill the first `NOISE_COLUMNS` columns with noise."""
    labels, weights = vertices.labels, vertices.weights.sum(axis=0, dtype=np.float32)
    weights = vertices.factors * weights
    unweighted = vertices._replace(weights=np.broadcast_to(1, (1, len(rows))))
    (sums,), _ = compute_moments(runner, Iterate(NO_CODES, rows), k, unweighted)
    means = (sums / (np.bincount(labels, weights, k) + 1e-30)[:, None]).astype(np.float32)

    @reduce_with(COLLECT)
    def reset_span(span: slice) -> None:
        inputs = labels[span], weights[span], noise_scales[span]
        reset_rows(rows[span], span.start, inputs, means, seed)

    _run_local_tasks(reset_span, [slice(*span) for span in runner.spans])


def _run_local_tasks(
    task: Callable[[Any], Any], items: Sequence, thread_count: int | None = None
) -> Any:
    """Run `task` on local threads, even with a cluster, because the rows are in local memory."""
    return run_tree(task, items, (), None, thread_count, placement_fractions=[0.0] * len(items))


def _compute_span_moments(rows: np.ndarray, span: slice, k: int, vertices: VertexArrays) -> tuple:
    weights = vertices.weights[:, span].astype(np.float32, "C")
    sums = allocate_aligned_zeros(len(weights), k, SIMD_WIDTH)
    energy = allocate_aligned_zeros(k, SIMD_WIDTH)
    add_moments(rows, vertices.labels[span], weights, vertices.factors[span], (sums, energy))
    return sums.astype(float), energy.astype(float)


def whiten_product(
    product: tuple, is_diagonal: bool, thread_count: int | None, *arrays: np.ndarray
) -> tuple[np.ndarray, StepResult]:
    """Whiten the result of `multiply_slab` into the next iterate, releasing each slab's rows.

    If `is_diagonal`, the columns are only rescaled. `arrays` are the fields of `VertexArrays`.
    """
    (batches, gram, energy, closed_walks), n = product, len(arrays[0])
    covariance = (np.diag(gram.diagonal()) if is_diagonal else gram) / n
    whitening = _compute_whitening(covariance) if gram.any() else np.zeros_like(gram, np.float32)
    rows, is_outlier = np.empty((n, SIMD_WIDTH), np.int8), np.empty(n, bool)
    transform, vertices = pack_matrices(whitening), VertexArrays(*arrays)
    boundaries = np.cumsum([0, *(len(scales) for _, scales in batches)]).tolist()

    @reduce_with(SUM, SUM)
    def whiten_batch(i: int) -> tuple:
        span, batch, batches[i] = slice(*boundaries[i : i + 2]), batches[i], None
        buffer = allocate_aligned_zeros(BATCH_SIZE, SIMD_WIDTH)
        transform_batch(batch, transform, rows[span], is_outlier[span], buffer)
        return _compute_span_moments(rows[span], span, len(energy), vertices)

    moments = _run_local_tasks(whiten_batch, range(len(batches)), thread_count)
    return rows, StepResult(whitening, energy, closed_walks, moments, np.flatnonzero(is_outlier))


def _compute_whitening(covariance: np.ndarray) -> np.ndarray:
    """Return a whitening matrix, regularized so that it does not amplify quantization error."""
    variances, axes = np.linalg.eigh(covariance)
    gains = 1 / np.sqrt(variances + 0.02 * variances.mean())
    gains *= TARGET_RMS / np.sqrt(np.mean(variances * gains**2))
    return ((axes * gains) @ axes.T).astype(np.float32)


@reduce_with(COLLECT, SUM, SUM, SUM)
def multiply_slab(
    slab: ModelSlab,
    operator: Operator,
    recurrence: Recurrence,
    labels: np.ndarray,
    neighbor_means: np.ndarray,
    *iterates: np.ndarray,
) -> tuple:
    """Run one step on a slab. `iterates` are the fields of the current and previous `Iterate`.

    Return the quantized rows with their scales, their Gram matrix, `energy` and `closed_walks`.
    """
    current_iterate, previous_iterate = Iterate(*iterates[:2]), Iterate(*iterates[2:])
    (signs, use_data, mask_rates, factors), row_count = operator, slab.stop - slab.start
    terms = [MatrixTerm(slab.edges[i], use_data, sign, factors) for i, sign in enumerate(signs)]
    for i, sign in enumerate(signs if len(mask_rates) else ()):
        rates = (mask_rates.T if i else mask_rates).copy()
        terms.append(MatrixTerm(slab.masks[i], True, sign, rates))
    packed, scales = np.empty((row_count, SIMD_WIDTH), np.int8), np.empty(row_count, np.float32)
    buffer = allocate_aligned_zeros(min(row_count, _PRODUCT_ROWS), SIMD_WIDTH)
    k = len(recurrence.backtracking)
    energy, closed_walks = allocate_aligned_zeros(k, SIMD_WIDTH), np.zeros(k)
    # Dense rows are long enough that their strengths are nearly equal.
    is_weighted = use_data and len(slab.edges[0].data) > 0 and not slab.edges[0].dense
    for first_row in range(0, row_count, _PRODUCT_ROWS):
        span, product = slice(first_row, first_row + _PRODUCT_ROWS), buffer[: row_count - first_row]
        product[:] = 0
        for term in terms:
            add_product(term, slab.start, first_row, labels, current_iterate, product)
        start, stop = slab.start + first_row, slab.start + first_row + len(product)
        inputs = (
            labels[start:stop],
            neighbor_means[start:stop],
            previous_iterate.get_rows(start, stop),
        )
        outputs = packed[span], scales[span], energy, closed_walks
        finish_step(product, first_row, slab, recurrence, is_weighted, inputs, outputs)
    stride = -(-row_count // _GRAM_ROWS)
    sample = packed[::stride] * scales[::stride, None].astype(float)
    gram = sample.T @ sample * (row_count / len(sample))
    return (packed, scales), gram, energy.astype(float), closed_walks
