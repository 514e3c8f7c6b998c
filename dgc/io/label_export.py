"""Export block labels as a table, or as a vertex attribute of a third-party graph."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.errors import InputError
from dgc.graph.id_lookup import resolve_ids

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def make_label_columns(ids: np.ndarray, labels: np.ndarray, n_left: int | None) -> dict[str, Any]:
    """Return `id`, `block`, and for a two-mode graph `side`, which is 0 for the first side.

    If `labels` has one row per level, row i > 0 becomes the column `level_i`.
    """
    labels = np.atleast_2d(labels)
    columns = {"id": ids, "block": labels[0]}
    if n_left is not None:
        columns["side"] = (np.arange(len(ids)) >= n_left).astype(np.int8)
    return columns | {f"level_{level}": labels[level] for level in range(1, len(labels))}


def to_pandas(ids: np.ndarray, labels: np.ndarray, n_left: int | None = None) -> pd.DataFrame:
    """Return a data frame of id and block.

    >>> to_pandas(np.array([5, 9]), np.array([1, 0])).to_dict("list")
    {'id': [5, 9], 'block': [1, 0]}
    """
    try:
        import pandas as pd
    except ImportError:
        raise InputError("pandas is not installed. Install it, or use to_arrow.") from None
    ids = ids.astype(object) if ids.dtype.kind == "T" else ids
    return pd.DataFrame(make_label_columns(ids, labels, n_left))


def to_arrow(ids: np.ndarray, labels: np.ndarray, n_left: int | None = None) -> pa.Table:
    """Return an Arrow table of id and block. Ids that are not integers become strings."""
    import pyarrow as pa

    columns = make_label_columns(ids, labels, n_left)
    if ids.dtype.kind not in "iu":
        columns["id"] = pa.array(map(str, ids.tolist()), pa.large_string())
    return pa.table(columns)


def annotate_graph(
    graph: Any, ids: np.ndarray, labels: np.ndarray, attribute: str = "block"
) -> None:
    """Set an attribute on each vertex of a NetworkX or igraph graph, or in an AnnData's `obs`.

    Vertices are matched by id, so the graph may be a subgraph of the labeled graph.

    >>> import networkx as nx
    >>> graph = nx.path_graph("ab")
    >>> annotate_graph(graph, np.array(["b", "a"]), np.array([0, 1]))
    >>> dict(graph.nodes(data="block"))
    {'a': 1, 'b': 0}
    """
    if hasattr(graph, "nodes") and hasattr(graph, "adj"):
        for node, label in zip(graph, _get_labels(list(graph), ids, labels), strict=True):
            graph.nodes[node][attribute] = label
    elif hasattr(graph, "vs"):
        names = graph.vs["name"] if "name" in graph.vs.attributes() else [None]
        has_unique_names = not {None, ""} & set(names) and len(set(names)) == len(names)
        vertices = names if has_unique_names else range(graph.vcount())
        graph.vs[attribute] = _get_labels(vertices, ids, labels)
    elif hasattr(graph, "obs_names"):
        import pandas as pd

        graph.obs[attribute] = pd.Categorical(_get_labels(graph.obs_names, ids, labels))
    else:
        raise InputError(f"graph must be a NetworkX, igraph or AnnData object, got {type(graph)}.")


def _get_labels(vertices: Any, ids: np.ndarray, labels: np.ndarray) -> list[int]:
    query_ids = np.fromiter(vertices, object, len(vertices))
    if ids.dtype.kind == "O":
        # Object ids are compared exactly, so 1 and "1" are different nodes.
        index_by_id = {node: index for index, node in enumerate(ids.tolist())}
        if all(node in index_by_id for node in query_ids):
            return labels[[index_by_id[node] for node in query_ids]].tolist()
    return labels[resolve_ids(ids, query_ids, "the result")].tolist()
