"""Minimize the relaxed objective by alternating updates of R and Y."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dgc.blockmodel.passes.encoding import Encoding
from dgc.compression.multiplicative import passes
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.execution.sharded_array import open_shard_store
from dgc.graph.graph import Graph

#: Factors on the step exponent: on a plateau, while the impurity changes, and after a failed step.
_FAST_GROWTH, _SLOW_GROWTH, _BACKOFF = 2, 1.2, 8
#: The upper bound of the step exponent.
_MAX_EXPONENT = 1e9
#: A step is on a plateau if it changes the impurity by at most this value.
_PLATEAU_IMPURITY_CHANGE = 1e-3
#: The descent stops if the mean Gini impurity is below this value.
_CONVERGED_IMPURITY = 1e-3
#: The descent stops if `_WINDOW_SIZE` steps contribute at most `_TOLERANCE` of its total gain.
_WINDOW_SIZE, _TOLERANCE = 20, 1e-4


class Iterate(NamedTuple):
    """Memberships Y, the optimal R for them, and the objective f(Y, R)."""

    handle: passes.MembershipHandle
    reduced: np.ndarray
    objective: float
    #: The mean Gini impurity of the rows of Y.
    impurity: float


class Relaxation(NamedTuple):
    """The relaxed problem on one graph. Only its two most recent iterates are valid."""

    runner: PassRunner
    layout: passes.ShardLayout

    def initialize_iterate(
        self, sides: np.ndarray, seed: int, labels: np.ndarray | None = None, noise: float = 0.0
    ) -> Iterate:
        """Return a random iterate, or one at `labels` with a fraction `noise` of each row random.

        `sides`, Boolean of shape (k,), marks the blocks on the second side of a two-mode graph.
        """
        return self._build_iterate(0, passes.initialize_memberships, sides, seed, labels, noise)

    def take_step(self, iterate: Iterate, exponent: float = 1.0) -> Iterate:
        """Update Y by (4.16), then R by (4.7). With `exponent` 1, the objective cannot increase."""
        state = iterate.handle, iterate.reduced, exponent
        return self._build_iterate(1 - iterate.handle.slot, passes.update_memberships, *state)

    def run_descent(self, iterate: Iterate, max_iterations: int) -> tuple[Iterate, list[float]]:
        """Return the final iterate and the objective after each accepted step.

        One update barely changes Y on a sparse graph or near uniform memberships, so the exponent
        grows after each step, and a step that increases the objective is reverted.
        """
        history, exponent = [iterate.objective], 1.0
        for _ in range(max_iterations):
            report_progress(f"Standardized relaxed error {iterate.objective**0.5:,.6g}")
            candidate = self.take_step(iterate, exponent)
            if candidate.objective > iterate.objective:
                if exponent == 1:
                    break
                exponent = max(exponent / _BACKOFF, 1.0)
                continue
            # Large steps while the impurity is changing would fix the assignments prematurely.
            is_changing = abs(candidate.impurity - iterate.impurity) > _PLATEAU_IMPURITY_CHANGE
            growth = _SLOW_GROWTH if is_changing else _FAST_GROWTH
            iterate, exponent = candidate, min(exponent * growth, _MAX_EXPONENT)
            history.append(iterate.objective)
            min_gain = _TOLERANCE * (history[0] - history[-1])
            recent_gain = history[-_WINDOW_SIZE:][0] - history[-1]
            is_stalled = len(history) > _WINDOW_SIZE and recent_gain <= min_gain
            if is_stalled or iterate.impurity < _CONVERGED_IMPURITY:
                break
        return iterate, history

    def round_to_labels(self, iterate: Iterate) -> tuple[np.ndarray, np.ndarray]:
        """Return each vertex's most probable block, and its squared error in that block."""
        state = self.layout, iterate.handle, iterate.reduced
        return self.runner.run_on_spans(passes.round_memberships, *state)

    def _build_iterate(self, slot: int, write_task: Callable[..., tuple], *state: Any) -> Iterate:
        side_sums, impurity = self.runner.run_on_spans(write_task, self.layout, *state)
        handle = passes.MembershipHandle(slot, side_sums)
        sums, pair_counts, squares = self.runner.run_pass(
            passes.compute_statistics, self.layout, handle
        )
        # `pair_counts` is a difference of much larger sums, so a zero appears as rounding error.
        sizes = side_sums.sum(axis=0)
        is_observed = pair_counts > 1e-12 * np.outer(sizes, sizes)
        sums, pair_counts = sums * is_observed, pair_counts * is_observed
        if self.layout.direction_count == 1:
            sums, pair_counts = (sums + sums.T) / 2, (pair_counts + pair_counts.T) / 2
        reduced = np.divide(sums, pair_counts, out=np.zeros_like(sums), where=pair_counts > 0)
        objective = squares - float((reduced * (2 * sums - reduced * pair_counts)).sum())
        return Iterate(handle, reduced, max(objective, 0), impurity / self.runner.graph.n_vertices)


@contextmanager
def open_relaxation(graph: Graph, k: int, encoding: Encoding | None = None) -> Iterator[Relaxation]:
    """Allocate sharded (n, k) memberships for a `with` block. `encoding` standardizes entries."""
    n, direction_count, has_loops = graph.n_vertices, 1 + graph.directed, graph.n_loops > 0
    mask_lists_observed = graph.mask_lists_observed
    prepare: Any = partial(
        passes.prepare_slab, encoding, direction_count, has_loops, mask_lists_observed
    )
    with PassRunner(graph, prepare) as runner:
        row_bytes, matrix_count = 8 * k, 1 + direction_count * (1 + graph.masked)
        max_row_count = max(stop - start for start, stop in runner.spans)
        with open_shard_store(
            runner,
            f"Fitting memberships of {n:,} vertices in {k:,} blocks",
            shard_bytes=n * (2 * matrix_count * row_bytes + 24),
            resident_bytes=40 * n + 10 * k * row_bytes,
            task_bytes=max_row_count * (matrix_count + 5) * row_bytes + 4 * k * row_bytes,
        ) as shards:
            slab_starts = [start for start, _ in runner.spans]
            properties = direction_count, graph.masked, mask_lists_observed, graph.n_left, has_loops
            yield Relaxation(runner, passes.ShardLayout(shards, slab_starts, *properties))
