"""Build a `Summary` from a partition."""

from collections.abc import Sequence

import numpy as np

from dgc.blockmodel.fit_error import compute_fit_error
from dgc.blockmodel.problem import Partition, Problem
from dgc.execution.pass_runner import PassRunner
from dgc.graph_operations import block_sums
from dgc.graph_operations.graph_statistics import compute_strengths
from dgc.summary.block_pairs import encode_pair_counts, make_csr
from dgc.summary.from_levels import order_blocks_by_size
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.summary import Fit, Summary


def build_summary(
    problem: Problem,
    partition: Partition,
    history: Sequence[float] = (),
    seed: int = 0,
    renumber: bool = True,
) -> Summary:
    """Return the summary of `partition`, with blocks numbered by decreasing size if `renumber`."""
    graph, objective, labels, k = problem.graph, problem.objective, partition.labels, partition.k
    order = order_blocks_by_size(labels) if renumber else np.arange(k)
    labels, counts = np.argsort(order).astype(np.int32)[labels], None
    possible_pair_counts = block_sums.count_possible_pairs(
        labels, k, graph.n_left, graph.n_loops > 0
    )
    if graph.weighted or graph.n_loops or graph.masked or objective.encoding.shift:
        # The model used encoded entries (ranks, or no self-loops), but the summary has raw ones.
        with PassRunner(graph) as runner:
            sums, pair_counts = block_sums.compute_block_sums(runner, labels, k)
            counts = block_sums.count_block_entries(runner, labels, k) if graph.weighted else None
            out_degrees, in_degrees = compute_strengths(runner)
    else:
        sums = partition.statistics.sums[0][np.ix_(order, order)]
        pair_counts = possible_pair_counts
        degrees = list(problem.graph_statistics.degrees.astype(float))
        out_degrees, in_degrees = degrees[0], degrees[-1]
    entry_moments, coarsest_partition = (
        problem.graph_statistics.entry_moments,
        problem.coarsest_partition,
    )
    fit = Fit(
        *compute_fit_error(problem.model, entry_moments, sums, pair_counts, pair_counts.sum()),
        description_length=objective.compute_length(partition.statistics, partition.is_second_side),
        one_block_length=objective.compute_length(
            coarsest_partition.statistics, coarsest_partition.is_second_side
        ),
    )
    return Summary(
        labels=labels,
        sums_sparse=make_csr(sums),
        out_degrees=out_degrees,
        in_degrees=in_degrees,
        model=problem.model,
        fit=fit,
        history=objective.decode_costs(history or [partition.cost]),
        n_edges=graph.n_edges,
        n_loops=graph.n_loops,
        directed=graph.directed,
        weighted=graph.weighted,
        n_left=graph.n_left,
        seed=seed,
        counts_sparse=None if counts is None else make_csr(counts),
        **encode_pair_counts(pair_counts, possible_pair_counts),
        read_ids=make_id_reader(graph),
    )
