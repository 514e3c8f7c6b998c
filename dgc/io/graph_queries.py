"""Exact queries on a graph by vertex id. They read only the required rows of a store."""

from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.graph.id_lookup import find_ids, resolve_id_pairs, resolve_ids
from dgc.graph_operations.entry_lookup import read_entries
from dgc.graph_operations.subgraph import take_ids
from dgc.io.loading import load


@bind_resources
def neighbours(
    graph: Any,
    vertex: Any,
    direction: str = "out",
    *,
    side: int | None = None,
    memory: MemoryLimit = None,
) -> np.ndarray:
    """Return the ids of the vertices adjacent to `vertex`, in the order of `graph.ids`.

    Parameters
    ----------
    direction : in a directed graph, "out", "in" or "both"
    side : 0 or 1, for an id that both sides of a two-mode graph have

    Examples
    --------
    >>> import dgc
    >>> dgc.neighbours([("ann", "bo"), ("bo", "cy")], "bo").tolist()
    ['ann', 'cy']
    """
    if direction not in ("out", "in", "both"):
        raise InputError(f'direction must be "out", "in" or "both", got {direction!r}.')
    graph = load(graph)
    out_matrix = graph.channels.out_matrix
    in_matrix = graph.channels.in_matrix or out_matrix
    matrices = {"out": [out_matrix], "in": [in_matrix], "both": [out_matrix, in_matrix]}[direction]
    row = get_vertex_index(graph, vertex, side)
    columns = [matrix.read_rows(row, row + 1).drop_zeros().indices for matrix in matrices]
    return take_ids(graph, np.unique(np.concatenate(columns)).astype(np.int64))


@bind_resources
def has_edge(graph: Any, source: Any, target: Any, *, memory: MemoryLimit = None) -> bool:
    """Return whether the edge (`source`, `target`) exists. For many pairs, use `dgc.edge_weights`.

    Examples
    --------
    >>> import dgc
    >>> path = dgc.load([(1, 5), (5, 9)])
    >>> dgc.has_edge(path, 5, 1), dgc.has_edge(path, 1, 9)
    (True, False)
    """
    graph = load(graph)
    pair = np.fromiter((source, target), object, 2).reshape(1, 2)
    rows, columns = resolve_id_pairs(graph, pair).T
    return bool(graph.channels.out_matrix.take_rows(rows, columns).to_dense(1).any())


@bind_resources
def edge_weights(graph: Any, pairs: Any, *, memory: MemoryLimit = None) -> np.ndarray:
    """Return the weight of each of the (m, 2) id `pairs`: 0 for no edge, NaN if unobserved.

    Examples
    --------
    >>> import dgc
    >>> dgc.edge_weights([(1, 5), (5, 9)], [(1, 5), (1, 9)]).tolist()
    [1.0, 0.0]
    """
    graph = load(graph)
    indices = resolve_id_pairs(graph, pairs)
    weights = read_entries(graph, graph.channels.out_matrix, indices)
    if graph.channels.mask is not None:
        in_mask = read_entries(graph, graph.channels.mask, indices) != 0
        weights[(in_mask != graph.mask_lists_observed) & (weights == 0)] = np.nan
    return weights


def get_vertex_index(owner: Any, vertex: Any, side: int | None = None) -> int:
    """Return the index of the id `vertex` in `owner`, which is a graph or a result."""
    query_ids = np.fromiter([vertex], object, 1)
    if side is None or owner.n_left is None:
        return int(resolve_ids(owner.ids, query_ids)[0])
    if side not in (0, 1):
        raise InputError(f"side must be 0 or 1, got {side!r}.")
    ids = np.split(owner.ids, [owner.n_left])[side]
    return int(side * owner.n_left + resolve_ids(ids, query_ids, f"side {side} of the graph")[0])


def get_indices_preferring_side(owner: Any, query_ids: Any, side: int) -> np.ndarray:
    """Return the indices of `query_ids`. An id that both sides have resolves to `side`."""
    if owner.n_left is None:
        return resolve_ids(owner.ids, query_ids)
    query_ids = np.atleast_1d(np.asarray(query_ids))
    indices = find_ids(np.split(owner.ids, [owner.n_left])[side], query_ids)
    not_found = indices < 0
    indices += side * owner.n_left
    indices[not_found] = resolve_ids(owner.ids, query_ids[not_found])
    return indices
