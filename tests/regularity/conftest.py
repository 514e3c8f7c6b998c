"""Fixtures: stochastic block model samples, and a witness check that is independent of dgc."""

import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

PAPER_DENSITIES = np.array(
    [[0, 0.2, 0.4, 0.6], [0.2, 0, 0.1, 0.15], [0.4, 0.1, 0, 0.25], [0.6, 0.15, 0.25, 0]]
)


@pytest.fixture(autouse=True)
def single_blas_thread():
    """Limit BLAS to one thread: the reference products are small, and idle threads spin."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def sample_sbm():
    """`sample_sbm(labels, seed)` returns a dense 0/1 matrix, by default from the paper's model."""

    def sample_matrix(labels, seed=0, densities=PAPER_DENSITIES, directed=False):
        probabilities = np.asarray(densities)[labels][:, labels]
        is_edge = np.random.default_rng(seed).random(probabilities.shape) < probabilities
        upper_triangle = np.triu(is_edge, 1)
        return (upper_triangle | (np.tril(is_edge, -1) if directed else upper_triangle.T)).astype(
            float
        )

    return sample_matrix


@pytest.fixture
def verify_witnesses():
    """`verify_witnesses(matrix, report)` checks all densities and returns the witness count."""

    def compute_density(matrix, rows, columns):
        is_distinct = rows[:, None] != columns
        return matrix[np.ix_(rows, columns)][is_distinct].sum() / max(is_distinct.sum(), 1)

    def verify_report(matrix, report):
        matrix = matrix.toarray() if sp.issparse(matrix) else matrix
        index_by_id = {vertex_id: i for i, vertex_id in enumerate(report.ids.tolist())}
        members = [np.flatnonzero(report.labels == r) for r in range(report.k)]
        for r, s in np.ndindex(report.k, report.k):
            density = compute_density(matrix, members[r], members[s])
            assert report.densities[r, s] == pytest.approx(density, abs=1e-9 * report.tolerance)
            if report.verdicts[r, s] == "irregular":
                x, y = (
                    np.array([index_by_id[i] for i in ids.tolist()]) for ids in report.witness(r, s)
                )
                for subset, group in (x, members[r]), (y, members[s]):
                    assert len(set(subset)) == len(subset) > report.epsilon * len(group)
                    assert set(subset) <= set(group)
                deviation = compute_density(matrix, x, y) - density
                assert abs(deviation) > report.tolerance
                assert report.deviations[r, s] == pytest.approx(deviation)
        return (report.verdicts == "irregular").sum()

    return verify_report
