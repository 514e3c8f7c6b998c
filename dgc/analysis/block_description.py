"""Compute descriptive statistics of each block, and outlier scores of its vertices."""

from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from dgc.analysis.attribute_enrichment import find_enrichments
from dgc.analysis.block_table import BlockRow, BlockTable, Connection
from dgc.analysis.passes import compute_overlaps
from dgc.compression.from_labels import resolve_summary
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.io.loading import load
from dgc.summary.block_pairs import get_row_indices, replace_values, reserve_block_memory
from dgc.summary.label_alignment import make_vertex_index, match_vertices
from dgc.summary.summary import Summary

#: Peak bytes per block or connection, as Python objects and as a command's output.
_ROW_BYTES = 1024
#: Peak bytes per nonzero block pair, and per vertex if the vertices are scored.
_ENTRY_BYTES, _VERTEX_BYTES = 72, 112


@bind_resources
def describe_blocks(
    summary: Any,
    graph: Any = None,
    attributes: Any = None,
    *,
    top: int = 3,
    encoding: str = "utf-8",
    memory: MemoryLimit = None,
) -> BlockTable:
    """Return a table of each block's size, density and strongest connections.

    Parameters
    ----------
    summary : a summary or its path; with `graph`, any labels that `dgc.summarize` accepts
    graph : adds each block's most typical members and the worst-fitting vertices, in one pass
    attributes : adds each block's enriched attributes. A file or table with one row per vertex,
        matched by its `id` column or index; or a dict of columns in the order of `ids`.
    top : the maximum length of each block's `ties`, `typical` and `traits`
    encoding : the text encoding of `attributes`, if it is a file

    Examples
    --------
    >>> import dgc, numpy as np
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> dgc.describe_blocks(summary, attributes={"kind": ["user"] * 6 + ["film"] * 6})
    <BlockTable: 2 blocks>
    block  size  density  degree  inside  ties      traits
        0     6        0       6       0  1 (100%)  kind = user (100% against 50%)
        1     6        0       6       0  0 (100%)  kind = film (100% against 50%)
    """
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be a positive integer, got {top!r}.")
    graph = None if graph is None else load(graph)
    summary = resolve_summary(summary, graph)
    k, sizes, blocks = summary.k, summary.sizes, np.arange(summary.k)
    entry_count = summary.sums_sparse.nnz * (1 + summary.directed)
    byte_count = _ROW_BYTES * (k + min(top * k, entry_count)) + _ENTRY_BYTES * entry_count
    byte_count += _VERTEX_BYTES * summary.n_vertices * (graph is not None or attributes is not None)
    reserve_block_memory(f"Describing {k:,} blocks", byte_count)
    enrichments: list[Any] = [()] * k
    if attributes is not None:
        enrichments = find_enrichments(summary, attributes, top, encoding)
    overlap, misfit, typical = None, None, [()] * k
    if graph is not None:
        report_progress("comparing each vertex with its block")
        overlap, misfit, typical = _score_vertices(summary, graph, top)
    volumes = abs(summary.sums_sparse) + abs(summary.sums_sparse.T)
    fractions = replace_values(volumes, volumes.data / volumes.sum(1)[get_row_indices(volumes)])
    degrees = np.bincount(summary.labels, summary.out_degrees, k) / sizes.clip(1)
    statistics = sizes, summary.get_means(blocks, blocks), degrees, fractions.diagonal()
    connections = _find_connections(summary, fractions, top)
    columns = range(k), *(array.tolist() for array in statistics), connections, typical, enrichments
    return BlockTable(summary, tuple(map(BlockRow, *columns, strict=True)), overlap, misfit)


def _find_connections(summary: Summary, fractions: Any, top: int) -> list[tuple[Connection, ...]]:
    """Return for each block the `top` other blocks with the largest of its sparse `fractions`."""
    rows = get_row_indices(fractions)
    # The diagonal sorts last. The sort preserves the row order, and the column order of ties.
    order = np.lexsort((-fractions.data * (rows != fractions.indices), rows))
    order = order[np.arange(len(rows)) - fractions.indptr[rows] < top]
    order = order[rows[order] != fractions.indices[order]]
    rows, columns = rows[order], fractions.indices[order]
    means = (summary.get_means(rows, columns) + summary.get_means(columns, rows)) / 2
    fields = columns.tolist(), fractions.data[order].tolist(), means.tolist()
    connections = map(Connection, *fields, strict=True)
    connection_counts = np.bincount(rows, minlength=summary.k).tolist()
    return [tuple(islice(connections, count)) for count in connection_counts]


def _compute_wilson_bound(fractions: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the lower bound of Wilson's score interval (z = 2) for `fractions` of `counts`."""
    successes = fractions * counts
    return ((successes + 2 - 2 * np.sqrt(successes * (1 - fractions) + 1)) / (counts + 4)).clip(0)


def _score_vertices(
    summary: Summary, graph: Graph, top: int
) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Return each vertex's overlap and outlier score, and each block's `top` ids by overlap."""
    rows = match_vertices(make_vertex_index(graph), make_vertex_index(summary))
    if graph.n_vertices != summary.n_vertices or (rows < 0).any():
        raise InputError(
            "graph and summary have different vertices. If the graph has changed, first update the "
            "summary by passing it to `dgc.compress` as `init`. "
            f"Vertex counts: {graph.n_vertices:,} in graph, {summary.n_vertices:,} in summary."
        )
    factors, labels = summary.estimate.observed_factors, summary.labels
    if (rows[1:] > rows[:-1]).all():
        overlap, degrees = compute_overlaps(graph, factors)
    else:
        scales = {"out_scale": factors.out_scale[rows], "in_scale": factors.in_scale[rows]}
        factors = replace(factors, labels=factors.labels[rows], **scales)
        overlap, degrees = np.stack(compute_overlaps(graph, factors))[:, np.argsort(rows)]
    # Without degree correction, absent edges also count toward the sample size.
    mean_degrees = (np.bincount(labels, degrees) / summary.sizes.clip(1))[labels]
    sample_sizes = degrees if summary.estimate.corrected else (degrees + mean_degrees) / 2
    outlier_scores = _compute_wilson_bound(1 - overlap, sample_sizes)
    # An isolated vertex can have overlap 1, but is not typical of a block that has edges.
    order = np.lexsort((-degrees, -overlap.round(12), (degrees == 0) & (mean_degrees > 0), labels))
    members = np.split(order, np.cumsum(summary.sizes)[:-1])
    overlap.flags.writeable = outlier_scores.flags.writeable = False
    return overlap, outlier_scores, [tuple(summary.ids[block[:top]].tolist()) for block in members]
