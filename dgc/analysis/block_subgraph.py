"""The subgraph within a block or between two blocks."""

from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.graph.graph import Graph
from dgc.graph_operations.entry_lookup import extract_edges_among
from dgc.io.loading import load
from dgc.summary.label_alignment import align_labels, read_labeling


@bind_resources
def block_subgraph(
    graph: Any, labels: Any, block: Any, other: Any = None, *, memory: MemoryLimit = None
) -> Graph:
    """Return the edges within a block, or those between two blocks, as an in-memory graph.

    Parameters
    ----------
    labels : a summary, or any labels that `dgc.summarize` accepts
    block, other : block indices if `labels` is a summary, and otherwise label values

    Examples
    --------
    >>> import dgc
    >>> path, labels = [(1, 2), (2, 3), (3, 4)], ["a", "a", "b", "b"]
    >>> dgc.block_subgraph(path, labels, "b").ids.tolist()
    [3, 4]
    >>> dgc.block_subgraph(path, labels, "a", "b")
    <Graph: 4 vertices, 1 edge, undirected>
    """
    graph, labeling = load(graph), read_labeling(labels)
    if labeling.summary is not None and not isinstance(block, str):
        labeling = labeling._replace(values=labeling.summary.labels)
    values = align_labels(graph, labeling)
    is_first = _get_block_mask(values, block)
    is_second = is_first if other is None else _get_block_mask(values, other)
    vertices, is_same_block = np.flatnonzero(is_first | is_second), (is_first & is_second).any()
    return extract_edges_among(graph, vertices, None if is_same_block else is_first[vertices])


def _get_block_mask(labels: np.ndarray, block: Any) -> np.ndarray:
    mask = labels == (block if labels.dtype.kind == "i" else str(block))
    if not np.any(mask):
        raise InputError(f"No vertex is in block {block!r}.")
    return mask
