"""Edge lists in delimited text files under hive partition directories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.read_report import format_count
from dgc.io.readers import arrow_columns as arrow
from dgc.io.readers.data_frames import EdgeParser
from dgc.io.readers.delimited import column_names
from dgc.io.readers.delimited.dialect_detection import (
    TableLayout,
    TableSample,
    resolve_decimal_mark,
)
from dgc.io.readers.edge_lists import read_edge_lists
from dgc.io.readers.input_files import get_shared_urls
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note
from dgc.io.readers.table_directories import PartitionValues


@dataclass(frozen=True)
class PartitionPart:
    """One file of a table whose partition columns contain an endpoint or the weight."""

    layout: TableLayout
    values: PartitionValues
    column_names: list[str]
    parser: EdgeParser

    def __call__(self) -> Iterator[EdgeBatch]:
        tables = _iter_tables(self.layout, self.values)
        return self.parser.parse_batches(tables, self.column_names, self.layout.text.file.name)


def _iter_tables(layout: TableLayout, values: PartitionValues) -> Iterator[pa.Table]:
    for block in filter(len, layout.iter_records()):
        fields, field_counts = block.first_fields, block.field_counts
        block.raise_if_any(
            field_counts > layout.column_count, "the line has more fields than the header"
        )
        columns = [
            block.get_strings(fields + i, field_counts > i) for i in range(layout.column_count)
        ]
        yield arrow.append_constants(pa.table(columns, names=layout.header), values)


def read_partitioned_text(
    samples: Sequence[TableSample], partitions: Sequence[PartitionValues], options: ReadOptions
) -> EdgeSource:
    """Return the edges. If the partition columns are unused, `read_edge_lists` reads the files."""
    keys, name = list(partitions[0]), samples[0].layout.text.file.name
    files = [(s, values) for s, values in zip(samples, partitions, strict=True) if s.rows]
    headers = {sample.layout.header for sample, _ in files}
    if len(headers) == 1 and None not in headers:
        heads = (next(_iter_tables(sample.layout, values))[:20] for sample, values in files[:10])
        head = pa.concat_tables(heads)
        parser = EdgeParser.from_table(head, options, name)
        if max(parser.column_indices) >= files[0][0].layout.column_count:
            names = [head.column_names[index] for index in parser.column_indices]
            layout = resolve_decimal_mark(files[0][0], list(parser.columns.used_indices[2:]))
            parser = replace(parser, decimal=layout.decimal)
            inputs = [sample.layout.text.file for sample, _ in files]
            return parser.columns.make_edge_source(
                name,
                options,
                parts=[PartitionPart(s.layout, values, names, parser) for s, values in files],
                format=f"partitioned edge list, {format_count(len(files), 'file')}",
                expected_records=sum(file.estimated_size for file in inputs) // 2,
                files=get_shared_urls(inputs),
            )
    elif not options.has_endpoint_column and (
        endpoint_keys := [k for k in keys if k.lower() in chain(*column_names.ENDPOINT_NAMES)]
    ):
        raise InputError(
            f"The directories of {name} contain the column {endpoint_keys[0]!r}, but the files "
            "have no common header. Pass --header if they have one, or add one. If the column is "
            "not an endpoint, pass --source and --target."
        )
    source = read_edge_lists(samples, options)
    return replace(source, notes=(*source.notes, *make_unused_note("partition columns", keys)))
