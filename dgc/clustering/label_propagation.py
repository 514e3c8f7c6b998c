"""Semi-supervised label propagation."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from dgc.clustering.inputs import load_graph_or_summary, validate_integer
from dgc.clustering.method_dispatch import MethodResult, build_clustering, tune_bandwidth
from dgc.clustering.problem import ClusteringProblem
from dgc.clustering.result import Clustering
from dgc.clustering.sample_extension import SampledGraph
from dgc.clustering.transduction import propagate_labels
from dgc.clustering.vertex_graph import open_vertex_graph
from dgc.errors import InputError
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.graph.graph import Graph
from dgc.graph.id_lookup import resolve_ids
from dgc.summary.summary import Summary


@bind_resources
def spread_labels(
    graph: Any, known: Mapping[Any, Any], *, seed: int = 0, memory: MemoryLimit = None
) -> Clustering:
    """Label every vertex from a few known labels, by graph transduction.

    Parameters
    ----------
    graph : as in `dgc.cluster`
    known : a dict or a pandas Series from ids to labels: non-negative integers or strings.
        A vertex with no path to a labeled vertex gets -1, or "" if the labels are strings.

    Examples
    --------
    >>> import dgc
    >>> edges = [("a", "b"), ("b", "c"), ("x", "y"), ("p", "q")]
    >>> dgc.spread_labels(edges, {"a": "red", "y": "blue"}).labels.tolist()
    ['red', 'red', 'red', '', '', 'blue', 'blue']
    """
    validate_integer("seed", seed, 0)
    source = load_graph_or_summary(graph)
    classes, codes = _encode_known_labels(source, known)
    with SINGLE_BLAS_THREAD:
        if isinstance(source, Summary):
            sampled, problem = None, ClusteringProblem.from_summary(source, seed)
            solution = propagate_labels(problem, codes)
        else:
            sampled = SampledGraph.from_graph(source, None, len(classes), seed)
            sampled, _ = tune_bandwidth(sampled.with_rescaled_weights(), None, None, seed)
            sampled = sampled.with_vertices(_sample_labeled_vertices(codes, len(classes), seed))
            # Sparsification could disconnect the sample, so it is used only to fit the blocks.
            with open_vertex_graph(sampled.load_subgraph()) as subgraph:
                k, rng = len(classes), np.random.default_rng(seed)
                blocks = sampled.resolve_blocks(sampled.load_subgraph(sparsify=True), k, seed)
                problem = ClusteringProblem.from_graph(subgraph, blocks, rng)
                solution = propagate_labels(problem, sampled.select_sampled_values(codes))
                solution = sampled.extend_solution(solution)
            np.copyto(solution.labels, codes, where=codes >= 0)
        result = MethodResult(solution, "transduction", problem.reduced.k)
        return build_clustering(source, result, sampled, classes)


def _encode_known_labels(source: Graph | Summary, known: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct labels, and each vertex's index into them, or -1 if it is unlabeled."""
    if not hasattr(known, "items") or not len(known):
        raise InputError(
            "known must be a mapping from ids to labels, with at least one item. "
            f"Got {reprlib.repr(known)}."
        )
    ids, values = zip(*known.items(), strict=True)
    labels = np.array(values)
    if labels.dtype.kind in "biu" and labels.min() >= 0:
        labels = labels.astype(np.int64)
    elif not all(isinstance(value, str) and value for value in values):
        raise InputError(
            "known labels must all be non-negative integers or all non-empty strings. "
            f"Got {reprlib.repr(values)}."
        )
    classes, known_codes = np.unique(labels, return_inverse=True)
    codes, vertices = np.full(source.n_vertices, -1, np.int32), resolve_ids(source.ids, list(ids))
    codes[vertices] = known_codes
    if len(conflicts := np.flatnonzero(codes[vertices] != known_codes)):
        raise InputError(f"known has two different labels for the id {ids[conflicts[0]]!r}.")
    return classes, codes


def _sample_labeled_vertices(codes: np.ndarray, class_count: int, seed: int) -> np.ndarray:
    """Return a stratified sample of labeled vertices: up to 1024 / `class_count` per class."""
    rng, labeled_vertices = np.random.default_rng(seed), np.flatnonzero(codes >= 0)
    strata = (
        rng.permutation(labeled_vertices[codes[labeled_vertices] == code])
        for code in range(class_count)
    )
    return np.concatenate([stratum[: max(1, 1024 // class_count)] for stratum in strata])
