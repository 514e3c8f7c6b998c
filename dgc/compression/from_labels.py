"""Summaries and initial labels from user-supplied partitions."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from dgc.blockmodel.problem import open_problem
from dgc.compression.full_fit import validate_block_count
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import NEGLIGIBLE_BYTES
from dgc.graph.graph import Graph
from dgc.graph.labels import MAX_BLOCKS
from dgc.io.loading import load
from dgc.summary.block_pairs import COARSER_LEVEL_ADVICE, check_dense_block_count
from dgc.summary.from_levels import build_nested_summary, link_levels
from dgc.summary.from_partition import build_summary
from dgc.summary.label_alignment import (
    align_levels,
    encode_labels,
    make_vertex_index,
    match_vertices,
    read_labeling,
)
from dgc.summary.summary import Summary

#: Replaces the default model of a graph for nested labels, which least squares cannot score.
NESTED_DEFAULT_MODEL = "degree-corrected"


@bind_resources
def summarize(
    graph: Any, labels: Any, model: str | None = None, *, memory: MemoryLimit = None
) -> Summary:
    """Evaluate a partition without changing it, and return it as a summary.

    Blocks are numbered in the sorted order of their labels, which `summary.names` stores unless
    they are 0 to k - 1. In a two-mode graph, a label that is on both sides gives a block on each.
    The levels of a nested summary or label file are kept, except under least squares.

    Parameters
    ----------
    labels : one for each vertex, in the order of `graph.ids`; or, matched by id, a result, a saved
        summary, a file or table of `id` and `block`, a dict, a pandas series or a list of sets
    model : as in `dgc.compress`

    Examples
    --------
    >>> import dgc
    >>> summary = dgc.summarize([(1, 2), (2, 3), (3, 4)], {1: "a", 2: "a", 3: "b", 4: "b"})
    >>> summary.names.tolist(), summary.reduced.tolist()
    (['a', 'b'], [[1.0, 0.25], [0.25, 1.0]])
    """
    graph = load(graph)
    validate_block_count(graph, None)
    level_values = align_levels(graph, labels)
    if len(level_values) > 1:
        model = model or NESTED_DEFAULT_MODEL
        level_values = level_values[:1] if model == "least-squares" else level_values
    level_names, level_labels = zip(*(_encode_blocks(graph, x) for x in level_values), strict=True)
    _check_nesting(graph, level_labels)
    levels = _evaluate_levels(graph, model, list(level_labels)).levels
    return link_levels(list(map(_set_names, levels, level_names, strict=True)))


def _evaluate_levels(graph: Graph, model: str | None, level_labels: list[np.ndarray]) -> Summary:
    """Return the summary from the dense or the sparse statistics, whichever need less memory."""
    from dgc.blockmodel.sparse.length import NestedObjective, count_node_graph_bytes

    k = int(level_labels[0].max()) + 1
    with open_problem(graph, model) as problem:
        # The sparse statistics hold the whole graph, and their kernels take time to compile.
        dense_bytes = sum(problem.estimate_memory(k)) - sum(problem.estimate_memory(1))
        is_small = dense_bytes < max(count_node_graph_bytes(graph), NEGLIGIBLE_BYTES)
        is_flat = len(level_labels) == 1
        if problem.model == "least-squares" or (is_flat and is_small and k < MAX_BLOCKS):
            check_dense_block_count(f"The {problem.model} model", k)
            return build_summary(problem, problem.evaluate_labels(level_labels[0]), renumber=False)
        lengths = NestedObjective(problem).compute_lengths(level_labels)
    return build_nested_summary(graph, problem.model, level_labels, *lengths, renumber=False)


def _check_nesting(graph: Graph, level_labels: Sequence[np.ndarray]) -> None:
    for level, (labels, parent_labels) in enumerate(pairwise(level_labels)):
        parents = np.empty(labels.max() + 1, np.int32)
        parents[labels] = parent_labels
        if (is_split := parents[labels] != parent_labels).any():
            raise InputError(
                f"The labels are not nested: the block of vertex {graph.ids[is_split].item(0)!r} "
                f"has several values in the column level_{level + 1}. Rename or remove that column."
            )


def _set_names(summary: Summary, names: np.ndarray) -> Summary:
    is_range = names.dtype.kind == "i" and np.array_equal(names, np.arange(len(names)))
    return summary if is_range else replace(summary, names=names)


def resolve_summary(source: Any, graph: Graph | None) -> Summary:
    """Return `source` if it is a summary or a saved one, or else its summary on `graph`."""
    summary = source if isinstance(source, Summary) else (source := read_labeling(source)).summary
    if summary is None:
        if graph is None:
            raise InputError("Labels contain no block connections. Give the graph too.")
        return summarize(graph, source)
    if graph is not None and _format_type(graph) != _format_type(summary):
        raise InputError(
            f"The summary's graph was {_format_type(summary)}, but graph is {_format_type(graph)}. "
            "Load it with the same options."
        )
    return summary


def get_initial_labels(graph: Graph, init: Any) -> np.ndarray | None:
    """Return the initial labels for `compress(init=)`, where `graph` may have new vertices.

    A summary assigns new vertices by their edges. Labels alone have no model for that, so the new
    vertices form one extra block, which the first sweeps redistribute.
    """
    if init is None:
        return None
    labeling = read_labeling(init)
    rows, summary = match_vertices(make_vertex_index(graph), labeling.vertices), labeling.summary
    if (rows < 0).all():
        raise InputError("No vertex of the graph has a label in init. Check that the ids match.")
    if (rows < 0).any() and summary is not None and _format_type(summary) == _format_type(graph):
        from dgc.assignment.new_vertices import extend_labels

        labels = extend_labels(summary, graph)
    else:
        labels = np.r_[encode_labels(labeling.values)[1], -1][rows]
    names, blocks = _encode_blocks(graph, labels)
    try:
        validate_block_count(graph, len(names))
    except InputError as error:
        message = f"init has {len(names):,} blocks: {error.message} {COARSER_LEVEL_ADVICE}"
        raise InputError(message) from None
    return blocks


def _format_type(graph: Summary | Graph) -> str:
    kind = f"{'un' * (not graph.directed)}directed and {'un' * (not graph.weighted)}weighted"
    return "two-mode, " * (graph.n_left is not None) + kind


def _encode_blocks(graph: Graph, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's name and each vertex's block index. No block spans both sides."""
    names, blocks = encode_labels(labels)
    if graph.n_left is not None:
        codes, blocks = encode_labels(2 * blocks + (np.arange(len(blocks)) >= graph.n_left))
        names = names[codes // 2]
    return names, blocks
