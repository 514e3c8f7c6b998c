"""Zarr inputs: dgc's graph stores, and external zarr arrays and AnnData stores."""

import os
import re
from typing import Any, NamedTuple

import numpy as np

from dgc.io.readers import named_arrays
from dgc.io.readers.array_groups import list_variables
from dgc.io.readers.arrays import read_array
from dgc.io.readers.input_files import is_path
from dgc.io.readers.matrices import GraphOrEdges, apply_options
from dgc.io.readers.options import ReadOptions
from dgc.storage.array_group import get_store_kind
from dgc.storage.external_array import is_zarr, open_zarr
from dgc.storage.graph_store import open_graph
from dgc.storage.paths import has_credentials


class ChunkedArray(NamedTuple):
    """An external zarr array, Dask array or sparse zarr group that is read out of core."""

    array: Any
    ids: np.ndarray | None = None
    format_name: str | None = None
    notes: tuple[str, ...] = ()


type ReadResult = GraphOrEdges | ChunkedArray


def is_store(path: Any) -> bool:
    if not is_path(path):
        return False
    location = os.fspath(path)
    if "://" not in location and not os.path.isdir(os.path.expanduser(location)):
        return False
    # Probing a web server or a signed URL for a store's keys only causes errors.
    if re.match(r"https?://(?!.*\.zarr)", location) or has_credentials(location):
        return False
    with named_arrays.translate_read_errors(location, "a file or a store"):
        return get_store_kind(location) is not None or is_zarr(location)


def read_store(path: Any, options: ReadOptions) -> ReadResult:
    if get_store_kind(path) is not None:
        return apply_options(open_graph(path), options)
    with named_arrays.translate_read_errors(str(path), "a zarr store"):
        return read_zarr(open_zarr(path), options, str(path))


def read_zarr(node: Any, options: ReadOptions, name: str) -> ReadResult:
    """Return a zarr array, or the adjacency matrix in a zarr group with its vertex ids."""
    # These options transform the array, which must then be loaded into memory.
    requires_loading = options.missing or options.format == "edges"
    if hasattr(node, "shape"):
        if not requires_loading:
            return ChunkedArray(node)
        options.reserve_bytes(f"{name} with these options", 3 * node.nbytes)
        return read_array(node[...], options, "zarr array")
    variables = list_variables(node)
    format_name = "AnnData" if "obs_names" in variables else "zarr group"
    if requires_loading:
        return named_arrays.read_variables(variables, options, name, format_name)
    key = named_arrays.select_variable(variables, options.variable, name)
    row_count, column_count = variables[key].shape
    is_one_mode = row_count == column_count and not options.bipartite
    id_key, ids = "", None
    if is_one_mode:
        id_key, ids = named_arrays.read_vertex_ids(variables, row_count, options, name)
    if not key:
        return ChunkedArray(node)
    notes = named_arrays.make_variable_note(variables, key, id_key)
    return ChunkedArray(node[key], ids, f"{format_name}, variable {key}", notes)
