"""The layout of a graph in a store. docs/format.md specifies it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import Matrix
from dgc.graph.read_report import ReadReport
from dgc.storage.array_group import get_store_kind, write_array
from dgc.storage.chunked_array import StoredArray, open_arrays
from dgc.storage.manifest import UNFINISHED, read_manifest, write_group_metadata, write_manifest
from dgc.storage.paths import Location, resolve_location

#: The prefix of the array names of each field of `Channels`.
CHANNEL_PREFIXES = ("", "transpose/", "mask/", "mask_transpose/")
#: The target entry count of a dense chunk. It is small, so a row sample decodes few other rows.
DENSE_CHUNK_ENTRIES = 1 << 12
#: The fields of `Graph` that are stored as attributes of the same name.
_STORED_FIELDS = ("n_edges", "n_loops", "weighted", "n_left", "mask_lists_observed")


class StoredSparseMatrix(Matrix):
    """A CSR matrix in a store."""

    def __init__(self, indptr: StoredArray, indices: StoredArray, data: StoredArray | None) -> None:
        self.indptr, self.indices, self.data = indptr, indices, data
        self.n, self.identity = indptr.shape[0] - 1, f"{indptr.identity}/{indptr.name}"

    def read_rows(self, start: int, stop: int) -> CsrRows:
        indptr = self.indptr.read(start, stop + 1)
        entry_span = int(indptr[0]), int(indptr[-1])
        indptr -= entry_span[0]
        data = NO_DATA if self.data is None else self.data.read(*entry_span)
        return CsrRows(indptr, self.indices.read(*entry_span), data)

    def read_offsets(self) -> np.ndarray:
        return self.indptr.read()

    def write(self, offset: int, indices: np.ndarray, data: np.ndarray) -> None:
        """Write whole chunks of entries, starting at entry `offset`."""
        self.indices.write(offset, indices)
        if self.data is not None:
            self.data.write(offset, data if len(data) else np.ones(len(indices)))


class StoredDenseMatrix(Matrix):
    """A two-dimensional array in a store."""

    dense = True

    def __init__(self, values: StoredArray) -> None:
        self.values = values
        self.n, self.identity = values.shape[0], f"{values.identity}/{values.name}"

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return CsrRows.from_dense(self.values.read(start, stop))

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        return CsrRows.from_dense(self.values.take_rows(rows, columns))


class GraphStoreWriter:
    """Creates a graph store: add each channel, write its entries, then call `write_metadata`."""

    def __init__(self, url: str, graph: Graph) -> None:
        self._url, self._graph = url, graph
        self._array_entries: dict[str, Any] = {}
        self._root_attributes: dict[str, Any] = {}

    def add_sparse_channel(
        self, prefix: str, offsets: np.ndarray, weighted: bool
    ) -> StoredSparseMatrix:
        n, shape = len(offsets) - 1, (int(offsets[-1]),)
        # The chunks are small, because each slab needs only a few offsets.
        indptr = self._create_array(f"{prefix}indptr", (n + 1,), np.int64, chunk_length=1 << 17)
        indptr.write(0, offsets)
        indices = self._create_array(f"{prefix}indices", shape, np.int32)
        data = self._create_array(f"{prefix}data", shape, np.float64, fill_value=1)
        attributes = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": [n, n]}
        self._set_attributes(prefix, attributes)
        return StoredSparseMatrix(indptr, indices, data if weighted else None)

    def add_dense_channel(self, prefix: str) -> StoredDenseMatrix:
        n = self._graph.n_vertices
        chunk_length = max(1, DENSE_CHUNK_ENTRIES // max(n, 1))
        self._set_attributes(prefix, {})
        return StoredDenseMatrix(self._create_array(f"{prefix}values", (n, n), float, chunk_length))

    def write_metadata(self) -> None:
        """Write the vertex ids and then the manifest, which completes the store."""
        graph = self._graph
        if graph.read_ids is not None:
            self._array_entries["ids"] = write_array(self._url, "ids", graph.read_ids())
        attributes = {name: getattr(graph, name) for name in _STORED_FIELDS}
        attributes |= {"n_vertices": graph.n_vertices, "report": asdict(graph.report)}
        write_manifest(self._url, "graph", self._array_entries, attributes, self._root_attributes)

    def _create_array(self, name: str, *args: Any, **kwargs: Any) -> StoredArray:
        array = StoredArray.create_empty(self._url, name, *args, **kwargs)
        self._array_entries[name] = array.manifest_entry
        return array

    def _set_attributes(self, prefix: str, attributes: dict[str, Any]) -> None:
        if prefix:
            write_group_metadata(f"{self._url}/{prefix.rstrip('/')}", attributes)
        else:
            self._root_attributes = attributes


def is_graph_store(path: Location) -> bool:
    """Return whether `path` is a graph store, or an unfinished store that `open_graph` reports."""
    return get_store_kind(path) in ("graph", UNFINISHED)


def open_graph(path: Location, owner: Any = None) -> Graph:
    """Return the graph in a store, reading only the manifest. Its arrays keep `owner` alive."""
    manifest = read_manifest(url := resolve_location(path), "graph")
    arrays, attributes = open_arrays(url, manifest, owner), manifest["attributes"]

    def open_channel(prefix: str) -> Any:
        if f"{prefix}values" in arrays:
            return StoredDenseMatrix(arrays[f"{prefix}values"])
        if f"{prefix}indptr" not in arrays:
            return None
        has_data = attributes["weighted"] and prefix in CHANNEL_PREFIXES[:2]
        data = arrays[f"{prefix}data"] if has_data else None
        return StoredSparseMatrix(arrays[f"{prefix}indptr"], arrays[f"{prefix}indices"], data)

    report_fields: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in attributes["report"].items()
    }
    return Graph(
        Channels(*map(open_channel, CHANNEL_PREFIXES)),
        report=ReadReport(**report_fields),
        read_ids=arrays["ids"].read if "ids" in arrays else None,
        **{name: attributes[name] for name in _STORED_FIELDS},
    )
