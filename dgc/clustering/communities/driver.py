"""Find the communities of a graph or of a summary's blocks."""

from typing import NamedTuple

import numpy as np

from dgc.clustering.communities.community_count import match_community_count
from dgc.clustering.communities.leiden import find_best_partition
from dgc.clustering.communities.network import Network
from dgc.clustering.communities.resolution import choose_resolution
from dgc.execution.memory_budget import MIB, MemoryBudget
from dgc.graph import graph as graph_module
from dgc.graph.graph import Graph
from dgc.search.coarsening.slabs import count_max_slab_entries


class Communities(NamedTuple):
    labels: np.ndarray
    modularity: float
    resolution: float


def find_communities(
    network: Network,
    k: int | None,
    resolution: float | None,
    seed: int,
    labels: np.ndarray | None = None,
) -> Communities:
    """Return k communities, or those at `resolution`, which is estimated if None.

    `labels` is the initial partition. It is ignored if `resolution` is None.
    """
    rng = np.random.default_rng(seed)
    if resolution is None:
        resolution, labels = choose_resolution(network, rng)
    partition = find_best_partition(network, resolution, rng, labels)
    if k is not None:
        resolution, partition = match_community_count(network, partition, resolution, k, rng)
    return Communities(
        partition.labels, partition.compute_modularity(resolution), float(resolution)
    )


def reserve_community_memory(graph: Graph, use_directions: bool) -> None:
    """Raise `BudgetError`, before any pass, unless every step of `find_communities` will fit."""
    budget, n, direction_count = MemoryBudget(), graph.n_vertices, 1 + graph.directed
    # A contraction of a single slab always stays in memory, and so do those that follow it.
    entry_count = graph.n_entries * direction_count
    slab_entries = resident_entries = min(entry_count, 2 * graph_module.SLAB_ENTRIES)
    if budget.get_available_bytes() < 32 * n:  # The slab boundaries do not fit, so assume a hub.
        slab_entries += 2 * n * direction_count
    elif entry_count > slab_entries:
        slab_entries = count_max_slab_entries(graph)
    entry_bytes = 52 if graph.weighted or graph.directed else 28
    # Per vertex: 8 bytes of volume, 28 for the partitions that are kept, and 56 in `cluster_nodes`.
    finest_bytes = 92 * n + entry_bytes * slab_entries
    coarse_bytes = 60 * n + 40 * resident_entries
    byte_count = max(finest_bytes, coarse_bytes) + 32 * use_directions * n
    budget.reserve_memory(f"Clustering {n:,} vertices", byte_count + min(32 * MIB, 8 * entry_count))
