"""The input and the output of a clustering method."""

from typing import Any, NamedTuple, Self

import numpy as np

from dgc.clustering.objectives import Association, Objective, make_extension_rule, move_vertices
from dgc.clustering.passes import ExtensionRule
from dgc.clustering.preprocessing import InMemoryGraph
from dgc.clustering.reduced_graph import ReducedGraph, compact_labels
from dgc.clustering.vertex_graph import VertexGraph
from dgc.clustering.weight_scaling import choose_exponent
from dgc.execution.progress import report_progress
from dgc.summary.summary import Summary


class Solution(NamedTuple):
    labels: np.ndarray
    #: Predicts labels for vertices outside the sample, or memberships if the method has them.
    rule: ExtensionRule | None = None
    memberships: np.ndarray | None = None
    #: Whether `rule` scores a vertex by the unnormalized sum of its entries into each cluster.
    uses_link_sums: bool = False
    #: Set by the method "modularity".
    modularity: float | None = None
    resolution: float | None = None


class ClusteringProblem(NamedTuple):
    reduced: ReducedGraph
    #: The block label of each vertex.
    blocks: np.ndarray
    rng: np.random.Generator
    #: None if the input is a summary.
    graph: VertexGraph | None = None

    @classmethod
    def from_graph(cls, graph: VertexGraph, blocks: np.ndarray, rng: np.random.Generator) -> Self:
        blocks = compact_labels(blocks)
        return cls(graph.build_reduced_graph(blocks), blocks, rng, graph)

    @classmethod
    def from_summary(cls, summary: Summary, seed: int) -> Self:
        sizes, sums, loops = ReducedGraph.from_summary(summary)
        exponent = choose_exponent(summary.reduced)
        reduced = ReducedGraph(sizes, np.ldexp(sums, exponent), np.ldexp(loops, exponent))
        return cls(reduced, summary.labels, np.random.default_rng(seed))

    @property
    def in_memory(self) -> bool:
        return self.graph is not None and isinstance(self.graph.runner.graph, InMemoryGraph)

    def refine_labels(
        self, labels: np.ndarray, objective: Objective | None = None, **constraints: Any
    ) -> Solution:
        """Improve vertex labels by local moves. The default `objective` is the association."""
        if self.graph is None:
            return Solution(labels)
        objective = objective or Association(by_degree=not self.graph.signed)
        report_progress("Moving vertices between clusters")
        self.graph.reserve_memory()
        statistics = move_vertices(self.graph, labels, objective, self.rng, **constraints)
        labels, inner_sums, volumes = statistics.labels, statistics.inner_sums, statistics.volumes
        rule = (
            make_extension_rule(labels, inner_sums, volumes, objective) if self.in_memory else None
        )
        return Solution(labels, rule, uses_link_sums=objective.by_degree)
