"""Split blocks by k-means on an embedding."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dgc.blockmodel.block_merges import merge_until_stable
from dgc.blockmodel.kernels.state import LEAST_SQUARES
from dgc.blockmodel.problem import Partition, Problem
from dgc.search.embedding.kernels.kmeans import pack_centroids
from dgc.search.embedding.passes.kmeans import assign_clusters, compute_cluster_moments

_SAMPLES_PER_CLUSTER, _KMEANS_ITERATIONS = 64, 5
#: A split was too coarse if more than this fraction of its blocks remains after merging.
_MAX_REMAINING_FRACTION = 0.7


class Splitter(NamedTuple):
    """Splits blocks by k-means on the rows of `embedding`, int8 (n, 16)."""

    problem: Problem
    embedding: np.ndarray
    rng: Generator

    def split_blocks(self, partition: Partition, counts: np.ndarray) -> np.ndarray:
        """Return labels that split block r into at most `counts[r]` consecutive clusters."""
        return self._run_kmeans(partition.labels, partition.statistics.sizes, counts)

    def extract_vertices(self, partition: Partition, vertices: np.ndarray) -> np.ndarray:
        """Return labels that move `vertices` out of their blocks and into new clusters."""
        labels = partition.labels.copy()
        _, sides, sizes = np.unique(partition.is_second_side[labels[vertices]], False, True, True)
        labels[vertices] = partition.k + sides
        counts = np.r_[np.ones(partition.k), 2 * sizes**0.35].astype(np.int64)
        return self._run_kmeans(labels, np.r_[partition.statistics.sizes, sizes], counts)

    def merge_and_resplit(self, split: Partition, min_k: int, max_k: int) -> Partition:
        """Merge the duplicate blocks of `split`, and split again while few of them merge.

        The clusters of a high-SNR embedding are pure enough to merge without vertex moves first.
        """
        best_partition = merge_until_stable(self.problem, split, min_k)
        while best_partition.k > _MAX_REMAINING_FRACTION * split.k and 2 * best_partition.k < max_k:
            # The fewer merges, the more true blocks each cluster is likely to contain.
            cluster_count = (
                5 if best_partition.k == split.k else 3 if best_partition.k > 0.85 * split.k else 2
            )
            split = self.problem.evaluate_labels(
                self.split_blocks(best_partition, np.full(best_partition.k, cluster_count))
            )
            if (
                trial := merge_until_stable(self.problem, split, min_k)
            ).cost >= best_partition.cost:
                break
            best_partition = trial
        return best_partition

    def _run_kmeans(self, labels: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        problem, embedding, rng = self
        counts = np.minimum(counts, sizes.astype(np.int64))
        problem.reserve_memory(int(counts.sum()))
        parents = np.repeat(np.arange(len(counts)), counts)
        offsets = np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]

        # The sample is shuffled within each block, so its first points initialize the centroids.
        rates = (_SAMPLES_PER_CLUSTER * counts / sizes).astype(np.float32)[labels]
        sample = rng.permutation(np.flatnonzero(rng.random(len(labels), np.float32) < rates))
        sample = sample[np.argsort(labels[sample], kind="stable")]
        points, point_labels = embedding[sample], labels[sample]
        indices = np.minimum(np.searchsorted(point_labels, parents) + offsets, len(sample) - 1)

        # Row norms reflect degree and density, which separate blocks only under least squares.
        normalize = problem.objective.spec.model != LEAST_SQUARES
        means = points[indices].astype(np.float32)
        if normalize:
            means /= np.sqrt((means * means).sum(axis=1, keepdims=True) + 1e-9)
        centroids = pack_centroids(means, counts, normalize)
        for _ in range(_KMEANS_ITERATIONS):
            sums, point_counts = compute_cluster_moments(points, point_labels, centroids)
            np.divide(sums, point_counts, out=means, where=point_counts > 0)
            centroids = pack_centroids(means, counts, normalize)
        return assign_clusters(problem.runner, embedding, labels, centroids)


def split_by_degree(problem: Problem, bin_count: int) -> np.ndarray:
    """Return labels that split each side into `bin_count` log-spaced degree bins per direction."""
    labels = problem.coarsest_partition.labels
    for degrees in problem.graph_statistics.degrees:
        log_degrees = np.log1p(degrees, dtype=np.float32)
        bin_edges = np.linspace(
            log_degrees.min(), log_degrees.max(), bin_count + 1, dtype=np.float32
        )[1:-1]
        labels = labels * bin_count + np.searchsorted(bin_edges, log_degrees).astype(labels.dtype)
    return labels


def add_singletons(problem: Problem, partition: Partition, k: int, rng: Generator) -> Partition:
    """Return `partition` with random vertices moved to singleton blocks until it has `k`."""
    labels, order = partition.labels.copy(), rng.permutation(len(partition.labels))
    movable_vertices = np.delete(order, np.unique(labels[order], return_index=True)[1])
    labels[movable_vertices[: k - partition.k]] = np.arange(partition.k, k)
    return problem.evaluate_labels(labels)
