"""Split or merge communities to reach a given count."""

import heapq

import numpy as np

from dgc.clustering.communities.agglomeration import find_partners, merge_nodes
from dgc.clustering.communities.leiden import move_nodes, run_leiden
from dgc.clustering.communities.network import Network, Partition, coarsen_values
from dgc.clustering.passes import sum_inner_links
from dgc.search.coarsening.slabs import make_edge_runner

#: A fragment is a component below this size and this fraction of the mean volume of k communities.
#: Fragments do not count toward k, unless they have most of the volume.
_MAX_FRAGMENT_SIZE, _MAX_FRAGMENT_VOLUME = 20, 0.05
#: The maximum number of times that `_adjust_resolution` doubles the resolution.
_MAX_DOUBLING_COUNT = 40


def match_community_count(
    network: Network, partition: Partition, resolution: float, k: int, rng: np.random.Generator
) -> tuple[float, Partition]:
    """Return k communities that are derived from `partition`, and their resolution.

    A higher resolution splits the largest communities first, even those without structure. So it
    competes with detaching the best-separated parts, by modularity at the given `resolution`.
    """
    if partition.community_count == k:
        return resolution, partition
    candidates = [_adjust_resolution(network, partition.labels, resolution, k, rng)]
    missing_count = k - partition.community_count + _count_fragments(network, partition.labels, k)
    if missing_count > 0:
        labels = _detach_parts(network, partition.labels, missing_count, rng)
        candidates += [] if labels is None else [(resolution, labels)]
    results = [(value, _pack_communities(network, labels, k)) for value, labels in candidates]
    return max(results, key=lambda result: round(result[1].compute_modularity(resolution), 9))


def _adjust_resolution(
    network: Network, labels: np.ndarray, resolution: float, k: int, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """Double `resolution` until there are k non-fragment communities, and merge the excess."""
    for _ in range(_MAX_DOUBLING_COUNT):
        target_count = k + _count_fragments(network, labels, k)
        if labels.max() + 1 >= min(target_count, len(labels)):
            break
        labels = run_leiden(network, resolution := 2 * resolution, rng).labels
    else:
        labels = np.arange(len(labels), dtype=np.int32)
    groups, merge_resolution = merge_nodes(network.contract_nodes(labels), target_count)
    if not merge_resolution:
        return resolution, labels
    return merge_resolution, _improve_labels(network, groups[labels], merge_resolution, rng)


def _detach_parts(
    network: Network, labels: np.ndarray, part_count: int, rng: np.random.Generator
) -> np.ndarray | None:
    """Return `labels` with `part_count` new communities, or None if there are too few parts.

    Each community is split at resolution 1 as if it were the whole graph. The new ones are the
    parts with the least edge weight to the rest of their community, relative to their volume.
    """
    scales = np.sqrt(network.sum_volumes(labels).mean(axis=1, keepdims=True).clip(1e-300))
    constrained_network = network._replace(
        volumes=network.volumes / scales[labels], constraints=labels
    )
    parts = run_leiden(constrained_network, 1, rng).labels
    del constrained_network
    coarse_network, parents = network.contract_nodes(parts), coarsen_values(labels, parts)
    volumes = coarse_network.volumes.mean(axis=1).astype(np.float32)
    with make_edge_runner(coarse_network.graph, False, True) as runner:
        cut_weights = runner.run_pass(sum_inner_links, parents)
        cut_weights -= runner.run_pass(sum_inner_links, np.arange(len(parents), dtype=np.int32))
    order = np.lexsort((-volumes, parents))
    candidates = order[1:][np.diff(parents[order]) == 0]  # The largest part keeps the label.
    if len(candidates) < part_count:
        return None
    scores = (cut_weights / network.total_weight / volumes.clip(1e-30))[candidates].astype(
        np.float32
    )
    detached_parts = candidates[np.argsort(scores, kind="stable")[:part_count]]
    parents[detached_parts] = parents.max() + 1 + np.arange(part_count)
    return parents[parts]


def _count_fragments(network: Network, labels: np.ndarray, k: int) -> int:
    coarse_network = network.contract_nodes(labels)
    volumes = coarse_network.volumes.mean(axis=1)
    is_small = (np.bincount(labels) < _MAX_FRAGMENT_SIZE) & (volumes < _MAX_FRAGMENT_VOLUME / k)
    is_fragment = is_small & (find_partners(coarse_network)[1] == 0)
    return int(is_fragment.sum()) if volumes[is_fragment].sum() < 0.5 else 0


def _improve_labels(
    network: Network, labels: np.ndarray, resolution: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the labels of highest modularity among several with the same community count."""
    initial_partition = network.score_labels(labels)
    candidates = [
        initial_partition,
        network.score_labels(move_nodes(network, resolution, rng, labels)),
        run_leiden(network, resolution, rng, labels),
        run_leiden(network, resolution, rng),
    ]
    valid_candidates = (
        p for p in candidates if p.community_count == initial_partition.community_count
    )
    return max(valid_candidates, key=lambda p: round(p.compute_modularity(resolution), 9)).labels


def _pack_communities(network: Network, labels: np.ndarray, k: int) -> Partition:
    """Return k communities: each one after the k largest joins that of least volume."""
    volumes = network.sum_volumes(labels).mean(axis=1).astype(np.float32)
    order, groups = np.argsort(-volumes, kind="stable"), np.empty(len(volumes), np.int32)
    groups[order[:k]] = np.arange(k)
    heap = sorted(zip(volumes[order[:k]].tolist(), range(k), strict=True))
    for community in order[k:]:
        volume, group = heap[0]
        groups[community] = group
        heapq.heapreplace(heap, (volume + float(volumes[community]), group))
    return network.score_labels(groups[labels], split=False)
