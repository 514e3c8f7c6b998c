"""A dense or sparse matrix of vertex features, read in batches of rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgc.errors import InputError
from dgc.graph.id_lookup import AMBIGUOUS_ID, find_ids, resolve_ids
from dgc.io.readers.named_arrays import translate_read_errors
from dgc.io.readers.variables import make_compressed_matrix
from dgc.storage.paths import make_zarr_store

#: Rows of float64, as an `ndarray` or a `csr_array`.
type RowBatch = Any
#: The target number of stored entries in a batch.
BATCH_ENTRIES = 1 << 21


class ZarrRows:
    """The rows of a zarr array or CSR group. If `url` is set, any worker can reopen it."""

    def __init__(self, node: Any, url: str | None = None) -> None:
        self.url, self._path, self._node = url, node.path, node
        self.is_sparse = not hasattr(node, "shape")
        self.shape = tuple(map(int, node.attrs["shape"] if self.is_sparse else node.shape))
        values = node["data"] if self.is_sparse else node
        self.dtype, self.size = values.dtype, values.size

    @cached_property
    def _node(self) -> Any:
        import zarr

        return zarr.open(make_zarr_store(str(self.url)), mode="r", path=self._path)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_node"}

    def __getitem__(self, rows: slice) -> RowBatch:
        with translate_read_errors(self.url or "the features", "a zarr store"):
            if not self.is_sparse:
                return self._node[rows]
            indptr = self._node["indptr"][rows.start : rows.stop + 1]
            data, indices = (self._node[key][indptr[0] : indptr[-1]] for key in ("data", "indices"))
            shape = len(indptr) - 1, self.shape[1]
            return make_compressed_matrix("csr", data, indices, indptr - indptr[0], shape)


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """A matrix of vertex features, as returned by `dgc.read_features`. NaN is a missing value.

    Attributes
    ----------
    ids : the id of each row, or None if the rows are in the graph's vertex order
    names : the column names. A categorical column is one-hot encoded, as `name=value` columns.
    categories : the input columns that were read as categorical
    skipped : the text columns that were omitted because nearly all their values are unique
    report : for a table, the columns that were used as ids and as features, and the others

    Examples
    --------
    >>> import dgc
    >>> dgc.read_features({"id": [7, 9], "age": [30, 40], "town": ["Ayr", "Ely"]}).names
    ('age', 'town=Ayr', 'town=Ely')
    """

    values: Any
    names: tuple[str, ...]
    ids: np.ndarray | None = None
    categories: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    #: A mask of the rows on the second side of a two-mode graph, if the table has a side column.
    is_second_side: np.ndarray | None = None
    #: False if `names` are generated from the column numbers.
    has_names: bool = True
    #: A sparse matrix that maps the columns of `values` to those of `names`, if they differ.
    column_mapping: Any = None
    report: str = ""

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def portable(self) -> bool:
        """Whether workers can read the rows directly from storage."""
        return isinstance(self.values, ZarrRows) and self.values.url is not None

    @property
    def in_memory(self) -> bool:
        return isinstance(self.values, np.ndarray) or sp.issparse(self.values)

    @property
    def width(self) -> float:
        """The mean number of stored entries per row."""
        return self.values.size / len(self)

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        step = max(1, BATCH_ENTRIES * len(self) // max(self.values.size, len(self)))
        return [(start, min(start + step, len(self))) for start in range(0, len(self), step)]

    def read_rows(self, start: int, stop: int) -> RowBatch:
        return self._convert_batch(self.values[start:stop], np.arange(start, stop))

    def take(self, rows: np.ndarray) -> RowBatch:
        """Return the `rows` (ascending, not empty), reading only the batches that contain them."""
        batches = []
        for group in self.group_by_span(rows):
            if self.in_memory:
                batch = self._convert_batch(self.values[group], group)
            else:
                batch = self.read_rows(group[0], group[-1] + 1)[group - group[0]]
            is_low_density = not sp.issparse(batch) and 3 * np.count_nonzero(batch) < batch.size
            batches.append(sp.csr_array(batch) if is_low_density else batch)
        return stack_batches(batches)

    def group_by_span(self, rows: np.ndarray) -> list[np.ndarray]:
        groups = np.split(rows, np.searchsorted(rows, [start for start, _ in self.spans]))
        return [group for group in groups if len(group)]

    def identified(self, ids: np.ndarray) -> Features:
        """Return the features with row ids, which default to the graph's `ids` in order."""
        if self.ids is not None:
            return self
        if len(self) == len(ids):
            return replace(self, ids=ids)
        if ids.dtype.kind == "i" and np.array_equal(ids, np.arange(len(ids))):
            return replace(self, ids=np.arange(len(self)))
        raise InputError(
            f"The features have {len(self):,} rows and no ids, but the graph has {len(ids):,} "
            "vertices. Give each row an id, with dgc.read_features(ids=...) or a column named id."
        )

    def rows_of(self, ids: np.ndarray, n_left: int | None = None) -> np.ndarray:
        """Return the row of each vertex of a graph, or raise an error that names missing ids."""
        if (row_ids := np.asarray(self.identified(ids).ids)) is ids:
            return np.arange(len(ids))
        if n_left is None or self.is_second_side is None:
            rows = _find_rows(row_ids, ids)
            if n_left is not None and np.bincount(rows).max() > 1:
                raise InputError(
                    "The graph's two sides share ids, so the features need a column named side, "
                    "with 0 for the first side and 1 for the second."
                )
            return rows
        side_rows = np.flatnonzero(~self.is_second_side), np.flatnonzero(self.is_second_side)
        sides = zip(side_rows, np.split(ids, [n_left]), strict=True)
        return np.concatenate([rows[_find_rows(row_ids[rows], query)] for rows, query in sides])

    def rows_with(self, ids: np.ndarray) -> np.ndarray:
        """Return the row index of each of `ids`."""
        return _find_rows(np.asarray(self.ids), ids)

    def arranged(self, names: tuple[str, ...]) -> Features:
        """Return the columns with these `names`. A category that no row has is a zero column."""
        if names == self.names or (not self.has_names and len(names) == len(self.names)):
            return self
        if not self.has_names:
            raise InputError(f"The features have {len(self.names):,} columns, not {len(names):,}.")
        index_by_name = {name: index for index, name in enumerate(self.names)}
        for name in names:
            if name not in index_by_name and not name.startswith(
                tuple(f"{c}=" for c in self.categories)
            ):
                raise InputError(f"The features have no column {name!r}.")
        pairs = [
            (index_by_name[name], index)
            for index, name in enumerate(names)
            if name in index_by_name
        ]
        entries = np.ones(len(pairs)), tuple(np.array(pairs, np.int64).reshape(-1, 2).T)
        mapping = sp.csr_array(entries, shape=(len(self.names), len(names)))
        mapping = mapping if self.column_mapping is None else self.column_mapping @ mapping
        return replace(self, names=names, column_mapping=mapping)

    def _convert_batch(self, batch: Any, rows: np.ndarray) -> RowBatch:
        """Return a validated float64 copy of `batch`, which callers may modify."""
        if sp.issparse(batch):
            batch = sp.csr_array(batch).astype(np.float64)
            batch.sum_duplicates()
        elif type(batch) is np.ndarray:
            batch = batch.astype(np.float64, order="C")
        else:
            batch = np.asarray(np.ma.filled(batch.astype(np.float64), np.nan), order="C")
        batch = batch if self.column_mapping is None else batch @ self.column_mapping
        if np.isinf(get_stored_values(batch)).any():
            row, column = (int(indices[0]) for indices in (abs(batch) == np.inf).nonzero())
            raise InputError(
                f"The feature {self.names[column]!r} is infinite in row {rows[row]} (counting from "
                "0). Use NaN for a missing value."
            )
        return batch

    def __repr__(self) -> str:
        return f"<Features: {len(self):,} rows, {len(self.names):,} columns>"


def get_stored_values(batch: RowBatch) -> np.ndarray:
    return batch.data if sp.issparse(batch) else batch


def impute_missing_values(batch: RowBatch, means: np.ndarray) -> RowBatch:
    """Replace each NaN in `batch` by its column's mean, in place."""
    values = get_stored_values(batch)
    if (is_missing := np.isnan(values)).any():
        np.copyto(values, means[batch.indices] if sp.issparse(batch) else means, where=is_missing)
    return batch


def stack_batches(batches: list[RowBatch]) -> RowBatch:
    if len(batches) == 1:
        return batches[0]
    if not any(map(sp.issparse, batches)):
        return np.vstack(batches)
    return sp.vstack([sp.csr_array(batch) for batch in batches], "csr")


def _find_rows(row_ids: np.ndarray, query_ids: np.ndarray) -> np.ndarray:
    rows = find_ids(row_ids, query_ids)
    if duplicates := query_ids[rows == AMBIGUOUS_ID][:1].tolist():
        raise InputError(f"The id {duplicates[0]!r} has several rows of features.")
    return rows if (rows >= 0).all() else resolve_ids(row_ids, query_ids, "the features")
