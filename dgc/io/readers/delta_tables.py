"""Reader of Delta tables. Their log determines which files and rows are current."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.io.readers.data_frames import EdgeParser
from dgc.io.readers.named_arrays import translate_read_errors
from dgc.io.readers.options import ReadOptions


@contextmanager
def _open_table(url: str, version: int | None = None) -> Iterator[Any]:
    try:
        from deltalake import DeltaTable
    except ModuleNotFoundError as error:
        raise InputError(
            f"{url} is a Delta table, which requires deltalake. Install it with "
            "`pip install 'dask-graph-compression[delta]'`."
        ) from error
    with translate_read_errors(url, "a Delta table"):
        yield DeltaTable(url, version)


@dataclass(frozen=True)
class DeltaPart:
    """All rows of one version of a table."""

    url: str
    version: int
    column_names: list[str]
    parser: EdgeParser

    def __call__(self) -> Iterator[EdgeBatch]:
        with _open_table(self.url, self.version) as table:
            batches = pa.RecordBatchReader.from_stream(table.scan(self.column_names))
            yield from self.parser.parse_batches(batches, self.column_names, self.url)


def read_delta(url: str, file_bytes: int, options: ReadOptions) -> EdgeSource:
    """Read the latest version of the table. `file_bytes` is the size of its data files."""
    with _open_table(url) as table:
        batches = pa.RecordBatchReader.from_stream(table.scan())
        if (head := next(filter(len, batches), None)) is None:
            raise InputError(f"There are no edges in {url}.")
        parser = EdgeParser.from_table(pa.table(head), options, url)
        names = [head.schema.names[index] for index in parser.column_indices]
        return parser.columns.make_edge_source(
            url,
            options,
            parts=[DeltaPart(url, table.version(), names, parser)],
            format=f"Delta table, version {table.version()}",
            # The count omits files without statistics.
            expected_records=max(table.count(), file_bytes // 8),
            files=(url,),
        )
