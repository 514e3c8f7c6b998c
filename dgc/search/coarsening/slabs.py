"""Prepare slabs for the coarsening kernels, which take sparse rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.graph import Channels, Graph, Slab


def join_two_slabs(graph: Graph) -> Graph:
    """Return `graph` as one slab if it has two, which `cluster_nodes` would sweep serially."""
    if len(graph.borders) != 3:
        return graph
    joined = replace(graph)
    vars(joined)["borders"] = graph.borders[::2]
    return joined


def count_max_slab_entries(graph: Graph) -> int:
    """Return an upper bound on the entries, of both directions, in a slab of `make_edge_runner`."""
    if len(borders := join_two_slabs(graph).borders) == 2:
        return graph.n_entries * (1 + graph.directed)
    matrices = filter(None, graph.channels[:2])
    return sum(int(np.diff(matrix.read_offsets()[borders]).max()) for matrix in matrices)


def make_edge_runner(
    graph: Graph, count_edges: bool, ignore_directions: bool, single_pass: bool = False
) -> PassRunner:
    """Return a runner over sparse rows without the mask.

    With `ignore_directions`, the `out_rows` of a directed graph are those of A + A.T.
    """
    drops_weights, symmetrizes = (
        count_edges and graph.weighted,
        ignore_directions and graph.directed,
    )
    prepare: Callable[[Slab], Slab] | None = None
    if drops_weights or symmetrizes or graph.channels.out_matrix.dense:
        prepare = partial(_prepare_slab, count_edges, symmetrizes)
    channels = Channels(*graph.channels[:2])
    return PassRunner(join_two_slabs(graph), prepare, channels=channels, single_pass=single_pass)


def _prepare_slab(count_edges: bool, symmetrize: bool, slab: Slab) -> Slab:
    channels = [rows.drop_zeros() for rows in (slab.out_rows, slab.in_rows)]
    if count_edges:
        channels = [rows._replace(data=NO_DATA) for rows in channels]
    if symmetrize:
        out_matrix, in_matrix = (rows.to_scipy(slab.n) for rows in channels)
        channels = [CsrRows.from_scipy(out_matrix + in_matrix)]
    return Slab(slab.start, slab.stop, slab.n, *channels)
