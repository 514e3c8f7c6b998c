"""Block moments and warm starts against dense NumPy."""

import numpy as np
import scipy.sparse as sp
from hypothesis import given

import dgc
from dgc.execution.pass_runner import PassRunner
from dgc.graph.labels import LABEL_DTYPE
from dgc.search.embedding.kernels.power_iteration import NOISE_COLUMNS, Iterate
from dgc.search.embedding.passes.power_iteration import (
    VertexArrays,
    compute_moments,
    prepare_warm_start,
)
from tests.blockmodel.strategies import seeds


@given(seeds)
def test_moments_of_a_codebook_iterate_match_dense_sums(seed):
    rng = np.random.default_rng(seed)
    codebook = rng.integers(-127, 128, (5, 16), np.int8)
    codes = rng.integers(5, size=40, dtype=LABEL_DTYPE)
    labels, weights = (np.arange(40) % 3).astype(LABEL_DTYPE), rng.random((2, 40))
    vertices = VertexArrays(labels, weights, rng.random(40, np.float32) + np.float32(0.5))
    runner = PassRunner(dgc.load(np.ones((40, 40))))
    sums, energy = compute_moments(runner, Iterate(codes, codebook), 3, vertices)
    rows, one_hot = codebook[codes].astype(float), np.eye(3)[labels]
    np.testing.assert_allclose(sums, np.einsum("dv,vr,vc->drc", weights, one_hot, rows), atol=0.01)
    np.testing.assert_allclose(energy, one_hot.T @ (rows**2 / vertices.factors[:, None]), rtol=1e-5)


@given(seeds)
def test_warm_start_centers_blocks_and_reinitializes_noise_columns(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-30, 31, (400, 16), np.int8)
    labels = (np.arange(400) % 3).astype(LABEL_DTYPE)
    factors, actual = rng.random(400, np.float32) + np.float32(0.5), rows.copy()
    vertices = VertexArrays(labels, np.ones((1, 400)), factors)
    noise_scales = np.full(400, 0.25, np.float32)
    prepare_warm_start(
        PassRunner(dgc.load(sp.eye_array(400))), actual, 3, vertices, noise_scales, seed
    )
    one_hot = np.eye(3)[labels]
    means = one_hot.T @ rows / (one_hot.T @ factors)[:, None]
    expected = rows - factors[:, None] * means[labels]
    np.testing.assert_allclose(actual[:, NOISE_COLUMNS:], expected[:, NOISE_COLUMNS:], atol=0.51)
    noise = actual[:, :NOISE_COLUMNS] / (0.25 * 74)
    np.testing.assert_allclose(noise.T @ noise / 400, np.eye(NOISE_COLUMNS), atol=0.3)
