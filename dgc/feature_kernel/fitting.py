"""Fit the kernel, and stack it with other pair features by cross-validation over vertices."""

from typing import Any, NamedTuple

import numpy as np

from dgc.compression.full_fit import fit_blocks
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.feature_kernel.fitted_kernel import FittedKernel
from dgc.feature_kernel.kernel_forms import fit_kernel_forms
from dgc.feature_kernel.latent import check_variance_and_seed, fit_latent_features
from dgc.feature_kernel.moments import ClassMoments, compute_class_moments
from dgc.feature_kernel.pair_features import PAIR_FEATURE_COUNT, PairFeatureExtractor
from dgc.feature_kernel.passes.column_moments import gather_rows
from dgc.feature_kernel.passes.pair_sampling import TrainingPairs, sample_training_pairs
from dgc.graph.graph import Graph
from dgc.graph_operations.block_sums import compute_block_sums
from dgc.graph_operations.graph_statistics import compute_graph_statistics
from dgc.io.feature_matrix import Features, impute_missing_values
from dgc.io.masking import masked
from dgc.io.readers.features import read_features
from dgc.link_prediction.stacking_glm import fit_probability_glm, fit_weight_glm
from dgc.summary.block_pairs import check_dense_block_count, reserve_block_memory
from dgc.summary.label_alignment import read_classes

#: The cross-validation folds, and limits on the held-out and the kernel-normalizing vertices.
_FOLD_COUNT, _MAX_HOLDOUT_SIZE, _REFERENCE_VERTEX_COUNT = 5, 3000, 256
#: Limits on the feature entries of all training pairs, and of one batch of them.
_MAX_TRAINING_ENTRIES, _MAX_BATCH_ENTRIES = 1 << 22, 1 << 18


@bind_resources
def fit_kernel(
    graph: Any,
    features: Any,
    partition: Any = None,
    *,
    variance: float = 0.95,
    unobserved: Any = None,
    observed: Any = None,
    seed: int = 0,
    memory: MemoryLimit = None,
) -> FittedKernel:
    """Fit a model that predicts the links of vertices that have features but no edges yet.

    This is Algorithm 2 of Xu, Ni and Zhu (2020), in both forms, and a calibrated model that stacks
    it with the similarity of the raw features. Apart from the partition, it takes three passes over
    the edges and three over the features.

    Parameters
    ----------
    graph : a `Graph`, or anything that `dgc.load` accepts. Isolated vertices are ignored.
    features : anything that `dgc.read_features` accepts or returns. Extra rows are allowed.
    partition : a regular partition, a summary or labels. The default is `dgc.compress(graph)`.
    variance : as in `dgc.latent_features`
    unobserved, observed : as in `dgc.compress`

    Examples
    --------
    >>> import dgc, numpy as np
    >>> planted = dgc.generate(300, 2)
    >>> kernel = dgc.fit_kernel(planted.graph, {"id": range(300), "age": 20 + 40 * planted.labels})
    >>> new = {"id": ["ann", "bo", "cy"], "age": [20, 20, 60]}
    >>> kernel.predict([("ann", "bo"), ("ann", "cy")], new).round(1).tolist()
    [0.1, 0.0]
    """
    check_variance_and_seed(variance, seed)
    graph, rng = masked(graph, unobserved, observed), np.random.default_rng(seed)
    if graph.n_left is not None:
        raise InputError("The kernel requires a one-mode graph, but graph has two modes.")
    if graph.n_edges == graph.n_loops:
        raise InputError("The kernel requires edges between distinct vertices, but graph has none.")
    source = read_features(features).identified(graph.ids)
    rows = source.rows_of(graph.ids)
    partition = fit_blocks(graph, seed=seed) if partition is None else partition
    labels, names = read_classes(graph, partition)
    check_dense_block_count("Fitting the kernel", len(names))
    reserve_block_memory(f"Fitting the kernel on {len(names):,} classes", 96 * len(names) ** 2)
    with PassRunner(graph) as runner:
        training = _sample_training_set(runner, labels, rng)
        moments = compute_class_moments(source, rows, training.labels, training.folds, True, rng)
        return _fit_stacked_model(graph, source, rows, training, moments, variance)


class _TrainingSet(NamedTuple):
    #: -1 for an isolated vertex
    labels: np.ndarray
    #: (n, 2): out- and in-degrees, scaled up for the unobserved pairs
    degrees: np.ndarray
    block_sums: np.ndarray
    pair_counts: np.ndarray
    held_out: np.ndarray
    folds: np.ndarray
    pairs: TrainingPairs
    #: For each pair, the degrees that the other vertex would have if the held-out one were new.
    other_degrees: np.ndarray


def _sample_training_set(
    runner: PassRunner, labels: np.ndarray, rng: np.random.Generator
) -> _TrainingSet:
    graph, statistics = runner.graph, compute_graph_statistics(runner)
    degrees, max_degree = statistics.degrees[[0, -1]].T, graph.n_vertices - 1
    scales = np.ones(degrees.shape, np.float32)
    if (mask_counts := statistics.mask_counts) is not None:
        pair_counts = mask_counts if graph.mask_lists_observed else max_degree - mask_counts
        scales *= max_degree / np.maximum(pair_counts[[0, -1]].T, 1)
    labeled_vertices = np.flatnonzero(degrees.any(axis=1) & (labels >= 0))
    if not len(labeled_vertices):
        raise InputError("partition assigns no class to any vertex that has edges.")
    classes, compact_labels = np.unique(labels[labeled_vertices], return_inverse=True)
    labels = np.full(len(labels), -1, np.int32)
    labels[labeled_vertices] = compact_labels
    sums, counts = (a[1:, 1:] for a in compute_block_sums(runner, labels + 1, len(classes) + 1))
    if sums.min() < 0:
        raise InputError(f"Weights cannot be negative, but a class pair sums to {sums.min():g}.")
    held_out = rng.choice(
        labeled_vertices, min(len(labeled_vertices), _MAX_HOLDOUT_SIZE), replace=False
    )
    # An extra fold contains the vertices that are never held out.
    held_out_folds = (
        np.arange(len(held_out)) * min(_FOLD_COUNT, len(labeled_vertices)) // len(labeled_vertices)
    )
    folds = np.full(
        len(labels), held_out_folds[-1] + (len(held_out) < len(labeled_vertices)), np.int8
    )
    folds[held_out] = held_out_folds
    pairs = sample_training_pairs(runner, np.sort(held_out), int(rng.integers(2**62)))
    other_vertices = pairs.other_vertices
    directions = np.column_stack([pairs.is_incoming, ~pairs.is_incoming]) | (not graph.directed)
    remaining_degrees = degrees[other_vertices] - directions * (pairs.values != 0)[:, None]
    is_same_fold = (folds[other_vertices] == folds[pairs.held_out_vertices]) & (
        labels[other_vertices] >= 0
    )
    # Drop pairs that are the other vertex's only edge: without it, its degree would be 0.
    order = rng.permutation(np.flatnonzero(is_same_fold | remaining_degrees.any(axis=1)))
    other_degrees = (remaining_degrees * scales[other_vertices] * ~is_same_fold[:, None])[order]
    degrees, pairs = degrees.astype(np.float32) * scales, pairs.select_pairs(order)
    return _TrainingSet(labels, degrees, sums, counts, held_out, folds, pairs, other_degrees)


def _fit_stacked_model(
    graph: Graph,
    source: Features,
    rows: np.ndarray,
    training: _TrainingSet,
    moments: ClassMoments,
    variance: float,
) -> FittedKernel:
    """Train the GLMs on out-of-fold features, then refit the kernel forms on all vertices."""
    report_progress("Fitting the kernel")
    columns, is_labeled, k = moments.columns, training.labels >= 0, len(training.block_sums)
    stored_counts, n = columns.nonzero_counts + columns.missing_counts, is_labeled.sum()
    idf, row_length = np.log((n + 1) / (stored_counts + 1)), stored_counts.sum() / n + 1
    pairs = training.pairs.select_pairs(slice(max(2000, int(_MAX_TRAINING_ENTRIES / row_length))))
    m, mean_degree = len(pairs.values), float(training.degrees[is_labeled].mean(dtype=float))
    reference_rows = rows[training.held_out[:_REFERENCE_VERTEX_COUNT]]
    endpoint_rows = rows[np.array([pairs.held_out_vertices, pairs.other_vertices])]
    degrees = np.array([np.zeros((m, 2)), training.other_degrees[:m]])
    for array in (endpoint_rows, degrees):
        array[:, pairs.is_incoming] = array[::-1, pairs.is_incoming]
    loaded_rows = np.union1d(endpoint_rows, reference_rows)
    # Stacking the batches copies the loaded rows. Sparse rows also store column indices.
    row_bytes = row_length * (16 if row_length > len(idf) else 24)
    byte_count = len(loaded_rows) * row_bytes + m * (32 * min(k, len(idf)) + 600) + 64 * k * k
    MemoryBudget().reserve_memory("Fitting the kernel", byte_count)
    matrix = impute_missing_values(gather_rows(source, loaded_rows), columns.means)

    def fit_extractor(excluded_fold: int) -> tuple[PairFeatureExtractor, float]:
        is_included = np.arange(len(moments.sums)) != excluded_fold
        latent = fit_latent_features(source, moments, variance, is_included)
        is_present = moments.sizes[is_included].any(axis=0)
        sums, counts = np.outer(is_present, is_present) * [
            training.block_sums,
            training.pair_counts,
        ]
        forms, null_divergence = fit_kernel_forms(latent.class_means, sums, counts, graph.directed)
        reference = latent.place(matrix[np.searchsorted(loaded_rows, reference_rows)])
        extractor = PairFeatureExtractor(latent, forms, reference, idf, mean_degree, graph.directed)
        return extractor, null_divergence

    features = np.empty((PAIR_FEATURE_COUNT, m), np.float32)
    for fold in np.unique(pair_folds := training.folds[pairs.held_out_vertices]):
        indices, extractor = np.flatnonzero(pair_folds == fold), fit_extractor(fold)[0]
        batch_count = int(len(indices) * row_length) // _MAX_BATCH_ENTRIES + 1
        for batch in np.array_split(indices, batch_count):
            unique_rows, inverse = np.unique(endpoint_rows[:, batch], return_inverse=True)
            batch_matrix = matrix[np.searchsorted(loaded_rows, unique_rows)]
            vertices = extractor.compute_vertex_features(batch_matrix, np.zeros(len(unique_rows)))
            a, b = (vertices.select_rows(inverse[i]) for i in (0, 1))
            a, b = a._replace(degrees=degrees[0, batch]), b._replace(degrees=degrees[1, batch])
            features[:, batch] = extractor.compute_pair_features(a, b)
    is_edge = pairs.values != 0
    probability_glm, weight_glm = fit_probability_glm(features, is_edge, pairs.sample_weight), None
    if graph.weighted and is_edge.any():
        weight_glm = fit_weight_glm(features[:, is_edge], pairs.values[is_edge])
    extractor, null_divergence = fit_extractor(-1)
    density = float(training.block_sums.sum() / max(training.pair_counts.sum(), 1))
    metadata = density, null_divergence, graph.weighted, graph.ids, training.degrees
    return FittedKernel(extractor, probability_glm, weight_glm, *metadata, source)
