"""Convert a factored block matrix to a Dask array."""

from typing import Any

import numpy as np

from dgc.summary.block_factors import BlockFactors
from dgc.summary.block_pairs import get_entries

_VERTEX_DTYPE = np.dtype([("index", np.int64), ("label", np.intp), ("scale", float)])


def make_dask_array(factors: BlockFactors, chunks: Any) -> Any:
    """Return the n x n array. Its task graph stores each vertex once per axis."""
    import dask
    import dask.array as da

    n, scales, axes = len(factors.labels), (factors.out_scale, factors.in_scale), []
    chunks = da.core.normalize_chunks(chunks, (n, n), dtype=float)
    for scale, sizes, axis in zip(scales, chunks, "ij", strict=True):
        vertices = np.rec.fromarrays([np.arange(n), factors.labels, scale], dtype=_VERTEX_DTYPE)
        axes += [da.from_array(np.asarray(vertices), (sizes,), name=False), axis]
    options = {"meta": np.empty((0, 0)), "token": "estimate", "align_arrays": False}
    options |= {"rates": dask.delayed(factors.rates, pure=False), "has_loops": factors.has_loops}
    return da.blockwise(_compute_tile, "ij", *axes, **options)


def _compute_tile(rows: np.ndarray, columns: np.ndarray, rates: Any, has_loops: bool) -> np.ndarray:
    tile = get_entries(rates, rows["label"][:, None], columns["label"])
    tile *= rows["scale"][:, None]
    tile *= columns["scale"]
    if not has_loops:
        tile[rows["index"][:, None] == columns["index"]] = 0
    return tile
