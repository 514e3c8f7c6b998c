"""Assign new vertices to the blocks of an existing summary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dgc.assignment.likelihood import build_likelihood
from dgc.assignment.passes.hard_assignment import ReferenceVertices, assign_vertices
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.graph.graph import Graph
from dgc.graph.id_lookup import find_ids
from dgc.graph_operations.subgraph import take_ids
from dgc.io.loading import load
from dgc.storage.paths import Location
from dgc.summary.immutable_results import ReadOnlyArrays
from dgc.summary.store import ensure_summary
from dgc.summary.summary import Summary

#: A new vertex is assigned by its edges if it is at most this many hops from a known vertex.
_MAX_HOPS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Placement(ReadOnlyArrays):
    """The blocks of vertices that are not in a summary.

    Attributes
    ----------
    ids : the new vertices, in the order of their graph
    labels : the most probable block of each
    confidence : the posterior probability of that block under the summary's model
    n_left : in a two-mode graph, the first `n_left` of them are on the first side

    Examples
    --------
    >>> import dgc, numpy as np
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> dgc.place(summary, [(12, 0), (12, 1), (12, 4)])
    <Placement: 1 new vertices, mean confidence 100%>
    """

    ids: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    n_left: int | None = None

    def __repr__(self) -> str:
        suffix = f", mean confidence {self.confidence.mean():.0%}" if len(self.ids) else ""
        return f"<Placement: {len(self.ids):,} new vertices{suffix}>"


@bind_resources
def place(
    summary: Summary | Location, edges: Any, *, memory: MemoryLimit = None, **options: Any
) -> Placement:
    """Assign new vertices to a summary's blocks by their edges. The summary is not modified.

    Parameters
    ----------
    summary : a `Summary`, or the path of a saved one
    edges : a `Graph`, or anything that `dgc.load` accepts: the new edges, or the extended graph.
        Vertices whose ids the summary lacks are new. For an undirected summary it may also be a
        matrix with a row for each new vertex and a column for each of `summary.ids`.
    options : as for `dgc.load`. Direction and sides follow the summary.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> placement = dgc.place(summary, [(12, 0), (12, 1), (12, 4), (13, 7), (13, 8)])
    >>> placement.ids.tolist(), placement.labels.tolist()
    ([12, 13], [1, 0])
    """
    summary = ensure_summary(summary)
    graph = load(edges, **_infer_load_options(summary, edges) | options)
    # The loader infers two sides from disjoint id columns, which edges of new vertices often have.
    if summary.n_left is None and any(note.startswith("two-mode") for note in graph.report.notes):
        graph = _join_sides(graph)
    labels = _look_up_labels(summary, graph)
    new_vertices, confidence = _assign_unlabeled_vertices(summary, graph, labels)
    n_left = None if summary.n_left is None else int(new_vertices.searchsorted(graph.n_left or 0))
    return Placement(take_ids(graph, new_vertices), labels[new_vertices], confidence, n_left)


def extend_labels(summary: Summary, graph: Graph) -> np.ndarray:
    """Return each vertex's block in `summary`, or its most probable block if it is new."""
    labels = _look_up_labels(summary, graph)
    _assign_unlabeled_vertices(summary, graph, labels)
    return labels


def _join_sides(graph: Graph) -> Graph:
    """Return the one-mode graph of a two-mode graph whose sides share no id."""
    entries, ids = graph.to_scipy()[: graph.n_left].tocoo(), graph.ids
    edges = {"source": ids[entries.row], "target": ids[entries.col]}
    edges |= {"weight": entries.data} if graph.weighted else {}
    return load(edges, directed=False, bipartite=False)


def _infer_load_options(summary: Summary, edges: Any) -> dict[str, Any]:
    """Return the direction or sides of `summary`, which cannot be inferred from a few edges."""
    if isinstance(edges, Graph):
        return {}
    options = {"directed": summary.directed} if summary.n_left is None else {"bipartite": True}
    is_edge_list = isinstance(edges, np.ndarray) and edges.shape[1:] == (2,)
    return {**options, "format": "edges"} if is_edge_list and summary.n_vertices > 2 else options


def _look_up_labels(summary: Summary, graph: Graph) -> np.ndarray:
    """Return the block in `summary` of each vertex of `graph`, or -1."""
    n_left, n = graph.n_left, graph.n_vertices
    if graph.directed != summary.directed:
        raise InputError(
            f"summary has directed={summary.directed}, but edges has directed={graph.directed}. "
            f"Load the edges with directed={summary.directed}."
        )
    if n_left is not None and summary.n_left is None:
        if n - n_left != summary.n_vertices:
            raise InputError(
                f"A matrix of new vertices needs a column for each of the summary's "
                f"{summary.n_vertices:,} vertices, got {n - n_left:,}."
            )
        return np.r_[np.full(n_left, -1, np.int32), summary.labels]
    if n_left is None and summary.n_left is not None:
        raise InputError("summary is of a two-mode graph. Load the edges with bipartite=True.")
    labels, side_offset, summary_side_offset = (
        np.empty(n, np.int32),
        n_left or 0,
        summary.n_left or 0,
    )
    for side, summary_side in (
        np.s_[:side_offset, :summary_side_offset],
        np.s_[side_offset:, summary_side_offset:],
    ):
        indices = find_ids(summary.ids[summary_side], graph.ids[side])  # -1 or -2 if unmatched.
        labels[side] = np.r_[summary.labels[summary_side], -1, -1][indices]
    if n and labels.max() < 0:
        raise InputError(
            f"No vertex of the edges, such as {graph.ids[:1].tolist()[0]!r}, is in the summary, "
            f"whose first id is {summary.ids[:1].tolist()[0]!r}."
        )
    return labels


def _assign_unlabeled_vertices(
    summary: Summary, graph: Graph, labels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Replace each -1 in `labels` in place, and return those vertices with their confidence.

    A vertex with no labeled neighbor is deferred to a later round, for up to `_MAX_HOPS` rounds.
    """
    likelihood = build_likelihood(summary, False, graph.mask_lists_observed)
    if graph.n_left is not None and summary.n_left is None:
        likelihood = likelihood._replace(log_priors=likelihood.log_priors[[0, 0]])
    vertices = np.flatnonzero(labels < 0)
    confidence, pending_indices = np.zeros(len(vertices), np.float32), np.arange(len(vertices))
    estimated_labels = np.zeros(len(vertices), np.int32)
    for _ in range(_MAX_HOPS if len(vertices) else 0):
        labeled_vertices = np.flatnonzero(labels >= 0)
        reference = ReferenceVertices(labeled_vertices, labels[labeled_vertices], likelihood)
        assignment = assign_vertices(graph, vertices[pending_indices], reference)
        estimated_labels[pending_indices], confidence[pending_indices] = (
            assignment.labels,
            assignment.confidence,
        )
        is_connected = assignment.strengths.any(axis=0)
        labels[vertices[pending_indices[is_connected]]] = assignment.labels[is_connected]
        pending_indices = pending_indices[~is_connected]
        if is_connected.all() or not is_connected.any():
            break
    labels[vertices] = estimated_labels
    return vertices, confidence
