"""Matrix-free linear operators for graphs and block means."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.graph_operations.block_sums import compute_block_sums
from dgc.graph_operations.matrix_product import multiply_adjacency
from dgc.summary.block_pairs import make_csr

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Operator(Protocol):
    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        """Return A @ x, or A.T @ x if `transpose`, for `x` of shape (n,) or (n, m)."""


class Adjacency(NamedTuple):
    runner: PassRunner

    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        return multiply_adjacency(self.runner, x, transpose)


@dataclass(frozen=True)
class BlockMeans:
    """The matrix with entries `means[labels[u], labels[v]]`, and 0 at u == v unless `has_loops`."""

    labels: np.ndarray
    means: csr_array
    has_loops: bool

    @classmethod
    def from_labels(cls, runner: PassRunner, labels: np.ndarray) -> Self:
        """Compute the means in one pass. Label -1 forms one extra block on each side."""
        graph, k = runner.graph, int(labels.max()) + 1
        sides = make_side_labels(graph.n_vertices, graph.n_left)
        labels = np.unique(np.where(labels < 0, k, labels) * 2 + sides, return_inverse=True)[1]
        sums, pair_counts = compute_block_sums(runner, labels, int(labels.max()) + 1)
        return cls(labels, make_csr(sums / np.maximum(pair_counts, 1)), graph.n_loops > 0)

    @cached_property
    def _diagonal(self) -> np.ndarray:
        return self.means.diagonal()[self.labels]

    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        if x.ndim > 1:
            return np.column_stack(
                [self.multiply_dense_matrix(column, transpose) for column in x.T]
            )
        totals = np.bincount(self.labels, x, self.means.shape[0])
        product = ((self.means.T if transpose else self.means) @ totals)[self.labels]
        return product if self.has_loops else product - self._diagonal * x


class Difference(NamedTuple):
    first: Operator
    second: Operator

    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        return self.first.multiply_dense_matrix(x, transpose) - self.second.multiply_dense_matrix(
            x, transpose
        )


class Permuted(NamedTuple):
    """The operator `matrix[order][:, order]`."""

    matrix: Operator
    order: np.ndarray

    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        permuted = np.empty(x.shape)
        permuted[self.order] = x
        return self.matrix.multiply_dense_matrix(permuted, transpose)[self.order]


class Scaled(NamedTuple):
    """The operator `diag(scale) @ matrix @ diag(scale)`."""

    matrix: Operator
    scale: np.ndarray

    def multiply_dense_matrix(self, x: np.ndarray, transpose: bool = False) -> np.ndarray:
        return (self.scale * self.matrix.multiply_dense_matrix((self.scale * x.T).T, transpose).T).T


def make_side_labels(n: int, n_left: int | None) -> np.ndarray:
    """Return 1 for each vertex on the second side of a two-mode graph, and 0 for all others."""
    return (np.arange(n) >= (n if n_left is None else n_left)).astype(np.int8)
