"""The pass that downsamples an adjacency matrix to an image, for several vertex orders at once."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.graph import Graph, Slab
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.graph_operations.kernels.block_sums import add_block_sums


def compute_bin_means(graph: Graph, binnings: list[np.ndarray], bin_count: int) -> list[np.ndarray]:
    """Return the mean entry of each bin pair (NaN if unobserved) for each of `binnings`."""
    n, shape = graph.n_vertices, (len(binnings), 1 + graph.masked, bin_count, bin_count)
    sum_bytes = 8 * int(np.prod(shape))
    channels = graph.channels._replace(in_matrix=None, mask_in=None)
    with PassRunner(graph, channels=channels, single_pass=True) as runner:
        runner.reserve_memory(f"Plotting {n:,} vertices", 12 * n + 12 * sum_bytes, 2 * sum_bytes)
        layers = runner.run_pass(_sum_bins, binnings, shape)
    means = []
    for bins, (sums, *mask_counts) in zip(binnings, layers, strict=True):
        pair_counts = count_possible_pairs(bins, bin_count, graph.n_left, graph.n_loops > 0)
        observed_counts = (
            mask_counts[0] if graph.mask_lists_observed else pair_counts - sum(mask_counts)
        )
        means.append(
            np.divide(
                sums,
                observed_counts,
                out=np.where(pair_counts, np.nan, 0),
                where=observed_counts > 0,
            )
        )
    return means


@reduce_with(SUM)
def _sum_bins(slab: Slab, binnings: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    sums = np.zeros(shape)
    for bins, layers in zip(binnings, sums, strict=True):
        for rows, layer in zip((slab.out_rows, slab.mask_rows), layers, strict=False):
            add_block_sums(rows, slab.start, bins, True, layer)
    return sums
