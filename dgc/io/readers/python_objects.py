"""Readers of in-memory objects. Graph libraries are recognized by name and never imported."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import scipy.sparse as sp

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch
from dgc.io.readers import vertex_declarations as declarations
from dgc.io.readers.arrays import read_array
from dgc.io.readers.delimited.number_parsing import is_number
from dgc.io.readers.matrices import STRING_DTYPE, GraphOrEdges, parse_ids
from dgc.io.readers.named_arrays import read_variables
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.variables import Variable
from dgc.io.readers.vertex_declarations import SIDE_ATTRIBUTES, DeclaredGraph, parse_sides


def get_defining_packages(data: Any) -> set[str]:
    """Return the top-level packages that define the class of `data` and its bases."""
    return {base.__module__.partition(".")[0] for base in type(data).__mro__}


def read_object(data: Any, options: ReadOptions) -> GraphOrEdges:
    if sp.issparse(data) or isinstance(data, np.ndarray):
        return read_array(data, options)
    packages = get_defining_packages(data)
    if "networkx" in packages and hasattr(data, "adj"):
        return _read_networkx(data, options).to_edge_source(options, "graph")
    if "igraph" in packages and hasattr(data, "get_edgelist"):
        return _read_igraph(data, options).to_edge_source(options, "graph")
    if "anndata" in packages and hasattr(data, "obsp"):
        arrays = {f"obsp/{key}": value for key, value in data.obsp.items()}
        arrays |= {"X": data.X, "obs_names": parse_ids(data.obs_names)}
        variables = {key: Variable.from_array(a) for key, a in arrays.items() if a is not None}
        return read_variables(variables, options, "the AnnData object", "AnnData")
    if "sparse" in packages and hasattr(data, "fill_value"):
        if data.ndim != 2 or data.fill_value != 0:
            raise InputError(f"A sparse array must be 2-D with fill_value 0, got {data!r}.")
        coo = data.asformat("coo")
        return read_array(sp.coo_array((coo.data, tuple(coo.coords)), data.shape), options)
    is_arrow_compatible = hasattr(type(data), "__arrow_c_stream__")
    if isinstance(data, dict) or is_arrow_compatible or packages & {"pandas", "dask"}:
        from dgc.io.readers.data_frames import read_dask_frame, read_frame

        is_dask_frame = hasattr(data, "npartitions") and hasattr(data, "columns")
        return read_dask_frame(data, options) if is_dask_frame else read_frame(data, options)
    if hasattr(data, "__array__"):
        return read_array(np.asarray(data), options)
    if isinstance(data, Iterable) and not isinstance(data, bytes | bytearray):
        return _read_rows(list(data), options)
    raise InputError(
        f"Cannot read a graph from a {type(data).__name__}. Pass a path, a matrix, a table of "
        "edges, or a NetworkX or igraph graph."
    )


def _read_rows(rows: list[Any], options: ReadOptions) -> GraphOrEdges:
    """Read tuples as edges, and lists of numbers as the rows of an array."""
    from dgc.io.readers.data_frames import read_frame

    if not rows or not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        raise InputError("A list must be nonempty and contain paths, edges or matrix rows.")
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(f"List item {index} has length {len(row)}, expected {len(rows[0])}.")
    has_edge_tuples = isinstance(rows[0], tuple) and len(rows[0]) <= 4
    is_edge_list = options.format == "edges" or (has_edge_tuples and options.format != "adjacency")
    if not is_edge_list and (array := np.array(rows)).dtype.kind in "biuf":
        return read_array(array, options)
    columns = dict(enumerate(zip(*rows, strict=True)))
    if len(columns) == 3 and isinstance(rows[0][2], dict):  # NetworkX's edges(data=True)
        weight_name = options.weight_name or "weight"
        columns[2] = tuple(attributes.get(weight_name, 1) for attributes in columns[2])
        options = replace(options, weight=not options.unweighted)
    return read_frame(columns, replace(options, format="edges"), "list of edges")


def _read_networkx(graph: Any, options: ReadOptions) -> DeclaredGraph:
    name, index_by_node = "the NetworkX graph", {node: index for index, node in enumerate(graph)}
    columns = zip(*graph.edges(data=True), strict=True) if any(graph.adj.values()) else [()] * 3
    *endpoints, edge_data = columns
    source, target = (
        np.fromiter(map(index_by_node.__getitem__, nodes), np.int64) for nodes in endpoints
    )
    keys = [key for key in dict.fromkeys(chain.from_iterable(edge_data)) if isinstance(key, str)]
    key = declarations.select_weight_attribute(keys, options, name)
    weight = _parse_weights([data.get(key) for data in edge_data], key, options) if key else None
    attributes = {"id": list(graph)}
    if options.ids is not None and options.ids != "id":
        attributes[options.ids] = [value for _, value in graph.nodes(data=options.ids)]
    ids = _make_id_array(declarations.select_ids(attributes, [], options, name)[0])
    sides = parse_sides(side for _, side in graph.nodes(data="bipartite"))
    edges = EdgeBatch(source, target, weight)
    return DeclaredGraph(name, "NetworkX graph", ids, edges, graph.is_directed(), key, sides)


def _read_igraph(graph: Any, options: ReadOptions) -> DeclaredGraph:
    name, vertex_keys = "the igraph graph", graph.vs.attributes()
    endpoints = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int64, 2 * graph.ecount())
    key = declarations.select_weight_attribute(graph.es.attributes(), options, name)
    weight = _parse_weights(graph.es[key], key, options) if key else None
    attributes = {"id": list(range(graph.vcount()))}
    attributes |= {k: graph.vs[k] for k in ("name", options.ids or "") if k in vertex_keys}
    labels, notes = declarations.select_ids(attributes, ["name"], options, name)
    sides = next((parse_sides(graph.vs[k]) for k in SIDE_ATTRIBUTES if k in vertex_keys), None)
    ids, edges = _make_id_array(labels), EdgeBatch(endpoints[::2], endpoints[1::2], weight)
    return DeclaredGraph(name, "igraph graph", ids, edges, graph.is_directed(), key, sides, notes)


def _parse_weights(values: Sequence[Any], key: str, options: ReadOptions) -> np.ndarray | None:
    """Convert the edge attribute `key` to float64 (None is 1), or to None if it is text."""
    try:
        weight = np.array([1 if value is None else value for value in values], np.float64)
        if weight.ndim == 1 and np.isfinite(weight).all():
            return weight
    except TypeError, ValueError, OverflowError:
        is_explicit = key in ("weight", options.weight_name)
        if not is_explicit and not any(is_number(str(value)) for value in islice(values, 1000)):
            return None
    index = next(i for i, value in enumerate(values) if value is not None and not _is_finite(value))
    raise InputError(f"The {key!r} of edge {index} is {values[index]!r}, not a finite number.")


def _is_finite(value: Any) -> bool:
    try:
        return np.ndim(value) == 0 and bool(np.isfinite(float(value)))
    except TypeError, ValueError, OverflowError:
        return False


def _make_id_array(nodes: Sequence[Any]) -> np.ndarray:
    """Return `nodes` as a string or int64 array if that is lossless, else as an object array."""
    types = set(map(type, nodes))
    if all(issubclass(node_type, str) for node_type in types):
        return np.array(nodes, STRING_DTYPE)
    is_integer = all(node_type is int or issubclass(node_type, np.integer) for node_type in types)
    if is_integer and min(nodes) >= -(2**63) and max(nodes) < 2**63:
        return np.array(nodes, np.int64)
    return np.fromiter(nodes, object, len(nodes))
