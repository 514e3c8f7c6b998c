"""The passes of k-means on the rows of an embedding."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.labels import LABEL_DTYPE
from dgc.jit.simd import SIMD_WIDTH
from dgc.search.embedding.kernels.kmeans import Centroids, assign_rows


def assign_clusters(
    runner: PassRunner, embedding: np.ndarray, labels: np.ndarray, centroids: Centroids
) -> np.ndarray:
    """Return each vertex's cluster index."""
    batches = [(embedding[start:stop], labels[start:stop]) for start, stop in runner.spans]
    return runner.run_on_slab_items(_assign_batch, batches, centroids)


def compute_cluster_moments(points: np.ndarray, labels: np.ndarray, centroids: Centroids) -> list:
    """Return the sums, (clusters, 16), and counts, (clusters, 1), of the assigned `points`."""
    moments = np.zeros((centroids.offsets[-1], SIMD_WIDTH + 1), np.float32)
    assign_rows(points, labels, centroids, np.empty(len(points), LABEL_DTYPE), moments)
    return np.split(moments, [SIMD_WIDTH], axis=1)


@reduce_with(CONCATENATE)
def _assign_batch(batch: tuple[np.ndarray, np.ndarray], centroids: Centroids) -> np.ndarray:
    clusters = np.empty(len(batch[0]), LABEL_DTYPE)
    assign_rows(*batch, centroids, clusters, np.empty((0, SIMD_WIDTH + 1), np.float32))
    return clusters
