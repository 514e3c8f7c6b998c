"""Hypothesis strategies and reference computations for the block model tests."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

import dgc
from dgc.blockmodel.kernels.costs import compute_partition_cost
from dgc.blockmodel.objective import MODELS
from dgc.graph.csr_rows import CsrRows
from dgc.graph.labels import LABEL_DTYPE
from dgc.graph.matrix import DenseMatrix, SparseMatrix

seeds = st.integers(0, 2**32 - 1)
models = st.sampled_from(MODELS)


def make_mask_matrix(mask):
    return SparseMatrix(CsrRows.from_scipy(sp.csr_array(mask), weighted=False))


@st.composite
def labeled_graphs(draw):
    """Generate a graph of any kind, its dense matrix, its observed pairs and contiguous labels."""
    rng = np.random.default_rng(draw(seeds))
    n = draw(st.integers(3, 24))
    directed, weighted, has_loops, is_dense = (draw(st.booleans()) for _ in range(4))
    mask_kind = draw(st.sampled_from([None, "unobserved", "observed"]))

    def symmetrize_if_undirected(matrix):
        return matrix if directed else np.triu(matrix) + np.triu(matrix, 1).T

    diagonal = np.eye(n, dtype=bool)
    unobserved = (
        symmetrize_if_undirected(rng.random((n, n)) < (0.3 if mask_kind else 0)) & ~diagonal
    )
    values = rng.normal(1, 2, (n, n)) if weighted else np.ones((n, n))
    density = draw(st.sampled_from([0, 0.2, 0.6, 1]))
    matrix = symmetrize_if_undirected(values * (rng.random((n, n)) < density))
    matrix[unobserved | (diagonal & (not has_loops))] = 0
    graph = dgc.load(sp.csr_array(matrix))
    if not graph.directed:
        unobserved &= unobserved.T
    observed = ~unobserved & ~(diagonal & (graph.n_loops == 0))
    channels = graph.channels
    if is_dense:
        in_matrix = DenseMatrix(matrix.T) if graph.directed else None
        channels = channels._replace(out_matrix=DenseMatrix(matrix), in_matrix=in_matrix)
    if mask_kind:
        mask = observed if mask_kind == "observed" else unobserved
        mask_in = make_mask_matrix(mask.T) if graph.directed else None
        channels = channels._replace(mask=make_mask_matrix(mask), mask_in=mask_in)
    graph = replace(graph, channels=channels, mask_lists_observed=mask_kind == "observed")
    labels = rng.permutation(n) % draw(st.integers(2, min(n - 1, 20)))
    return graph, matrix, observed, labels.astype(LABEL_DTYPE)


def encode_graph(problem):
    """Return the whole graph as one `ModelSlab`."""
    graph = problem.graph
    return problem.objective.encoding.encode_slab(graph.channels.read_slab(0, graph.n_vertices))


def recompute_cost(problem, spec, labels):
    return compute_partition_cost(spec, problem.evaluate_labels(labels).statistics)
