"""Mask vertex pairs as unobserved, so that their values cannot affect any result."""

from dataclasses import replace
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.filtered_matrix import PairList, UnionMatrix
from dgc.graph.graph import Channels, Graph
from dgc.graph.id_lookup import resolve_id_pairs
from dgc.graph.in_memory import ASYMMETRIC
from dgc.graph.matrix import Matrix
from dgc.graph.read_report import format_count
from dgc.graph_operations.mask_statistics import filter_matrix
from dgc.io.loading import load
from dgc.io.readers.pairs import read_pairs

#: The memory per pair while a pair list is sorted in both directions.
_PAIR_BYTES = 96


@bind_resources
def masked(
    graph: Any, unobserved: Any = None, observed: Any = None, *, memory: MemoryLimit = None
) -> Graph:
    """Return the graph with some pairs unobserved: neither edges nor non-edges.

    Edges on those pairs are filtered out as each slab is read, so a stored graph is not copied.
    This takes one pass over the edges, and keeps the pairs in memory. Repeated masks accumulate.

    Parameters
    ----------
    graph : a `Graph`, or anything that `dgc.load` takes
    unobserved : (m, 2) ids, or a table or file of them. In an undirected graph, either order masks
        the pair.
    observed : (m, 2) ids: the only pairs that are observed, whether they are edges or not

    Examples
    --------
    >>> import dgc
    >>> dgc.masked([("ann", "bo"), ("bo", "cy")], unobserved=[("cy", "bo"), ("ann", "cy")])
    <Graph: 3 vertices, 1 edge, undirected>
    """
    graph = load(graph)
    indices = (None if p is None else _resolve_pairs(graph, p) for p in (unobserved, observed))
    return mask_index_pairs(graph, *indices)


def mask_index_pairs(
    graph: Graph, unobserved: np.ndarray | None = None, observed: np.ndarray | None = None
) -> Graph:
    """Mask (m, 2) index pairs, as `masked` does. A two-mode graph ignores same-side pairs."""
    if observed is not None:
        graph = _apply_mask(graph, observed, observed=True)
    if unobserved is not None and len(unobserved):
        graph = _apply_mask(graph, unobserved, observed=False)
    return graph


def _resolve_pairs(graph: Graph, pairs: Any) -> np.ndarray:
    indices = resolve_id_pairs(graph, read_pairs(pairs, graph.ids, graph.report.columns))
    if not (is_valid := _is_valid_pair(graph, indices)).all():
        u, v = graph.ids[indices[is_valid.argmin()]].tolist()
        raise InputError(f"Invalid pair: {u!r} and {v!r} are on one side of a two-mode graph.")
    return indices


def _is_valid_pair(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    if graph.n_left is None:
        return np.ones(len(pairs), bool)
    return (pairs[:, 0] < graph.n_left) != (pairs[:, 1] < graph.n_left)


def _apply_mask(graph: Graph, pairs: np.ndarray, observed: bool) -> Graph:
    n, resident, report = graph.n_vertices, graph.channels.resident, graph.report
    MemoryBudget().reserve_memory(f"A list of {len(pairs):,} pairs", _PAIR_BYTES * len(pairs))
    pairs = np.asarray(pairs, np.int64).reshape(-1, 2)
    pairs = pairs[_is_valid_pair(graph, pairs)]
    (out_matrix, in_matrix, *old_masks), results = graph.channels, []
    if in_matrix is None or _is_direction_inferred(graph):
        pair_lists = [PairList(np.r_[pairs, pairs[:, ::-1]], n, resident)]
        results = [filter_matrix(out_matrix, pair_lists[0], observed, graph.weighted)]
    if in_matrix is not None and results and results[0].symmetric:
        report = replace(report, direction="undirected, as the observed entries are symmetric")
    elif in_matrix is not None:
        pair_lists = [
            PairList(ordered_pairs, n, resident) for ordered_pairs in (pairs, pairs[:, ::-1])
        ]
        channels = zip((out_matrix, in_matrix), pair_lists, strict=True)
        results = [filter_matrix(*channel, observed, graph.weighted) for channel in channels]
    result, directed = results[0], len(results) == 2
    masks = [
        _combine_masks(old_mask, graph.mask_lists_observed, new_mask, observed)
        for old_mask, new_mask in zip(old_masks, pair_lists, strict=False)
    ]
    if not result.loop_count and (graph.n_loops or (pairs[:, 0] == pairs[:, 1]).any()):
        # Without self-loops, the diagonal is implicitly unobserved, so the masks omit it.
        diagonal = PairList(np.arange(n).repeat(2).reshape(n, 2), n, resident)
        masks = [filter_matrix(mask, diagonal, False, False).matrix for mask in masks]
    edge_count = result.entry_count if directed else (result.entry_count + result.loop_count) // 2
    status = "observed" if observed else "unobserved"
    note = f"{format_count(len(pairs), 'pair')} listed as {status}"
    if directed == graph.directed and edge_count < graph.n_edges:
        note += f"; {format_count(graph.n_edges - edge_count, 'edge')} on unobserved pairs left out"
    return replace(
        graph,
        channels=Channels(result.matrix, results[1].matrix if directed else None, *masks),
        n_edges=edge_count,
        n_loops=result.loop_count,
        weighted=result.matrix.weighted,
        mask_lists_observed=observed or graph.mask_lists_observed,
        report=replace(report, notes=(*report.notes, note)),
    )


def _is_direction_inferred(graph: Graph) -> bool:
    """Return whether the direction was inferred from the entries, which may now be masked."""
    reasons = ASYMMETRIC, "listed both ways and some are not", "carry different weights"
    return graph.report.direction.endswith(reasons) and not graph.masked


def _combine_masks(
    old_mask: Matrix | None, old_observed: bool, new_mask: Matrix, new_observed: bool
) -> Matrix:
    """Return one mask equivalent to both. It lists observed pairs if either mask does."""
    if old_mask is None:
        return new_mask
    if new_observed:
        return filter_matrix(new_mask, old_mask, old_observed, False).matrix
    difference = filter_matrix(old_mask, new_mask, False, False).matrix
    return difference if old_observed else UnionMatrix(difference, new_mask)
