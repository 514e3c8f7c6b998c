"""Merge nodes in the order in which a decreasing resolution would merge them."""

import numpy as np

from dgc.clustering.communities.network import Network, round_resolution
from dgc.clustering.reduced_graph import compact_labels
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.graph import Slab
from dgc.search.coarsening.slabs import make_edge_runner

#: The minimum ratio of a merge score, at the current group volume, to the batch's lowest score.
_MIN_SCORE_RATIO = 0.8


def find_partners(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's best neighbor, and the resolution below which they merge, or else 0."""
    with make_edge_runner(network.graph, False, True, single_pass=True) as runner:
        volumes = network.volumes.mean(axis=1)
        return runner.run_pass(_find_slab_partners, network.total_weight, broadcast=[volumes])


@reduce_with(CONCATENATE, CONCATENATE)
def _find_slab_partners(
    slab: Slab, total_weight: float, volumes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, row_volumes = slab.out_rows, volumes[slab.start : slab.stop]
    matrix = rows.to_scipy(slab.n).copy()
    sources = np.arange(slab.start, slab.stop, dtype=np.int32).repeat(np.diff(rows.indptr))
    matrix.data *= (sources != rows.indices) / total_weight
    matrix.data /= volumes[rows.indices].clip(1e-150)
    # float32, so that ties do not depend on rounding.
    matrix.data = matrix.data.clip(max=1e30).astype(np.float32)
    scores = matrix.max(axis=1).toarray() / row_volumes.clip(1e-150)
    return matrix.argmax(axis=1), scores.clip(max=1e30).astype(np.float32)


def merge_nodes(network: Network, target_count: int) -> tuple[np.ndarray, float]:
    """Merge neighbors by decreasing resolution, until `target_count` nodes or no edges remain.

    Return their labels and a resolution between the last merge and the next, or 0 without merges.
    """
    labels, last_score = np.arange(network.graph.n_vertices, dtype=np.int32), 0.0
    while True:
        partners, scores = find_partners(network)
        if (excess_count := len(scores) - target_count) <= 0 or not scores.any():
            resolution = (last_score * (float(scores.max()) or last_score / 4)) ** 0.5
            return labels, round_resolution(resolution)
        nodes = np.argsort(-scores, kind="stable")[
            : min(-(-excess_count // 4), np.count_nonzero(scores))
        ]
        last_score = float(scores[nodes[-1]])
        groups = _merge_batch(network.volumes.mean(axis=1), nodes, partners, scores / last_score)
        network, labels = network.contract_nodes(groups), groups[labels]


def _merge_batch(
    volumes: np.ndarray, nodes: np.ndarray, partners: np.ndarray, relative_scores: np.ndarray
) -> np.ndarray:
    """Merge `nodes` into their partners' groups, subject to `_MIN_SCORE_RATIO`. Return labels."""
    groups, group_volumes = np.arange(len(volumes)), volumes.copy()
    is_merged = np.zeros(len(volumes), bool)
    for node, partner in zip(nodes.tolist(), partners[nodes].tolist(), strict=True):
        group = groups[partner]
        score = relative_scores[node] * volumes[partner]
        if not is_merged[node] and score >= _MIN_SCORE_RATIO * group_volumes[group]:
            groups[node], is_merged[node], is_merged[group] = group, True, True
            group_volumes[group] += volumes[node]
    return compact_labels(groups)
