"""Check every class pair of a partition for regularity."""

from functools import partial
from typing import Any

import numpy as np

from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.pass_runner import PassRunner
from dgc.graph_operations.weight_units import rescale_weights
from dgc.io.loading import load
from dgc.regularity.bounds import compute_moment_bound
from dgc.regularity.pair_statistics import compute_pair_statistics
from dgc.regularity.pair_tests import CERTIFIED, PairMetrics, classify_pairs
from dgc.regularity.passes.class_pairs import map_pairs
from dgc.regularity.passes.moments import reserve_moment_memory
from dgc.regularity.report import RegularityReport
from dgc.regularity.spectrum import FAILURE_PROBABILITY
from dgc.regularity.validation import check_options
from dgc.regularity.witnesses import Bitmaps
from dgc.summary.block_pairs import advise_coarser_level, check_dense_block_count
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.label_alignment import read_classes


@bind_resources
def check_regularity(
    graph: Any, labels: Any, epsilon: float = 0.1, seed: int = 0, *, memory: MemoryLimit = None
) -> RegularityReport:
    """Test each pair of classes of a partition for epsilon-regularity.

    A pair is regular if all subsets with more than `epsilon` of each class have a density within
    `epsilon` of the pair's. If the graph's density is below `epsilon`, the tolerance is `epsilon`
    times that density.

    Parameters
    ----------
    graph : a `Graph`, or any input of `dgc.load`
    labels : an integer or a string per vertex, in the order of the graph's ids; -1 is exceptional.
        Or, matched by id: a summary, a partition, a dict, a list of sets, or the path of a table.
    seed : the report depends only on the input and the seed, not on the scheduler or `memory`
    memory : the memory budget, such as "2GiB". The default depends on the machine.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_cliques = np.kron(np.eye(2), np.ones((20, 20)))
    >>> report = dgc.check_regularity(two_cliques, [0, 1] * 20)
    >>> report.regular, report.verdicts[0, 1]
    (False, 'irregular')
    >>> rows, columns = report.witness(0, 1)
    >>> float(report.densities[0, 1]), float(two_cliques[np.ix_(rows, columns)].mean())
    (0.5, 1.0)
    """
    graph = load(graph)
    check_options(graph, epsilon, seed)
    classes, names = read_classes(graph, labels)
    check_dense_block_count("A regularity report", len(names))
    graph, unit = rescale_weights(graph)
    with PassRunner(graph) as runner:
        with advise_coarser_level():
            reserve_moment_memory(runner, len(names) + 1)
        return check_classes(runner, classes, float(epsilon), int(seed), names, unit)


def check_classes(
    runner: PassRunner,
    labels: np.ndarray,
    epsilon: float,
    seed: int,
    names: np.ndarray | None = None,
    unit: float = 1.0,
) -> RegularityReport:
    """Return the report for `labels`, which range from -1 to k - 1 with no class empty.

    `unit` is the value by which the weights of `runner.graph` were divided.
    """
    graph, k = runner.graph, int(labels.max()) + 1
    classes, criterion, pairs = compute_pair_statistics(runner, labels, epsilon)
    metrics = PairMetrics(np.full((k, k), CERTIFIED, np.int8), *np.full((5, k, k), np.nan))
    densities, bitmap_indices = np.zeros((k, k)), np.zeros((k, k, 2), np.int32)
    bitmaps: list[tuple[Bitmaps, Bitmaps]] = []

    def set_values(matrix: np.ndarray, batch: np.ndarray, values: np.ndarray) -> None:
        matrix[batch["r"], batch["s"]] = values
        if not graph.directed:
            matrix[batch["s"], batch["r"]] = values

    bounds = compute_moment_bound(pairs, epsilon)
    set_values(densities, pairs, pairs["density"])
    set_values(metrics.bounds, pairs, bounds)
    pairs = pairs[bounds >= criterion.tolerance]
    pair_failure_probability = FAILURE_PROBABILITY / max(len(pairs), 1)
    classify = partial(
        classify_pairs, criterion=criterion, seed=seed, failure_probability=pair_failure_probability
    )
    for batch, (batch_metrics, rows, columns) in map_pairs(runner, classes, pairs, classify):
        bounds = np.minimum(batch_metrics.bounds, metrics.bounds[batch["r"], batch["s"]])
        for matrix, values in zip(metrics, batch_metrics._replace(bounds=bounds), strict=True):
            set_values(matrix, batch, values)
        indices = np.c_[np.full(len(batch), len(bitmaps)), np.arange(len(batch))]
        set_values(bitmap_indices, batch, indices)
        bitmaps.append((rows, columns))
    has_spectral_certificate = (metrics.codes[pairs["r"], pairs["s"]] == CERTIFIED).any()
    for matrix in (densities, *metrics[1:4], metrics.deviations):
        matrix *= unit
    return RegularityReport(
        epsilon=epsilon,
        tolerance=criterion.tolerance * unit,
        relative=criterion.relative,
        labels=labels.astype(np.int32),
        names=np.arange(k) if names is None else names,
        densities=densities,
        **metrics._asdict(),
        failure=FAILURE_PROBABILITY if has_spectral_certificate else 0.0,
        directed=graph.directed,
        n_left=graph.n_left,
        read_ids=make_id_reader(graph),
        _bitmaps=tuple(bitmaps),
        _bitmap_indices=bitmap_indices,
    )
