"""Block sums and matrix products against dense NumPy."""

import numpy as np
from hypothesis import given

from dgc.execution.pass_runner import PassRunner
from dgc.graph_operations.block_sums import compute_block_sums
from dgc.graph_operations.matrix_product import multiply_adjacency
from tests.blockmodel.strategies import labeled_graphs


@given(labeled_graphs())
def test_block_sums_and_products_match_dense_numpy(case):
    graph, matrix, observed, labels = case
    one_hot = np.eye(labels.max() + 1)[labels]
    with PassRunner(graph) as runner:
        sums, pair_counts = compute_block_sums(runner, labels, one_hot.shape[1])
        product = multiply_adjacency(runner, one_hot)
        transposed_product = multiply_adjacency(runner, one_hot, True)
    np.testing.assert_allclose(product, matrix @ one_hot, atol=1e-9)
    np.testing.assert_allclose(transposed_product, matrix.T @ one_hot, atol=1e-9)
    np.testing.assert_allclose(sums, one_hot.T @ matrix @ one_hot, atol=1e-9)
    np.testing.assert_array_equal(pair_counts, one_hot.T @ observed @ one_hot)
