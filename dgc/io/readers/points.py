"""Readers of points, one per row, in arrays, tables and files. Rows are validated in batches."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.graph.read_report import format_count, format_names
from dgc.io.readers.input_files import is_path
from dgc.io.readers.matrices import STRING_DTYPE, unify_id_dtypes
from dgc.storage.paths import make_zarr_store

if TYPE_CHECKING:
    from dgc.io.readers.arrow_columns import RowErrorFactory
    from dgc.io.readers.delimited.small_tables import Table

#: A column name or a 1-based column number.
Column = str | int
#: The number of values per batch, unless the input's chunks are larger.
BATCH_CELLS = 1 << 20
#: pandas writes its index with an empty header.
_ID_HEADERS = ("id", "", "unnamed: 0", "__index_level_0__")
#: The minimum row count for detecting row numbers or an unlabeled total, to avoid false positives.
_MIN_PATTERN_ROWS = 10


class ColumnSelection(NamedTuple):
    """The coordinate columns and the id column of a table of points."""

    columns: Sequence[Column] | None = None
    ignore: Sequence[Column] = ()
    id_column: Column | None = None

    def resolve_indices(
        self, find_column: Callable[[Column], int], column_count: int, *id_indices: int | None
    ) -> list[int]:
        """Return the 0-based indices of the coordinate columns."""

        def find_columns(columns: Any) -> list[int]:
            return list(map(find_column, [columns] if isinstance(columns, Column) else columns))

        default_indices = [index for index in range(column_count) if index not in id_indices]
        selected_indices = default_indices if self.columns is None else find_columns(self.columns)
        ignored_indices = set(find_columns(self.ignore))
        if not (indices := [index for index in selected_indices if index not in ignored_indices]):
            raise InputError(
                f"The points have no columns: columns={self.columns!r}, ignore={self.ignore!r}."
            )
        return indices


class PointSource(NamedTuple):
    point_count: int
    #: The name of each coordinate: its header, or its 1-based column number.
    column_names: tuple[str, ...]
    #: Yields consecutive row batches of finite values.
    iter_batches: Callable[[], Iterator[np.ndarray]]
    ids: np.ndarray | None = None
    #: All rows, if they are already in memory.
    in_memory_values: np.ndarray | None = None
    has_header: bool = False
    #: The name of the id column, if it has one.
    id_name: str | None = None
    #: The report's notes on the columns and rows that are not coordinates.
    notes: tuple[str, ...] = ()


def open_points(data: Any, selection: ColumnSelection, **text_options: Any) -> PointSource:
    """Return the points in an array, table or file. `text_options` are passed to `read_table`."""
    variable = text_options.pop("variable", None)
    if is_path(data) and _is_array_path(data):
        data = _open_array_file(str(data), variable)
    if hasattr(data, "partitions") and hasattr(data, "columns"):
        return _open_dask_frame(data, selection)
    if _is_table(data):
        return _open_table(_read_table(data, **text_options), selection, _get_index_ids(data))
    return _open_array(data, selection)


def _read_table(data: Any, **text_options: Any) -> Table:
    """Call `read_table`, which is imported on demand because numeric arrays do not need Arrow."""
    from dgc.io.readers.delimited.small_tables import read_table

    return read_table(data, **text_options)


def _is_table(data: Any) -> bool:
    is_frame = hasattr(type(data), "__arrow_c_stream__") or hasattr(type(data), "iloc")
    is_tabular = is_frame or is_path(data) or isinstance(data, dict | io.IOBase)
    return is_tabular and getattr(data, "ndim", 2) == 2


def _is_array_path(path: Any) -> bool:
    is_zarr = any(Path(path, key).exists() for key in ("zarr.json", ".zarray", ".zgroup"))
    return is_zarr or str(path).rstrip("/").lower().endswith((".npy", ".zarr"))


def _open_array_file(path: str, variable: str | None) -> Any:
    import zarr

    try:
        if path.lower().endswith(".npy"):
            return np.load(path, mmap_mode="r")
        return zarr.open_array(make_zarr_store(path), path=variable or "", mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as an array of points: {error}") from None


def _get_index_ids(data: Any) -> np.ndarray | None:
    """Return a pandas index as ids, or None unless it is unique and has one level."""
    if not hasattr(data, "iloc") or data.index.nlevels > 1 or not data.index.is_unique:
        return None
    if data.index.dtype.kind in "iu":
        return data.index.to_numpy()
    return np.array([str(label) for label in data.index], STRING_DTYPE)


def parse_numeric_column(table: Table, index: int) -> np.ndarray | None:
    """Return a column as float64 with NaN for missing cells, or None if it is mostly text."""
    try:
        return table.get_numbers(index, allow_missing=True)
    except InputError:
        if table.is_numeric(index):
            raise
        return None


def _open_table(table: Table, selection: ColumnSelection, ids: Any = None) -> PointSource:
    from dgc.io.readers.delimited.multirow_header import check_single_header_row
    from dgc.io.readers.delimited.small_tables import TOTAL_ROW_NOTE

    def make_column_error(label: str, row: int, cause: str) -> InputError:
        return table.make_error(row, f"in column {label}, {cause}")

    table = _drop_blank_columns(table) if table.delimiter else table
    id_index = table.find_named_column(*_ID_HEADERS)
    id_indices = _find_id_columns(table)
    if selection.columns is not None:
        selected_indices = selection.resolve_indices(table.find_column, table.column_count)
        id_indices = [index for index in id_indices if index not in selected_indices]
    if selection.id_column is not None:
        id_index = table.find_column(selection.id_column)
    elif id_index is None:
        unique_indices = (i for i in id_indices if len(table.columns[i].unique()) == len(table))
        id_index = next((i for i in unique_indices if (table.get_strings(i) != "").all()), None)
    check_single_header_row(table, id_index)
    indices = selection.resolve_indices(
        table.find_column, table.column_count, id_index, *id_indices
    )
    names = tuple(table.header[index] if table.header else str(index + 1) for index in indices)
    labels = [repr(name) if table.header else name for name in names]
    values, text_columns = np.empty((len(table), len(indices))), []
    for output, index, label in zip(values.T, indices, labels, strict=True):
        labeled_table = replace(table, make_error=partial(make_column_error, label))
        if (numbers := parse_numeric_column(labeled_table, index)) is None:
            text_columns.append(label)
        else:
            output[:] = numbers
    if text_columns:
        raise InputError(
            f"Found text in {_format_columns(text_columns)} of {table.name}, but points must be "
            "numeric. Exclude columns with --ignore, or select an id column with --id-column."
        )
    _check_finite(values, labels, table.make_error)
    notes = []
    if len(indices) < table.column_count:
        notes.append(table.describe_columns(id_index, "coordinates", indices))
    if body := table.drop_total_row(id_index, values, len(values) <= _MIN_PATTERN_ROWS):
        table, values = body, values[:-1]
        notes.append(TOTAL_ROW_NOTE)
    ids = ids if id_index is None else table.get_ids(id_index)
    id_name = table.header[id_index] if table.header and id_index is not None else None
    source = PointSource(len(values), names, lambda: iter([values]), ids, values)
    return source._replace(has_header=bool(table.header), id_name=id_name, notes=tuple(notes))


def _find_id_columns(table: Table) -> list[int]:
    """Return the columns named like `CustomerID`, and the first column if it has row numbers."""
    from dgc.io.readers.delimited.column_names import split_words

    indices = [i for i, name in enumerate(table.header or ()) if split_words(name)[-1:] == ["id"]]
    is_array = table.header is None and table.delimiter is None
    is_axis = table.get_column_name(0).lower() in ("x", "t", "time")
    if not (is_array or is_axis) and table.column_count > 1 and len(table) >= _MIN_PATTERN_ROWS:
        # The last row may hold totals.
        cells = table.get_strings(0)[:-1]
        if cells[0] in ("0", "1"):
            row_numbers = np.arange(len(cells)) + int(cells[0])
            indices += [0] * np.array_equal(cells, row_numbers.astype(cells.dtype))
    return indices


def _drop_blank_columns(table: Table) -> Table:
    """Drop the columns with neither a name nor a value, which spreadsheets export."""
    if table.header is None:
        return table
    indices = [
        i for i, name in enumerate(table.header) if name or (table.get_strings(i) != "").any()
    ]
    header = tuple(table.header[index] for index in indices)
    return replace(table, header=header, columns=[table.columns[index] for index in indices])


def _open_dask_frame(frame: Any, selection: ColumnSelection) -> PointSource:
    def open_partition(index: int) -> PointSource:
        table = _read_table(frame.partitions[index].compute())
        make_error = partial(_make_row_error, table.name, int(offsets[index]))
        return _open_table(replace(table, make_error=make_error), selection)

    def iter_batches() -> Iterator[np.ndarray]:
        for index in nonempty_indices:
            yield from open_partition(index).iter_batches()

    row_counts = frame.map_partitions(len).compute().to_numpy()
    offsets = np.r_[0, np.cumsum(row_counts)]
    if not (nonempty_indices := np.flatnonzero(row_counts).tolist()):
        raise InputError("There are no rows in the table.")
    first_partition, ids = open_partition(nonempty_indices[0]), None
    selection = ColumnSelection(first_partition.column_names, (), first_partition.id_name)
    if first_partition.ids is not None:
        ids = np.concatenate(
            unify_id_dtypes([np.asarray(open_partition(i).ids) for i in nonempty_indices])
        )
    return first_partition._replace(
        point_count=int(offsets[-1]), iter_batches=iter_batches, ids=ids, in_memory_values=None
    )


def _open_array(array: Any, selection: ColumnSelection) -> PointSource:
    if hasattr(array, "tocsr"):
        array = array.tocsr()
    elif not hasattr(array, "chunks") and not np.ma.isMaskedArray(array):
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError("All points must have the same number of coordinates.") from None
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    if array.ndim != 2 or not array.shape[0]:
        raise InputError(
            f"Points must be the rows of a nonempty 2-D array, got shape {array.shape}. "
            "For a single coordinate, use reshape(-1, 1)."
        )
    if array.dtype.kind in "OUT" and isinstance(array, np.ndarray):
        return _open_table(replace(_read_table(dict(enumerate(array.T))), header=None), selection)
    if array.dtype.kind not in "biuf":
        raise InputError(f"Points must be real numbers, got dtype {array.dtype}.")
    point_count, column_count = array.shape

    def find_column(column: Column) -> int:
        from dgc.io.readers.delimited import column_selection

        return column_selection.find_column(column, None, column_count, "The array")

    id_index = None if selection.id_column is None else find_column(selection.id_column)
    indices = selection.resolve_indices(find_column, column_count, id_index)
    uses_all_columns = indices == list(range(column_count))
    names, ids = tuple(str(index + 1) for index in indices), None

    def iter_batches() -> Iterator[np.ndarray]:
        for start, stop in pairwise(_compute_batch_boundaries(array)):
            batch = _to_dense(array[start:stop])
            batch = batch if uses_all_columns else batch[:, indices]
            _check_finite(batch, names, partial(_make_row_error, "the points", start))
            yield batch

    if id_index is not None:
        ids = _read_table({"id": _to_dense(array[:, id_index : id_index + 1])[:, 0]}).get_ids(0)
    # The pages of a memory-mapped file would count against the budget once they had been read.
    is_in_memory = type(array) is np.ndarray and not isinstance(array.base, np.memmap)
    values = array if uses_all_columns and is_in_memory else None
    return PointSource(point_count, names, iter_batches, ids, values)


def _to_dense(batch: Any) -> np.ndarray:
    batch = batch.compute() if hasattr(batch, "compute") else batch
    if np.ma.isMaskedArray(batch):
        return np.ma.filled(batch.astype(float), np.nan)
    return np.asarray(batch.todense() if hasattr(batch, "todense") else batch)


def _compute_batch_boundaries(array: Any) -> list[int]:
    """Return the row offsets of the batches, aligned with chunks so that none is read twice."""
    row_count, rows_per_batch = array.shape[0], max(1, BATCH_CELLS // array.shape[1])
    rows_per_chunk = (getattr(array, "chunks", None) or (1,))[0]
    if not isinstance(rows_per_chunk, tuple):
        return [
            *range(0, row_count, -(-rows_per_batch // rows_per_chunk) * rows_per_chunk),
            row_count,
        ]
    starts = np.cumsum((0, *rows_per_chunk[:-1]))
    first_chunks = np.unique(starts // rows_per_batch, return_index=True)[1]
    return sorted({*starts[first_chunks].tolist(), row_count})


def _make_row_error(name: str, first_row: int, row: int, cause: str) -> InputError:
    return InputError(f"In {name}, row {first_row + row + 1}: {cause}.")


def _check_finite(values: np.ndarray, names: Sequence[str], make_error: RowErrorFactory) -> None:
    if values.dtype.kind != "f" or (is_finite := np.isfinite(values)).all():
        return
    row, column = divmod(int(is_finite.argmin()), is_finite.shape[1])
    condition = "missing (NaN)" if np.isnan(values[row, column]) else "infinite"
    row_summary = format_count(int((~is_finite.all(axis=1)).sum()), "row")
    column_summary = _format_columns(
        [names[i] for i in np.flatnonzero(~is_finite.all(axis=0)).tolist()]
    )
    raise make_error(
        row,
        f"the value in column {names[column]} is {condition}. Non-finite values occur in at least "
        f"{row_summary}, in {column_summary}. Impute them, or exclude those rows or columns",
    )


def _format_columns(names: Sequence[str]) -> str:
    return f"column{'s' * (len(names) > 1)} {format_names(names, 10)}"
