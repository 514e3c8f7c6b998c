"""Computations on the low-rank matrix of a summary (thesis, section 4.8)."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.errors import DgcError, InputError
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.id_lookup import resolve_id_pairs
from dgc.io.graph_queries import get_indices_preferring_side, get_vertex_index
from dgc.summary.block_factors import BlockFactors
from dgc.summary.block_pairs import get_row_indices, replace_values
from dgc.summary.dask_array import make_dask_array

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

    from dgc.summary.summary import Summary

#: The maximum vertex count for which eigenvectors are computed by a dense solver.
_MAX_DENSE_SIZE = 300


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """The expected adjacency matrix of a summary. All its results are estimates for the graph.

    It is available as `summary.estimate`. An entry is the mean of its block pair. Under the
    degree-corrected model, entries are also proportional to both degrees, unless a sum is negative.
    The diagonal is 0 if the graph has no self-loops. Vectors are in the order of `summary.ids`.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> estimate = dgc.summarize(1 - np.eye(4), [0, 0, 1, 1]).estimate
    >>> estimate.row(0).tolist(), (estimate.operator() @ np.ones(4)).tolist()
    ([0.0, 1.0, 1.0, 1.0], [3.0, 3.0, 3.0, 3.0])
    >>> estimate.triangles().tolist(), estimate.pagerank().round(3).tolist()
    ([3.0, 3.0, 3.0, 3.0], [0.25, 0.25, 0.25, 0.25])
    """

    summary: Summary

    @cached_property
    def corrected(self) -> bool:
        """Whether the entries are degree-corrected."""
        summary = self.summary
        sums = summary.sums_sparse, summary.out_degrees, summary.in_degrees
        return summary.model == "degree-corrected" and all(array.min() >= 0 for array in sums)

    @cached_property
    def factors(self) -> BlockFactors:
        """The factored estimate: labels, a scale for each row and column, and sparse rates."""
        return self._make_factors(self.summary.reduced_sparse)

    @cached_property
    def observed_factors(self) -> BlockFactors:
        """`factors` with a rate of 0 for the block pairs that have no observed vertex pair."""
        return self._make_factors(self.summary.observed_means)

    def _make_factors(self, means: csr_array) -> BlockFactors:
        summary, has_loops = self.summary, self.summary.n_loops > 0
        labels = summary.labels.astype(np.intp)
        if not self.corrected:
            ones = np.ones(len(labels))
            return BlockFactors(labels, ones, means, ones, has_loops)
        out_scale = self._normalize_degrees(summary.out_degrees)
        in_scale = self._normalize_degrees(summary.in_degrees) if summary.directed else out_scale
        rates = means.data.copy()
        if not has_loops:
            # Within a block, the sum is distributed over the pairs of distinct vertices.
            is_diagonal = get_row_indices(means) == means.indices
            blocks = means.indices[is_diagonal]
            loop_exposure = np.bincount(labels, out_scale * in_scale, summary.k)
            exposure = (summary.sizes**2 - loop_exposure)[blocks]
            totals = rates[is_diagonal] * summary.count_possible_pairs(blocks, blocks)
            rates[is_diagonal] = totals / np.where(exposure > 1e-12, exposure, np.inf)
        return BlockFactors(labels, out_scale, replace_values(means, rates), in_scale, has_loops)

    def operator(self) -> LinearOperator:
        """Return the estimate as a SciPy operator, whose product costs O(n + nonzero means)."""
        from scipy.sparse.linalg import LinearOperator

        matmul, rmatmul = self.factors.__matmul__, self.factors.T.__matmul__
        n = self.summary.n_vertices
        return LinearOperator((n, n), matmul, rmatmul, matmul, float, rmatmul)

    def entries(self, pairs: Any) -> np.ndarray:
        """Return the estimated entry for each row of `pairs`, an (m, 2) array of ids."""
        return self.factors.get_entries(*resolve_id_pairs(self.summary, pairs).T)

    def row(self, vertex: Any, *, side: int | None = None) -> np.ndarray:
        """Return the estimated row of `vertex`. `side` resolves an id that is on both sides."""
        row = get_vertex_index(self.summary, vertex, side)
        return self.factors.get_entries(np.asarray(row), np.arange(self.summary.n_vertices))

    @bind_resources
    def submatrix(
        self, rows: Any = None, columns: Any = None, *, memory: MemoryLimit = None
    ) -> np.ndarray:
        """Return the estimated entries for the ids in `rows` and `columns`; None selects all.

        An id that is on both sides of a two-mode graph refers to the first side in `rows`, and to
        the second side in `columns`.
        """
        summary, n = self.summary, self.summary.n_vertices
        row_indices, column_indices = (
            np.arange(n) if ids is None else get_indices_preferring_side(summary, ids, side)
            for side, ids in enumerate((rows, columns))
        )
        nbytes = 9 * row_indices.size * column_indices.size + 8 * min(
            row_indices.size, summary.k
        ) * min(column_indices.size, summary.k)
        MemoryBudget().reserve_memory(
            f"A matrix of {row_indices.size:,} x {column_indices.size:,}", nbytes
        )
        return self.factors.get_entries(row_indices.reshape(-1, 1), column_indices.reshape(-1))

    def to_dask(self, chunks: Any = "auto") -> Any:
        """Return the whole estimate as a lazy Dask array, in the order of `ids`."""
        return make_dask_array(self.factors, chunks)

    def degrees(self, direction: str = "out") -> np.ndarray:
        """Return each vertex's expected degree: the sum of its row, or for "in" of its column."""
        if direction not in ("out", "in"):
            raise InputError(f'direction must be "out" or "in", got {direction!r}.')
        factors = self.factors if direction == "out" else self.factors.T
        return factors @ np.ones(self.summary.n_vertices)

    def triangles(self) -> np.ndarray:
        """Return the expected triangles at each vertex; their sum is three times the graph's.

        In a directed graph these are cycles, and in a weighted one each counts as the product of
        its weights. Triangles due to clustering within a block are not captured.
        """
        return self.factors.count_3_cycles() / (2 - self.summary.directed)

    def pagerank(self, damping: float = 0.85) -> np.ndarray:
        """Return the estimated PageRank. The walk restarts uniformly from a dangling vertex."""
        if not (isinstance(damping, Real) and 0 <= damping < 1):
            raise InputError(f"damping must be in the interval [0, 1), got {damping!r}.")
        if self.factors.rates.min() < 0:
            min_mean = self.summary.reduced_sparse.min()
            raise InputError(f"PageRank requires non-negative block means, got {min_mean:.3g}.")
        n, transposed_factors, degrees = self.summary.n_vertices, self.factors.T, self.degrees()
        # Subtracting the diagonal can leave a rounding error where the degree is 0.
        has_edges = degrees > 1e-12 * np.abs(self.factors.diagonal)
        transition = np.divide(damping, degrees, out=np.zeros(n), where=has_edges)
        ranks = np.full(n, 1 / n)
        for _ in range(1 + int(np.log(1e-12) / np.log(max(damping, 1e-12)))):
            previous_ranks, ranks = ranks, transposed_factors @ (ranks * transition)
            ranks += (1 - ranks.sum()) / n
            if np.abs(ranks - previous_ranks).sum() < 1e-12:
                break
        return ranks

    @bind_resources
    def eigenvectors(
        self, count: int = 1, *, memory: MemoryLimit = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the estimated eigenvalues of largest magnitude, and n x count eigenvectors.

        Each vector has unit norm, and its entry of largest magnitude is positive. For a directed
        graph they are complex right eigenvectors.
        """
        n, k, directed = self.summary.n_vertices, self.summary.k, self.summary.directed
        if not (isinstance(count, Integral) and 1 <= count <= k):
            raise InputError(f"count must be an integer between 1 and k={k}, got {count!r}.")
        if not self.factors.rates.data.any():
            return np.zeros(count), np.eye(n, count)
        basis_size = min(n, max(2 * count + 3, 20))
        nbytes = 8 * n * (2 * basis_size + 4 * count)
        MemoryBudget().reserve_memory(f"Finding {count:,} eigenvectors", nbytes)
        if n <= max(_MAX_DENSE_SIZE, basis_size):
            solve: Any = np.linalg.eig if directed else np.linalg.eigh
            values, vectors = solve(self.submatrix())
        else:
            # Compute one extra eigenvalue, in case the last two have equal magnitude.
            values, vectors = self._run_arpack(min(count + 1, k), basis_size)
        magnitudes = (np.abs(values) / (np.abs(values).max() or 1)).round(9)
        order = np.lexsort((-values.imag, -values.real, -magnitudes))[:count]
        dtype = complex if directed else float
        values, vectors = values[order].astype(dtype), vectors[:, order].astype(dtype)
        return values, vectors / np.sign(vectors[np.abs(vectors).argmax(0), np.arange(count)])

    def _run_arpack(self, count: int, basis_size: int) -> tuple[np.ndarray, np.ndarray]:
        from scipy.sparse.linalg import ArpackError, eigs, eigsh

        v0 = np.random.default_rng(0).standard_normal(self.summary.n_vertices)
        try:
            solve = eigs if self.summary.directed else eigsh
            with SINGLE_BLAS_THREAD:
                return solve(self.operator(), count, v0=v0, ncv=basis_size, maxiter=300, tol=1e-12)
        except ArpackError as error:
            raise DgcError(f"ARPACK did not converge; reduce count. {error}") from None

    def _normalize_degrees(self, degrees: np.ndarray) -> np.ndarray:
        """Return each degree divided by its block's mean degree, or 1 where that mean is 0."""
        labels = self.summary.labels
        means = (np.bincount(labels, degrees, self.summary.k) / self.summary.sizes.clip(1))[labels]
        return np.divide(degrees, means, out=np.ones(len(labels)), where=means > 0)

    def __repr__(self) -> str:
        n, k, suffix = self.summary.n_vertices, self.summary.k, " and the degrees" * self.corrected
        return f"<Estimate: {n:,} x {n:,} entries from {k:,} blocks{suffix}; not exact>"
