"""Kernel principal component analysis on the reduced matrix (thesis 4.7.2)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dgc.clustering.inputs import load_graph_or_summary, validate_integer
from dgc.clustering.passes import ExtensionRule, apply_rule
from dgc.clustering.reduced_graph import ReducedGraph, compact_labels
from dgc.clustering.result import PointPredictor
from dgc.clustering.sample_extension import SampledGraph
from dgc.clustering.vertex_graph import open_vertex_graph
from dgc.errors import InputError
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class KernelComponents:
    """The principal components of the vertices in a kernel's feature space.

    Attributes
    ----------
    coordinates : (n, n_components), in the order of `ids`
    eigenvalues : the eigenvalues of the centered block-constant kernel, in descending order

    Examples
    --------
    >>> import dgc
    >>> dgc.kernel_pca(dgc.kernel_graph([[0, 0], [1, 1], [5, 5]], "linear"), 1)
    <KernelComponents: 3 vertices, 1 component>
    """

    coordinates: np.ndarray
    eigenvalues: np.ndarray
    rule: ExtensionRule
    read_ids: Callable[[], np.ndarray] | None
    #: The vertices that the rows of `rule.weights` refer to, or None for all vertices.
    sample_indices: np.ndarray | None = None
    predictor: PointPredictor | None = None

    def __post_init__(self) -> None:
        self.coordinates.flags.writeable = self.eigenvalues.flags.writeable = False

    @cached_property
    def ids(self) -> np.ndarray:
        return np.arange(len(self.coordinates)) if self.read_ids is None else self.read_ids()

    def transform(self, points: Any) -> np.ndarray:
        """Return the coordinates of new points, if the graph came from `dgc.kernel_graph`."""
        if self.predictor is None:
            raise InputError(
                "transform requires components of a kernel graph. Pass it to kernel_pca, with "
                "summary= to reuse a summary, or call project with the new points' similarities."
            )
        return self.predictor.predict(points)

    def project(self, similarities: Any) -> np.ndarray:
        """Return the coordinates of m new vertices from their (m, n) `similarities`."""
        rows, n = np.asarray(similarities, float), len(self.coordinates)
        if rows.ndim != 2 or rows.shape[1] != n:
            raise InputError(f"similarities must have shape (m, {n}), got {rows.shape}.")
        rows = rows if self.sample_indices is None else rows[:, self.sample_indices]
        return self.rule.predict(rows @ self.rule.weights)

    def __repr__(self) -> str:
        n, rank = self.coordinates.shape
        return f"<KernelComponents: {n:,} vertices, {rank:,} component{'s' * (rank > 1)}>"


@bind_resources
def kernel_pca(
    graph: Any,
    n_components: int = 2,
    *,
    summary: Summary | None = None,
    sample: int | float | None = None,
    seed: int = 0,
    memory: MemoryLimit = None,
) -> KernelComponents:
    """Compute a kernel's principal components from its compression, and project every vertex.

    Parameters
    ----------
    graph : a kernel, as a `Graph` or any input of `dgc.load`. For a `Summary`, all vertices of a
        block have the same coordinates.
    n_components : components beyond the rank of the reduced matrix are zero
    summary, sample, seed, memory : as in `dgc.cluster`

    Examples
    --------
    >>> import dgc
    >>> components = dgc.kernel_pca(dgc.kernel_graph([[0, 0], [0, 1], [0, 5]], "linear"), 1)
    >>> components.coordinates.round(6).tolist(), components.transform([[7, 4]]).round(6).tolist()
    ([[-2.0], [-1.0], [3.0]], [[2.0]])
    """
    validate_integer("n_components", n_components, 1)
    validate_integer("seed", seed, 0)
    source = load_graph_or_summary(graph)
    n, read_ids = source.n_vertices, make_id_reader(source)
    with SINGLE_BLAS_THREAD:
        if isinstance(source, Summary):
            reduced = ReducedGraph.from_summary(source)
            eigenvalues, (weights, predict) = _compute_components(reduced, n_components)
            coordinates = predict(reduced.kernel * reduced.sizes @ weights)[source.labels]
            rule = ExtensionRule(weights[source.labels], predict)
            return KernelComponents(coordinates, eigenvalues, rule, read_ids)
        sampled = SampledGraph.from_graph(source, sample, n_components, seed, summary)
        with open_vertex_graph(subgraph := sampled.load_subgraph()) as vertex_graph:
            blocks = compact_labels(sampled.resolve_blocks(subgraph, 4 * n_components, seed))
            reduced = vertex_graph.build_reduced_graph(blocks)
            eigenvalues, (weights, predict) = _compute_components(reduced, n_components)
            rule, indices = ExtensionRule(weights[blocks], predict), sampled.indices
            if indices is not None and sampled.is_partial:
                coordinates = apply_rule(source, np.arange(n), indices, rule)
            else:
                loop_terms = vertex_graph.loops[:, None] * rule.weights
                coordinates = predict(vertex_graph.multiply_matrix(rule.weights) + loop_terms)
    eigenvalues *= n / subgraph.n_vertices
    predictor = sampled.make_predictor(rule)
    return KernelComponents(coordinates, eigenvalues, rule, read_ids, indices, predictor)


def _compute_components(reduced: ReducedGraph, max_rank: int) -> tuple[np.ndarray, ExtensionRule]:
    """Return the leading eigenvalues, and a projection rule with one row of weights per block."""
    kernel, sizes = reduced.kernel, reduced.sizes
    means, sqrt_sizes = kernel @ sizes / sizes.sum(), sizes**0.5
    centered_kernel = kernel - means - means[:, None] + means @ sizes / sizes.sum()
    eigenvalues, vectors = np.linalg.eigh(centered_kernel * np.outer(sqrt_sizes, sqrt_sizes))
    rank = min(max_rank, int((eigenvalues > 1e-12 * np.abs(kernel).max() * sizes.sum()).sum()))
    eigenvalues, vectors = (
        eigenvalues[::-1][:rank],
        vectors[:, ::-1][:, :rank] / sqrt_sizes[:, None],
    )
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(rank)])
    weights = np.pad(vectors / eigenvalues**0.5, ((0, 0), (0, max_rank - rank)))
    offsets = -(means * sizes) @ weights
    return np.pad(eigenvalues, (0, max_rank - rank)), ExtensionRule(
        weights, partial(np.add, offsets)
    )
