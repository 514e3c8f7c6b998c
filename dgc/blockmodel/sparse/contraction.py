"""Build the node graph of a problem, and contract and reorder node graphs.

A nested partition is a list of `parents`: the block of each node, then the parent of each block,
level by level. The last array maps to the root, or to one root per side of a two-mode graph.
"""

from itertools import pairwise

import numpy as np

from dgc.blockmodel.kernels.state import ModelSlab
from dgc.blockmodel.objective import MAX_DEGREE_CLASSES
from dgc.blockmodel.problem import Problem
from dgc.blockmodel.sparse.kernels.node_graph import (
    COUNT,
    DEGREE,
    KEY,
    MASKED,
    SCORE,
    SIZE,
    TOTAL_COUNT,
    WEIGHT,
    NodeGraph,
    append_rows,
    contract_rows,
)
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph_operations.kernels.counting_sort import sort_by_label

type Parents = list[np.ndarray]

NO_VALUES = np.empty((0, 2))


def read_node_graph(problem: Problem, labels: np.ndarray) -> NodeGraph:
    """Return the graph of `problem` with one node per value of the int32 `labels`, in one pass."""
    spec, node_count = problem.objective.spec, int(labels.max()) + 1
    state = int(problem.graph.directed), bool(spec.weight_index or spec.mask_index), node_count
    return problem.runner.run_pass(_contract_slab, *state, broadcast=[labels])


def _add_graphs(first: NodeGraph, second: NodeGraph) -> NodeGraph:
    """Return the sum of two graphs on the same nodes."""
    indptr = np.r_[first.indptr, second.indptr[1:] + first.indptr[-1]]
    entries, values, totals = map(np.concatenate, zip(first[1:4], second[1:4], strict=True))
    nodes = np.arange(len(first.totals), dtype=np.int32)
    stacked_graph = NodeGraph(indptr, entries, values, totals, first.directed)
    return _sum_by_label(stacked_graph, np.tile(nodes, 2), nodes, len(nodes))


@reduce_with(SUM._replace(combine=_add_graphs))
def _contract_slab(
    slab: ModelSlab, directed: int, has_values: bool, node_count: int, labels: np.ndarray
) -> NodeGraph:
    graph = _convert_slab(slab, directed, has_values)
    return _sum_by_label(graph, labels[slab.start : slab.stop], labels, node_count)


def _convert_slab(slab: ModelSlab, directed: int, has_values: bool) -> NodeGraph:
    """Return the rows of the slab's vertices."""
    channels = [
        (rows, direction, column)
        for column, rows_by_direction in ((SCORE, slab.edges), (MASKED, slab.masks))
        for direction, rows in enumerate(rows_by_direction)
        if rows.row_count
    ]
    has_class = slab.degree_classes >= 0
    row_lengths = has_class.sum(axis=0) + sum(np.diff(rows.indptr) for rows, _, _ in channels)
    write_offsets, entry_count = np.cumsum(row_lengths) - row_lengths, int(row_lengths.sum())
    entries, values = np.empty((entry_count, 2), np.int32), np.zeros((entry_count * has_values, 2))
    totals = np.zeros((len(row_lengths), TOTAL_COUNT))
    for rows, direction, column in channels:
        append_rows(
            rows,
            direction,
            column,
            write_offsets,
            NodeGraph(write_offsets, entries, values, totals, directed),
        )
    for classes, is_present in zip(slab.degree_classes, has_class, strict=True):
        entries[write_offsets[is_present], KEY], entries[write_offsets[is_present], COUNT] = (
            ~classes[is_present],
            1,
        )
        write_offsets += is_present
    totals[:, SIZE] = 1
    for direction in range(2):
        totals[:, WEIGHT + direction] = slab.vertex_weights[direction & directed]
        totals[:, DEGREE + direction] = np.diff(slab.edges[direction & directed].indptr)
    return NodeGraph(np.r_[0, write_offsets], entries, values, totals, directed)


def contract_nodes(graph: NodeGraph, labels: np.ndarray) -> NodeGraph:
    """Return the graph with one node per label. `labels` are int32, and none may be unused."""
    return _sum_by_label(graph, labels, labels, int(labels.max()) + 1)


def _sum_by_label(
    graph: NodeGraph, row_labels: np.ndarray, labels: np.ndarray, node_count: int
) -> NodeGraph:
    output = NodeGraph(
        np.zeros(node_count + 1, np.int64),
        np.empty_like(graph.entries),
        np.empty_like(graph.values),
        np.zeros((node_count, TOTAL_COUNT)),
        graph.directed,
    )
    positions = np.full((node_count << graph.directed) + 2 * MAX_DEGREE_CLASSES, -1)
    contract_rows(graph, _argsort_labels(row_labels), row_labels, labels, positions, output)
    np.maximum.accumulate(output.indptr, out=output.indptr)
    entry_count = output.indptr[-1]
    return output._replace(entries=output.entries[:entry_count], values=output.values[:entry_count])


def contract_to_items(graph: NodeGraph, labels: np.ndarray) -> NodeGraph:
    """Return the contracted graph as the next level's items: unit sizes and only edge counts."""
    graph = contract_nodes(graph._replace(values=NO_VALUES), labels)
    is_edge = (graph.entries[:, KEY] >= 0) & (graph.entries[:, COUNT] > 0)
    graph.totals[:, :DEGREE] = 1
    indptr = np.r_[0, np.cumsum(is_edge)][graph.indptr]
    return graph._replace(indptr=indptr, entries=graph.entries.compress(is_edge, axis=0))


def compact_parents(parents: Parents) -> Parents:
    """Return `parents` without the blocks that have no node. The others keep their order."""
    compacted_parents, is_used = [], np.ones(len(parents[0]), bool)
    for labels in parents:
        labels = labels[: len(is_used)][is_used]
        is_used = np.bincount(labels) > 0
        compacted_parents.append((np.cumsum(is_used, dtype=np.int32) - 1)[labels])
    return compacted_parents


def sort_parents(parents: Parents) -> tuple[Parents, np.ndarray]:
    """Renumber nodes and blocks so that siblings are adjacent. Also return the nodes' indices."""
    ranks, sorted_parents = np.arange(parents[-1].max() + 1, dtype=np.int32), []
    for labels in reversed(parents):
        labels = ranks[labels]
        order = _argsort_labels(labels)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        sorted_parents.append(labels[order])
    return sorted_parents[::-1], ranks


def make_parents(level_labels: list[np.ndarray]) -> Parents:
    """Return the parents of nested per-node labels, finest first, that have no unused label."""
    parents = [level_labels[0].astype(np.int32)]
    for labels, parent_labels in pairwise(level_labels):
        parents.append(np.empty(int(labels.max()) + 1, np.int32))
        parents[-1][labels] = parent_labels
    return parents


def _argsort_labels(labels: np.ndarray) -> np.ndarray:
    order = np.empty(len(labels), np.int32)
    sort_by_label(labels, np.zeros(labels.max() + 2, np.int32), order)
    return order
