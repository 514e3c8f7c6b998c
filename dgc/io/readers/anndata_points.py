"""Readers of the points in an AnnData object or an .h5ad file: an embedding, or else X."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.io.readers.input_files import is_path, resolve_files
from dgc.io.readers.matrices import parse_ids
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.points import ColumnSelection, PointSource, open_points

_FILE_SUFFIX = re.compile(r"\.h5ad(\.\w+)?$", re.I)


def is_anndata(data: Any) -> bool:
    if is_path(data):
        return bool(_FILE_SUFFIX.search(str(data)))
    return hasattr(data, "obsm") and hasattr(data, "obs_names")


def open_anndata_points(data: Any, selection: ColumnSelection, options: ReadOptions) -> PointSource:
    """Return the rows of `options.variable`, by default X_pca or else X, named by `obs_names`."""
    key, matrix, ids = _read_file(data, options) if is_path(data) else _read_object(data, options)
    source = open_points(matrix, selection)
    notes = [f"coordinates from {key}", *source.notes]
    if ids is None:
        notes.append("the ids are row indices, as obs_names are missing or not unique")
    return source._replace(ids=ids, notes=tuple(notes))


def _read_object(data: Any, options: ReadOptions) -> tuple[str, Any, np.ndarray]:
    if len(set(data.obs_names)) < len(data.obs_names):
        raise InputError("obs_names must be unique. Call obs_names_make_unique() first.")
    keys = [*["X"] * (data.X is not None), *(f"obsm/{key}" for key in data.obsm)]
    key = _select_key(keys, options.variable, "The AnnData object")
    matrix = data.X if key == "X" else data.obsm[key.removeprefix("obsm/")]
    if hasattr(matrix, "to_memory"):  # A sparse matrix of an AnnData in backed mode.
        matrix = matrix.to_memory()
    return key, matrix, parse_ids(data.obs_names)


def _read_file(path: Any, options: ReadOptions) -> tuple[str, Any, np.ndarray | None]:
    from dgc.io.readers.array_files import open_hdf5
    from dgc.io.readers.named_arrays import read_vertex_ids

    with resolve_files([path]) as files:
        if len(files) > 1:
            raise InputError(f"{path} matches {len(files)} files, but points must be in one file.")
        name = files[0].name
        with open_hdf5(files[0], options) as variables:
            keys = (key for key, variable in variables.items() if len(variable.shape) == 2)
            key = _select_key(keys, options.variable, name)
            shape, required_bytes, read_matrix, _ = variables[key]
            options.reserve_bytes(f"{key} of {name}", required_bytes)
            return key, read_matrix(), read_vertex_ids(variables, shape[0], options, name)[1]


def _select_key(keys: Iterable[str], variable: str | None, name: str) -> str:
    """Return the key of `variable`, or of the default matrix, among X and the keys in obsm."""
    available_keys = [key for key in keys if key == "X" or key.startswith("obsm/")]
    for key in ("obsm/X_pca", "X") if variable is None else (variable, f"obsm/{variable}"):
        if key in available_keys:
            return key
    raise InputError(
        f"{name} has no matrix {variable or 'X'!r}. Set --variable to one of {available_keys}."
    )
