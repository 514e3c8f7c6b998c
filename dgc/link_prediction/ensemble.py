"""An ensemble of partitions, each fitted without one fold of the edges, with block pair rates."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dgc.blockmodel.problem import Problem, open_problem
from dgc.blockmodel.vertex_moves import run_sweeps
from dgc.compression.full_fit import fit_blocks
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.graph import Graph, Slab
from dgc.graph.labels import LABEL_DTYPE
from dgc.graph.read_report import ReadReport
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.graph_operations.kernels.block_sums import add_block_sums
from dgc.io.masking import mask_index_pairs
from dgc.link_prediction.passes.pair_statistics import LARGE_GRAPH_EDGE_COUNT
from dgc.link_prediction.vertex_statistics import VertexStatistics

#: The partition types are the default model's, its bisected blocks, and one stratified by degree.
PARTITION_TYPE_COUNT, _SAMPLES_PER_TYPE = 3, 3
#: Blocks are split only if the resulting block count is at most this value.
_MAX_SPLIT_BLOCK_COUNT = 1024
#: With more edges, a search under the Bernoulli model would spend most of its time separating
#: degrees. Sampling then starts from the default partition, split at each block's mean log degree.
_MAX_BERNOULLI_SEARCH_EDGES = 10_000
#: Sweeps at temperature 1 sample from the posterior.
_SAMPLING_SCHEDULE, _ANNEALING_SCHEDULE = [1.0, 1.0], [1.0, 1.0, 0.5, 0.5]


class Ensemble(NamedTuple):
    """Partitions, ordered by fold, then by type, then by sample."""

    #: (n, partition_count)
    labels: np.ndarray
    #: The number of blocks in each partition.
    block_counts: np.ndarray
    #: float32 (4 or 5, sum of k * k): the flattened tables of all partitions. For a cell (r, s),
    #: the rows hold the density, the affinity (edges over their expectation from degrees alone),
    #: the fraction of r's edges into s, that of s's edges from r, and the mean weight score.
    tables: np.ndarray
    fold_count: int

    def compute_cell_indices(self, pairs: np.ndarray, partitions: slice) -> np.ndarray:
        """Return the column of `tables` for each of `pairs` and each of `partitions`."""
        r, s = self.labels[pairs[:, 0], partitions], self.labels[pairs[:, 1], partitions]
        k = self.block_counts.astype(np.int64)
        return (np.cumsum(k**2) - k**2)[partitions] + r * k[partitions] + s

    def get_first_partition(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the labels and the (k, k) affinities of the first partition."""
        k, (_, affinity, *_) = int(self.block_counts[0]), self.tables
        return self.labels[:, 0], affinity[: k * k].reshape(k, k).astype(float)


def count_fold_partitions(graph: Graph) -> int:
    """Return the number of partitions that `fit_ensemble` samples for each fold."""
    is_large = graph.n_edges > LARGE_GRAPH_EDGE_COUNT
    return PARTITION_TYPE_COUNT * (1 if is_large else _SAMPLES_PER_TYPE)


def fit_ensemble(statistics: VertexStatistics, folds: list[np.ndarray], rng: Generator) -> Ensemble:
    """Sample partitions of each type from the graph without each fold's edges."""
    labels, tables, transform = [], [], statistics.weight_transform
    is_large = statistics.graph.n_edges > LARGE_GRAPH_EDGE_COUNT
    for fold_number, edges in enumerate(folds, 1):
        report_progress(f"fitting blocks, fold {fold_number} of {len(folds)}")
        graph = remove_edges(statistics, edges)
        samples = [s.astype(LABEL_DTYPE) for s in _sample_partitions(graph, is_large, rng)]
        with PassRunner(graph, transform.prepare_slab) as runner:
            tables += [_compute_tables(runner, sample, transform.weighted) for sample in samples]
        labels += samples
    byte_count = sum(array.nbytes for array in labels + tables)
    MemoryBudget().reserve_memory(f"An ensemble of {len(labels)} partitions", byte_count)
    block_counts = np.array([table.shape[1] for table in tables], np.int32)
    flat_tables = np.hstack([table.reshape(len(table), -1) for table in tables])
    return Ensemble(np.column_stack(labels), block_counts, flat_tables, len(folds))


def remove_edges(statistics: VertexStatistics, edges: np.ndarray) -> Graph:
    """Return the graph with `edges` converted to observed non-edges.

    In a weighted graph of density above 0.5 a zero would be an outlier, so they are masked instead.
    """
    graph = replace(statistics.graph, report=ReadReport())
    if graph.weighted and statistics.density > 0.5:
        return mask_index_pairs(graph, edges)
    unmasked_channels = graph.channels._replace(mask=None, mask_in=None)
    filtered_graph = mask_index_pairs(
        replace(graph, channels=unmasked_channels, mask_lists_observed=False), edges
    )
    channels = filtered_graph.channels._replace(
        mask=graph.channels.mask, mask_in=graph.channels.mask_in
    )
    return replace(filtered_graph, channels=channels, mask_lists_observed=graph.mask_lists_observed)


def _sample_partitions(graph: Graph, is_large: bool, rng: Generator) -> Iterator[np.ndarray]:
    """Yield posterior samples near the best partition, so that ambiguous labels vary.

    If `is_large`, sweeps are expensive, so yield only three partitions: the best one, a sample
    from a single sweep, and the split by degree.
    """
    best_fit = fit_blocks(graph, None, None, int(rng.integers(2**31)), "low")
    split_count = 2 if 2 * best_fit.k <= _MAX_SPLIT_BLOCK_COUNT else 1
    with open_problem(graph, best_fit.model) as problem:
        if is_large:
            yield best_fit.labels
            initial_partition = problem.evaluate_labels(best_fit.labels)
            yield run_sweeps(
                problem, initial_partition, _SAMPLING_SCHEDULE[:1], rng
            ).partition.labels
        else:
            yield from _sample_posterior(problem, best_fit.labels, rng)
            for _ in range(_SAMPLES_PER_TYPE):
                split_labels = rng.integers(split_count, size=graph.n_vertices)
                initial_partition = problem.evaluate_labels(
                    split_count * best_fit.labels + split_labels
                )
                yield run_sweeps(
                    problem, initial_partition, _ANNEALING_SCHEDULE, rng
                ).partition.labels
        log_degrees = np.log1p(problem.graph_statistics.degrees.sum(axis=0))
    is_above_mean = (
        log_degrees > (np.bincount(best_fit.labels, log_degrees) / best_fit.sizes)[best_fit.labels]
    )
    labels = split_count * best_fit.labels + is_above_mean * (split_count - 1)
    if is_large:
        yield labels
        return
    if graph.n_edges <= _MAX_BERNOULLI_SEARCH_EDGES:
        labels = fit_blocks(graph, None, "bernoulli", best_fit.seed, "low").labels
    with open_problem(graph, "bernoulli") as problem:
        yield from _sample_posterior(problem, labels, rng)


def _sample_posterior(problem: Problem, labels: np.ndarray, rng: Generator) -> Iterator[np.ndarray]:
    partition = problem.evaluate_labels(labels)
    for _ in range(_SAMPLES_PER_TYPE):
        partition = run_sweeps(problem, partition, _SAMPLING_SCHEDULE, rng).partition
        yield partition.labels


def _compute_tables(runner: PassRunner, labels: np.ndarray, weighted: bool) -> np.ndarray:
    """Return one partition's (4 or 5, k, k) `Ensemble.tables`, smoothed by a prior."""
    graph, k = runner.graph, int(labels.max()) + 1
    runner.reserve_memory(f"{k:,} blocks", resident_bytes=120 * k * k, task_bytes=24 * k * k)
    edge_counts, score_sums, mask_counts = runner.run_pass(_sum_blocks, labels, k, weighted)
    possible_counts = count_possible_pairs(labels, k, graph.n_left, False)
    observed_counts = mask_counts if graph.mask_lists_observed else possible_counts - mask_counts
    mean_density = (edge_counts.sum() + 0.5) / (observed_counts.sum() + 1)
    pseudocount = 0.5 / max(mean_density, 1 / max(float(np.median(observed_counts)), 1))
    density = (edge_counts + pseudocount * mean_density) / (observed_counts + pseudocount)
    imputed_counts = density * possible_counts
    out_sums, in_sums = (imputed_counts.sum(axis=axis, keepdims=True) + 1e-9 for axis in (1, 0))
    side_count = 1 if graph.n_left is None else 2
    null_counts = out_sums * in_sums / out_sums.sum() * side_count * (possible_counts > 0)
    affinity = (edge_counts + 0.5) / (
        null_counts * observed_counts / np.maximum(possible_counts, 1) + 0.5
    )
    tables = [density, affinity, imputed_counts / out_sums, imputed_counts / in_sums]
    return np.array(tables + [score_sums / (edge_counts + 1)] * weighted, np.float32)


@reduce_with(SUM)
def _sum_blocks(slab: Slab, labels: np.ndarray, k: int, weighted: bool) -> np.ndarray:
    sums = np.zeros((3, k, k))
    add_block_sums(slab.out_rows, slab.start, labels, False, sums[0])
    if weighted:
        add_block_sums(slab.out_rows, slab.start, labels, True, sums[1])
    add_block_sums(slab.mask_rows, slab.start, labels, False, sums[2])
    return sums
