"""Read labels in any supported format, and match them to vertices by id."""

from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.graph import Graph
from dgc.graph.id_lookup import AMBIGUOUS_ID, find_ids
from dgc.storage.array_group import get_store_kind
from dgc.summary.store import SUMMARY_KIND, load_summary, validate_level
from dgc.summary.summary import Summary

if TYPE_CHECKING:
    from dgc.io.readers.delimited.small_tables import Table

#: Peak bytes per id that is looked up, and per row of a table that is parsed.
_INTEGER_ID_BYTES, _TEXT_ID_BYTES, _ROW_BYTES = 40, 200, 80


class VertexIndex(NamedTuple):
    """Identifies the vertex of each of `n` rows: by id, or by row order if `ids` is None."""

    n: int
    ids: np.ndarray | None = None
    #: A Boolean mask for a two-mode graph, whose sides may share ids.
    is_second_side: np.ndarray | None = None

    @classmethod
    def from_pandas(cls, frame: Any) -> Self:
        """Use the index of `frame` as the ids, unless it is the default `RangeIndex`."""
        index = frame.index
        is_default = type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
        return cls(len(index), None if is_default else index.to_numpy())

    @classmethod
    def from_table(cls, table: Table, id_column: int | None) -> Self:
        if id_column is None:
            return cls(len(table))
        column = table.find_named_column("side")
        if column is not None and np.isin(sides := table.get_strings(column), ["0", "1"]).all():
            return cls(len(table), table.get_ids(id_column), sides == "1")
        return cls(len(table), table.get_ids(id_column))


class Labeling(NamedTuple):
    values: np.ndarray
    vertices: VertexIndex
    #: The summary that the labels were read from, if any.
    summary: Summary | None = None
    #: The values of each coarser level of a nested partition.
    coarser_values: tuple[np.ndarray, ...] = ()
    #: The columns that were used, if the labels were read from a table.
    report: str = ""

    def select_level(self, level: int) -> Labeling:
        values = self.values, *self.coarser_values
        validate_level(level, len(values))
        summary = self.summary and self.summary.levels[level]
        return Labeling(values[level], self.vertices, summary, values[level + 1 :], self.report)


def make_vertex_index(source: Any) -> VertexIndex:
    """Return the `VertexIndex` of `source`, a graph or a result."""
    n, n_left = len(source.ids), getattr(source, "n_left", None)
    return VertexIndex(n, source.ids, None if n_left is None else np.arange(n) >= n_left)


def read_labeling(
    source: Any, level: int = 0, *, label_column: str | int | None = None
) -> Labeling:
    """Read a result, a file, a table, a mapping, a list of sets, or one label per vertex."""
    return _read_levels(source, label_column).select_level(level)


def _read_levels(source: Any, label_column: str | int | None) -> Labeling:
    match source:
        case Labeling():
            return source
        case Summary():
            values, *coarser_values = map(_get_block_names, source.levels)
            return Labeling(values, make_vertex_index(source), source, tuple(coarser_values))
        case str() | PathLike():
            return _read_path(source, label_column)
        case object(iloc=_, ndim=1, to_numpy=to_numpy):
            return Labeling(_validate_labels(to_numpy()), VertexIndex.from_pandas(source))
        case object(iloc=_, columns=columns) if len(columns) == 1:
            return read_labeling(source.iloc[:, 0])
        case object(columns=_):
            from dgc.io.readers.delimited.small_tables import read_table

            return _parse_table(read_table(source), label_column)
        case object(labels=labels, ids=_):
            return Labeling(labels, make_vertex_index(source))
        case Mapping():
            return _make_labeling(list(source), list(source.values()))
        case [set() | frozenset(), *_]:
            labels = np.arange(len(source)).repeat([len(group) for group in source])
            return _make_labeling([member for group in source for member in group], labels)
    # igraph's clusterings have a `membership` attribute.
    values = _validate_labels(getattr(source, "labels", getattr(source, "membership", source)))
    return Labeling(values, VertexIndex(len(values)))


def align_labels(target: Any, labels: Any) -> np.ndarray:
    """Return the label of each vertex of `target`, a graph or result. Other ids are ignored."""
    return align_levels(target, read_labeling(labels)._replace(coarser_values=()))[0]


def align_levels(target: Any, labels: Any) -> list[np.ndarray]:
    """Return the result of `align_labels` for each level of `labels`, finest first."""
    labeling = read_labeling(labels)
    rows = match_vertices(make_vertex_index(target), labeling.vertices)
    if (rows < 0).any():
        raise InputError(
            f"There is no label for {(rows < 0).sum():,} of the {len(rows):,} vertices, such as "
            f"{target.ids[rows < 0].item(0)!r}."
        )
    return [values[rows] for values in (labeling.values, *labeling.coarser_values)]


def match_vertices(
    query: VertexIndex, index: VertexIndex, description: str = "labels"
) -> np.ndarray:
    """Return the row in `index` of each vertex in `query`, or -1 if it is absent."""
    if query.ids is None or index.ids is None:
        if query.n != index.n:
            raise InputError(
                f"Got {index.n:,} {description} for {query.n:,} vertices. Without ids, there must "
                "be one per vertex, in the order of the vertex ids."
            )
        return np.arange(index.n)
    if query.is_second_side is None or index.is_second_side is None:
        return _match_ids(query.ids, index.ids, description)
    rows = np.empty(query.n, np.int64)
    for side in (False, True):
        mask, side_rows = query.is_second_side == side, np.flatnonzero(index.is_second_side == side)
        matched_rows = _match_ids(query.ids[mask], index.ids[side_rows], description)
        rows[mask] = np.r_[side_rows, -1][matched_rows]
    return rows


def encode_labels(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted unique `values`, and the int32 index of each value among them."""
    if values.dtype.kind == "i" and len(values) and 0 <= values.min() <= values.max() < len(values):
        is_used = np.bincount(values) > 0
        return np.flatnonzero(is_used), (np.cumsum(is_used) - 1).astype(np.int32)[values]
    names, codes = np.unique(values, return_inverse=True)
    return names, codes.astype(np.int32)


def read_classes(graph: Graph, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's class index, or -1 if it is exceptional, and the sorted class names."""
    labels = align_labels(graph, labels)
    has_class = labels != (-1 if labels.dtype.kind in "iu" else "-1")
    if not has_class.any():
        raise InputError("All labels are -1, so there is no class.")
    classes = np.full(len(labels), -1, np.int32)
    names, classes[has_class] = encode_labels(labels[has_class])
    return classes, names


def _get_block_names(summary: Summary) -> np.ndarray:
    # A name that occurs on both sides of a two-mode graph does not identify one block.
    names = summary.names
    return summary.labels if names is None or len(set(names)) < summary.k else names[summary.labels]


def _match_ids(query_ids: np.ndarray, ids: np.ndarray, description: str) -> np.ndarray:
    if query_ids is ids or (query_ids.dtype == ids.dtype and np.array_equal(query_ids, ids)):
        return np.arange(len(ids))
    is_integer = ids.dtype.kind == query_ids.dtype.kind == "i"
    byte_count = 24 * len(ids) + (_INTEGER_ID_BYTES if is_integer else _TEXT_ID_BYTES) * len(
        query_ids
    )
    MemoryBudget().reserve_memory(f"Matching {len(query_ids):,} ids", byte_count)
    rows = find_ids(ids, query_ids)
    matched_indices, is_duplicate = np.flatnonzero(rows >= 0), rows == AMBIGUOUS_ID
    is_duplicate[matched_indices] = (
        np.bincount(rows[matched_indices], minlength=len(ids))[rows[matched_indices]] > 1
    )
    if is_duplicate.any():
        raise InputError(
            f"Cannot match the {description}: the id {query_ids[is_duplicate].item(0)!r} occurs "
            "twice. If it is on both sides of a two-mode graph, add a column `side` of 0 and 1."
        )
    return rows


def _validate_labels(labels: Any) -> np.ndarray:
    """Return `labels` as a 1-D array of signed integers or strings."""
    values = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"labels must be one-dimensional, got shape {values.shape}.")
    if values.dtype.kind == "O":
        items = values.tolist()
        if any(isinstance(item, list | np.ndarray) for item in items):
            raise InputError("labels must be one-dimensional. Pass each block's members as a set.")
        if any(item is None or type(item).__name__ == "NAType" or item != item for item in items):
            raise InputError("labels must not contain missing values (None, NA or NaN).")
        is_numeric = all(isinstance(item, int | float | np.number) for item in items)
        values = np.array(items if is_numeric else list(map(str, items)))
    if values.dtype.kind == "f" and (not (np.abs(values) <= 2**53).all() or (values % 1).any()):
        raise InputError("labels must be integers or strings, with no missing values.")
    if values.dtype.kind == "i":
        return values
    is_integer = values.dtype.kind == "f" or np.can_cast(values.dtype, np.int64)
    return values.astype(np.int64 if is_integer else np.dtypes.StringDType())


def _make_labeling(ids: list[Any], labels: Any) -> Labeling:
    is_int64 = all(type(vertex) is int and abs(vertex) < 2**63 for vertex in ids)
    id_array = np.fromiter(ids, np.int64 if is_int64 else object, len(ids))
    return Labeling(_validate_labels(labels), VertexIndex(len(ids), id_array))


def _read_path(path: str | PathLike[str], label_column: str | int | None) -> Labeling:
    from dgc.io.readers.labels import read_label_file

    kind = get_store_kind(path)
    if kind == "graph":
        raise InputError(f"{path} holds a graph, but a summary or a label file is required.")
    if kind == SUMMARY_KIND:
        return read_labeling(load_summary(path))
    return _parse_table(read_label_file(path), label_column)


def _parse_table(table: Table, label_column: str | int | None) -> Labeling:
    from dgc.io.readers.labels import extract_labels, find_label_columns

    id_column, first_column = find_label_columns(table, label_column)
    columns = [first_column]
    while label_column is None and (column := table.find_named_column(f"level_{len(columns)}")):
        columns.append(column)
    byte_count = len(table) * (_ROW_BYTES + 8 * len(columns))
    MemoryBudget().reserve_memory(f"Reading {table.name}", byte_count)
    values, *coarser_values = (extract_labels(table, column) for column in columns)
    vertices = VertexIndex.from_table(table, id_column)
    columns += [] if vertices.is_second_side is None else [table.find_column("side")]
    report = table.describe_columns(id_column, "labels", columns)
    return Labeling(values, vertices, None, tuple(coarser_values), report)
