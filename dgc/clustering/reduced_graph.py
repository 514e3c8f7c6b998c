"""The reduced graph: one vertex per block, weighted by the block's size."""

from typing import NamedTuple, Self

import numpy as np

from dgc.summary.summary import Summary


class ReducedGraph(NamedTuple):
    """Represents the n x n expanded matrix, in which each entry is the mean of its block pair."""

    sizes: np.ndarray
    #: (k, k), symmetric: the sum of the off-diagonal entries of each block pair.
    sums: np.ndarray
    #: (k,): the sum of the diagonal entries of each block.
    loops: np.ndarray

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        sizes, means = summary.sizes.astype(float), (summary.reduced + summary.reduced.T) / 2
        diagonal = means.diagonal() * sizes
        sums = means * np.outer(sizes, sizes) - np.diag(diagonal)
        return cls(sizes, sums, diagonal * (summary.n_loops > 0))

    @classmethod
    def from_means(cls, sizes: np.ndarray, means: np.ndarray) -> Self:
        """Build a loopless graph from the (k, k) means over pairs of distinct vertices."""
        return cls(sizes, means * (np.outer(sizes, sizes) - np.diag(sizes)), np.zeros(len(sizes)))

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def degrees(self) -> np.ndarray:
        return self.sums.sum(axis=1)

    @property
    def means(self) -> np.ndarray:
        """The (k, k) block means, with the graph's diagonal treated as zero."""
        return self.sums / np.outer(self.sizes, self.sizes)

    @property
    def kernel(self) -> np.ndarray:
        """The (k, k) block means, including the graph's diagonal."""
        return self.means + np.diag(self.loops / self.sizes**2)

    def merge_blocks(self, groups: np.ndarray) -> Self:
        sizes, loops = np.bincount(groups, self.sizes), np.bincount(groups, self.loops)
        return type(self)(sizes, sum_by_group(self.sums, groups), loops)

    def select_blocks(self, blocks: np.ndarray) -> Self:
        return type(self)(self.sizes[blocks], self.sums[np.ix_(blocks, blocks)], self.loops[blocks])


def sum_by_group(matrix: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sums of a square matrix over each pair of groups."""
    k = int(groups.max()) + 1
    flat_indices = groups.astype(np.intp)[:, None] * k + groups
    return np.bincount(flat_indices.ravel(), matrix.ravel(), k * k).reshape(k, k)


def encode_one_hot(labels: np.ndarray, class_count: int | None = None) -> np.ndarray:
    return (labels[:, None] == np.arange(class_count or labels.max() + 1)).astype(float)


def compact_labels(labels: np.ndarray) -> np.ndarray:
    """Renumber `labels` as consecutive integers from 0, preserving their order."""
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1)[labels]
