"""Conversion of in-memory matrices to graphs, subject to the read options."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource, split_into_parts
from dgc.graph.graph import Graph
from dgc.graph.in_memory import build_graph_from_matrix, convert_to_directed
from dgc.graph.matrix import Matrix
from dgc.io.readers.options import ReadOptions

STRING_DTYPE = np.dtypes.StringDType()
type GraphOrEdges = Graph | EdgeSource


def parse_ids(labels: Iterable[object]) -> np.ndarray:
    """Return `labels` as int64 if all are canonical decimal integers, otherwise as strings.

    >>> parse_ids(["7", "12"]).tolist(), parse_ids(["7", "007"]).tolist()
    ([7, 12], ['7', '007'])
    """
    strings = [str(label) for label in labels]
    with suppress(ValueError, OverflowError):
        integers = [int(string) for string in strings]
        if strings == [str(integer) for integer in integers]:
            return np.array(integers, np.int64)
    return np.array(strings, STRING_DTYPE)


def unify_id_dtypes(id_arrays: list[np.ndarray]) -> list[np.ndarray]:
    """Return `id_arrays`, all converted to strings if their dtypes differ."""
    is_mixed = any(ids.dtype != id_arrays[0].dtype for ids in id_arrays)
    return [ids.astype(STRING_DTYPE) for ids in id_arrays] if is_mixed else id_arrays


def read_matrix(
    matrix: Any,
    options: ReadOptions,
    format_name: str = "matrix",
    row_ids: np.ndarray | None = None,
    column_ids: np.ndarray | None = None,
    undirected_reason: str = "",
) -> GraphOrEdges:
    """Return the graph of `matrix`. A nonempty `undirected_reason` makes the default undirected."""
    graph = build_graph_from_matrix(
        matrix,
        bipartite=bool(options.bipartite),
        missing=options.missing,
        reserve_memory=options.reserve_memory,
    )
    graph = replace(graph, report=replace(graph.report, format=format_name))
    if row_ids is not None:
        side_ids = [row_ids, row_ids if column_ids is None else column_ids]
        ids = row_ids if graph.n_left is None else np.concatenate(unify_id_dtypes(side_ids))
        graph = replace(graph, read_ids=partial(np.asarray, ids))
    if undirected_reason and options.directed is None:
        return apply_options(graph, replace(options, directed=False), undirected_reason)
    return apply_options(graph, options)


def add_notes(source: GraphOrEdges, notes: tuple[str, ...]) -> GraphOrEdges:
    """Return `source` with `notes` appended to its read report."""
    if isinstance(source, EdgeSource):
        return replace(source, notes=(*source.notes, *notes))
    return replace(source, report=replace(source.report, notes=(*source.report.notes, *notes)))


def apply_options(graph: Graph, options: ReadOptions, reason: str = "as asked") -> GraphOrEdges:
    """Apply the `directed` and `weight` options. `reason` explains the direction in the report.

    If entries change, the result is an EdgeSource, so that the builder's merge rule applies.
    """
    if options.has_endpoint_column or options.weight_name:
        raise InputError("A matrix has no columns to select with --source, --target or --weight.")
    is_two_mode = graph.n_left is not None
    if options.bipartite not in (None, is_two_mode):
        mode = "two-mode" if is_two_mode else "one-mode"
        raise InputError(f"bipartite is {options.bipartite}, but the input is a {mode} graph.")
    directed = graph.directed if options.directed is None else options.directed
    drop_weights = options.unweighted and graph.weighted
    if directed == graph.directed and not drop_weights:
        return graph
    if directed and not (drop_weights or is_two_mode):
        return convert_to_directed(graph)
    if graph.masked:
        raise InputError("Cannot drop the weights or directions of a matrix with missing entries.")
    if options.directed is None:
        reason = graph.report.direction.partition(", ")[2]
    matrix, weighted = graph.channels.out_matrix, graph.weighted and not drop_weights
    row_count = graph.n_left or graph.n_vertices
    boundaries = np.unique(np.minimum(graph.borders, row_count)).tolist()
    vertices = np.arange(graph.n_vertices)
    return EdgeSource(
        [MatrixPart(matrix, start, stop, weighted) for start, stop in pairwise(boundaries)],
        graph.report.format,
        directed=directed,
        direction_reason=reason,
        bipartite=is_two_mode,
        vertices=tuple(np.split(vertices, [row_count])) if is_two_mode else (vertices,),
        expected_records=graph.n_entries,
        notes=graph.report.notes,
        names=graph.ids if graph.read_ids else None,
    )


@dataclass(frozen=True)
class MatrixPart:
    """The nonzero entries in rows [start, stop) of a matrix, as edges between vertex indices."""

    matrix: Matrix
    start: int
    stop: int
    weighted: bool

    def __call__(self) -> Iterator[EdgeBatch]:
        indptr, indices, data = self.matrix.read_rows(self.start, self.stop).drop_zeros()
        source = np.repeat(np.arange(self.start, self.stop), np.diff(indptr))
        edges = EdgeBatch(source, indices.astype(np.int64), data if self.weighted else None)
        return (part.batch for part in split_into_parts(edges))
