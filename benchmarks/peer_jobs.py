"""Each method that `peers.py` times, as a job for a fresh process.

A method loads the graph in the format that its library requires, and returns the call to time.
graph-tool runs this file in a separate interpreter, so only NumPy is imported at the top.
"""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from harness import measure_time

TimedCall = Callable[[], Any]


class StoredGraph(NamedTuple):
    """A simple undirected graph on disk, and the k for methods that need one."""

    directory: Path
    n: int
    k: int
    seed: int

    def load_edges(self) -> np.ndarray:
        return np.load(self.directory / "edges.npy")

    def load_matrix(self) -> Any:
        from scipy.sparse import load_npz

        return load_npz(self.directory / "matrix.npz")


def _prepare_dgc(graph: StoredGraph, **options: Any) -> TimedCall:
    import dask.threaded  # noqa: F401  Otherwise a multi-slab graph imports it while timed.

    from dgc import compress

    matrix = graph.load_matrix()
    return lambda: compress(matrix, seed=graph.seed, **options).labels


def _prepare_leiden(graph: StoredGraph) -> TimedCall:
    import igraph

    random.seed(graph.seed)
    native_graph = igraph.Graph(n=graph.n, edges=graph.load_edges())
    return lambda: native_graph.community_leiden("modularity").membership


def _prepare_plm(graph: StoredGraph) -> TimedCall:
    import networkit

    networkit.setSeed(graph.seed, True)
    native_graph = networkit.Graph(graph.n)
    native_graph.addEdges(tuple(np.ascontiguousarray(graph.load_edges().T, dtype=np.uint64)))
    return lambda: networkit.community.PLM(native_graph).run().getPartition().getVector()


def _prepare_graph_tool(graph: StoredGraph, nested: bool) -> TimedCall:
    import graph_tool.all as graph_tool

    graph_tool.seed_rng(graph.seed + 1)  # 0 selects a seed from system entropy.
    np.random.seed(graph.seed)
    native_graph = graph_tool.Graph(directed=False)
    native_graph.add_vertex(graph.n)
    native_graph.add_edge_list(graph.load_edges())
    if nested:
        return lambda: np.array(graph_tool.minimize_nested_blockmodel_dl(native_graph).get_bs()[0])
    return lambda: np.array(graph_tool.minimize_blockmodel_dl(native_graph).get_blocks().a)


def _prepare_k_means(graph: StoredGraph, use_svd: bool) -> TimedCall:
    from sklearn.cluster import KMeans
    from sklearn.decomposition import TruncatedSVD

    rows = graph.load_matrix().astype(np.float64)
    k_means = KMeans(graph.k, random_state=graph.seed)
    svd = TruncatedSVD(graph.k, random_state=graph.seed)
    return lambda: k_means.fit_predict(svd.fit_transform(rows) if use_svd else rows)


def _prepare_spectral_clustering(graph: StoredGraph) -> TimedCall:
    from sklearn.cluster import SpectralClustering

    rows = graph.load_matrix().astype(np.float64)
    # The default solver factorizes the Laplacian, which has excessive fill-in on large graphs.
    method = SpectralClustering(
        graph.k, affinity="precomputed", eigen_solver="lobpcg", random_state=graph.seed
    )
    return lambda: method.fit_predict(rows)


#: For each method: the module that it requires, and the function that prepares its call.
METHODS: dict[str, tuple[str, Callable[[StoredGraph], TimedCall]]] = {
    "dgc": ("dgc", _prepare_dgc),
    "dgc-low": ("dgc", lambda graph: _prepare_dgc(graph, effort="low")),
    "dgc-high": ("dgc", lambda graph: _prepare_dgc(graph, effort="high")),
    "dgc-least-squares": (
        "dgc",
        lambda graph: _prepare_dgc(graph, k=graph.k, model="least-squares"),
    ),
    "leiden": ("igraph", _prepare_leiden),
    "plm": ("networkit", _prepare_plm),
    "graph-tool": ("graph_tool", lambda graph: _prepare_graph_tool(graph, nested=False)),
    "graph-tool-nested": ("graph_tool", lambda graph: _prepare_graph_tool(graph, nested=True)),
    "k-means": ("sklearn", lambda graph: _prepare_k_means(graph, use_svd=False)),
    "k-means-svd": ("sklearn", lambda graph: _prepare_k_means(graph, use_svd=True)),
    "spectral": ("sklearn", _prepare_spectral_clustering),
}


def is_installed(method: str) -> bool:
    from importlib.util import find_spec

    return find_spec(METHODS[method][0]) is not None


def time_method(method: str, graphs: list[tuple[str, int, int]], seed: int) -> dict[str, float]:
    """Run on each (directory, n, k) and return the last timing. Earlier runs are warm-ups."""
    for directory, n, k in graphs:
        call = METHODS[method][1](StoredGraph(Path(directory), n, k, seed))
        with measure_time() as seconds:
            labels = call()
        np.save(Path(directory, "labels.npy"), labels)
    return seconds


def run_pandas_leiden(files: list[str], labels_file: str) -> None:
    """Run the pandas and igraph equivalent of `dgc compress FILES --labels FILE`."""
    import igraph
    import pandas as pd

    parts = [pd.read_csv(file, sep="\t", header=None, usecols=[0, 1]) for file in files]
    vertices, ids = pd.factorize(pd.concat(parts).to_numpy().ravel())
    graph = igraph.Graph(n=len(ids), edges=vertices.reshape(-1, 2))
    blocks = graph.community_leiden("modularity").membership
    pd.DataFrame({"id": ids, "block": blocks}).to_csv(labels_file, index=False)
