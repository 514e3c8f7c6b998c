"""The subspace iteration kernels against dense NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dgc.blockmodel.kernels.state import ModelSlab
from dgc.jit.simd import pack_matrices
from dgc.search.embedding.kernels.power_iteration import (
    Iterate,
    MatrixTerm,
    Recurrence,
    add_product,
    finish_step,
    transform_batch,
)
from dgc.search.embedding.passes.power_iteration import NO_CODES, NO_RATES
from tests.blockmodel.strategies import labeled_graphs, seeds


@given(labeled_graphs(), seeds, st.sampled_from([0.0, 2.5]))
def test_iteration_step_matches_dense_recurrence(case, seed, regularizer):
    graph, matrix, _, labels = case
    rng, n, k = np.random.default_rng(seed), len(matrix), labels.max() + 1
    current_iterate, previous_iterate = rng.integers(-127, 128, (2, n, 16), np.int8)
    weights, whitening = rng.random((2, n)), rng.random((16, 16), np.float32) - np.float32(0.5)
    block_products, backtracking = rng.random((2, k, 16), np.float32), rng.random(k, np.float32)

    # Row 0 is skipped, to test `first_row`.
    product = np.zeros((n - 1, 16), np.float32)
    rates, rows = rng.random((k, k), np.float32), graph.channels.out_matrix.read_rows(0, n)
    add_product(
        MatrixTerm(rows, True, -1.0, NO_RATES),
        0,
        1,
        labels,
        Iterate(NO_CODES, current_iterate),
        product,
    )
    codes = np.arange(n, dtype=labels.dtype)[::-1].copy()
    add_product(
        MatrixTerm(rows, True, 1.0, rates),
        0,
        1,
        labels,
        Iterate(codes, current_iterate[codes]),
        product,
    )
    expected_product = matrix * (rates[labels][:, labels] - 1) @ current_iterate
    np.testing.assert_allclose(product, expected_product[1:], atol=0.01)

    degrees = 2 * np.diff(rows.indptr)[:, None]
    factors = 1 / (degrees + regularizer) if regularizer else np.ones((n, 1))
    residual = expected_product - np.einsum("dv,dvc->vc", weights, block_products[:, labels])
    neighbor_means = rng.integers(3, size=n, dtype=np.uint8)
    is_weighted = len(rows.data) > 0
    squares = matrix**2 if is_weighted else np.diff(rows.indptr)[:, None] > np.arange(n)
    strengths = 2 * squares.sum(axis=1)
    incoming_strengths = (
        2 * (squares**2).sum(axis=1) / np.maximum(strengths, 1e-300) if is_weighted else 1
    )
    backtracking[0] = 0
    corrections = ((strengths - incoming_strengths) * backtracking[labels] * neighbor_means)[
        :, None
    ]
    expected_rows = (factors * (residual - corrections * (previous_iterate @ whitening)))[1:]

    slab = ModelSlab(0, (rows, rows), (rows, rows), weights, np.zeros((2, n), np.int32))
    packed_whitening, scale = pack_matrices(whitening)
    recurrence = Recurrence(
        block_products, regularizer, backtracking * scale, packed_whitening, True
    )
    packed_rows, scales = np.zeros((n - 1, 16), np.int8), np.zeros(n - 1, np.float32)
    energy, backtracking_sums = np.zeros((k, 16), np.float32), np.zeros(k)
    inputs = labels[1:], neighbor_means[1:], previous_iterate[1:]
    finish_step(
        product,
        1,
        slab,
        recurrence,
        is_weighted,
        inputs,
        (packed_rows, scales, energy, backtracking_sums),
    )

    expected_backtracking_sum = (factors[:, 0] * neighbor_means * strengths)[1:] @ (labels[1:] == 0)
    np.testing.assert_allclose(
        backtracking_sums, np.r_[expected_backtracking_sum, np.zeros(k - 1)], rtol=1e-5
    )
    assert (np.abs(packed_rows * scales[:, None] - expected_rows) <= 0.52 * scales[:, None]).all()
    expected_energy = np.eye(k)[labels[1:]].T @ (expected_rows**2 / factors[1:])
    np.testing.assert_allclose(
        energy, expected_energy, rtol=1e-3, atol=1e-4 * expected_energy.max()
    )


@given(seeds)
def test_overflowing_rows_are_rescaled_and_outliers_are_marked(seed):
    rng = np.random.default_rng(seed)
    packed_rows, scales = rng.integers(-128, 128, (70, 16), np.int8), 2 * rng.random(70, np.float32)
    matrix = rng.random((16, 16), np.float32) - np.float32(0.5)
    actual, is_outlier = np.zeros_like(packed_rows), np.zeros(70, bool)
    buffer = np.zeros((64, 16), np.float32)
    transform_batch((packed_rows, scales), pack_matrices(matrix), actual, is_outlier, buffer)
    product = packed_rows * scales[:, None] @ matrix
    norms = np.abs(product).max(axis=1)
    np.testing.assert_allclose(actual, product * 127 / np.maximum(norms, 127)[:, None], atol=0.53)
    is_unambiguous = abs(norms - 254) > 0.1
    np.testing.assert_array_equal(is_outlier[is_unambiguous], norms[is_unambiguous] > 254)
