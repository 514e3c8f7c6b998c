"""Degree normalization against a sparse matrix product."""

import numpy as np
import pytest

import dgc
from dgc.blockmodel.problem import open_problem
from dgc.search.embedding.passes.degree_normalization import get_normalization


@pytest.mark.parametrize("directed", [False, True])
def test_neighbor_means_are_computed_for_heterogeneous_degrees(directed):
    graph = dgc.generate(500, 2, degree=6, degree_corrected=True, directed=directed).graph
    matrix = graph.to_scipy() + graph.to_scipy().T * directed
    degrees = matrix.sum(axis=1).astype(np.float32)
    with open_problem(graph, "degree-corrected") as problem:
        regularizer, factors, neighbor_means, _ = get_normalization(
            problem.runner, degrees[None], True
        )
    expected = 255 * regularizer * (matrix @ factors) / np.maximum(degrees, 1)
    np.testing.assert_allclose(neighbor_means, expected, atol=1)
