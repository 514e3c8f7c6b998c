"""Find a regular partition."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dgc.compression.subsampling.fitting import extend_partition, fit_sample
from dgc.compression.subsampling.sample_size import find_sufficient_sample, is_sparse
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources, get_execution_context, use_resources
from dgc.execution.pass_runner import PassRunner
from dgc.graph.graph import Graph
from dgc.graph_operations.subgraph import extract_subgraph
from dgc.graph_operations.weight_units import rescale_weights
from dgc.io.loading import load
from dgc.regularity.alon import find_alon_partition
from dgc.regularity.class_merging import choose_density_model, find_communities, relabel_by_size
from dgc.regularity.equitable_partition import PartitionConstraints, make_constraints
from dgc.regularity.frieze_kannan import check_weak_regularity, find_frieze_kannan_partition
from dgc.regularity.from_blocks import find_block_partition
from dgc.regularity.partition import RegularPartition
from dgc.regularity.partitioner_types import PartitionJob, PartitionResult
from dgc.regularity.validation import check_options
from dgc.summary.immutable_results import make_id_reader

METHODS = {
    "blocks": find_block_partition,
    "alon": find_alon_partition,
    "frieze-kannan": find_frieze_kannan_partition,
}


@bind_resources
def regular_partition(
    graph: Any,
    epsilon: float = 0.1,
    sample: int | float | str | None = None,
    *,
    method: str = "blocks",
    min_size: int | None = None,
    seed: int = 0,
    memory: MemoryLimit = None,
) -> RegularPartition:
    """Find an epsilon-regular partition: equal classes, and at most epsilon n exceptional vertices.

    Parameters
    ----------
    graph : a `Graph`, or any input of `dgc.load`
    sample : a count, a fraction or "auto". Partition that many vertices, and assign the others by
        their edges to the sample. The whole graph is then checked only when `report` is accessed.
    method : "blocks" splits the fitted blocks into few classes. "alon" halves the classes by
        weighted degree until Alon's conditions hold. "frieze-kannan" splits them by the largest cut
        until the cut norm is at most `epsilon`, which is a weaker criterion.
    min_size : the minimum class size. A method that stops there returns a result that is not
        `regular`. The default is min(max(20, n / 256), n / 8).
    seed : the partition depends only on the input and the seed, not on the scheduler or `memory`
    memory : the memory budget, such as "2GiB". The default depends on the machine.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> split_graph = np.ones((90, 90)) - np.pad(np.ones((60, 60)), (0, 30))
    >>> partition = dgc.regular_partition(split_graph)
    >>> partition.regular, partition.k, partition.n_communities
    (True, 3, 2)
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
    graph = load(graph)
    check_options(graph, epsilon, seed)
    constraints = make_constraints(graph, float(epsilon), min_size)
    request = _Request(graph, method, constraints, int(seed), get_execution_context().memory_limit)
    return _partition_graph(request) if sample is None else _partition_sample(request, sample)


@dataclass(frozen=True)
class _Request:
    graph: Graph
    method: str
    constraints: PartitionConstraints
    seed: int
    #: Saved for `check_labels`, which may run after `regular_partition` has returned.
    memory_limit: MemoryLimit

    def make_rng(self) -> np.random.Generator:
        # The salt makes this stream independent of one that generated the graph from `seed`. A
        # vertex order that correlates with one vertex's edges gives irregular classes.
        return np.random.default_rng([self.seed, *b"regular partition"])

    @contextmanager
    def open_job(self, blocks: np.ndarray | None = None) -> Iterator[PartitionJob]:
        with use_resources(self.memory_limit):
            graph, unit = rescale_weights(self.graph)
        with use_resources(self.memory_limit), PassRunner(graph) as runner:
            runner.reserve_memory("A regular partition", resident_bytes=64 * self.graph.n_vertices)
            yield PartitionJob(runner, self.constraints, self.seed, self.make_rng(), blocks, unit)

    def check_labels(self, labels: np.ndarray) -> PartitionResult:
        with self.open_job() as job:
            if self.method == "frieze-kannan":
                return check_weak_regularity(job, labels)
            report = job.check_labels(labels)
            return PartitionResult(report, report.regular)

    def make_partition(self, **fields: Any) -> RegularPartition:
        return RegularPartition(
            method=self.method,
            epsilon=self.constraints.epsilon,
            min_size=self.constraints.min_size,
            n_left=self.graph.n_left,
            read_ids=make_id_reader(self.graph),
            **fields,
        )


def _partition_graph(request: _Request, blocks: np.ndarray | None = None) -> RegularPartition:
    with request.open_job(blocks) as job:
        result = METHODS[request.method](job)
        labels = result.report.labels
        communities = find_communities(job, labels, result.blocks)
    return request.make_partition(
        labels=labels, communities=communities, history=tuple(job.history), _lazy_result=result
    )


def _partition_sample(request: _Request, sample: int | float | str) -> RegularPartition:
    """Partition a sample, assign all vertices to its communities, and split those into classes."""
    graph, constraints, seed = request.graph, request.constraints, request.seed
    settings = None, choose_density_model(graph), seed, "normal"
    if request.method == "blocks" and is_sparse(graph):
        # A sample of a sparse graph induces few edges, so it only initializes the search.
        summary = fit_sample(graph, sample, *settings)
        partition = _partition_graph(request, summary.labels)
        errors = np.zeros((partition.k, partition.k)) if summary.sample_size else None
        return replace(partition, sample_size=summary.sample_size, standard_errors=errors)
    if (fit := find_sufficient_sample(graph, sample, *settings)) is None:
        return _partition_graph(request)
    indices = fit.reference_vertices.indices
    subgraph = extract_subgraph(graph, indices)
    size_hint = constraints.min_size * fit.size // constraints.n
    sample_constraints = make_constraints(subgraph, constraints.epsilon, None, size_hint)
    sample_request = replace(request, graph=subgraph, constraints=sample_constraints)
    sample_partition = _partition_graph(sample_request, fit.summary.labels)
    summary = extend_partition(graph, indices, sample_partition.communities, seed)
    keys, size = request.make_rng().random(constraints.n), constraints.choose_size(summary.labels)
    labels = constraints.split_groups([summary.labels], keys, size)
    # A class that was pooled from remainders uses the estimates of one of its communities.
    class_communities = np.zeros(labels.max() + 1, np.int64)
    class_communities[labels[labels >= 0]] = summary.labels[labels >= 0]
    assert summary.standard_errors is not None
    return request.make_partition(
        labels=labels,
        communities=relabel_by_size(summary.labels),
        history=sample_partition.history,
        sample=sample_partition,
        sample_size=fit.size,
        standard_errors=summary.standard_errors[np.ix_(class_communities, class_communities)],
        _estimates=summary.reduced[np.ix_(class_communities, class_communities)],
        _lazy_result=partial(request.check_labels, labels),
    )
