"""The method "modularity", on a network, a summary or the sample of a dense graph."""

from typing import NamedTuple

import numpy as np

from dgc.clustering.communities.driver import find_communities
from dgc.clustering.communities.network import Network
from dgc.clustering.objectives import Modularity, make_extension_rule
from dgc.clustering.problem import Solution
from dgc.clustering.sample_extension import SampledGraph
from dgc.summary.summary import Summary


class ModularityOptions(NamedTuple):
    resolution: float | None = None
    use_directions: bool = False


def cluster_summary_by_modularity(
    summary: Summary, k: int | None, seed: int, options: ModularityOptions
) -> Solution:
    network = Network.from_summary(summary, options.use_directions)
    groups, modularity, resolution = find_communities(network, k, options.resolution, seed)
    return Solution(groups[summary.labels], modularity=modularity, resolution=resolution)


def cluster_by_modularity(
    sampled: SampledGraph, network: Network, k: int | None, seed: int, options: ModularityOptions
) -> Solution:
    """Cluster `network`, which has the sampled vertices. A summary gives the initial labels."""
    resolution, labels = options.resolution, None
    if sampled.summary is not None:
        initial_solution = cluster_summary_by_modularity(sampled.summary, None, seed, options)
        resolution = initial_solution.resolution
        labels = np.unique(
            sampled.select_sampled_values(initial_solution.labels), return_inverse=True
        )[1]
    labels, modularity, resolution = find_communities(network, k, resolution, seed, labels)
    rule = None
    if sampled.indices is not None:
        volumes = network.total_weight * network.sum_volumes(labels)[:, 0]
        objective = Modularity(resolution / network.total_weight)
        rule = make_extension_rule(labels, np.zeros(len(volumes)), volumes, objective)
    return Solution(labels, rule, uses_link_sums=True, modularity=modularity, resolution=resolution)
