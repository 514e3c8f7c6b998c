"""Cluster the nodes of a graph by passes of local moves."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.graph.csr_rows import KERNEL_ARRAY_FLAGS, NO_INDICES
from dgc.graph.graph import Graph, Slab
from dgc.search.coarsening.kernels import local_moves as kernels
from dgc.search.coarsening.kernels.local_moves import Clusters, MoveLog, MoveRule
from dgc.search.coarsening.slabs import join_two_slabs, make_edge_runner

#: The maximum number of slab batches per sweep. Each batch reads the moves of earlier batches.
MAX_BATCH_COUNT = 8


def cluster_nodes(
    graph: Graph,
    node_weights: np.ndarray,
    penalty: float,
    seed: int,
    constraints: np.ndarray | None = None,
    sweep_count: int = 8,
    *,
    count_edges: bool = False,
    initial_labels: np.ndarray | None = None,
    merge_only: bool = False,
) -> np.ndarray:
    """Return int32 labels from 0, numbered in order of first occurrence.

    Each node moves to the cluster that maximizes
    `edge weight to the cluster - penalty * node_weight * cluster_weight`. The edges of both
    directions are summed, and self-loops and the mask are ignored.

    Parameters
    ----------
    node_weights : non-negative, shape (n,). With shape (n, 2), for out-weights and in-weights, the
        product is `node_out * cluster_in + node_in * cluster_out`.
    constraints : integers; only nodes with equal values share a cluster
    sweep_count : the maximum number of visits per node
    count_edges : whether every edge has weight 1
    initial_labels : values below n that respect `constraints`. The default is singletons.
    merge_only : whether only singletons move. Every cluster is then connected.
    """
    n = graph.n_vertices
    weights = np.require(node_weights, np.float64, KERNEL_ARRAY_FLAGS).reshape(n, -1)
    with make_edge_runner(graph, count_edges, ignore_directions=True) as runner:
        byte_counts = _estimate_bytes(graph, weights.shape[1])
        runner.reserve_memory(f"Clustering {n:,} vertices", *byte_counts)
        groups = NO_INDICES if constraints is None else constraints
        groups = np.require(groups, np.int32, KERNEL_ARRAY_FLAGS)
        rule = MoveRule(weights, groups, float(penalty), merge_only)
        labels = np.arange(n, dtype=np.int32) if initial_labels is None else initial_labels
        sums = np.zeros((n, 1 + weights.shape[1]))
        clusters = Clusters(labels.astype(np.int32), sums, np.ones(n, bool))
        kernels.initialize_clusters(rule, clusters, np.full(n, -1, np.int32))
        if len(runner.spans) == 1:
            labels = runner.run_pass(_cluster_single_slab, rule, clusters, seed, sweep_count)
        else:
            labels = _cluster_slabs(runner, rule, clusters, seed, sweep_count)
    kernels.renumber_labels(labels, np.full(n, -1, np.int32))
    return labels


def _estimate_bytes(graph: Graph, weight_count: int = 1) -> tuple[int, int]:
    """Return the resident bytes and the task bytes of `cluster_nodes`, excluding the slab."""
    n, borders = graph.n_vertices, join_two_slabs(graph).borders
    row_count, state_bytes = int(np.diff(borders).max()), (13 + 8 * weight_count) * n
    batch_size = -(-(len(borders) - 1) // _count_batches(len(borders) - 1))
    return state_bytes + 9 * n + 16 * row_count * batch_size, state_bytes + 4 * n + 28 * row_count


def _count_batches(slab_count: int) -> int:
    return min(max(slab_count // 2, 1), MAX_BATCH_COUNT)


def _cluster_slabs(
    runner: PassRunner, rule: MoveRule, clusters: Clusters, seed: int, sweep_count: int
) -> np.ndarray:
    """Sweep batches of slabs concurrently, and commit the moves of each batch in slab order."""
    rng, spans, is_active = np.random.default_rng(seed), runner.spans, clusters.is_active
    for _ in range(sweep_count):
        if not is_active.any():
            break
        # The batches change, so that two slabs with conflicting moves do not stay concurrent.
        for batch in np.array_split(rng.permutation(len(spans)), _count_batches(len(spans))):
            indices = [i for i in sorted(batch.tolist()) if is_active[slice(*spans[i])].any()]
            if not indices:
                continue
            state = rule.penalty, rule.merge_only, clusters, seed
            logs, is_activated = runner.run_pass(
                _propose_moves, *state, slab_indices=indices, broadcast=rule[:2]
            )
            for index, log in zip(indices, logs, strict=True):
                start, chunks = spans[index][0], np.empty(len(log.targets), np.int32)
                log = MoveLog(*(np.require(array, None, KERNEL_ARRAY_FLAGS) for array in log))
                kernels.commit_moves(start, rule, clusters, seed + start, chunks, log)
            if not rule.merge_only:
                is_active |= is_activated
    return clusters.labels


def _sweep_slab(
    slab: Slab, rule: MoveRule, clusters: Clusters, seed: int, sweep_count: int
) -> MoveLog:
    rows, row_count = slab.out_rows, slab.stop - slab.start
    log = MoveLog(
        np.full(row_count, -1, np.int32), np.zeros(row_count, np.int32), np.zeros(row_count)
    )
    buffers = np.empty(row_count, np.int32), np.empty(slab.n + 1, np.int32)
    start = slab.start
    kernels.sweep_rows(rows, start, rule, clusters, seed + start, sweep_count, buffers, log)
    return log


@reduce_with(SUM)
def _cluster_single_slab(
    slab: Slab, rule: MoveRule, clusters: Clusters, seed: int, sweep_count: int
) -> np.ndarray:
    """Run every sweep. A single slab runs inline, so `clusters` is updated without a copy."""
    _sweep_slab(slab, rule, clusters, seed, sweep_count)
    return clusters.labels


@reduce_with(COLLECT, SUM)
def _propose_moves(
    slab: Slab,
    penalty: float,
    merge_only: bool,
    clusters: Clusters,
    seed: int,
    node_weights: np.ndarray,
    constraints: np.ndarray,
) -> tuple[MoveLog, np.ndarray]:
    """Return the moves of one sweep, and a Boolean mask of the nodes that they activate."""
    is_active, span = np.zeros(slab.n, bool), slice(slab.start, slab.stop)
    is_active[span] = clusters.is_active[span]
    clusters = Clusters(clusters.labels.copy(), clusters.sums.copy(), is_active)
    rule = MoveRule(node_weights, constraints, penalty, merge_only)
    return _sweep_slab(slab, rule, clusters, seed, 1), is_active
