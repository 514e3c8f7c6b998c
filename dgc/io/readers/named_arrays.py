"""Selection of the adjacency matrix and the vertex ids in a container of named arrays."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dgc.errors import DgcError, InputError
from dgc.graph.validation import check_sparse_matrix
from dgc.io.readers.arrays import read_array
from dgc.io.readers.matrices import GraphOrEdges, add_notes, parse_ids
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note
from dgc.io.readers.variables import Variable

_MATLAB_KEYS = ("network", "w")
_ADJACENCY_KEYS = ("obsp/connectivities", "a", "adj", "adjacency", "adj_matrix", *_MATLAB_KEYS)
_EDGE_LIST_KEYS = ("edge_index", "edges")
_ID_KEYS = ("obs_names", "node_names", "names", "ids")


@contextmanager
def translate_read_errors(name: str, format_description: str) -> Iterator[None]:
    """Convert a binary reader's exceptions, of any type, to an InputError that includes `name`."""
    try:
        yield
    except InputError as error:
        cause = error.message
        raise InputError(cause if name in cause else f"{name}: {cause}") from None
    except DgcError:
        raise
    except Exception as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"Cannot read {name} as {format_description}: {cause}.") from None


def select_variable(variables: Mapping[str, Variable], requested: str | None, name: str) -> str:
    """Return the matrix's key: `requested`, else a conventional key, else the only candidate."""
    shapes = {k: v.shape for k, v in variables.items() if v.is_numeric and len(v.shape) == 2}
    listing = ", ".join(f"{key} ({shape[0]} x {shape[1]})" for key, shape in shapes.items())
    if requested is not None:
        for key in (requested, f"obsp/{requested}"):
            if key in shapes:
                return key
        raise InputError(f"{name} has no matrix {requested!r}. Available: {listing or 'none'}.")
    if "Problem.A" in shapes:  # SuiteSparse's matrix, which may be rectangular.
        return "Problem.A"
    keys = [key for key, shape in shapes.items() if min(shape) > 1] or list(shapes)
    square_keys = [key for key in keys if shapes[key][0] == shapes[key][1]]
    known_keys = [
        key for known_key in _ADJACENCY_KEYS for key in square_keys if key.lower() == known_key
    ]
    candidates = known_keys[:1] or square_keys or [k for k in keys if k in _EDGE_LIST_KEYS] or keys
    if not candidates:
        raise InputError(f"{name} contains no numeric matrix.")
    if len(candidates) > 1:
        raise InputError(f"{name} has several matrices: {listing}. Select one with --variable.")
    return candidates[0]


def read_vertex_ids(
    variables: Mapping[str, Variable], vertex_count: int, options: ReadOptions, name: str
) -> tuple[str, np.ndarray | None]:
    """Return the key and values of the first variable of `vertex_count` distinct ids, if any."""
    known_keys = [key for known_key in _ID_KEYS for key in variables if key.lower() == known_key]
    for key in known_keys if options.ids is None else {options.ids} & set(variables):
        if vertex_count in variables[key].shape:
            options.reserve_bytes(name, variables[key].required_bytes + 100 * vertex_count)
            # Object arrays require unpickling, so reading them raises and they are skipped.
            with suppress(ValueError, TypeError):
                ids = [_format_id(value) for value in np.ravel(variables[key].read())]
                if len(ids) == len(set(ids) - {""}) == vertex_count:
                    return key, parse_ids(ids)
    if options.ids is not None:
        raise InputError(f"{name} has no array {options.ids!r} of {vertex_count:,} distinct ids.")
    return "", None


def _format_id(value: Any) -> str:
    value = np.asarray(value).item()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # MATLAB pads the rows of a char matrix with spaces.
    return (value.decode() if isinstance(value, bytes) else str(value)).rstrip(" ")


def read_variables(
    variables: Mapping[str, Variable], options: ReadOptions, name: str, format_name: str
) -> GraphOrEdges:
    """Select the matrix or edge list among `variables`, and read it with its vertex ids."""
    key = select_variable(variables, options.variable, name)
    shape, required_bytes, read, _ = variables[key]
    description = f"{name}, which declares a matrix of shape {shape},"
    options.reserve_bytes(description, required_bytes + 12 * sum(shape))
    matrix, is_square = read(), shape[0] == shape[1]
    if key in _EDGE_LIST_KEYS and isinstance(matrix, np.ndarray):
        options = replace(options, format="edges")
    id_key, ids = read_vertex_ids(variables, shape[0], options, name) if is_square else ("", None)
    # MATLAB users store an undirected graph as one triangle, for `graph(A, 'upper')`.
    is_undirected = format_name == "MATLAB" and is_square and _is_triangular(matrix)
    if is_undirected and (kind := variables.get("Problem.kind") or variables.get("Problem/kind")):
        is_undirected = not re.search(r"\bdirected", str(kind.read()))
    reason = "as only one triangle of the matrix is stored" if is_undirected else ""
    format_name += f", variable {key}" if key else ""
    graph = read_array(matrix, options, format_name, ids, reason)
    return add_notes(graph, make_variable_note(variables, key, id_key))


def make_variable_note(variables: Mapping[str, Variable], *used_keys: str) -> tuple[str, ...]:
    """Return the report's note on the other variables."""
    unused_keys = (key for key in variables if key not in used_keys)
    return make_unused_note("variables", unused_keys, "--variable")


def _is_triangular(matrix: Any) -> bool:
    if isinstance(matrix, np.ndarray):
        return not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any())
    check_sparse_matrix(matrix)
    # Test 1,000 columns first: they almost always show that a matrix is not triangular.
    for submatrix in (matrix[:, :1000] if matrix.format == "csc" else matrix, matrix):
        rows, columns = submatrix.tocoo().coords
        if (rows < columns).any() and (rows > columns).any():
            return False
    return True
