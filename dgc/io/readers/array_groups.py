"""Matrices in a zarr or HDF5 group, in the AnnData and MATLAB layouts."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dgc.io.readers.variables import Variable, make_compressed_matrix

#: The maximum nesting depth of a matrix, as in `layers/counts` or `Problem/A`.
_MAX_DEPTH = 2


def list_variables(root: Any) -> dict[str, Variable]:
    """Return the arrays under `root` by path, and the AnnData row index as `obs_names`."""
    variables = dict(_iter_variables(root, "", _MAX_DEPTH))
    obs = _get_children(root).get("obs")
    if obs is not None and "_index" in obs.attrs:
        index = _get_children(obs).get(obs.attrs["_index"])
        # A nullable string array is a group of values and a mask.
        index = index if hasattr(index, "shape") else _get_children(index)["values"]
        variables["obs_names"] = _make_dense_variable(index)
    return variables


def _iter_variables(group: Any, path: str, depth: int) -> Iterator[tuple[str, Variable]]:
    children = _get_children(group)
    encoding_type = str(group.attrs.get("encoding-type", ""))
    if encoding_type in ("csr_matrix", "csc_matrix"):
        arrays = [children[key] for key in ("data", "indices", "indptr")]
        yield path, _make_sparse_variable(encoding_type[:3], arrays, group.attrs["shape"])
    elif "MATLAB_sparse" in group.attrs:
        shape = group.attrs["MATLAB_sparse"], len(children["jc"]) - 1
        empty_array = np.empty(0, np.int64)
        arrays = [
            children.get("data", empty_array),
            children.get("ir", empty_array),
            children["jc"],
        ]
        yield path.replace("/", "."), _make_sparse_variable("csc", arrays, shape)
    elif depth and encoding_type != "dataframe":
        for key, node in children.items():
            child_path = f"{path}/{key}".lstrip("/")
            if hasattr(node, "shape"):
                yield child_path, _make_dense_variable(node)
            elif not key.startswith("#"):
                yield from _iter_variables(node, child_path, depth - 1)


def _get_children(group: Any) -> dict[str, Any]:
    """Return the members of `group`, except HDF5 members that may refer to other files."""
    if hasattr(group, "members"):
        return dict(sorted(group.members(), key=lambda member: member[0]))
    keys = [key for key in group if type(group.get(key, getlink=True)).__name__ == "HardLink"]
    return {key: node for key in keys if not _has_external_data(node := group[key])}


def _has_external_data(node: Any) -> bool:
    return bool(getattr(node, "external", None) or getattr(node, "is_virtual", False))


def _estimate_bytes(array: Any) -> int:
    return math.prod(array.shape) * max(array.dtype.itemsize, 8)


def _make_dense_variable(array: Any) -> Variable:
    matlab_class = array.attrs.get("MATLAB_class")
    is_numeric = array.dtype.kind in "biuf"
    if matlab_class in (b"char", b"cell"):
        shape = array.shape[::-1] if matlab_class == b"cell" else array.shape[-1:]
        return Variable(shape, 50 * _estimate_bytes(array), partial(_read_strings, array), False)
    if matlab_class:  # MATLAB stores arrays in column-major order.
        return Variable(array.shape[::-1], _estimate_bytes(array), lambda: array[...].T, is_numeric)
    return Variable(array.shape, _estimate_bytes(array), lambda: array[...], is_numeric)


def _read_strings(array: Any) -> list[str]:
    """Return the rows of a MATLAB char matrix, or the elements of a cell array, as strings."""
    if array.attrs.get("MATLAB_class") == b"char":
        return [row.astype("<u2").tobytes().decode("utf-16-le") for row in array[...].T]
    cells = (array.file[reference] for reference in array[...].T.flat)
    return list(map(_read_cell, cells))


def _read_cell(cell: Any) -> str:
    """Return the string or number in a cell as text, or "" for any other content."""
    if not hasattr(cell, "shape") or _has_external_data(cell) or "MATLAB_empty" in cell.attrs:
        return ""
    if cell.attrs.get("MATLAB_class") == b"char":
        return "".join(_read_strings(cell))
    is_number = cell.size == 1 and cell.dtype.kind in "iuf"
    return str(cell[...].item()).removesuffix(".0") if is_number else ""


def _make_sparse_variable(layout: str, arrays: list[Any], shape: Any) -> Variable:
    def read_sparse_matrix() -> Any:
        data, indices, indptr = (array[...] for array in arrays)
        return make_compressed_matrix(layout, data, indices, indptr, shape)

    return Variable(
        tuple(map(int, shape)), 2 * sum(map(_estimate_bytes, arrays)), read_sparse_matrix
    )
