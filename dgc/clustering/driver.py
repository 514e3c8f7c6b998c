"""Cluster a graph or a summary, with the given or the default method."""

from numbers import Real
from typing import Any

import numpy as np

from dgc.clustering import METHODS
from dgc.clustering import method_dispatch as dispatch
from dgc.clustering.communities.driver import reserve_community_memory
from dgc.clustering.inputs import load_graph_or_summary, validate_integer
from dgc.clustering.modularity import ModularityOptions
from dgc.clustering.result import Clustering
from dgc.clustering.sample_extension import SampledGraph
from dgc.errors import InputError
from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.storage.paths import Location
from dgc.summary.summary import Summary


@bind_resources
def cluster(
    graph: Any,
    n_clusters: int | None = None,
    method: str | None = None,
    *,
    resolution: float | None = None,
    use_directions: bool = False,
    summary: Summary | None = None,
    sample: int | float | None = None,
    seed: int = 0,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
) -> Clustering:
    """Partition the vertices into clusters that are denser internally than externally.

    To cluster points, pass `dgc.kernel_graph(points)` or `dgc.build_knn_graph(points)`.

    Parameters
    ----------
    graph : a `Graph`, any input of `dgc.load`, or a `Summary`, whose blocks are not split
    n_clusters : by default, estimated from the data
    method : "spectral", "modularity", "kernel-kmeans", "dominant-sets", "two-phase", "soft" or
        "motzkin-straus". The default is spectral for similarities, modularity for a network, and
        kernel k-means if any entry is negative.
    resolution : for modularity; higher values give smaller communities. By default, it is
        chosen from the data.
    use_directions : maximize directed modularity. Otherwise edge directions are ignored.
    summary : a compression of this graph, whose blocks are reused instead of fitting new ones
    sample : for a kernel or dense matrix, the count or fraction of vertices to cluster before the
        others are assigned. The default is 2,048, or 32 per cluster if that is more.
    seed : the same graph and seed give the same labels under any scheduler and memory budget
    memory : the memory budget, such as "2GiB". The default depends on the machine.
    scratch : the directory for contracted graphs that exceed the budget

    Examples
    --------
    >>> import dgc, numpy as np
    >>> angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> clustering = dgc.cluster(dgc.kernel_graph(np.vstack([circle, 3 * circle])))
    >>> clustering.sizes.tolist(), clustering.predict([[0.9, 0], [0, 3.1]]).tolist()
    ([100, 100], [0, 1])
    """
    validate_integer("seed", seed, 0)
    _validate_options(n_clusters, method, resolution)
    if use_directions and method not in (None, "modularity"):
        raise InputError(f"use_directions requires modularity, got method={method!r}.")
    if isinstance(graph, np.ndarray) and graph.dtype.kind == "f" and len(set(graph.shape)) == 2:
        raise InputError(
            f"An array of shape {graph.shape} may be points or a two-mode graph. "
            "Pass dgc.kernel_graph(array) for points, or dgc.load(array) for a graph."
        )
    source, k = load_graph_or_summary(graph), n_clusters and int(n_clusters)
    method = "modularity" if resolution or use_directions else method
    options = ModularityOptions(resolution and float(resolution), use_directions)
    if k and k > source.n_vertices:
        raise InputError(f"n_clusters is {k:,}, but there are only {source.n_vertices:,} vertices.")
    with SINGLE_BLAS_THREAD:
        if isinstance(source, Summary):
            result = dispatch.cluster_summary(source, method, k, seed, options)
            return dispatch.build_clustering(source, result)
        sampled = SampledGraph.from_graph(source, sample, k, seed, summary, use_directions)
        if sampled.indices is None and method in (None, "modularity"):
            reserve_community_memory(source, use_directions)
        sampled, k = dispatch.tune_bandwidth(sampled.with_rescaled_weights(), method, k, seed)
        result = dispatch.cluster_sample(sampled, method, k, seed, options)
        result = result._replace(solution=sampled.extend_solution(result.solution))
        return dispatch.build_clustering(source, result, sampled)


def _validate_options(n_clusters: int | None, method: str | None, resolution: float | None) -> None:
    if n_clusters is not None:
        validate_integer("n_clusters", n_clusters, 1)
    if method is not None and method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
    if method == "motzkin-straus" and n_clusters is not None:
        raise InputError(f"method={method!r} estimates n_clusters. Omit n_clusters={n_clusters}.")
    if resolution is None:
        return
    if method not in (None, "modularity") or n_clusters is not None:
        raise InputError(
            f"resolution={resolution!r} requires modularity and excludes n_clusters. "
            f"Got method={method!r} and n_clusters={n_clusters!r}."
        )
    if not (isinstance(resolution, Real) and 0 < float(resolution) < np.inf):
        raise InputError(f"resolution must be a positive number, got {resolution!r}.")
