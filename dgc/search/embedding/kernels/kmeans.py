"""The k-means assignment step for the rows of an embedding."""

from typing import NamedTuple

import numpy as np

from dgc.jit.decorators import jit_inline, jit_kernel
from dgc.jit.simd import (
    SIMD_WIDTH,
    broadcast_scalar,
    compute_maximum,
    extract_lane,
    find_lane,
    load_vector,
    multiply_packed_row,
    pack_matrices,
    reduce_max,
    reduce_sum,
    select_greater,
    store_vector,
)


class Centroids(NamedTuple):
    """Each block's centroids, in tiles of 16 columns."""

    #: Whether rows are scaled to unit norm.
    normalize: bool
    #: The coordinates from `pack_matrices`, and minus half of each squared norm on the same scale.
    tiles: np.ndarray
    biases: np.ndarray
    #: (k + 1,): the index of each block's first tile and first cluster
    tile_offsets: np.ndarray
    offsets: np.ndarray


def pack_centroids(means: np.ndarray, counts: np.ndarray, normalize: bool) -> Centroids:
    """Pack `means`, which has `counts[r]` consecutive rows for block r, into tiles."""
    offsets = np.r_[0, np.cumsum(counts)]
    tile_offsets = np.r_[0, np.cumsum(-(-counts // SIMD_WIDTH))]
    indices = np.arange(len(means)) + (tile_offsets * SIMD_WIDTH - offsets)[:-1].repeat(counts)
    columns = np.zeros((tile_offsets[-1] * SIMD_WIDTH, SIMD_WIDTH), np.float32)
    columns[indices] = means
    tiles, scale = pack_matrices(columns.reshape(-1, SIMD_WIDTH, SIMD_WIDTH).swapaxes(1, 2))
    biases = np.full(len(columns), -np.inf, np.float32)
    biases[indices] = -(means * means).sum(axis=1) / (2 * scale)
    return Centroids(normalize, tiles, biases, tile_offsets, offsets)


@jit_inline
def _find_nearest_centroid(x: np.ndarray, v: int, norm: float, centroids: Centroids, r: int) -> int:
    best_scores, tiles, first_tile = (
        broadcast_scalar(-np.inf),
        broadcast_scalar(0.0),
        centroids.tile_offsets[r],
    )
    for tile in range(first_tile, centroids.tile_offsets[r + 1]):
        scores = multiply_packed_row(
            x, v * SIMD_WIDTH, centroids.tiles, tile * SIMD_WIDTH * SIMD_WIDTH
        )
        scores = scores + broadcast_scalar(norm) * load_vector(centroids.biases, tile * SIMD_WIDTH)
        tiles = select_greater(scores, best_scores, broadcast_scalar(tile), tiles)
        best_scores = compute_maximum(scores, best_scores)
    lane = find_lane(best_scores, reduce_max(best_scores))
    return (np.int64(extract_lane(tiles, lane)) - first_tile) * SIMD_WIDTH + lane


@jit_kernel
def assign_rows(
    x: np.ndarray, labels: np.ndarray, centroids: Centroids, out: np.ndarray, moments: np.ndarray
) -> None:
    """Write to `out` the index of each row's nearest centroid within its block.

    `moments`, float32 (clusters, 17), accumulates the row sums and counts unless it is empty.
    """
    for v in range(len(x)):
        r, point, norm = np.int64(labels[v]), load_vector(x, v * SIMD_WIDTH), np.float32(1)
        cluster = centroids.offsets[r]
        if centroids.normalize:
            norm = np.sqrt(reduce_sum(point * point) + np.float32(1e-9))
        if centroids.offsets[r + 1] - cluster > 1:
            cluster += _find_nearest_centroid(x, v, norm, centroids, r)
        out[v] = cluster
        if len(moments):
            offset, point = cluster * (SIMD_WIDTH + 1), point * broadcast_scalar(1 / norm)
            store_vector(moments, offset, load_vector(moments, offset) + point)
            moments[cluster, SIMD_WIDTH] += 1
