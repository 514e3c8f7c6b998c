"""Graphs in typed tables: Parquet files, and pandas, Arrow and Dask data frames."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource, InMemoryPart
from dgc.io.readers import arrow_columns as arrow
from dgc.io.readers.adjacency_tables import has_edge_list_header, read_named_matrix
from dgc.io.readers.delimited.column_selection import EdgeColumns, select_edge_columns
from dgc.io.readers.delimited.dialect_detection import SAMPLE_ROWS
from dgc.io.readers.input_files import InputFile, get_shared_urls
from dgc.io.readers.matrices import GraphOrEdges, read_matrix
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.table_directories import PartitionValues

BATCH_ROWS = 1 << 18
#: Row groups are combined into parts of at least this many rows.
PART_ROWS = 1 << 21
#: The name of an in-memory table in error messages.
_TABLE_NAME = "the table"


@dataclass(frozen=True)
class EdgeParser:
    """A parser that converts the selected `columns` of a table to edges."""

    columns: EdgeColumns
    decimal: str | None
    skip_bad_rows: bool

    @classmethod
    def from_table(cls, table: pa.Table, options: ReadOptions, name: str) -> EdgeParser:
        """Select the columns from the first rows. The names 0, 1, 2, ... are not a header."""
        cells = [_to_strings(column) for column in table[:SAMPLE_ROWS].columns]
        if not (rows := [list(row) for row in zip(*cells, strict=True)]):
            raise InputError(f"There are no edges in {name}.")
        header = table.column_names
        if header == [str(index) for index in range(len(header))]:
            # A numeric option then refers to the 0-based name, not to the 1-based column number.
            column_options = {key: getattr(options, key) for key in ("source", "target", "weight")}
            column_numbers: Any = {
                k: int(v) + 1 for k, v in column_options.items() if str(v).isdecimal()
            }
            header, options = None, replace(options, **column_numbers)
        return cls(
            select_edge_columns(header, rows, options, name), options.decimal, options.skip_bad_rows
        )

    @property
    def column_indices(self) -> list[int]:
        """The source and target columns, then the weight and edge type columns if present."""
        edge_type = self.columns.edge_type
        return [*self.columns.used_indices, *([] if edge_type is None else [edge_type])]

    def parse_batch(self, arrays: Sequence[pa.Array], locator: arrow.RowLocator) -> EdgeBatch:
        """Return the edges in `arrays`, which correspond to `column_indices`."""
        if not self.skip_bad_rows:
            return self._parse_rows(arrays, locator)
        is_valid = arrow.is_id_present(arrays[0]) & arrow.is_id_present(arrays[1])
        if self.columns.weight is not None:
            is_valid &= arrow.is_finite_number(arrays[2], self.decimal)
        rows = np.flatnonzero(is_valid)
        batch = self._parse_rows([a.take(rows) for a in arrays], lambda i, c: locator(rows[i], c))
        return batch._replace(skipped_count=len(is_valid) - len(rows))

    def _parse_rows(self, arrays: Sequence[pa.Array], locator: arrow.RowErrorFactory) -> EdgeBatch:
        if self.columns.edge_type is not None:
            conflicting_type = "undirected" if self.columns.directed else "directed"
            if (
                row := pc.index(pc.utf8_lower(arrow.to_text(arrays[-1])), conflicting_type).as_py()
            ) >= 0:
                raise locator(row, self.columns.mixed_edge_types_message)
        is_weighted = self.columns.weight is not None
        weight = arrow.to_numbers(arrays[2], locator, self.decimal) if is_weighted else None
        return EdgeBatch(arrow.to_ids(arrays[0], locator), arrow.to_ids(arrays[1], locator), weight)

    def parse_batches(
        self, batches: Iterable[Any], column_names: list[str], name: str, first_row: int = 0
    ) -> Iterator[EdgeBatch]:
        """Yield the edges of consecutive record batches or tables, from their named columns."""
        for batch in batches:
            arrays = [pa.table(batch)[key].combine_chunks() for key in column_names]
            yield self.parse_batch(arrays, arrow.RowLocator(name, first_row))
            first_row += len(batch)

    def iter_batches(self, table: pa.Table, name: str) -> Iterator[EdgeBatch]:
        columns = [table.column(index) for index in self.column_indices]
        for start in range(0, table.num_rows, BATCH_ROWS):
            arrays = [column[start : start + BATCH_ROWS].combine_chunks() for column in columns]
            yield self.parse_batch(arrays, arrow.RowLocator(name, start))


def _to_strings(column: pa.ChunkedArray) -> list[str]:
    return arrow.to_text(column.combine_chunks()).to_pylist()


def read_frame(data: Any, options: ReadOptions, format_name: str = "table") -> GraphOrEdges:
    """Read an in-memory table as an edge list or as an adjacency matrix."""
    if hasattr(data, "iloc") and data.ndim == 2 and _is_matrix_frame(data, options):
        values = data.to_numpy(np.float64, na_value=np.nan)
        if _is_default_index(data.columns) and _is_default_index(data.index):
            return read_matrix(values, options, "data frame")
        rows, columns = list(map(str, data.index)), list(map(str, data.columns))
        rows = columns if _is_default_index(data.index) and len(rows) == len(columns) else rows
        return read_named_matrix(values, rows, columns, options, _TABLE_NAME)
    if hasattr(data, "iloc") and data.index.nlevels > 1:
        data = data.reset_index()  # Grouping by source and target produces a MultiIndex.
    table = arrow.to_table(data)
    if (name_column := _find_row_name_column(table, table.num_rows, options)) is not None:
        return _read_matrix_table(table, name_column, options, _TABLE_NAME)
    table = arrow.append_named_index(table, data)
    parser = EdgeParser.from_table(table, options, _TABLE_NAME)
    parts = [InMemoryPart(batch) for batch in parser.iter_batches(table, _TABLE_NAME)]
    return parser.columns.make_edge_source(
        _TABLE_NAME, options, parts=parts, format=format_name, expected_records=len(table)
    )


def _is_default_index(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _is_matrix_frame(frame: Any, options: ReadOptions) -> bool:
    is_numeric = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    if options.format is not None or options.has_endpoint_column:
        return options.format == "adjacency" and is_numeric
    if not is_numeric or frame.index.nlevels > 1:
        return False
    row_count, column_count = frame.shape
    is_square, is_unnamed = row_count == column_count, _is_default_index(frame.columns)
    if is_square and set(frame.index) == set(frame.columns):
        return not is_unnamed or column_count > 3 or frame.isin([0, 1]).all(axis=None)
    if frame.columns.name is not None:  # A pivot table or a crosstab.
        return True
    if has_edge_list_header(list(map(str, frame.columns))):
        return False
    return frame.index.dtype.kind == "O" or (column_count > 4 and (is_square or is_unnamed))


def _find_row_name_column(head: pa.Table, row_count: int, options: ReadOptions) -> int | None:
    """Return the index of the column of row names, or None if the table is not a matrix."""
    header = head.column_names
    if options.format == "edges" or options.source is not None or len(header) < 3:
        return None
    # pandas writes its index as the last column.
    index = len(header) - 1 if header[-1] == "__index_level_0__" else 0
    if options.format == "adjacency":
        return index
    row_names = _to_strings(head.column(index)[:SAMPLE_ROWS])
    return index if row_count == len(header) - 1 and set(row_names) <= set(header) else None


def _read_matrix_table(
    table: pa.Table, name_column: int, options: ReadOptions, name: str
) -> GraphOrEdges:
    row_names = _to_strings(table.column(name_column))
    table, locator = table.remove_column(name_column), arrow.RowLocator(name)
    arrays = (column.combine_chunks() for column in table.columns)
    values = [arrow.to_numbers(a, locator, options.decimal, options.missing) for a in arrays]
    return read_named_matrix(np.column_stack(values), row_names, table.column_names, options, name)


@dataclass(frozen=True)
class ParquetPart:
    """Consecutive row groups of a Parquet file, starting at `first_row`."""

    file: InputFile
    row_groups: range
    first_row: int
    column_names: list[str]
    parser: EdgeParser
    partition_values: PartitionValues

    def __call__(self) -> Iterator[EdgeBatch]:
        row, names = self.first_row, self.column_names
        values = {key: value for key, value in self.partition_values.items() if key in names}
        with arrow.open_parquet(self.file) as file:
            stored_names = [name for name in names if name in file.schema_arrow.names]
            batches = file.iter_batches(
                BATCH_ROWS, self.row_groups, stored_names, use_threads=False
            )
            tables = _add_implicit_columns(batches, file, values, row)
            yield from self.parser.parse_batches(tables, names, self.file.name, row)


def _add_implicit_columns(
    batches: Iterable[pa.RecordBatch], parquet: Any, values: PartitionValues, first_row: int = 0
) -> Iterator[pa.Table]:
    """Append the partition values, and a named pandas RangeIndex, which is stored as metadata."""
    indices = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    ranges = [index for index in indices if isinstance(index, dict) and index["name"]]
    for table in map(pa.table, batches):
        rows = np.arange(first_row, first_row := first_row + len(table))
        for index in ranges:
            # A tool that filters or splits a file keeps its metadata, which is then stale.
            length = len(range(index["start"], index["stop"], index["step"]))
            name = str(index["name"])
            if length == parquet.metadata.num_rows and name not in parquet.schema_arrow.names:
                table = table.append_column(name, pa.array(index["start"] + index["step"] * rows))
        yield arrow.append_constants(table, values)


def read_parquet(
    files: Sequence[InputFile], partitions: Sequence[PartitionValues], options: ReadOptions
) -> GraphOrEdges:
    """Read the Parquet files of one edge list, or a single file of an adjacency matrix."""
    parts, parser, record_count = [], None, 0
    for file, values in zip(files, partitions, strict=True):
        with arrow.open_parquet(file) as parquet:
            metadata, empty_table = parquet.metadata, parquet.schema_arrow.empty_table()
            header = next(_add_implicit_columns([empty_table], parquet, values)).column_names
            if parser is None and (row_count := metadata.num_rows):
                head = pa.table(next(parquet.iter_batches(SAMPLE_ROWS, use_threads=False)))
                name_column = None if files[1:] else _find_row_name_column(head, row_count, options)
                if name_column is not None:
                    options.reserve_bytes(file.name, 32 * row_count * len(header))
                    return _read_matrix_table(parquet.read(), name_column, options, file.name)
                head = next(_add_implicit_columns([head], parquet, values))
                parser = EdgeParser.from_table(head, options, file.name)
                names = [header[index] for index in parser.column_indices]
            group_sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        if parser is None or not sum(group_sizes):
            continue
        if invalid_names := [name for name in names if header.count(name) != 1]:
            raise InputError(f"{file.name} must have exactly one column {invalid_names[0]!r}.")
        start_group = start_row = stop_row = 0
        for stop_group, size in enumerate(group_sizes, 1):
            stop_row += size
            if stop_row - start_row >= PART_ROWS or stop_group == len(group_sizes):
                row_groups = range(start_group, stop_group)
                parts.append(ParquetPart(file, row_groups, start_row, names, parser, values))
                start_group, start_row = stop_group, stop_row
        record_count += stop_row
    if parser is None:
        raise InputError(f"There are no edges in {files[0].name}.")
    return parser.columns.make_edge_source(
        files[0].name,
        options,
        parts=parts,
        format=f"Parquet, {len(files)} files" if len(files) > 1 else "Parquet",
        expected_records=record_count,
        files=get_shared_urls(files),
    )


@dataclass(frozen=True)
class DaskPart:
    """One partition of a Dask data frame."""

    frame: Any
    index: int
    parser: EdgeParser

    def __call__(self) -> Iterator[EdgeBatch]:
        partition = self.frame.partitions[self.index].compute()
        table = arrow.append_named_index(arrow.to_table(partition), partition)
        return self.parser.iter_batches(table, f"partition {self.index} of {_TABLE_NAME}")


def read_dask_frame(frame: Any, options: ReadOptions) -> EdgeSource:
    partitions = (frame.partitions[index].compute() for index in range(frame.npartitions))
    if (partition := next(filter(len, partitions), None)) is None:
        raise InputError(f"There are no edges in {_TABLE_NAME}.")
    rows = partition.head(SAMPLE_ROWS)
    head = arrow.append_named_index(arrow.to_table(rows), rows)
    parser = EdgeParser.from_table(head, options, _TABLE_NAME)
    parts = [DaskPart(frame, index, parser) for index in range(frame.npartitions)]
    record_count = 2 * len(partition) * len(parts)
    return parser.columns.make_edge_source(
        _TABLE_NAME, options, parts=parts, format="Dask table", expected_records=record_count
    )
