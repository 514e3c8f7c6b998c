"""Simulated annealing and greedy sweeps of single-vertex moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgc.blockmodel.kernels.moves import LOW_MARGIN
from dgc.blockmodel.passes.moves import MovePass, sweep_slabs
from dgc.blockmodel.problem import Partition, Problem

#: In nats: the margin decay per unit fraction of moved vertices, and an inactive vertex's margin.
_GLOBAL_MARGIN_DECAY, _INACTIVE_MARGIN = 60.0, 30.0
#: Greedy passes stop when at most this fraction of the visited vertices moves.
_CONVERGED_FRACTION = 2e-3


class SweepResult(NamedTuple):
    partition: Partition
    #: The fraction of vertices with a margin below `LOW_MARGIN` in the first sweep.
    low_margin_fraction: float
    #: float32 (n,): the estimated cost gap in nats between each vertex's block and the next best
    margins: np.ndarray | None


def make_margins(active_mask: np.ndarray) -> np.ndarray:
    """Return margins that skip the vertices outside `active_mask` until their neighbors move."""
    return np.where(active_mask, np.float32(0), np.float32(_INACTIVE_MARGIN))


def reset_merged_margins(result: SweepResult, merged: Partition) -> np.ndarray | None:
    """Return margins that activate the vertices of merged blocks and those with a low margin."""
    if result.margins is None:
        return None
    return np.where(mark_merged_vertices(result.partition, merged), 0, result.margins - LOW_MARGIN)


def mark_merged_vertices(partition: Partition, merged: Partition) -> np.ndarray:
    targets = np.zeros(partition.k, np.int64)
    targets[partition.labels] = merged.labels
    return (np.bincount(targets) > 1)[merged.labels]


def run_sweeps(
    problem: Problem,
    partition: Partition,
    temperatures: Sequence[float],
    rng: np.random.Generator,
    margins: np.ndarray | None = None,
) -> SweepResult:
    """Run one sweep per temperature, skipping vertices whose margin exceeds 1 + 5 * temperature."""
    n, runner = problem.graph.n_vertices, problem.runner
    # A single slab always has the latest labels, so one pass can run all sweeps.
    sweeps_per_pass = len(temperatures) if len(runner.spans) == 1 else 1
    visit_fraction, low_margin_fraction = 1.0, 0.0
    for start in range(0, len(temperatures) * (partition.k > 1), sweeps_per_pass):
        schedule, seed = temperatures[start : start + sweeps_per_pass], int(rng.integers(2**62))
        labels, statistics, is_second_side, cost = partition
        model = problem.objective.make_spec(statistics), statistics, is_second_side
        move_pass = MovePass(*model, margins, schedule, visit_fraction, seed)
        labels, new_margins, move_count, low_margin_count = sweep_slabs(runner, labels, move_pass)
        low_margin_fraction = low_margin_fraction if start else low_margin_count / n
        updated_partition = problem.update_partition(partition, labels)
        if schedule[0] == 0 and updated_partition.cost > cost:
            # Simultaneous moves in different slabs can oscillate, so visit fewer vertices.
            visit_fraction /= 2
            continue
        # Moves do not decrement the margins of neighbors in other slabs, so all margins decay.
        margins = new_margins - np.float32(_GLOBAL_MARGIN_DECAY * move_count / n)
        partition = updated_partition
        if schedule[-1] == 0 and move_count <= _CONVERGED_FRACTION * visit_fraction * n:
            break
    return SweepResult(partition, low_margin_fraction, margins)
