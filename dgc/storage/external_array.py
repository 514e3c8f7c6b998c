"""Matrices backed by a user's zarr or Dask arrays, which are read without conversion to a store."""

import os
from math import prod
from threading import Lock
from typing import Any

import numpy as np

from dgc.errors import InputError, StoreError
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.matrix import Matrix
from dgc.graph.validation import check_indptr, check_sparse_matrix
from dgc.storage.paths import (
    Location,
    has_credentials,
    is_remote,
    make_zarr_store,
    path_exists,
    resolve_location,
)

#: The approximate decoded size of the chunks in one read request to zarr.
_REQUEST_BYTES = 1 << 24


def is_zarr(path: Location) -> bool:
    """Return whether `path` contains a zarr array or group, of format 2 or 3."""
    url = resolve_location(path)
    return any(path_exists(f"{url}/{name}") for name in ("zarr.json", ".zarray", ".zgroup"))


def open_zarr(path: Location) -> Any:
    import zarr

    if not is_zarr(url := resolve_location(path)):
        raise StoreError(
            f"This process cannot find a zarr array at {url}. On a cluster, an array must be on a "
            "disk that all workers share, or at a URL."
        )
    try:
        return zarr.open(make_zarr_store(url), mode="r")
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{url} is corrupt: {error}") from error


class ExternalArray:
    """A zarr or Dask array. A stored array is pickled as its URL, without credentials."""

    def __init__(self, array: Any) -> None:
        self._array, self.url = array, _get_zarr_url(array)
        self.shape, self.dtype = array.shape, np.dtype(array.dtype)
        self._is_dask = hasattr(array, "__dask_graph__")
        self.chunks = array.chunksize if self._is_dask else array.chunks
        #: Whether only this process can read the array.
        self.resident = _has_futures(array) if self._is_dask else self.url is None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({"_array": None} if self.url else {})

    def read(self, *selection: slice | np.ndarray) -> np.ndarray:
        """Return an orthogonal selection, with a slice or ascending indices for each axis."""
        if self._is_dask:
            array = self._array
            for axis, indices in enumerate(selection):
                array = array[(slice(None),) * axis + (indices,)]
            values = array.compute(scheduler=None if self.resident else "synchronous")
            return values.todense() if hasattr(values, "todense") else values
        if self._array is None:
            self._array = open_zarr(str(self.url))
        if (shape := self._array.shape) != self.shape:
            raise StoreError(f"{self.url} changed shape from {self.shape} to {shape}. Reopen it.")
        try:
            return self._array.oindex[selection]
        except (ValueError, RuntimeError) as error:
            raise StoreError(f"{self.url} is corrupt: {error}") from error


class ExternalDenseMatrix(Matrix):
    """A two-dimensional array or its transpose, decoded in row batches that adjacent slabs share.

    If `row_lengths` gives the number of nonzeros in each row, rows are returned in sparse form.
    """

    def __init__(
        self,
        array: ExternalArray,
        max_batch_bytes: int,
        transposed: bool = False,
        row_lengths: np.ndarray | None = None,
        weighted: bool = True,
    ) -> None:
        self._array, self._transposed = array, transposed
        self._row_lengths, self._weighted = row_lengths, weighted
        self.dense, self.resident = row_lengths is None, array.resident
        self.row_count, self.n = array.shape[:: -1 if transposed else 1]
        self._chunks = array.chunks[:: -1 if transposed else 1]
        self._chunk_bytes = prod(array.chunks) * array.dtype.itemsize
        row_bytes = self.n * array.dtype.itemsize
        max_batch_size = max(1, max_batch_bytes // row_bytes)
        #: The number of times that one pass decodes each chunk.
        self.decodes_per_chunk = -(-min(self._chunks[0], self.row_count) // max_batch_size)
        batch_size = -(-self._chunks[0] // self.decodes_per_chunk)
        batch_size *= max(1, min(max_batch_bytes, _REQUEST_BYTES // 4) // (batch_size * row_bytes))
        self._batch_size = batch_size
        self.read_buffer_bytes = 3 * (
            batch_size * row_bytes + max(_REQUEST_BYTES, self._chunk_bytes)
        )
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_batch_cache": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._batch_cache: dict[int, np.ndarray] = {}
        self._lock = Lock()

    def read_dense_rows(self, start: int, stop: int) -> np.ndarray:
        values = np.empty((stop - start, self.n))
        for offset in range(start - start % self._batch_size, stop, self._batch_size):
            batch = self._read_batch(offset)[max(start - offset, 0) : stop - offset]
            values[max(offset - start, 0) :][: len(batch)] = batch
        return values

    def read_rows(self, start: int, stop: int) -> CsrRows:
        if self.dense:
            return CsrRows.from_dense(self.read_dense_rows(start, stop))
        # A slab of sparse rows may not fit in memory in dense form.
        batch_size = max(1, _REQUEST_BYTES // 8 // self.n)
        spans = [(row, min(row + batch_size, stop)) for row in range(start, stop, batch_size)] or [
            (0, 0)
        ]
        batches = [self._drop_zeros(self.read_dense_rows(*span)) for span in spans]
        _, indices, data = map(np.concatenate, zip(*batches, strict=True))
        indptr = self.read_offsets()[start : stop + 1]
        return CsrRows(indptr - indptr[0], indices, data)

    def read_offsets(self) -> np.ndarray:
        lengths = np.full(self.row_count, self.n) if self.dense else self._row_lengths
        return np.r_[0, np.cumsum(lengths, dtype=np.int64)]  # type: ignore[arg-type]

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        values = self._read_selection(rows, np.arange(self.n) if columns is None else columns)
        return CsrRows.from_dense(values) if self.dense else self._drop_zeros(values)

    def _drop_zeros(self, values: np.ndarray) -> CsrRows:
        rows, columns = np.nonzero(values)
        indptr = np.searchsorted(rows, np.arange(len(values) + 1))
        data = values[rows, columns].astype(np.float64) if self._weighted else NO_DATA
        return CsrRows(indptr, columns.astype(np.int32), data)

    def _read_batch(self, start: int) -> np.ndarray:
        """Return the row batch at `start`, through a FIFO cache of two batches."""
        with self._lock:
            if start not in self._batch_cache:
                if len(self._batch_cache) > 1:
                    del self._batch_cache[next(iter(self._batch_cache))]
                rows = slice(start, start + self._batch_size)
                self._batch_cache[start] = self._read_selection(rows, slice(0, self.n))
            return self._batch_cache[start]

    def _read_selection(self, rows: Any, columns: Any) -> np.ndarray:
        row_count, indices = len(np.arange(self.row_count)[rows]), np.arange(self.n)[columns]
        values = np.empty((row_count, len(indices)), self._array.dtype)
        request_width = max(1, _REQUEST_BYTES // self._chunk_bytes) * self._chunks[1]
        for offset in range(0, self.n if row_count else 0, request_width):
            start, stop = np.searchsorted(indices, [offset, offset + request_width])
            request = (
                slice(offset, offset + request_width)
                if isinstance(columns, slice)
                else indices[start:stop]
            )
            if start < stop and self._transposed:
                values[:, start:stop] = self._array.read(request, rows).T
            elif start < stop:
                values[:, start:stop] = self._array.read(rows, request)
        return values


class ExternalSparseMatrix(Matrix):
    """A CSR matrix, or the transpose of a CSC matrix, in a zarr group with anndata's layout."""

    def __init__(self, group: Any) -> None:
        encoding, shape = group.attrs.get("encoding-type"), group.attrs.get("shape", ())
        names = ("indptr", "indices", "data")
        if encoding not in ("csr_matrix", "csc_matrix") or len(shape) != 2:
            raise InputError(f"{_get_zarr_url(group) or 'The zarr group'} is not a sparse matrix.")
        if any(getattr(group.get(name), "ndim", 0) != 1 for name in names):
            raise InputError(f"The sparse matrix is corrupt: {names} must be 1-D arrays.")
        self._indptr, self._indices, self._data = (ExternalArray(group[name]) for name in names)
        self.is_csc = encoding == "csc_matrix"
        self.shape, self.dtype = tuple(map(int, shape)), self._data.dtype
        self.row_count, self.n = self.shape[:: -1 if self.is_csc else 1]
        self.resident, self.weighted, self.url = self._data.resident, True, self._data.url
        chunk_bytes = max(
            array.chunks[0] * array.dtype.itemsize for array in (self._indices, self._data)
        )
        self.read_buffer_bytes = 4 * chunk_bytes + 4 * _REQUEST_BYTES

    def read_offsets(self) -> np.ndarray:
        check_indptr(indptr := self._indptr.read(slice(None)), self.row_count)
        entry_count = min(self._indices.shape[0], self._data.shape[0])
        if indptr.dtype.kind not in "iu" or indptr[-1] > entry_count:
            raise InputError(
                "The sparse matrix is corrupt: indptr must have an integer dtype and end at or "
                f"below the entry count {entry_count:,}, got {indptr.dtype} ending at {indptr[-1]}."
            )
        return indptr.astype(np.int64)

    def to_scipy(self, start: int, stop: int) -> Any:
        """Return rows `start` to `stop`, validated on each read since the arrays are mutable."""
        from scipy.sparse import csr_array

        indptr = self._indptr.read(slice(start, stop + 1)).astype(np.int64)
        entries = slice(indptr[0], indptr[-1])
        indices = self._indices.read(entries).astype(np.int64, casting="same_kind")
        matrix = csr_array((stop - start, self.n))
        matrix.indptr, matrix.indices = indptr - indptr[0], indices
        matrix.data = self._data.read(entries) if self.weighted else np.ones(len(indices), bool)
        check_sparse_matrix(matrix)
        return matrix

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return CsrRows.from_scipy(self.to_scipy(start, stop), self.weighted)


def _get_zarr_url(node: Any) -> str | None:
    """Return the URL at which other processes can open a zarr array or group, if there is one."""
    store: Any = getattr(node, "store", None)
    if root := getattr(store, "root", None):
        return resolve_location(os.path.join(root, node.path))
    if filesystem := getattr(store, "fs", None):
        url = filesystem.unstrip_protocol(f"{store.path}/{node.path}".rstrip("/"))
        is_private = url.startswith(("memory:", "zip:", "reference:")) or has_credentials(url)
        return resolve_location(url) if is_remote(url) and not is_private else None
    return None


def _has_futures(array: Any) -> bool:
    layers = array.__dask_graph__().layers.values()
    tasks = (task for layer in layers if layer.is_materialized() for task in layer.values())
    return any(type(task).__name__ == "Future" for task in tasks)
