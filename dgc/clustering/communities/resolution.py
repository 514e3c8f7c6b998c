"""Choose the resolution of modularity from the data."""

import numpy as np

from dgc.analysis.partition_comparison import compute_label_ari
from dgc.clustering.communities.leiden import run_leiden
from dgc.clustering.communities.network import Network, Partition, round_resolution

#: The maximum number of fixed-point iterations of the resolution estimate.
_MAX_ITERATIONS = 8
#: The fit has converged when its estimate changes by less than this factor.
_CONVERGENCE_FACTOR = 1.2
#: Tried if resolution 1 cuts a community without structure, as it does one with most of the edges.
_LOW_RESOLUTION = 0.3
#: Partitions are compared on a sample of this many nodes.
_SAMPLE_SIZE = 1 << 18


def choose_resolution(network: Network, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """Return a fitted or low resolution whose partition is stable, or else 1, and initial labels.

    A partition is stable if it differs from another run, as 1 - ARI, by at most half the fraction
    of edges that it cuts. Grids and nearest-neighbor graphs have small cuts at any scale, so
    they fail this test, and planted communities pass it even if most of their edges are external.
    """
    n = network.graph.n_vertices
    sample = slice(None) if n <= _SAMPLE_SIZE else rng.choice(n, _SAMPLE_SIZE, replace=False)

    def find_partition(resolution: float) -> Partition:
        return run_leiden(network, resolution, rng, max_cycle_count=2)

    def is_stable(partition: Partition, reference: Partition) -> bool:
        ari = compute_label_ari(partition.labels[sample], reference.labels[sample])
        return 1 - ari <= (1 - partition.inner_fraction) / 2 + 1e-9

    standard_partition = fitted_partition = find_partition(resolution := 1.0)
    for _ in range(_MAX_ITERATIONS):
        if (estimate := estimate_resolution(fitted_partition)) < _CONVERGENCE_FACTOR * resolution:
            break
        fitted_partition = find_partition(resolution := estimate)
    if resolution > 1 and is_stable(fitted_partition, find_partition(resolution / 2)):
        # The estimate is near the upper bound of the stable range, so use the geometric mean.
        return round_resolution(resolution / 2**0.5), fitted_partition.labels
    if resolution > 1 and is_stable(fitted_partition, find_partition(resolution * 2)):
        return resolution, fitted_partition.labels
    del fitted_partition
    if not is_stable(standard_partition, find_partition(1.0)):
        coarse_partition = find_partition(_LOW_RESOLUTION)
        # One giant community is stable too, but has almost no modularity.
        is_informative = (
            coarse_partition.compute_modularity(1) > standard_partition.compute_modularity(1) / 3
        )
        if is_informative and is_stable(coarse_partition, find_partition(_LOW_RESOLUTION / 2)):
            return _LOW_RESOLUTION, coarse_partition.labels
    return 1.0, standard_partition.labels


def estimate_resolution(partition: Partition) -> float:
    """Return the resolution at which modularity is equivalent to the likelihood of `partition`.

    It is the logarithmic mean of the edge rates within and between communities (Newman, 2016), and
    0 if no edge is cut or the communities are not assortative.
    """
    _, inner_fraction, expected_fraction = partition
    if not expected_fraction * (1 + 1e-9) < inner_fraction < 1 - 1e-9:
        return 0.0
    inner_rate, outer_rate = (
        inner_fraction / expected_fraction,
        (1 - inner_fraction) / (1 - expected_fraction),
    )
    return round_resolution((inner_rate - outer_rate) / np.log(inner_rate / outer_rate))
