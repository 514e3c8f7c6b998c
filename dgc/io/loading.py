"""Load any supported input as a graph, or ingest it into a store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources, get_scratch_directory
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.memory_forecast import record_input_size
from dgc.graph.edge_source import EdgeSource
from dgc.graph.graph import Graph
from dgc.io.readers.options import ReadOptions
from dgc.storage.paths import Location, is_remote


@bind_resources
def load(
    data: Any,
    /,
    *,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
    **options: Any,
) -> Graph:
    """Read a graph from files, a store, a matrix, a table or a graph object.

    `graph.report` describes how the input was read. The options override automatic detection,
    whose rules are in docs/inputs.md.

    Parameters
    ----------
    data : a path, glob, directory, URL, open file or "-", or a list of them; a NumPy, SciPy,
        sparse, Dask or zarr array; a pandas, Arrow or Dask table; a list of pairs; a NetworkX or
        igraph graph
    memory : the memory limit, such as "2GiB"
    scratch : the directory for temporary data that exceeds the memory limit
    format : "edges", "adjacency", "parquet", "mtx", "npz", "npy", "mat", "hdf5", "graphml", "gexf",
        "gml", "pajek", "metis", "dimacs", "json", "adjlist", "sif" or "hyperedges"
    source, target, weight : a column's name, or its number from 1. `weight` may also name an edge
        attribute, and False ignores weights.
    directed : whether edges have a direction
    bipartite : whether sources and targets (or rows and columns) are the sides of a two-mode graph
    header : whether a text table has a header row
    skip_rows : the number of lines to skip at the top of each text table
    delimiter, decimal, comments, encoding : the dialect of a text table; `comments` lists the
        characters that begin a comment line
    ids : the vertex attribute, or the array stored with a matrix, that contains the ids
    variable : the matrix to read from a .mat or .npz file, a zarr group or an AnnData object; the
        sheet of a workbook
    missing : whether NaN entries of a dense matrix are unobserved pairs
    count_repeats : whether an edge without a weight is weighted by its number of records
    skip_bad_rows : whether to skip and count the rows of an edge table that lack an id, have an
        invalid weight or have too many fields

    Examples
    --------
    >>> import dgc
    >>> graph = dgc.load([("ann", "bo"), ("bo", "cy"), ("bo", "cy")])
    >>> graph, graph.ids.tolist(), graph.report.merged
    (<Graph: 3 vertices, 2 edges, undirected>, ['ann', 'bo', 'cy'], 1)
    """
    if isinstance(data, Graph) and not options:
        graph = data
    else:
        with _open_source(data, options) as source:
            graph = _to_graph(source)
    record_input_size(graph.n_vertices, graph.n_edges)
    return graph


@bind_resources
def ingest(
    data: Any,
    /,
    store: Location,
    *,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
    force: bool = False,
    **options: Any,
) -> Graph:
    """Read a graph as `dgc.load` does, write it to `store`, and return the stored graph.

    Edge lists are streamed, so they may be larger than memory. `force` replaces an existing store
    once the new one is complete.

    Examples
    --------
    >>> import dgc, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     dgc.ingest([(1, 5), (5, 9)], f"{directory}/path.zarr")
    <Graph: 3 vertices, 2 edges, undirected>
    """
    from dgc.io.builder.builder import build_graph
    from dgc.io.builder.store_writer import write_graph

    with _open_source(data, options) as source:
        if isinstance(source, EdgeSource) and source.names is None:
            return build_graph(source, store, force=force)
        return write_graph(_to_graph(source), store, force=force)


@contextmanager
def _open_source(data: Any, keywords: dict[str, Any]) -> Iterator[Graph | EdgeSource]:
    from dgc.io.readers.dispatch import ChunkedArray, open_input

    option_names = [field.name for field in fields(ReadOptions) if field.name != "reserve_memory"]
    if unknown_names := sorted(set(keywords) - set(option_names)):
        raise InputError(
            f"Unknown option {unknown_names[0]!r}. The options are {', '.join(option_names)}."
        )
    options = ReadOptions(**keywords, reserve_memory=MemoryBudget().reserve_memory)
    with open_input(data, options, _get_local_scratch) as source:
        if isinstance(source, ChunkedArray):
            from dgc.io.builder.external_graph import open_array
            from dgc.io.readers.matrices import apply_options

            bipartite = bool(options.bipartite)
            graph = open_array(source.array, directed=options.directed, bipartite=bipartite)
            report = replace(graph.report, format=source.format_name or graph.report.format)
            report = replace(report, notes=(*report.notes, *source.notes))
            yield apply_options(_attach_ids(replace(graph, report=report), source.ids), options)
        elif options.count_repeats and isinstance(source, EdgeSource):
            yield replace(source, sums_repeats=True)
        else:
            yield source


def _get_local_scratch() -> str | None:
    """Return the scratch directory, or None if it is remote: streams are spooled locally."""
    directory = get_scratch_directory()
    return None if directory is None or is_remote(directory) else directory


def _to_graph(source: Graph | EdgeSource) -> Graph:
    if isinstance(source, Graph):
        return source
    from dgc.io.builder.builder import build_graph

    return _attach_ids(build_graph(source), source.names)


def _attach_ids(graph: Graph, ids: np.ndarray | None) -> Graph:
    return graph if ids is None else replace(graph, read_ids=partial(np.asarray, ids))
