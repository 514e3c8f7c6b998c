"""Readers of vertex features in arrays, tables, files and zarr stores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.validation import check_sparse_matrix
from dgc.io.feature_matrix import Features, ZarrRows
from dgc.io.readers.array_groups import list_variables
from dgc.io.readers.column_buffer import ColumnBuffer
from dgc.io.readers.delimited.number_parsing import MISSING_VALUE_TOKENS
from dgc.io.readers.input_files import is_path
from dgc.io.readers.matrices import parse_ids
from dgc.io.readers.named_arrays import translate_read_errors
from dgc.io.readers.points import Column, parse_numeric_column
from dgc.io.readers.zarr_inputs import is_store
from dgc.storage.paths import get_filesystem, is_remote, make_zarr_store, resolve_location

if TYPE_CHECKING:
    from dgc.io.readers.delimited.small_tables import Table

#: pandas writes its index with an empty header.
_ID_HEADERS = (
    "id",
    "node",
    "vertex",
    "node_id",
    "vertex_id",
    "",
    "unnamed: 0",
    "__index_level_0__",
)
#: A text column is skipped if its cardinality exceeds both this value and half the row count.
_MAX_CATEGORY_COUNT = 100


def read_features(
    data: Any,
    *,
    ids: Any = None,
    names: Sequence[str] | None = None,
    id_column: Column | None = None,
    ignore: Sequence[Column] = (),
    categories: Sequence[Column] = (),
    **text_options: Any,
) -> Features:
    """Read features for `dgc.latent_features` and `dgc.fit_kernel`, which also accept `data`.

    Tables are loaded into memory, and a column of equal-length lists gives one feature per
    element. Zarr arrays and .npy files are read in batches.

    Parameters
    ----------
    data : a NumPy, SciPy, Dask or zarr array with one row per vertex; a pandas or Arrow table,
        or a dict of columns; a text, Parquet, .npy or sparse .npz file; a zarr store of an array,
        of a CSR matrix, or of an AnnData
    ids, names : the row ids and the column names of an array
    id_column : a column name or a 1-based column number. The default is the column named id, node
        or vertex, else the pandas index, else the first column.
    ignore : the columns to exclude
    categories : numeric columns to treat as categorical. Text columns are always categorical.
    text_options : `header`, `skip_rows`, `delimiter`, `decimal` and `encoding`, as in `dgc.load`

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.read_features(np.eye(2), ids=["ann", "bo"], names=["sings", "dances"])
    <Features: 2 rows, 2 columns>
    """
    ignore, categories = ([c] if isinstance(c, Column) else c for c in (ignore, categories))
    if hasattr(data, "to_frame") and not hasattr(type(data), "columns"):
        data = data.to_frame()
    if isinstance(data, Features):
        features = data
    elif _is_table(data):
        from dgc.io.readers.delimited.small_tables import open_table

        data = data.compute() if hasattr(data, "partitions") else data
        reserve_memory = MemoryBudget().reserve_memory
        with open_table(data, lazy=True, reserve_memory=reserve_memory, **text_options) as table:
            features = _convert_table(data, table, ids is None, id_column, ignore, categories)
    elif id_column is not None or len(ignore) or len(categories):
        raise InputError("id_column, ignore and categories apply to tables, but data is an array.")
    else:
        features = _read_store(resolve_location(data)) if is_store(data) else _read_array(data)
    if ids is not None:
        ids = np.ravel(ids)
        if len(ids) != len(features):
            raise InputError(f"There are {len(ids):,} ids for {len(features):,} rows of features.")
        features = replace(features, ids=ids if ids.dtype.kind == "i" else parse_ids(ids.tolist()))
    if names is not None:
        if len(names) != (column_count := len(features.names)):
            raise InputError(f"There are {len(names):,} names for {column_count:,} features.")
        features = replace(features, names=tuple(map(str, names)), has_names=True)
    if len(set(features.names)) < len(features.names):
        duplicate = next(name for name in features.names if features.names.count(name) > 1)
        raise InputError(f"The features have two columns named {duplicate!r}.")
    return features


def _is_table(data: Any) -> bool:
    if is_path(data):
        return not (is_store(data) or str(data).lower().endswith((".npy", ".npz")))
    return isinstance(data, dict) or hasattr(data, "columns") or hasattr(type(data), "read")


def _read_array(data: Any, url: str | None = None) -> Features:
    if is_path(data):
        data = _load_array_file(resolve_location(data))
    if type(data).__module__.startswith("zarr"):
        data = ZarrRows(data, url)
    elif sp.issparse(data):
        check_sparse_matrix(data)
        data = sp.csr_array(data)
    elif hasattr(data, "tocsr"):
        data = sp.csr_array(data.tocsr())
    elif not hasattr(data, "dask"):
        try:
            data = np.asanyarray(data)
        except ValueError:
            raise InputError("The rows of the features are not all equally long.") from None
        data = data[:, None] if data.ndim == 1 else data
    if len(data.shape) != 2 or 0 in data.shape or data.dtype.kind not in "biuf":
        raise InputError(
            "Features are numbers in a nonempty 2-D array with one row per vertex, got shape "
            f"{data.shape} and dtype {data.dtype}."
        )
    return Features(data, tuple(map(str, range(data.shape[1]))), has_names=False)


def _load_array_file(url: str) -> Any:
    with translate_read_errors(url, "a feature matrix"), get_filesystem(url).open(url) as file:
        if url.lower().endswith(".npz"):
            return sp.load_npz(file)
        return np.load(file) if is_remote(url) else np.load(url, mmap_mode="r")


def _read_store(url: str) -> Features:
    import zarr

    def read_index(frame: str) -> list[str] | None:
        if frame not in root:
            return None
        node = root[frame][root[frame].attrs["_index"]]
        return (node if hasattr(node, "shape") else node["values"])[...].tolist()

    with translate_read_errors(url, "a zarr store of features"):
        root: Any = zarr.open(make_zarr_store(url), mode="r")
        if hasattr(root, "shape"):
            return _read_array(root, url)
        node = root.get("X", root)
        encoding_type = "array" if hasattr(node, "shape") else node.attrs.get("encoding-type")
        if encoding_type not in ("array", "csr_matrix", "csc_matrix"):
            raise InputError(
                "The store is not an array, a sparse matrix or an AnnData: its encoding-type "
                f"is {encoding_type!r}."
            )
        # A CSC matrix cannot be read in row batches, so it is loaded into memory.
        matrix = list_variables(node)[""].read() if encoding_type == "csc_matrix" else node
        features = _read_array(matrix, url)
        return read_features(features, ids=read_index("obs"), names=read_index("var"))


def _convert_table(
    data: Any,
    table: Table,
    infer_ids: bool,
    id_column: Column | None,
    ignore: Sequence[Column],
    categories: Sequence[Column],
) -> Features:
    from dgc.io.readers.delimited.multirow_header import check_single_header_row
    from dgc.io.readers.delimited.small_tables import TOTAL_ROW_NOTE

    ids, id_index = None, table.find_named_column(*_ID_HEADERS)
    if id_column is not None:
        id_index = table.find_column(id_column)
    elif id_index is None and infer_ids:
        if hasattr(data, "iloc") and not np.array_equal(data.index, np.arange(len(data))):
            ids = parse_ids(data.index)
        elif is_path(data) or table.delimiter is not None or _has_plausible_id_column(table):
            id_index = 0
    check_single_header_row(table, id_index)
    ids = ids if id_index is None else table.get_ids(id_index)
    side_index = table.find_named_column("side")
    if side_index is not None and set(table.get_strings(side_index).tolist()) != {"0", "1"}:
        side_index = None
    excluded_indices = {id_index, side_index, *map(table.find_column, ignore)}
    categorical_indices = set(map(table.find_column, categories))
    names: list[str] = []
    encoded_names, skipped_names, used_indices, indicators = [], [], [], {}
    numbers = ColumnBuffer(
        len(table), table.column_count - len(excluded_indices - {None}), table.name
    )
    for index in sorted(set(range(table.column_count)) - excluded_indices):
        name = table.header[index] if table.header else str(index + 1)
        if width := _get_list_width(table, index):
            numbers.append_columns(width, _iter_list_rows(table, index, width))
            names += [f"{name}[{element}]" for element in range(width)]
        elif (
            index not in categorical_indices
            and (column := parse_numeric_column(table, index)) is not None
        ):
            numbers.append_columns(1, [column[:, None]])
            names.append(name)
        else:
            values, one_hot = _encode_one_hot(table.get_categories(index))
            if index not in categorical_indices and len(values) > max(
                _MAX_CATEGORY_COUNT, len(table) / 2
            ):
                skipped_names.append(name)
                continue
            indicators[len(names)] = one_hot
            names += [f"{name}={value}" for value in values]
            encoded_names.append(name)
        used_indices.append(index)
    if not used_indices:
        raise InputError(f"There are no columns of features in {table.name}.")
    if body := table.drop_total_row(id_index, numbers.columns.T, requires_label=True):
        del numbers, indicators
        features = _convert_table(data, body, infer_ids, id_column, ignore, categories)
        return replace(features, report=f"{features.report}; {TOTAL_ROW_NOTE}")
    matrix = numbers.to_sparse(indicators) if indicators else numbers.columns.T
    is_second_side = None if side_index is None else table.get_strings(side_index) == "1"
    features = Features(
        matrix, tuple(names), ids, tuple(encoded_names), tuple(skipped_names), is_second_side
    )
    return replace(features, report=table.describe_columns(id_index, "features", used_indices))


def _get_list_width(table: Table, index: int) -> int:
    """Return the length of the first cell if the column has lists of numbers, and otherwise 0."""
    import pyarrow as pa

    column = table.columns[index]
    if not pa.types.is_nested(column.type) or not hasattr(column.type, "value_type"):
        return 0
    value_type = column.type.value_type
    is_numeric = pa.types.is_floating(value_type) or pa.types.is_integer(value_type)
    return len(column[0].as_py() or ()) * is_numeric


def _iter_list_rows(table: Table, index: int, width: int) -> Iterator[np.ndarray]:
    """Yield a list column as consecutive batches of shape (rows, `width`)."""
    column, start = table.columns[index], 0
    for chunk in getattr(column, "chunks", [column]):
        lengths = chunk.value_lengths().fill_null(0).to_numpy()
        if (lengths != width).any():
            cause = f"the list in {table.get_column_name(index)} does not have {width} elements"
            raise table.make_error(start + int((lengths != width).argmax()), cause)
        yield chunk.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
        start += len(chunk)


def _has_plausible_id_column(table: Table) -> bool:
    """Return whether the first of several columns is unique and not floating-point."""
    import pyarrow as pa

    column = table.columns[0]
    is_value = pa.types.is_floating(column.type) or pa.types.is_nested(column.type)
    return table.column_count > 1 and not is_value and len(column.unique()) == len(column)


def _encode_one_hot(cells: np.ndarray) -> tuple[list[str], Any]:
    """Return the distinct values and a CSC indicator matrix. A missing cell gives a zero row."""
    values, codes = np.unique(cells, return_inverse=True)
    is_present = np.array([value.lower() not in MISSING_VALUE_TOKENS for value in values.tolist()])
    rows = np.flatnonzero(is_present[codes])
    coordinates = rows, (np.cumsum(is_present) - 1)[codes[rows]]
    shape = len(cells), int(is_present.sum())
    return values[is_present].tolist(), sp.csc_array((np.ones(len(rows)), coordinates), shape=shape)
