"""Random graphs with a planted partition."""

import reprlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.generators.block_model import EDGES_PER_PART, BlockModel, make_degree_error
from dgc.generators.hierarchy import HierarchyModel
from dgc.generators.output import write_edges
from dgc.graph.graph import Graph
from dgc.graph.validation import MAX_VERTICES
from dgc.storage.paths import Location
from dgc.summary.seed_validation import validate_seed

#: The power-law exponent of degree-corrected graphs, a typical value for real networks.
DEGREE_EXPONENT = 2.5


@dataclass(frozen=True, eq=False, repr=False)
class Planted:
    """A random graph on vertices 0 to n - 1, and the block model that it was sampled from.

    Attributes
    ----------
    graph : None if the edges were written to a text file
    labels : the true block of each vertex
    levels : the true labels at each level of a hierarchy, finest first; else only `labels`
    matrix : (k, k), the edge probability between vertices of average degree; None for a hierarchy,
        and above 2,048 blocks of `dgc.lift`

    Examples
    --------
    >>> import dgc
    >>> dgc.generate(6, matrix=[[0, 1], [1, 0]])
    <Planted: 6 vertices in 2 blocks, 9 edges>
    """

    graph: Graph | None
    labels: np.ndarray
    matrix: np.ndarray | None
    n_edges: int
    coarser_labels: tuple[np.ndarray, ...] = ()

    def __post_init__(self) -> None:
        for array in self.levels if self.matrix is None else (self.labels, self.matrix):
            array.flags.writeable = False

    @property
    def levels(self) -> tuple[np.ndarray, ...]:
        return self.labels, *self.coarser_labels

    @property
    def block_counts(self) -> list[int]:
        if self.matrix is not None:
            return [len(self.matrix)]
        return [int(labels.max()) + 1 for labels in self.levels]

    def __repr__(self) -> str:
        counts = " / ".join(f"{count:,}" for count in self.block_counts)
        sizes = f"{len(self.labels):,} vertices in {counts} blocks"
        return f"<Planted: {sizes}, {self.n_edges:,} edges>"


@bind_resources
def generate(
    n_vertices: int,
    k: int | Sequence[int] | None = None,
    *,
    degree: float = 20.0,
    mixing: float = 0.2,
    assortative: bool = True,
    degree_corrected: bool = False,
    directed: bool = False,
    matrix: Any = None,
    shares: Any = None,
    seed: int = 0,
    output: Location | None = None,
    memory: MemoryLimit = None,
    force: bool = False,
) -> Planted:
    """Sample a graph from a stochastic block model. Its edges stay in memory only if they fit.

    Parameters
    ----------
    k : the number of blocks; 8 unless `matrix` or `shares` imply another value. A list gives a
        hierarchy with that many blocks per level, finest first, each at most half of the previous.
    degree : the mean degree, or the mean out-degree if `directed`
    mixing : the fraction of a block's edges that end outside its preferred block. In a hierarchy,
        that fraction of those edges also leaves the parent block, and so on.
    assortative : whether a block's preferred block is itself, or another that it is paired with
    degree_corrected : whether degrees follow a power law within each block
    matrix : (k, k) edge probabilities, which override `degree`, `mixing` and `assortative`. An
        asymmetric matrix gives a directed graph.
    shares : the relative sizes of the finest blocks; equal by default
    output : a store (`.zarr`) or an edge list (`.txt`, `.tsv`, `.csv`, optionally with `.gz`)

    Examples
    --------
    >>> import dgc
    >>> planted = dgc.generate(1000, 4, degree=30, seed=1)
    >>> planted.graph.n_vertices, round(planted.n_edges, -3), len(set(planted.labels))
    (1000, 15000, 4)
    >>> hierarchy = dgc.generate(5000, [100, 20, 4], degree_corrected=True)
    >>> [len(set(labels)) for labels in hierarchy.levels]
    [100, 20, 4]
    """
    n, rng = n_vertices, np.random.default_rng(validate_seed(seed))
    validate_count("n_vertices", n, 1, MAX_VERTICES)
    matrix = None if matrix is None else _validate_matrix(matrix)
    parent_counts = None
    if k is not None and np.ndim(k):
        if matrix is not None or not assortative:
            raise InputError(
                "A hierarchy is assortative and takes no matrix. Give one k for these. "
                f"Got k={k!r} and assortative={assortative!r}."
            )
        k, *parent_counts = _validate_block_counts(k, n)
    if matrix is None and not (0 <= mixing <= 1 and degree >= 0):
        raise InputError(f"mixing must be in [0, 1] and degree >= 0, got {mixing} and {degree}.")
    counts = k, None if shares is None else np.size(shares), None if matrix is None else len(matrix)
    if len(implied_counts := set(counts) - {None}) > 1:
        raise InputError(f"k, matrix and shares disagree on the block count: {implied_counts}.")
    k = validate_count("k", implied_counts.pop() if implied_counts else min(8, n), 1, n)
    if parent_counts is None:
        byte_count = n * (28 + 32 * degree_corrected) + 32 * k**2
    else:
        byte_count = n * (44 + 8 * len(parent_counts)) + 160 * k
    # The buffers of `write_edges` are included, so that the limit in a `BudgetError` suffices.
    max_edge_count = n * (degree if matrix is None else n * matrix.max())
    byte_count += int(360 * min(max_edge_count, EDGES_PER_PART))
    MemoryBudget().reserve_memory(f"Generating {n:,} vertices in {k:,} blocks", byte_count)
    sizes = _compute_sizes(n, np.ones(k) if shares is None else np.ravel(shares).astype(float))
    if parent_counts is not None:
        vertices, factors = rng.permutation(np.arange(n, dtype=np.int32)), np.ones(n)
        if degree_corrected:
            factors = _sample_power_law(n, degree / n, rng)
        hierarchy = HierarchyModel(
            sizes, parent_counts, vertices, factors, degree, mixing, directed, seed
        )
        labels, *coarser_labels = hierarchy.make_labels()
        graph, edge_count = write_edges(hierarchy, output, force)
        return Planted(graph, labels, None, edge_count, tuple(coarser_labels))
    if matrix is None:
        matrix = _build_probability_matrix(sizes, degree, mixing, assortative)
    labels = np.repeat(np.arange(k, dtype=np.int32), sizes)
    rng.shuffle(labels)
    if degree_corrected:
        factors = _sample_power_law(n, matrix.max(), rng)
        factors *= (sizes / np.bincount(labels, factors))[labels]
    directed = directed or not np.array_equal(matrix, matrix.T)
    model = BlockModel(
        labels, matrix, [factors] if degree_corrected else [], directed=directed, seed=seed
    )
    graph, edge_count = write_edges(model, output, force)
    return Planted(graph, labels, matrix, edge_count)


def validate_count(name: str, value: Any, minimum: int, maximum: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not minimum <= int(value) <= maximum
    ):
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, got {value!r}.")
    return int(value)


def _validate_block_counts(k: Any, n: int) -> list[int]:
    counts = [validate_count("k", count, 1, n) for count in k]
    if not counts or any(
        not 2 <= parent_count <= child_count / 2 for child_count, parent_count in pairwise(counts)
    ):
        raise InputError(
            "k must list the block counts from the finest level, each at least 2 and at most half "
            f"of the previous one, got {counts}."
        )
    return counts


def _validate_matrix(matrix: Any) -> np.ndarray:
    with suppress(TypeError, ValueError):
        values = np.array(matrix, np.float64)
        is_square = values.ndim == 2 and 0 < len(values) == values.shape[1]
        if is_square and ((values >= 0) & (values <= 1)).all():
            return values
    raise InputError(f"matrix must be square with entries in [0, 1], got {reprlib.repr(matrix)}.")


def _compute_sizes(n: int, shares: np.ndarray) -> np.ndarray:
    if not (np.isfinite(shares).all() and (shares > 0).all()):
        raise InputError(f"shares must be positive and finite, got {shares}.")
    sizes = np.diff(np.round(np.r_[0, np.cumsum(shares)] / shares.sum() * n).astype(np.int64))
    if not sizes.all():
        raise InputError(f"With {n:,} vertices, shares {shares} leave a block empty.")
    return sizes


def _build_probability_matrix(
    sizes: np.ndarray, degree: float, mixing: float, assortative: bool
) -> np.ndarray:
    """Return a (k, k) matrix with one value for preferred block pairs and one for all others."""
    k, n = len(sizes), float(sizes.sum())
    # If k is odd, the last block is unpaired and its preferred block is itself.
    preferred_blocks = np.arange(k) if assortative else np.minimum(np.arange(k) ^ 1, k - 1)
    preferred_pair_count = float(
        sizes @ (sizes[preferred_blocks] - (preferred_blocks == np.arange(k)))
    )
    other_pair_count = n * (n - 1) - preferred_pair_count
    mixing = (
        mixing if preferred_pair_count and other_pair_count else float(not preferred_pair_count)
    )
    p = (
        n
        * degree
        * np.array([(1 - mixing) / max(preferred_pair_count, 1), mixing / max(other_pair_count, 1)])
    )
    if p.max() > 1 + 1e-12:
        raise make_degree_error(sizes.min(), degree, mixing, degree / p.max())
    return np.where(np.eye(k, dtype=bool)[preferred_blocks], *np.minimum(p, 1))


def _sample_power_law(n: int, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Return `n` degree factors with a mean near 1, up to the structural cutoff of `rate`."""
    shape = DEGREE_EXPONENT - 1
    factors = (rng.pareto(shape, n) + 1) * (shape - 1) / shape
    return np.minimum(factors, max(rate, 1 / n) ** -0.5, out=factors)
