"""First-order block scores against dense NumPy."""

import numpy as np
from hypothesis import given

from dgc.blockmodel.passes.scores import iter_slab_scores
from dgc.blockmodel.problem import open_problem
from tests.blockmodel.strategies import encode_graph, labeled_graphs


@given(labeled_graphs())
def test_least_squares_scores_match_squared_errors(case):
    graph, matrix, observed, labels = case
    one_hot, diagonal = np.eye(labels.max() + 1)[labels], np.eye(len(matrix), dtype=bool)
    with open_problem(graph, "least-squares", choose_k=False) as problem:
        spec = problem.objective.spec._replace(precision=2.0)
        statistics = problem.evaluate_labels(labels).statistics
        ((_, scores),) = iter_slab_scores(encode_graph(problem), spec, labels, statistics)
    encoding = problem.objective.encoding
    matrix = (matrix - encoding.shift * observed) / encoding.scale
    means = one_hot.T @ matrix @ one_hot / np.maximum(one_hot.T @ observed @ one_hot, 1)
    # The score excludes a vertex's loop, but includes its exposure to itself unless the mask lists
    # the observed pairs.
    off_diagonal = np.where(diagonal, 0, matrix)
    exposure = np.where(diagonal, not graph.mask_lists_observed, observed)
    expected = 2 * off_diagonal @ means.T[labels] - exposure @ means.T[labels] ** 2
    if graph.directed:
        expected += 2 * off_diagonal.T @ means[labels] - exposure.T @ means[labels] ** 2
    np.testing.assert_allclose(scores, expected, atol=1e-2, rtol=1e-3)
