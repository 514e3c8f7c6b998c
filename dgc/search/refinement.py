"""Refine trial partitions by vertex moves and block merges, and track the best partition."""

import numpy as np

from dgc.blockmodel.block_merges import (
    CANDIDATE_COUNT,
    FAST_CANDIDATE_COUNT,
    mark_changed_blocks,
    merge_blocks,
)
from dgc.blockmodel.problem import Partition, Problem
from dgc.blockmodel.vertex_moves import (
    make_margins,
    mark_merged_vertices,
    reset_merged_margins,
    run_sweeps,
)
from dgc.search.config import SearchConfig
from dgc.search.state import SearchState

#: The upper limit on an automatically selected k, since the search stores k x k matrices.
_MAX_SELECTED_BLOCKS = 2048
#: Sweeps run each time merges divide k by this factor: in intensive mode, at low SNR, by default.
_INTENSIVE_RATIO, _LOW_SNR_RATIO, _FAST_RATIO = 1.5, 3.0, 6.0
#: The initial temperature for the squared error, whose deltas are mostly small and not in nats.
_SQUARED_ERROR_TEMPERATURE = 0.2


class Refiner:
    """Tracks the best partition with `min_k` to `max_k` blocks."""

    def __init__(self, problem: Problem, k: int | None, config: SearchConfig, seed: int) -> None:
        self.problem, self.k, self.config, self.seed = problem, k, config, seed
        self.coarsest = self.best = problem.coarsest_partition
        self.state, self.rng = (
            SearchState(self.coarsest.cost, self.coarsest.k),
            np.random.default_rng(seed),
        )
        #: The cost of each successive best partition.
        self.history = [self.coarsest.cost]
        block_limit = min(_MAX_SELECTED_BLOCKS, max(128, int(4 * problem.graph.n_vertices**0.5)))
        self.min_k, self.max_k = k or self.coarsest.k, k or block_limit

    def update_best_partition(self, trial: Partition) -> bool:
        """Replace the best partition if `trial` is better, and return whether it is."""
        trial_key, best_key = (
            (partition.k > self.max_k, max(self.min_k - partition.k, 0), partition.cost)
            for partition in (trial, self.best)
        )
        if is_better := trial_key < best_key:
            self.best = trial
            self.history.append(trial.cost)
        return is_better

    def refine_partition(
        self, trial: Partition, active_mask: np.ndarray | None = None
    ) -> Partition:
        """Alternate sweeps and merges until k is within bounds and no merge reduces the cost.

        `active_mask` marks the vertices in which `trial` differs from the best partition.
        """
        problem, state, config, best_partition = self.problem, self.state, self.config, self.best
        is_intensive, all_active = state.is_intensive, active_mask is None
        margins = None if active_mask is None else make_margins(active_mask)
        # Merge candidates have already been evaluated for the blocks of this partition.
        evaluated_partition = None if all_active else best_partition
        ratio = (
            _INTENSIVE_RATIO if is_intensive else _LOW_SNR_RATIO if state.low_snr else _FAST_RATIO
        )
        greedy_count = 1 if all_active and not is_intensive else 2
        schedule = self._make_schedule(config.step_sweeps * is_intensive, greedy_count)
        extend_sweeps, has_converged = best_partition.k <= self.max_k and not is_intensive, False
        while True:
            result = run_sweeps(problem, trial, schedule, self.rng, margins)
            gain, trial = trial.cost - result.partition.cost, result.partition
            # Weak blocks need several sweeps to reduce the cost; an earlier merge would undo them.
            while extend_sweeps and 0 < trial.cost - best_partition.cost < gain:
                result = run_sweeps(problem, trial, [0.0], self.rng, result.margins)
                gain, trial = trial.cost - result.partition.cost, result.partition
            extend_sweeps = False
            if all_active or margins is None:
                state.low_margin_fraction = result.low_margin_fraction
            min_k = max(self.min_k, int(trial.k / ratio))
            # If overfitted, each single merge increases the cost, although a smaller k reduces it.
            is_overfitted = (
                trial.cost > best_partition.cost
                and trial.k > _INTENSIVE_RATIO * best_partition.k + 2
            )
            max_k = int(trial.k / _INTENSIVE_RATIO) if is_overfitted and has_converged else trial.k
            max_k = min(self.max_k, max_k)
            if has_converged and is_intensive and max_k == trial.k:
                return trial
            queries = (
                mark_changed_blocks(evaluated_partition, trial)
                if evaluated_partition and not is_intensive
                else None
            )
            candidate_count = (
                CANDIDATE_COUNT if is_intensive or max_k < trial.k else FAST_CANDIDATE_COUNT
            )
            merged = merge_blocks(
                problem, trial, min_k, max(min_k, max_k), queries, candidate_count
            )
            if has_converged and merged.k == trial.k:
                return trial
            evaluated_partition = trial if merged.k > min_k else None
            has_converged = merged.k > min_k or merged.k <= self.min_k or merged.k == trial.k
            annealing_count = config.round_sweeps if has_converged else config.step_sweeps
            schedule = self._make_schedule(
                annealing_count * is_intensive, 3 if has_converged else 1
            )
            trial, margins = merged, None if is_intensive else reset_merged_margins(result, merged)
            del result

    def anneal_partition(
        self, partition: Partition, annealing_count: int, greedy_count: int = 3
    ) -> Partition:
        """Run `annealing_count` annealing and `greedy_count` greedy sweeps over all vertices."""
        schedule = self._make_schedule(annealing_count, greedy_count)
        result = run_sweeps(self.problem, partition, schedule, self.rng)
        self.state.low_margin_fraction = result.low_margin_fraction
        return result.partition

    def reduce_block_count(self, fraction: float) -> None:
        """Repeatedly merge to `fraction` of the blocks and anneal, while the cost decreases."""
        while self.best.k > self.min_k:
            k = max(self.min_k, int(fraction * self.best.k))
            merged = merge_blocks(self.problem, self.best, k, k)
            if not self.update_best_partition(
                self.anneal_partition(merged, self.config.round_sweeps)
            ):
                return

    def remove_mixed_blocks(self) -> None:
        """Remove blocks of low-margin vertices: merge one pair and sweep until no improvement."""
        while (best_partition := self.best).k > self.min_k:
            k = best_partition.k - 1
            merged = merge_blocks(
                self.problem, best_partition, k, k, candidate_count=FAST_CANDIDATE_COUNT
            )
            margins = make_margins(mark_merged_vertices(best_partition, merged))
            result = run_sweeps(self.problem, merged, [0.0] * 3, self.rng, margins)
            if not self.update_best_partition(result.partition):
                return

    def _make_schedule(self, annealing_count: int, greedy_count: int) -> list[float]:
        temperature = _SQUARED_ERROR_TEMPERATURE if self.problem.objective.is_squared_error else 1.0
        return [
            *np.linspace(temperature, 0, annealing_count, endpoint=False),
            *[0.0] * greedy_count,
        ]
