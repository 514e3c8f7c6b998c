"""Sample a graph of any size from a summary."""

from typing import TYPE_CHECKING

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.generators.block_model import BlockModel, WeightDistribution
from dgc.generators.output import is_store_path, write_edges
from dgc.generators.planted_partition import Planted, validate_count
from dgc.graph.validation import MAX_VERTICES
from dgc.graph_operations.moments import compute_norm
from dgc.storage.array_group import get_store_kind
from dgc.storage.graph_store import open_graph
from dgc.storage.paths import Location
from dgc.summary import derived_statistics as statistics
from dgc.summary.block_pairs import get_entries, get_row_indices, make_csr, replace_values
from dgc.summary.seed_validation import validate_seed
from dgc.summary.store import ensure_summary
from dgc.summary.summary import Summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Each block's degrees are binned geometrically, in ratios of sqrt(2) from the maximum.
_BIN_COUNT = 24
_PAIR_BATCH_SIZE, _NEWTON_STEP_COUNT = 2048, 12
#: Peak bytes per nonzero block pair, and per block for its degree bins.
_PAIR_BYTES, _BLOCK_BYTES = 128, 48 * _BIN_COUNT
#: Above this k, the result has no dense `matrix`.
_MAX_MATRIX_BLOCKS = 2048


@bind_resources
def lift(
    summary: Summary | Location,
    n_vertices: int | None = None,
    seed: int = 0,
    *,
    keep: str = "density",
    output: Location | None = None,
    memory: MemoryLimit = None,
    force: bool = False,
) -> Planted:
    """Sample a graph from a summary's block model. Its edges stay in memory only if they fit.

    The sample preserves block proportions, block means, directions, weights and sides, and the
    degrees of a degree-corrected summary. Vertices are numbered from 0; at the summary's original
    size, vertex i corresponds to `summary.ids[i]`. Above 2,048 blocks, `matrix` is None.

    Parameters
    ----------
    summary : a `Summary`, or the path of a saved one
    n_vertices : by default, `summary.n_vertices`
    keep : the invariant at another size: each block pair's "density", or each vertex's "degree"
    output : a store (`.zarr`) or an edge list (`.txt`, `.tsv`, `.csv`, optionally with `.gz`)

    Examples
    --------
    >>> import dgc, numpy as np
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> dgc.lift(summary, 100).graph
    <Graph: 100 vertices, 2,500 edges, undirected>
    """
    summary, seed = ensure_summary(summary), validate_seed(seed)
    n = summary.n_vertices if n_vertices is None else n_vertices
    n = validate_count("n_vertices", n, 1 + (summary.n_left is not None), MAX_VERTICES)
    if keep not in ("density", "degree"):
        raise InputError(f'keep must be "density" or "degree", got {keep!r}.')
    if output is not None and is_store_path(output):
        _validate_output_store(output)
    byte_count = 72 * n * (1 + summary.directed) + 24 * summary.n_vertices
    byte_count += _PAIR_BYTES * summary.reduced_sparse.nnz + _BLOCK_BYTES * summary.k
    has_matrix = summary.k <= _MAX_MATRIX_BLOCKS
    byte_count += 8 * summary.k**2 * has_matrix
    MemoryBudget().reserve_memory(f"Generating {n:,} vertices in {summary.k:,} blocks", byte_count)
    labels, factors = _resample_vertices(summary, n, np.random.default_rng(seed))
    densities, loops = _compute_densities(summary), summary.n_loops > 0
    if keep == "degree":
        densities = (densities * (summary.n_vertices / n)).minimum(1)
    rates = _calibrate_rates(densities, labels, factors, loops) if factors else densities
    weights = _fit_weight_distribution(summary, densities) if summary.weighted else None
    n_left = count_first_side(summary, labels)
    model = BlockModel(labels, rates, factors, weights, summary.directed, loops, n_left, seed)
    graph, edge_count = write_edges(model, output, force)
    return Planted(graph, labels, densities.toarray() if has_matrix else None, edge_count)


def count_first_side(summary: Summary, labels: np.ndarray) -> int | None:
    """Return the number of `labels` on the first side of a two-mode summary, else None."""
    if summary.n_left is None:
        return None
    return int((~statistics.get_second_side_mask(summary))[labels].sum())


def _validate_output_store(output: Location) -> None:
    if (kind := get_store_kind(output)) == "summary":
        raise InputError(f"{output} holds a summary, which lift does not overwrite.")
    if kind == "graph" and open_graph(output).report.format != "block model":
        raise InputError(f"{output} holds an ingested graph, which lift does not overwrite.")


def _resample_vertices(
    summary: Summary, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the labels and degree factors of n vertices, stratified by block and degree."""
    original_vertex_count, n_left = summary.n_vertices, summary.n_left
    sides = [(0, original_vertex_count, n)]
    if n_left is not None:
        left_count = min(max(round(n * n_left / original_vertex_count), 1), n - 1)
        sides = [(0, n_left, left_count), (n_left, original_vertex_count, n - left_count)]

    def sample_side(start: int, stop: int, sample_size: int) -> np.ndarray:
        order = start + np.lexsort((summary.out_degrees[start:stop], summary.labels[start:stop]))
        ranks = (np.arange(sample_size) + rng.random()) * (len(order) / sample_size)
        return rng.permutation(order[ranks.astype(np.int64).clip(max=len(order) - 1)])

    indices = (
        np.arange(n)
        if n == original_vertex_count
        else np.concatenate([sample_side(*side) for side in sides])
    )
    labels, factors = summary.labels[indices].astype(np.int32), []
    if summary.model == "degree-corrected" and not _is_signed(summary):
        for summary_degrees in (summary.out_degrees, summary.in_degrees)[: 1 + summary.directed]:
            degrees = summary_degrees[indices]
            means = (np.bincount(labels, degrees) / np.maximum(np.bincount(labels), 1))[labels]
            factors.append(np.divide(degrees, means, out=np.ones(n), where=means > 0))
    return labels, factors


def _compute_densities(summary: Summary) -> csr_array:
    """Return the (k, k) edge densities, ignoring weights."""
    if not summary.weighted:
        return summary.reduced_sparse.minimum(1)
    edge_counts = statistics.get_edge_counts(summary)
    # `reduced_sparse` adds the unobserved block pairs, whose density is imputed.
    indices = (abs(edge_counts) + abs(summary.reduced_sparse)).nonzero()
    pair_counts = summary.count_pairs(*indices)
    densities = np.full(len(pair_counts), edge_counts.sum() / max(summary.pair_count, 1))
    np.divide(get_entries(edge_counts, *indices), pair_counts, out=densities, where=pair_counts > 0)
    return make_csr((densities.clip(0, 1), indices), summary.k)


def _fit_weight_distribution(summary: Summary, densities: csr_array) -> WeightDistribution:
    """Return a Gaussian distribution for signed weights, and a log-normal one otherwise."""
    indices = get_row_indices(densities), densities.indices
    edge_counts = get_entries(statistics.get_edge_counts(summary), *indices)
    global_mean, std = statistics.compute_weight_moments(summary)
    sums, values = get_entries(summary.sums_sparse, *indices), np.full(densities.nnz, global_mean)
    means = replace_values(densities, np.divide(sums, edge_counts, values, where=edge_counts > 0))
    if _is_signed(summary):
        return WeightDistribution(means, noise_std=std)
    rms = compute_norm(values, edge_counts / max(edge_counts.sum(), 1))
    log_std = float(np.log1p((std / rms) ** 2) ** 0.5) if rms else 0.0
    return WeightDistribution(means, log_std)


def _is_signed(summary: Summary) -> bool:
    arrays = summary.sums_sparse, summary.out_degrees, summary.in_degrees
    return any(array.min() < 0 for array in arrays)


def _calibrate_rates(
    densities: csr_array, labels: np.ndarray, factors: list[np.ndarray], loops: bool
) -> csr_array:
    """Return the (k, k) rates that give `densities` although edge probabilities are capped at 1."""
    k, rows, columns = densities.shape[0], get_row_indices(densities), densities.indices
    sizes = np.bincount(labels, minlength=k).astype(float)
    size_products, is_diagonal = sizes[rows] * sizes[columns], rows == columns
    pair_counts = size_products - sizes[rows] * is_diagonal * (not loops)
    loop_exposure = np.bincount(labels, factors[0] * factors[-1], k) * (not loops)
    exposure, edge_counts = (
        size_products - loop_exposure[rows] * is_diagonal,
        densities.data * pair_counts,
    )
    rates = np.divide(edge_counts, exposure, out=np.zeros(len(rows)), where=exposure > 1e-9)
    out_counts, out_means = _bin_factors(factors[0], labels, k)
    in_counts, in_means = _bin_factors(factors[-1], labels, k)
    saturated_pairs = np.flatnonzero(rates * (out_means[rows, 0] * in_means[columns, 0]) > 1)
    for start in range(0, len(saturated_pairs), _PAIR_BATCH_SIZE):
        batch = saturated_pairs[start : start + _PAIR_BATCH_SIZE]
        r, s = rows[batch], columns[batch]
        products = out_means[r, :, None] * in_means[s, None, :]
        bin_pair_counts = out_counts[r, :, None] * in_counts[s, None, :]
        # Within a block, self-pairs are subtracted from all bins in proportion.
        bin_pair_counts *= (pair_counts[batch] / size_products[batch])[:, None, None]
        if len(factors) == 1 and not loops:
            counts = out_counts[r[r == s]]
            bin_pair_counts[r == s] = counts[:, :, None] * (counts[:, None, :] - np.eye(_BIN_COUNT))
        rate = np.zeros(len(r))
        for _ in range(_NEWTON_STEP_COUNT):
            is_unsaturated = rate[:, None, None] * products < 1
            derivative = (bin_pair_counts * products * is_unsaturated).sum(axis=(1, 2))
            residual = edge_counts[batch] - (bin_pair_counts * ~is_unsaturated).sum(axis=(1, 2))
            rate = np.maximum(np.divide(residual, derivative, 2 * rate, where=derivative > 0), rate)
        rates[batch] = rate
    return replace_values(densities, rates)


def _bin_factors(factors: np.ndarray, labels: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertex count and the mean factor of each bin, both of shape (k, _BIN_COUNT)."""
    maxima = np.zeros(k)
    np.maximum.at(maxima, labels, factors)
    bins = np.minimum(-2 * np.log2(factors / maxima[labels] + 1e-300), _BIN_COUNT - 1)
    flat_indices = bins.astype(np.int64) + labels * _BIN_COUNT
    counts = np.bincount(flat_indices, minlength=k * _BIN_COUNT).astype(float)
    means = np.bincount(flat_indices, factors, k * _BIN_COUNT) / np.maximum(counts, 1)
    return counts.reshape(k, _BIN_COUNT), means.reshape(k, _BIN_COUNT)
