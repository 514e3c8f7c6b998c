"""Random reference graphs, and writers that save them as other libraries do."""

import json
from dataclasses import dataclass

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import dgc


@dataclass
class ReferenceGraph:
    """A graph as a dense matrix, with the id of each row."""

    matrix: np.ndarray
    ids: list
    directed: bool
    weighted: bool

    @property
    def edges(self):
        """Each edge once, as (source, target, weight)."""
        rows, columns = np.nonzero(self.matrix if self.directed else np.triu(self.matrix))
        pairs = zip(rows, columns, strict=True)
        return [(self.ids[u], self.ids[v], float(self.matrix[u, v])) for u, v in pairs]

    def to_rows(self):
        return [edge[: 2 + self.weighted] for edge in self.edges]

    def to_networkx(self):
        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(self.ids)
        graph.add_edges_from(
            (u, v, {"weight": w} if self.weighted else {}) for u, v, w in self.edges
        )
        return graph

    def to_igraph(self):
        graph = igraph.Graph.from_networkx(self.to_networkx(), vertex_attr_hashable="name")
        graph.vs["name"] = [str(name) for name in self.ids]
        return graph

    def to_frame(self):
        return pd.DataFrame(
            self.to_rows(), columns=["source", "target", "weight"][: 2 + self.weighted]
        )

    def renumber_ids(self, first_id):
        ids = list(range(first_id, first_id + len(self.ids)))
        return ReferenceGraph(self.matrix, ids, self.directed, self.weighted)


def make_random_graph(seed, directed=False, weighted=False, named=False, n=None):
    """Return a graph without isolated vertices, whose direction is detectable from its edges."""
    rng = np.random.default_rng(seed)
    n = n or int(rng.integers(6, 25))
    is_edge = rng.random((n, n)) < 0.25
    is_edge[np.arange(n - 1), np.arange(1, n)] = is_edge[1, 0] = True
    is_edge[2, 1] = False
    matrix = is_edge * (np.round(rng.lognormal(size=(n, n)), 2) + 0.25 if weighted else 1.0)
    matrix = np.round(matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T, 2)
    int_ids = np.sort(rng.choice(10**6, n, replace=False)).tolist()
    ids = sorted(f"{rng.choice(['Zoë', 'p-', 'gene_'])}{i}" for i in int_ids) if named else int_ids
    return ReferenceGraph(matrix, ids, directed, weighted)


def assert_graph_equal(graph, reference):
    assert graph.ids.tolist() == reference.ids
    assert (graph.directed, graph.weighted) == (reference.directed, reference.weighted)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), reference.matrix)
    report = graph.report
    assert report.edges == graph.n_edges == len(reference.edges)
    assert report.records == report.edges + report.merged + report.zeros
    assert min(report.merged, report.zeros) >= 0


def get_edge_weights(graph):
    """Return {(source, target): weight}, with each undirected edge once, in vertex order."""
    matrix, ids = graph.to_scipy(), graph.ids.tolist()
    entries = (matrix if graph.directed else sp.triu(matrix)).tocoo()
    return {(ids[u], ids[v]): w for u, v, w in zip(*entries.coords, entries.data, strict=True)}


def load_text(directory, text, name="edges.txt", **options):
    path = directory / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return dgc.load(path, **options)


def _write_metis(reference, path):
    def format_line(row):
        cells = ((v + 1, row[v])[: 1 + reference.weighted] for v in np.flatnonzero(row))
        return " ".join(str(value) for cell in cells for value in cell)

    header = f"% a comment\n{len(reference.ids)} {len(reference.edges)} {int(reference.weighted)}\n"
    path.write_text(header + "\n".join(map(format_line, reference.matrix)) + "\n")


def _write_matlab_hdf5(reference, path):
    matrix = sp.csc_array(reference.matrix)
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        group = file.create_group("A")
        group.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
        group["data"] = matrix.data
        group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def write_anndata(reference, root, create_array):
    """Write the AnnData layout to a zarr or HDF5 group with `create_array(group, name, data)`."""
    matrix = sp.csr_array(reference.matrix)
    group = root.create_group("obsp").create_group("connectivities")
    group.attrs.update({"encoding-type": "csr_matrix", "shape": list(matrix.shape)})
    for key in ("data", "indices", "indptr"):
        create_array(group, key, getattr(matrix, key))
    create_array(root, "X", np.ones((len(reference.ids), 3)))
    obs = root.create_group("obs")
    obs.attrs.update({"encoding-type": "dataframe", "_index": "cell"})
    create_array(
        obs, "cell", np.array([str(name) for name in reference.ids], np.dtypes.StringDType())
    )


def _write_h5ad(reference, path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w") as file:
        write_anndata(
            reference, file, lambda group, name, data: group.create_dataset(name, data=data)
        )


def _to_adjacency_frame(reference):
    return pd.DataFrame(reference.matrix, reference.ids, reference.ids)


#: Maps a file name to (first id, writer). The first id is None if the format stores the ids.
WRITERS = {
    "edges.csv": (None, lambda g, p: g.to_frame().to_csv(p, index=False)),
    "indexed.csv": (None, lambda g, p: g.to_frame().to_csv(p)),
    "networkx.txt": (None, lambda g, p: nx.write_edgelist(g.to_networkx(), p)),
    "edges.parquet": (None, lambda g, p: g.to_frame().to_parquet(p, row_group_size=7)),
    "adjacency.csv": (None, lambda g, p: _to_adjacency_frame(g).to_csv(p)),
    "adjacency.tsv": (
        None,
        lambda g, p: _to_adjacency_frame(g).to_csv(p, sep="\t", index_label=False),
    ),
    "adjacency.parquet": (
        None,
        lambda g, p: _to_adjacency_frame(g).rename(str).rename(columns=str).to_parquet(p),
    ),
    "unnamed.txt": (0, lambda g, p: np.savetxt(p, g.matrix)),
    "sparse.mtx": (1, lambda g, p: scipy.io.mmwrite(p, sp.coo_array(g.matrix))),
    "dense.mtx": (1, lambda g, p: scipy.io.mmwrite(p, g.matrix)),
    "csr.npz": (0, lambda g, p: sp.save_npz(p, sp.csr_array(g.matrix))),
    "coo.npz": (0, lambda g, p: sp.save_npz(p, sp.coo_array(g.matrix), compressed=False)),
    "dense.npz": (0, lambda g, p: np.savez(p, g.matrix, labels=np.arange(len(g.ids)))),
    "dense.npy": (0, lambda g, p: np.save(p, g.matrix)),
    "sparse.mat": (0, lambda g, p: scipy.io.savemat(p, {"M": sp.csc_array(g.matrix), "k": 3})),
    "named.mat": (None, lambda g, p: scipy.io.savemat(p, {"W": g.matrix, "names": g.ids})),
    "suite.mat": (0, lambda g, p: scipy.io.savemat(p, {"Problem": {"A": sp.csc_array(g.matrix)}})),
    "hdf5.mat": (0, _write_matlab_hdf5),
    "cells.h5ad": (None, _write_h5ad),
    "networkx.graphml": (None, lambda g, p: nx.write_graphml(g.to_networkx(), p)),
    "igraph.graphml": (None, lambda g, p: g.to_igraph().write_graphml(str(p))),
    "networkx.gexf": (None, lambda g, p: nx.write_gexf(g.to_networkx(), p)),
    "networkx.gml": (None, lambda g, p: nx.write_gml(g.to_networkx(), p)),
    "igraph.gml": (None, lambda g, p: g.to_igraph().write_gml(str(p))),
    "networkx.net": (None, lambda g, p: nx.write_pajek(g.to_networkx(), p)),
    "node_link.json": (
        None,
        lambda g, p: p.write_text(json.dumps(nx.node_link_data(g.to_networkx()), indent=1)),
    ),
    "metis.graph": (1, _write_metis),
}
TEXT_SAMPLES = [n for n in WRITERS if not n.endswith(("parquet", "npz", "npy", "mat", "h5ad"))]


def write_sample(directory, name, reference):
    """Write `reference` to a file, and return the path and the graph expected from loading it."""
    first_id, write = WRITERS[name]
    write(reference, directory / name)
    return directory / name, reference if first_id is None else reference.renumber_ids(first_id)
