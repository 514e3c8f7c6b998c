"""The Leiden algorithm (Traag, Waltman and van Eck, 2019), with moves while uncoarsening too."""

import numpy as np

from dgc.clustering.communities.network import Network, Partition, coarsen_values
from dgc.execution.progress import report_progress
from dgc.search.coarsening.local_moves import cluster_nodes

#: Cycles stop when the modularity gain is at most this value times the number of graph entries.
_MIN_GAIN_PER_ENTRY = 2e-9
#: The default maximum number of cycles in `run_leiden`.
_MAX_CYCLE_COUNT = 8
#: The sweep limits of the first local-move phase, and of each later phase.
_FIRST_SWEEP_COUNT, _SWEEP_COUNT = 2, 4
#: The maximum recursion depth of `_run_cycle`.
_MAX_LEVEL_COUNT = 64
#: The limits on the restart count, and on its product with the number of graph entries.
_MAX_RESTART_COUNT, _MAX_RESTART_ENTRIES = 3, 1 << 17


def find_best_partition(
    network: Network, resolution: float, rng: np.random.Generator, labels: np.ndarray | None
) -> Partition:
    """Return the best of a run from `labels` and, on a small graph, of runs from singletons."""
    restart_count = min(_MAX_RESTART_COUNT, _MAX_RESTART_ENTRIES // max(network.graph.n_entries, 1))
    runs = (
        run_leiden(network, resolution, rng, initial_labels)
        for initial_labels in [labels, *[None] * restart_count]
    )
    return max(runs, key=lambda partition: round(partition.compute_modularity(resolution), 9))


def run_leiden(
    network: Network,
    resolution: float,
    rng: np.random.Generator,
    labels: np.ndarray | None = None,
    max_cycle_count: int = _MAX_CYCLE_COUNT,
) -> Partition:
    """Return connected communities of high modularity, starting from `labels` or singletons."""
    min_gain, modularity = _MIN_GAIN_PER_ENTRY * network.graph.n_entries, -np.inf
    labels = move_nodes(network, resolution, rng, labels, _FIRST_SWEEP_COUNT)
    for _ in range(max_cycle_count):
        partition = network.score_labels(_run_cycle(network, resolution, rng, labels))
        labels, previous_modularity = partition.labels, modularity
        if (
            modularity := partition.compute_modularity(resolution)
        ) - previous_modularity <= min_gain:
            break
    return partition


def move_nodes(
    network: Network,
    resolution: float,
    rng: np.random.Generator,
    labels: np.ndarray | None,
    sweep_count: int = _SWEEP_COUNT,
) -> np.ndarray:
    """Return `labels`, or singletons if that is None, improved by local moves."""
    problem = network.graph, network.volumes, network.compute_penalty(resolution), _draw_seed(rng)
    return cluster_nodes(*problem, network.constraints, sweep_count, initial_labels=labels)


def _draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 31))


def _run_cycle(
    network: Network,
    resolution: float,
    rng: np.random.Generator,
    labels: np.ndarray,
    level: int = 0,
) -> np.ndarray:
    """Split each community into connected groups, and move first the groups, then the nodes."""
    graph = network.graph
    report_progress(f"resolution {resolution:.3g}: moving {graph.n_vertices:,} nodes")
    problem = graph, network.volumes, network.compute_penalty(resolution), _draw_seed(rng)
    groups = cluster_nodes(*problem, labels, sweep_count=2, merge_only=True)
    if groups.max() + 1 == len(groups) or level == _MAX_LEVEL_COUNT:
        return labels
    coarse_network = network.contract_nodes(groups)
    coarse_labels = move_nodes(coarse_network, resolution, rng, coarsen_values(labels, groups))
    coarse_labels = _run_cycle(coarse_network, resolution, rng, coarse_labels, level + 1)
    del coarse_network
    return move_nodes(network, resolution, rng, coarse_labels[groups])
