"""Select the vertices that a method clusters, and extend its solution to the other vertices."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dgc.clustering.passes import ExtensionRule, apply_rule
from dgc.clustering.preprocessing import fit_fine_blocks, load_sample
from dgc.clustering.problem import Solution
from dgc.clustering.result import PointPredictor
from dgc.clustering.weight_scaling import rescale_graph
from dgc.compression.subsampling.vertex_sample import resolve_sample_size, sample_vertex_indices
from dgc.errors import InputError
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.graph.similarity import GaussianSimilarity, KernelPoints
from dgc.io.kernel_graph import LANDMARK_COUNT
from dgc.summary.summary import Summary

_MIN_SAMPLES_PER_CLUSTER = 32
#: Points inherit a landmark's label if other clusters get under this fraction of its link weight.
_MAX_LANDMARK_IMPURITY = 1e-3


def is_similarity(source: Graph | Summary) -> bool:
    """Return whether most vertex pairs have a weight, as in a kernel but not in a network."""
    return source.weighted and (2 - source.directed) * 2 * source.n_edges > source.n_vertices**2


@dataclass(frozen=True)
class SampledGraph:
    """A dense graph and the sample to cluster in memory, or a network, which is not sampled."""

    graph: Graph
    #: Ascending vertex indices, or None for a network.
    indices: np.ndarray | None
    #: A user-supplied compression, whose blocks are reused.
    summary: Summary | None = None

    @classmethod
    def from_graph(
        cls,
        graph: Graph,
        sample: Any,
        k: int | None,
        seed: int,
        summary: Summary | None = None,
        use_directions: bool = False,
    ) -> Self:
        """Sample `graph` for k clusters. The other arguments are as in `dgc.cluster`."""
        if not (n := graph.n_vertices):
            raise InputError("The graph has no vertices.")
        if summary is not None and not np.array_equal(summary.ids, graph.ids):
            raise InputError("summary was fitted to another graph: summary.ids != graph.ids.")
        if use_directions and graph.directed:  # A sample is symmetrized.
            if sample not in (None, "auto"):
                raise InputError(f"sample={sample!r} excludes use_directions.")
            return cls(graph, None, summary)
        if not (graph.channels.out_matrix.dense or is_similarity(graph)):
            if sample not in (None, "auto"):
                raise InputError(f"sample={sample!r} requires a kernel or a dense matrix.")
            return cls(graph, None, summary)
        size = max(LANDMARK_COUNT, _MIN_SAMPLES_PER_CLUSTER * (k or 0))
        if sample not in (None, "auto"):
            size = resolve_sample_size(graph, sample)
            if size < (min_size := min(n, max(k or 0, 2))):
                raise InputError(f"sample={sample!r} is too small: {size} < {min_size} vertices.")
        indices = np.arange(n) if size >= n else sample_vertex_indices(graph, size, seed)
        return cls(graph, indices, summary)

    @property
    def size(self) -> int:
        return self.graph.n_vertices if self.indices is None else len(self.indices)

    @property
    def is_partial(self) -> bool:
        return self.size < self.graph.n_vertices

    @property
    def kernel(self) -> KernelMatrix | None:
        matrix = self.graph.channels.out_matrix
        return matrix if isinstance(matrix, KernelMatrix) else None

    @property
    def adaptive_gaussian(self) -> GaussianSimilarity | None:
        """The graph's Gaussian similarity, if the user did not set its bandwidth."""
        similarity = self.kernel and self.kernel.kernel_function.similarity
        if isinstance(similarity, GaussianSimilarity) and similarity.narrow_bandwidths:
            return similarity
        return None

    def with_vertices(self, vertices: np.ndarray) -> Self:
        if self.indices is None:
            return self
        return replace(self, indices=np.union1d(self.indices, vertices))

    def with_rescaled_weights(self) -> Self:
        return self if self.kernel else replace(self, graph=rescale_graph(self.graph, self.indices))

    def with_similarity(self, similarity: GaussianSimilarity) -> Self:
        assert self.kernel is not None
        kernel_function = replace(self.kernel.kernel_function, similarity=similarity)
        matrix = KernelMatrix(self.kernel.points, kernel_function, self.kernel.landmark_indices)
        channels = self.graph.channels._replace(out_matrix=matrix)
        return replace(self, graph=replace(self.graph, channels=channels))

    def load_subgraph(self, sparsify: bool = False) -> Graph:
        if self.indices is None:
            return self.graph
        return load_sample(self.graph, self.indices, sparsify)

    def resolve_blocks(self, subgraph: Graph, cluster_count: int | None, seed: int) -> np.ndarray:
        """Return the sample's block labels: from `summary` if there is one, else newly fitted."""
        if self.summary is None:
            return fit_fine_blocks(subgraph, cluster_count, seed)
        return self.select_sampled_values(self.summary.labels)

    def select_sampled_values(self, values: np.ndarray) -> np.ndarray:
        return values if self.indices is None else values[self.indices]

    def make_predictor(self, rule: ExtensionRule | None) -> PointPredictor | None:
        if (kernel := self.kernel) is None or self.indices is None or rule is None:
            return None
        return PointPredictor(kernel.kernel_function, kernel.take_points(self.indices), rule)

    def extend_solution(self, solution: Solution) -> Solution:
        """Return the solution for all vertices, applying its rule outside the sample."""
        if not self.is_partial:
            return solution
        n, indices, rule = self.graph.n_vertices, self.indices, solution.rule
        assert indices is not None and rule is not None
        report_progress(f"Assigning {n:,} vertices")
        if solution.memberships is not None:
            memberships = apply_rule(self.graph, np.arange(n), indices, rule)
            memberships[indices] = solution.memberships
            return Solution(memberships.argmax(axis=1), rule, memberships)
        labels = self._label_by_landmarks(rule if solution.uses_link_sums else None)
        labels[indices] = solution.labels
        if len(unlabeled_vertices := np.flatnonzero(labels < 0)):
            labels[unlabeled_vertices] = apply_rule(self.graph, unlabeled_vertices, indices, rule)
        return solution._replace(labels=labels)

    def _label_by_landmarks(self, rule: ExtensionRule | None) -> np.ndarray:
        """Return the cluster of each point's nearest landmark, or -1 if ambiguous or unknown."""
        kernel, gaussian = self.kernel, self.adaptive_gaussian
        if not (kernel and gaussian and rule) or gaussian.landmarks is None or self.indices is None:
            return np.full(self.graph.n_vertices, -1, np.int32)
        landmarks = KernelPoints(gaussian.landmarks, np.arange(len(gaussian.landmarks)))
        links = kernel.bind_columns(self.indices)(landmarks) @ rule.weights
        is_pure = links.max(axis=1) > (1 - _MAX_LANDMARK_IMPURITY) * links.sum(axis=1)
        return np.where(is_pure, links.argmax(axis=1), -1).astype(np.int32)[kernel.landmark_indices]
