"""Uniform samples of a graph's vertices."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.job import Job
from dgc.graph.graph import Graph
from dgc.graph_operations.subgraph import extract_subgraph, sample_vertices
from dgc.io.loading import load
from dgc.summary.seed_validation import validate_seed

#: A vertex count, a fraction of the vertices, or "auto".
type SampleSize = int | float | str

#: Lower bounds on the initial size of an "auto" sample, and on its expected mean degree.
_MIN_AUTO_SIZE, _MIN_AUTO_DEGREE = 256, 32


@bind_resources
def sample_graph(
    graph: Any, sample: SampleSize, seed: int = 0, *, memory: MemoryLimit = None
) -> Graph:
    """Return the in-memory subgraph induced by a uniform sample of the vertices.

    It preserves ids, weights, directions, sides and unobserved pairs. For a fixed seed, samples of
    increasing size are nested, and `compress` samples the same vertices.

    Parameters
    ----------
    graph : a `Graph`, or any input of `dgc.load`
    sample : a vertex count, a fraction up to 1.0, or "auto" for the initial size in `compress`

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.sample_graph(np.ones((100, 100)) - np.eye(100), 0.1)
    <Graph: 10 vertices, 45 edges, undirected>
    """
    graph, seed = load(graph), validate_seed(seed)
    size = resolve_sample_size(graph, sample)
    return extract_subgraph(graph, sample_vertex_indices(graph, size, seed))


def resolve_sample_size(graph: Graph, sample: SampleSize) -> int:
    """Convert `sample` to a vertex count of at most `graph.n_vertices`."""
    n, side_count = graph.n_vertices, 1 + (graph.n_left is not None)
    if n == 0:
        raise InputError("The graph has no vertices.")
    if isinstance(sample, str) and sample == "auto":
        return min(n, max(_MIN_AUTO_SIZE, compute_size_for_degree(graph, _MIN_AUTO_DEGREE)))
    if isinstance(sample, Real) and not isinstance(sample, bool):
        if isinstance(sample, Integral) and sample >= 1:
            return min(n, max(side_count, int(sample)))
        if 0 < float(sample) <= 1:
            return min(n, max(side_count, round(float(sample) * n)))
    raise InputError(f'sample must be a positive integer, in (0, 1], or "auto", got {sample!r}.')


def compute_size_for_degree(graph: Graph, degree: float) -> int:
    """Return the sample size whose induced subgraph has an expected mean degree of `degree`."""
    return int(degree * graph.n_vertices**2 / max(2 * graph.n_edges, 1))


def sample_vertex_indices(graph: Graph, size: int, seed: int) -> np.ndarray:
    """Return the ascending indices of a uniform sample of `size` vertices.

    A two-mode graph is stratified by side. Each side gets at least a quarter of the sample if it
    is large enough, because a very small side may be all that separates the other side's blocks.
    """
    n, n_left, job = graph.n_vertices, graph.n_left, Job()
    if n_left is None:
        return np.sort(sample_vertices(0, n, size, seed, job))
    min_side_size = -(-size // 4)
    left_size = np.clip(
        size * n_left // n, min(n_left, min_side_size), size - min(n - n_left, min_side_size)
    )
    left_size = int(np.clip(left_size, size - (n - n_left), n_left))
    sides = (0, n_left, left_size), (n_left, n, size - left_size)
    return np.sort(np.concatenate([sample_vertices(*side, seed, job) for side in sides]))
