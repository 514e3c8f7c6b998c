"""The result of clustering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dgc.clustering.passes import ExtensionRule
from dgc.errors import InputError
from dgc.graph.kernel_matrix import KernelFunction
from dgc.graph.read_report import format_count
from dgc.graph.similarity import KernelPoints
from dgc.io.kernel_graph import iter_new_points
from dgc.summary.immutable_results import ReadOnlyArrays


class PointPredictor(NamedTuple):
    """Applies an extension rule to new points, by their kernel values against a sample."""

    kernel: KernelFunction
    sample: KernelPoints
    rule: ExtensionRule

    def predict(self, points: Any) -> np.ndarray:
        compute_entries = self.kernel.similarity.bind_columns(self.sample)
        batches = map(self.kernel.prepare_points, iter_new_points(self.kernel, points))
        scores = (compute_entries(batch) @ self.rule.weights for batch in batches)
        return np.concatenate(list(map(self.rule.predict, scores)))


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(ReadOnlyArrays):
    """A partition of the vertices into clusters that are denser internally than externally.

    Attributes
    ----------
    labels : the cluster of each vertex, in the order of `ids`, numbered by decreasing size
    n_clusters, sizes : the number of clusters, and the number of vertices in each
    classes : the label of each cluster: 0, 1, 2 and so on, or those given to `dgc.spread_labels`
    memberships : for the method "soft", (n, n_clusters) probabilities whose rows sum to 1
    modularity, resolution : for the method "modularity", the objective value and its resolution
    n_blocks : the number of blocks that the method clustered; each vertex is one for "modularity"
    sample_size : the number of vertices clustered, if the others were assigned out of sample

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.cluster(np.kron(np.eye(2), np.ones((5, 5))))
    <Clustering: 10 vertices in 2 clusters, modularity>
    """

    labels: np.ndarray
    classes: np.ndarray
    sizes: np.ndarray
    method: str
    n_blocks: int
    #: Maps the method's internal cluster indices, which `predictor` returns, to labels.
    label_map: np.ndarray
    memberships: np.ndarray | None = None
    sample_size: int | None = None
    modularity: float | None = None
    resolution: float | None = None
    n_left: int | None = None
    read_ids: Callable[[], np.ndarray] | None = None
    predictor: PointPredictor | None = None

    @property
    def n_clusters(self) -> int:
        return len(self.sizes)

    @cached_property
    def ids(self) -> np.ndarray:
        return np.arange(len(self.labels)) if self.read_ids is None else self.read_ids()

    def predict(self, points: Any) -> np.ndarray:
        """Return the clusters of new points, if the graph came from `dgc.kernel_graph`."""
        if self.predictor is None:
            raise InputError("predict requires a clustering of a graph from dgc.kernel_graph.")
        predictions = self.predictor.predict(points)
        return self.label_map[predictions if predictions.ndim == 1 else predictions.argmax(axis=1)]

    def annotate(self, graph: Any, attribute: str = "cluster") -> None:
        """Set each vertex's cluster in a NetworkX or igraph graph, or in an AnnData's `obs`."""
        from dgc.io.label_export import annotate_graph

        annotate_graph(graph, self.ids, self.labels, attribute)

    def _repr_html_(self) -> str:
        from dgc.summary.html_repr import render_result_html

        return render_result_html(self)

    def __repr__(self) -> str:
        vertices = format_count(len(self.labels), "vertex", "vertices")
        clusters = format_count(self.n_clusters, "cluster")
        return f"<Clustering: {vertices} in {clusters}, {self.method}>"
