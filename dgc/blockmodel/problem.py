"""A graph bound to a block model, and its partitions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.kernels.state import LEAST_SQUARES, BlockStatistics, ModelSlab
from dgc.blockmodel.objective import Objective, choose_model, make_objective, set_data_moments
from dgc.blockmodel.passes.block_statistics import compute_statistics, update_statistics
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.memory_forecast import estimate_search_blocks
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import SUM, reduce_with
from dgc.graph.graph import Graph
from dgc.graph.labels import LABEL_DTYPE
from dgc.graph.read_report import format_count
from dgc.graph_operations.graph_statistics import GraphStatistics, compute_graph_statistics
from dgc.jit.simd import SIMD_WIDTH

#: Peak bytes per vertex: three embeddings, labels, degrees, vertex weights and margins.
_VERTEX_BYTES = 84
#: The peak number of copies of the k x k sums in the driver and in one task.
_DRIVER_COPIES, _TASK_COPIES = 8, 4
#: An update reads each moved row four times, so above this moved fraction a recount is faster.
_MAX_UPDATE_FRACTION = 0.15


class Partition(NamedTuple):
    """Labels with no empty block, their statistics and their objective value."""

    labels: np.ndarray
    statistics: BlockStatistics
    #: bool (k,): the blocks on the second side of a two-mode graph
    is_second_side: np.ndarray
    cost: float

    @property
    def k(self) -> int:
        return len(self.is_second_side)


@dataclass(frozen=True)
class Problem:
    graph: Graph
    model: str
    graph_statistics: GraphStatistics
    objective: Objective
    #: Runs passes over the encoded slabs.
    runner: PassRunner

    def reserve_memory(self, k: int) -> None:
        """Reserve memory for a search with k blocks, or raise if the budget is too small."""
        description = f"Compressing {self.graph.n_vertices:,} vertices into "
        self.runner.reserve_memory(description + format_count(k, "block"), *self.estimate_memory(k))

    def estimate_memory(self, k: int) -> tuple[int, int]:
        """Return the resident bytes and the bytes per task of a search with k blocks."""
        spec, n = self.objective.spec, self.graph.n_vertices
        plane_count = 1 + max(spec.weight_index, spec.mask_index)
        matrix_bytes = 8 * k * (k * plane_count + self.objective.encoding.class_count)
        # One embedding is kept for a warm start while directions or weights are embedded.
        embedding_bytes = SIMD_WIDTH * (spec.direction_count > 1 or spec.weight_index > 0)
        vertex_bytes = _VERTEX_BYTES + 8 * (spec.direction_count - 1) + embedding_bytes
        task_bytes = (
            128 * max(stop - start for start, stop in self.runner.spans)
            + _TASK_COPIES * matrix_bytes
        )
        return n * vertex_bytes + _DRIVER_COPIES * matrix_bytes, task_bytes

    def check_peak_memory(self, k: int) -> None:
        """Raise `BudgetError` early if a search that has selected k blocks will exceed the budget.

        If most of the first split's 2 n^0.35 blocks remain, every later round adds blocks too.
        """
        n = self.graph.n_vertices
        if k > n**0.35:
            self.reserve_memory(estimate_search_blocks(n, self.graph.n_edges))
            self.reserve_memory(k)

    def evaluate_labels(self, labels: np.ndarray) -> Partition:
        """Return the partition of `labels` in one pass. Used labels are renumbered in order."""
        is_used = np.bincount(labels) > 0
        if not is_used.all():
            labels = (np.cumsum(is_used) - 1).astype(LABEL_DTYPE)[labels]
        labels, k = labels.astype(LABEL_DTYPE, copy=False), int(is_used.sum())
        self.reserve_memory(k)
        spec, shape = self.objective.spec, (self.objective.encoding.class_count, k)
        return self.make_partition(labels, compute_statistics(self.runner, spec, labels, shape))

    def update_partition(self, old: Partition, labels: np.ndarray) -> Partition:
        """Return the partition of `labels`, incrementally if few differ from `old.labels`."""
        move_count, spec = np.count_nonzero(labels != old.labels), self.objective.spec
        if move_count == 0:
            return old
        if move_count < _MAX_UPDATE_FRACTION * len(labels):
            statistics = update_statistics(self.runner, spec, old.statistics, old.labels, labels)
            if statistics.sizes.all():
                return self.make_partition(labels, statistics)
        return self.evaluate_labels(labels)

    def make_partition(self, labels: np.ndarray, statistics: BlockStatistics) -> Partition:
        is_second_side = np.zeros(len(statistics.sizes), bool)
        if self.graph.n_left is not None:
            is_second_side[labels[self.graph.n_left :]] = True
        cost = self.objective.compute_cost(statistics, is_second_side)
        return Partition(labels, statistics, is_second_side, cost)

    @cached_property
    def coarsest_partition(self) -> Partition:
        """One block, or one per side of a two-mode graph."""
        labels = np.zeros(self.graph.n_vertices, LABEL_DTYPE)
        if self.graph.n_left is not None:
            labels[self.graph.n_left :] = 1
        return self.evaluate_labels(labels)


@contextmanager
def open_problem(graph: Graph, model: str | None, choose_k: bool = True) -> Iterator[Problem]:
    """Yield `graph` bound to `model`, or to its default model if `model` is None."""
    # Checked first, so that an error reports the full requirement and not that of the first pass.
    n = graph.n_vertices
    MemoryBudget().reserve_memory(f"Compressing {n:,} vertices", (_VERTEX_BYTES + 8) * n)
    with PassRunner(graph) as runner:
        graph_statistics = compute_graph_statistics(runner)
    model = choose_model(graph, model, graph_statistics)
    objective = make_objective(graph, model, graph_statistics, choose_k)
    encode_slab: Any = objective.encoding.encode_slab
    with PassRunner(graph, encode_slab) as runner:
        has_values = objective.spec.model == LEAST_SQUARES and graph.weighted
        if has_values or objective.spec.weight_index or objective.encoding.shift:
            objective = set_data_moments(objective, *runner.run_pass(_sum_powers))
        yield Problem(graph, model, graph_statistics, objective, runner)


@reduce_with(SUM, SUM)
def _sum_powers(slab: ModelSlab) -> tuple[float, float]:
    # The rounding of `data @ data` would depend on the CPU's BLAS routine.
    data = slab.edges[0].data
    return float(data.sum()), float(np.einsum("i,i", data, data))
