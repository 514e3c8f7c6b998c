"""Move nodes between clusters, to maximize edge weight minus a penalty on cluster weights.

A cluster's label is the index of a node that is or was in it, so there is one per node.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.counter_rng import hash_pair
from dgc.jit.decorators import jit_inline, jit_kernel

#: Gains that differ by less than this fraction are equal, so rounding error causes no move.
TOLERANCE = 1e-9
#: A sweep visits chunks of consecutive rows in random order. Longer chunks reduce cache misses.
MAX_CHUNK_LENGTH, MIN_CHUNK_COUNT = 32, 1024
#: The anchor of a move to an empty cluster.
NO_ANCHOR = -1


class MoveRule(NamedTuple):
    #: float64 (n, 1), or (n, 2) for out-weights and in-weights.
    node_weights: np.ndarray
    #: int32 (n,): only nodes with equal values share a cluster. Empty if there are none.
    constraints: np.ndarray
    penalty: float
    #: Whether only singletons move, which keeps every cluster connected.
    merge_only: bool


class Clusters(NamedTuple):
    #: int32 (n,)
    labels: np.ndarray
    #: float64: a column of zeros in which to sum a node's edges, then the summed node weights.
    sums: np.ndarray
    #: bool (n,): the nodes to visit.
    is_active: np.ndarray


class MoveLog(NamedTuple):
    """The last move of each row of a slab."""

    #: int32: the new label, or -1 if the node did not move.
    targets: np.ndarray
    #: int32: a neighbor in the new cluster, or `NO_ANCHOR`.
    anchors: np.ndarray
    #: float64: the edge weight to the new cluster, minus that to the old one.
    edge_gains: np.ndarray


@jit_inline
def _compute_penalty(rule: MoveRule, sums: np.ndarray, node: int, label: int) -> float:
    """Return the penalty on the pairs of a node and a cluster that does not contain it."""
    weights = rule.node_weights
    if weights.shape[1] == 1:
        return rule.penalty * weights[node, 0] * sums[label, 1]
    out_penalty = rule.penalty * weights[node, 0] * sums[label, 2]
    return out_penalty + rule.penalty * weights[node, 1] * sums[label, 1]


@jit_inline
def _add_weight(rule: MoveRule, sums: np.ndarray, node: int, label: int, sign: float) -> None:
    sums[label, 1] += sign * rule.node_weights[node, 0]
    if rule.node_weights.shape[1] == 2:
        sums[label, 2] += sign * rule.node_weights[node, 1]


@jit_inline
def _is_empty(rule: MoveRule, sums: np.ndarray, label: int) -> bool:
    weights, last_column = rule.node_weights, rule.node_weights.shape[1] - 1
    node_weight = weights[label, 0] + weights[label, last_column]
    return sums[label, 1] + sums[label, 1 + last_column] < TOLERANCE * node_weight


@jit_inline
def _is_allowed(rule: MoveRule, node: int, label: int) -> bool:
    return len(rule.constraints) == 0 or rule.constraints[label] == rule.constraints[node]


@jit_inline
def _move_node(
    rows: CsrRows,
    row: int,
    start: int,
    rule: MoveRule,
    clusters: Clusters,
    adjacent_labels: np.ndarray,
    log: MoveLog,
) -> bool:
    """Move the node of `row` to its best cluster, and return whether its label changed."""
    labels, sums, is_active = clusters
    node, row_start, row_stop = np.uint64(start + row), rows.indptr[row], rows.indptr[row + 1]
    source, adjacent_count, has_weights = np.uint64(labels[node]), np.uint64(0), len(rows.data) > 0
    for p in range(np.uint64(row_start), np.uint64(row_stop)):
        neighbor = np.uint32(rows.indices[p])
        if neighbor != node:
            label = np.uint32(labels[neighbor])
            adjacent_labels[adjacent_count] = label
            adjacent_count += np.uint64(sums[label, 0] == 0)
            sums[label, 0] += rows.data[p] if has_weights else 1.0
    source_edge_weight, sums[source, 0] = sums[source, 0], 0.0
    if (
        adjacent_count == 1
        and np.uint64(adjacent_labels[0]) == source
        and not _is_empty(rule, sums, node)
    ):
        return False
    source_sum, source_in_sum = sums[source, 1], sums[source, -1]
    _add_weight(rule, sums, node, source, -1.0)
    source_penalty = _compute_penalty(rule, sums, node, source)
    target, target_edge_weight = source, source_edge_weight
    threshold = (
        source_edge_weight - source_penalty + TOLERANCE * (abs(source_edge_weight) + source_penalty)
    )
    if threshold < 0 and _is_empty(rule, sums, node):
        target, target_edge_weight, threshold = node, 0.0, 0.0
    for index in range(adjacent_count):
        label = np.uint32(adjacent_labels[index])
        edge_weight, sums[label, 0] = sums[label, 0], 0.0
        gain = edge_weight - _compute_penalty(rule, sums, node, label)
        if (
            gain - TOLERANCE * edge_weight > threshold
            and edge_weight > 0
            and _is_allowed(rule, node, label)
        ):
            target, target_edge_weight, threshold = np.uint64(label), edge_weight, gain
    if target == source:
        sums[source, 1], sums[source, -1] = source_sum, source_in_sum
        return False
    _add_weight(rule, sums, node, target, 1.0)
    anchor = np.int64(NO_ANCHOR)
    for p in range(np.uint64(row_start), np.uint64(row_stop)):
        neighbor = np.uint32(rows.indices[p])
        is_inside = np.uint64(labels[neighbor]) == target
        anchor = np.int64(neighbor) if is_inside else anchor
        if not rule.merge_only:
            is_active[neighbor] |= not is_inside
        elif is_inside:
            is_active[target] = False
            break
    labels[node] = log.targets[row] = target
    log.anchors[row], log.edge_gains[row] = anchor, target_edge_weight - source_edge_weight
    return True


@jit_inline
def _get_chunk_length(row_count: int) -> int:
    return max(1, min(MAX_CHUNK_LENGTH, row_count // MIN_CHUNK_COUNT))


@jit_inline
def _shuffle_chunks(row_count: int, seed: int, chunks: np.ndarray) -> int:
    """Write the first row of each chunk to `chunks` in random order, and return their number."""
    length = _get_chunk_length(row_count)
    chunk_count = (row_count + length - 1) // length
    for index in range(chunk_count):
        swap_index = (hash_pair(seed, index) >> np.uint64(32)) * np.uint64(index + 1) >> np.uint64(
            32
        )
        chunks[index] = chunks[swap_index]
        chunks[swap_index] = index * length
    return chunk_count


@jit_kernel
def sweep_rows(
    rows: CsrRows,
    start: int,
    rule: MoveRule,
    clusters: Clusters,
    seed: int,
    sweep_count: int,
    buffers: tuple[np.ndarray, np.ndarray],
    log: MoveLog,
) -> None:
    """Visit the active rows up to `sweep_count` times. A move activates its other neighbors.

    The int32 `buffers` have one element per row, and one per node plus one.
    """
    (chunks, adjacent_labels), row_count = buffers, len(rows.indptr) - 1
    chunk_count, length = _shuffle_chunks(row_count, seed, chunks), _get_chunk_length(row_count)
    for _ in range(sweep_count):
        has_moved = False
        for index in range(chunk_count):
            for row in range(chunks[index], min(chunks[index] + length, row_count)):
                if clusters.is_active[np.uint64(start + row)]:
                    clusters.is_active[np.uint64(start + row)] = False
                    has_moved |= _move_node(rows, row, start, rule, clusters, adjacent_labels, log)
        if not has_moved or rule.merge_only:
            break


@jit_kernel
def commit_moves(
    start: int, rule: MoveRule, clusters: Clusters, seed: int, chunks: np.ndarray, log: MoveLog
) -> None:
    """Replay one sweep of a slab, after the sweeps of other slabs that started from equal labels.

    A move is rejected, and its node stays active, if its anchor has left the target or its gain
    is not positive. So two nodes cannot swap clusters, nor can concurrent moves oversize a cluster.
    """
    (labels, sums, is_active), row_count = clusters, len(log.targets)
    chunk_count, length = _shuffle_chunks(row_count, seed, chunks), _get_chunk_length(row_count)
    for index in range(chunk_count):
        for row in range(chunks[index], min(chunks[index] + length, row_count)):
            node, target, anchor = start + row, log.targets[row], log.anchors[row]
            if target < 0 or (rule.merge_only and not is_active[node]):
                is_active[node] = False
                continue
            source = labels[node]
            _add_weight(rule, sums, node, source, -1.0)
            gain = log.edge_gains[row] + _compute_penalty(rule, sums, node, source)
            gain -= _compute_penalty(rule, sums, node, target)
            is_rejected = gain <= 0 or (anchor != NO_ANCHOR and labels[anchor] != target)
            labels[node], is_active[node] = source if is_rejected else target, is_rejected
            _add_weight(rule, sums, node, labels[node], 1.0)
            if rule.merge_only and not is_rejected:
                is_active[target] = False


@jit_kernel
def initialize_clusters(rule: MoveRule, clusters: Clusters, first_nodes: np.ndarray) -> None:
    """Label each cluster by its first node, and sum its weights. `first_nodes` starts at -1."""
    for node in range(len(clusters.labels)):
        label = clusters.labels[node]
        if first_nodes[label] < 0:
            first_nodes[label] = node
        clusters.labels[node] = first_nodes[label]
        _add_weight(rule, clusters.sums, node, first_nodes[label], 1.0)


@jit_kernel
def renumber_labels(labels: np.ndarray, new_labels: np.ndarray) -> None:
    """Renumber `labels` from 0, in order of first occurrence. `new_labels` starts at -1."""
    label_count = 0
    for node in range(len(labels)):
        label = np.uint32(labels[node])
        is_new = new_labels[label] < 0
        labels[node] = new_labels[label] = label_count if is_new else new_labels[label]
        label_count += is_new
