"""Stores of named arrays and attributes, such as summaries."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dgc.errors import StoreError
from dgc.storage.atomic_write import write_store_atomically
from dgc.storage.chunked_array import StoredArray, open_arrays
from dgc.storage.manifest import UNFINISHED, peek_manifest, read_manifest, write_manifest
from dgc.storage.paths import Location, resolve_location


class ArrayGroup(NamedTuple):
    """An open store. Its arrays are read on demand."""

    arrays: dict[str, StoredArray]
    attributes: dict[str, Any]
    version: int


def write_group(
    path: Location,
    kind: str,
    arrays: Mapping[str, np.ndarray],
    attributes: dict[str, Any],
    *,
    force: bool = False,
) -> None:
    """Atomically write a store of numeric or string arrays and JSON-serializable attributes."""
    with write_store_atomically(path, force=force) as staging_url:
        entries = {name: write_array(staging_url, name, values) for name, values in arrays.items()}
        write_manifest(staging_url, kind, entries, attributes)


def write_array(store: str, name: str, values: np.ndarray) -> dict[str, Any]:
    """Write an array of one or more dimensions, and return its manifest entry."""
    array = StoredArray.create_empty(store, name, values.shape, values.dtype)
    array.write(0, values)
    return array.manifest_entry


def read_group(path: Location, kind: str) -> ArrayGroup:
    """Open a store, or raise `StoreError` if `path` is not a complete store of `kind`."""
    manifest = read_manifest(url := resolve_location(path), kind)
    return ArrayGroup(open_arrays(url, manifest), manifest["attributes"], manifest["version"])


def get_store_kind(path: Location) -> str | None:
    """Return the kind of a dgc store, such as "graph" or "summary", or None for any other path."""
    return (peek_manifest(resolve_location(path)) or {}).get("kind")


def get_input_kind(path: Location) -> str | None:
    """Return `get_store_kind(path)`, or None if `path` is not a valid store location."""
    try:
        return get_store_kind(path)
    except OSError:  # The input may be a file, a glob or any URL. Its reader reports any error.
        return None


def check_store_replaceable(path: Location, kind: str) -> None:
    """Raise `StoreError` if `path` holds a complete store of a kind other than `kind`."""
    if (existing_kind := get_store_kind(path)) not in (None, kind, UNFINISHED):
        raise StoreError(
            f"{path} holds a {existing_kind} store, which a {kind} store cannot replace. "
            "Choose another path."
        )
