"""The k-means passes against dense distance matrices."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.execution.pass_runner import PassRunner
from dgc.graph.labels import LABEL_DTYPE
from dgc.search.embedding.kernels.kmeans import pack_centroids
from dgc.search.embedding.passes.kmeans import assign_clusters, compute_cluster_moments
from tests.blockmodel.strategies import seeds


@given(seeds, st.integers(1, 40), st.booleans())
def test_points_are_assigned_to_the_nearest_centroid_of_their_block(seed, cluster_count, normalize):
    rng, cluster_counts = np.random.default_rng(seed), np.array([cluster_count, 1, 18])
    points = rng.integers(-127, 128, (30, 16), np.int8)
    labels = (np.arange(30) % 3).astype(LABEL_DTYPE)
    scaled_points = points / (np.linalg.norm(points, axis=1, keepdims=True) if normalize else 1)
    means = rng.normal(0, scaled_points.std(), (cluster_counts.sum(), 16)).astype(np.float32)
    centroids = pack_centroids(means, cluster_counts, normalize)
    clusters = assign_clusters(PassRunner(dgc.load(np.ones((30, 30)))), points, labels, centroids)
    distances = ((scaled_points[:, None] - means) ** 2).sum(axis=2)
    distances[labels[:, None] != np.arange(3).repeat(cluster_counts)] = np.inf
    np.testing.assert_allclose(distances[np.arange(30), clusters], distances.min(axis=1), rtol=1e-4)
    moments = np.hstack(compute_cluster_moments(points, labels, centroids))
    one_hot = np.eye(len(means))[clusters]
    np.testing.assert_allclose(moments, one_hot.T @ np.c_[scaled_points, np.ones(30)], atol=1e-3)
