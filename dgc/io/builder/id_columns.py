"""Arrow columns for ids that are not usable as array indices: strings and sparse integers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.graph.edge_source import IdColumn
from dgc.io.builder.kernels.string_interning import hash_strings, intern_strings
from dgc.io.builder.spills import SpillStore

if TYPE_CHECKING:
    import pyarrow as pa


def to_arrow(ids: IdColumn, as_strings: bool) -> pa.Array:
    """Return `ids` as an Arrow array of large strings if `as_strings`, else of int64."""
    if isinstance(ids, np.ndarray):
        ids = _wrap_buffers("int64", len(ids), np.ascontiguousarray(ids, np.int64))
    return ids.cast("large_string") if as_strings else ids


def to_numpy(ids: pa.Array) -> np.ndarray:
    if ids.type != "large_string":
        return _view_buffer(ids, np.int64).copy()
    values, step = np.empty(len(ids), np.dtypes.StringDType()), 1 << 16
    for start in range(0, len(ids), step):
        values[start : start + step] = ids[start : start + step].to_pylist()
    return values


def concatenate_ids(columns: list[pa.Array]) -> pa.Array:
    import pyarrow as pa

    return columns[0] if len(columns) == 1 else pa.concat_arrays(columns)


def factorize_ids(ids: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the unique ids, and the int32 index of each id among them."""
    if ids.type != "large_string":
        dictionary_array = ids.dictionary_encode()
        return dictionary_array.dictionary, _view_buffer(dictionary_array.indices, np.int32)
    # For strings, Arrow's dictionary_encode takes several times the time and memory.
    slots = np.zeros(1 << (3 * len(ids) // 2).bit_length(), np.int32)
    codes, first_indices = np.empty(len(ids), np.int32), np.empty(len(ids), np.int64)
    unique_count = intern_strings(
        *_get_string_buffers(ids), hash_ids(ids), slots, codes, first_indices
    )
    return take_ids(ids, first_indices[:unique_count]), codes


def take_ids(ids: pa.Array, indices: np.ndarray) -> pa.Array:
    return ids.take(to_arrow(indices, as_strings=False))


def argsort_ids(ids: pa.Array) -> np.ndarray:
    import pyarrow.compute as pc

    return _view_buffer(pc.array_sort_indices(ids), np.int64)


def hash_ids(ids: pa.Array) -> np.ndarray:
    """Return a uint32 hash of each id."""
    if ids.type != "large_string":
        products = _view_buffer(ids, np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return (products >> np.uint64(32)).astype(np.uint32)
    hashes = np.empty(len(ids), np.uint32)
    hash_strings(*_get_string_buffers(ids), hashes)
    return hashes


def write_ids(spills: SpillStore, name: str, ids: pa.Array) -> None:
    if ids.type == "large_string":
        offsets, text = _get_string_buffers(ids)
        spills.write(f"{name}.offsets", offsets)
        spills.write(name, text)
    else:
        spills.write(name, _view_buffer(ids, np.int64))


def read_ids(
    spills: SpillStore, name: str, as_strings: bool, start: int = 0, stop: int | None = None
) -> pa.Array:
    if not as_strings:
        return to_arrow(spills.read(name, start, stop), as_strings)
    offsets = spills.read(f"{name}.offsets", start, None if stop is None else stop + 1)
    text = spills.read(name, int(offsets[0]), int(offsets[-1]))
    return _wrap_buffers("large_string", len(offsets) - 1, offsets - offsets[0], text)


# Arrow's conversions to and from NumPy import pandas, which takes longer than a small job.
def _wrap_buffers(type_name: str, length: int, *buffers: np.ndarray) -> pa.Array:
    import pyarrow as pa

    arrow_type = pa.type_for_alias(type_name)
    return pa.Array.from_buffers(arrow_type, length, [None, *map(pa.py_buffer, buffers)])


def _view_buffer(array: pa.Array, dtype: Any, extra_count: int = 0) -> np.ndarray:
    if not len(array):
        return np.zeros(extra_count, dtype)
    element_count = array.offset + len(array) + extra_count
    return np.frombuffer(array.buffers()[1], dtype, element_count)[array.offset :]


def _get_string_buffers(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and bytes, always read-only so that kernels compile for one signature."""
    offsets = _view_buffer(ids, np.int64, extra_count=1)
    text = np.frombuffer(ids.buffers()[2] or b"", np.uint8, offsets[-1])
    offsets.flags.writeable = text.flags.writeable = False
    return offsets, text
