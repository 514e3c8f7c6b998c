"""The search: rounds of splits, vertex moves and merges, while the cost decreases.

Fast mode splits only blocks with residual structure, and needs one or two rounds for well-separated
blocks. Real networks have structure at every scale and use intensive mode: long subspace iterations
that keep dense subgraphs together, a split of every block in every round, and annealing.
"""

from dataclasses import asdict, fields
from typing import Any
from zlib import crc32

import numpy as np

from dgc.blockmodel.kernels.state import LEAST_SQUARES, BlockStatistics
from dgc.blockmodel.problem import Partition, Problem
from dgc.execution.checkpoint import Checkpoint
from dgc.execution.progress import report_progress
from dgc.graph.read_report import format_count
from dgc.search.block_splits import Splitter, add_singletons
from dgc.search.config import SearchConfig
from dgc.search.embedding.power_iteration import Embedding, SubspaceIteration, View, embed_profiles
from dgc.search.initialization import (
    LOW_SNR_GROWTH,
    MIN_OUTLIER_COUNT,
    NO_EMBEDDING,
    SHORT_CYCLE_RATIO,
    Initializer,
)
from dgc.search.state import MAX_STEPS, SearchState
from dgc.search.variance_merges import merge_heteroscedastic_blocks

_FOCUSED_STEPS = range(3, 17)
#: A `low_margin_fraction` up to this value skips annealing.
_MIN_ANNEALING_FRACTION = 0.005
#: Ratios to the median block weight above which a block may contain many true blocks, or two.
_OVERSIZED_RATIO, _LARGE_RATIO = 6, 1.75
#: A split makes one cluster per this many vertices, even if the median block is larger.
_MAX_CLUSTER_SIZE = 3000
#: A block below this fraction of the mean size may exist only to reach a requested k.
_DEGENERATE_SIZE_FRACTION = 0.01
#: A cost reduction from the coarsest partition below this many nats per vertex is marginal.
_MARGINAL_GAIN = 0.3
#: `SearchState.oversplit` is set if a split adds more than this many blocks per parent block.
_OVERSPLIT_COUNT = 8


class Search(Initializer):
    """One run of the search, from the coarsest partition or from `initial_labels`."""

    def __init__(
        self,
        problem: Problem,
        k: int | None,
        config: SearchConfig,
        seed: int,
        initial_labels: np.ndarray | None,
    ) -> None:
        super().__init__(problem, k, config, seed)
        self.initial_labels = labels = initial_labels
        checksum = None if labels is None else crc32(labels.astype(np.int32).tobytes())
        settings = {"k": k, "model": problem.model, "seed": seed, "initial_labels": checksum}
        self.checkpoint = Checkpoint(problem.graph, settings | config._asdict())

    def find_partition(self) -> Partition:
        """Run the search and return the best partition. `history` records its progress."""
        if self.max_k == self.coarsest.k:
            return self.best
        if saved_state := self.checkpoint.load_state():
            self._restore_checkpoint(saved_state)
        elif self.initial_labels is not None:
            self.update_best_partition(initial := self.problem.evaluate_labels(self.initial_labels))
            self.update_best_partition(self.refine_partition(initial))
        del saved_state
        state, view_count = self.state, len(self.views)
        max_stalled_rounds = self.config.max_stalled_rounds
        max_attempts = self.config.max_rounds * view_count
        while state.stalled_round_count < max_stalled_rounds and state.attempt_count < max_attempts:
            round_index, view_index = divmod(state.attempt_count, view_count)
            report_progress(f"round {round_index + 1}: {format_count(self.best.k, 'block')}")
            self.rng = np.random.default_rng([self.seed, 1, state.attempt_count])
            should_search = state.is_intensive or state.unproductive_view_count < view_count
            # Coarsening ignores the weights, so their views may still show more blocks.
            should_search &= not state.is_coarsened or self.views[view_index].plane > 0
            if should_search and not len(self.pending_splits):
                self._search_view(self.views[view_index])
            if len(self.pending_splits):
                self.rng = np.random.default_rng([self.seed, 3, state.attempt_count])
                self.refine_splits(self.views[view_index])
                is_final = (
                    state.is_coarsened or state.low_margin_fraction <= _MIN_ANNEALING_FRACTION
                )
                if self.k is None and not is_final:
                    self.problem.check_peak_memory(self.best.k)
            state.attempt_count += 1
            if view_index == view_count - 1:
                self._end_round()
            self._save_checkpoint()
        self.rng, self.previous_embedding = np.random.default_rng([self.seed, 2]), NO_EMBEDDING
        self._finalize_partition()
        return self.best

    def _finalize_partition(self) -> None:
        problem, config, state = self.problem, self.config, self.state
        if state.is_intensive:
            self.reduce_block_count(0.85)
        if state.low_margin_fraction > _MIN_ANNEALING_FRACTION:
            self.remove_mixed_blocks()
        while self.best.k < self.min_k:
            self.update_best_partition(add_singletons(problem, self.best, self.min_k, self.rng))
        if state.low_margin_fraction > _MIN_ANNEALING_FRACTION and self.best.k > self.coarsest.k:
            report_progress(f"annealing {format_count(self.best.k, 'block')}")
            sweep_count = config.final_sweeps if state.is_intensive else config.round_sweeps
            self.update_best_partition(self.anneal_partition(self.best, sweep_count))
            if state.oversplit and self.has_weak_structure:
                self.reduce_block_count(0.7)
        elif state.blocks_added:
            self.update_best_partition(self.anneal_partition(self.best, 0, 2))
        if (
            self.k is None
            and (merged := merge_heteroscedastic_blocks(problem, self.best)).k < self.best.k
        ):
            self.best = self.anneal_partition(merged, 0)
            self.history = [cost for cost in self.history if cost > self.best.cost]
            self.history.append(self.best.cost)

    def _search_view(self, view: View) -> None:
        state, previous_best = self.state, self.best
        if previous_best.k == self.coarsest.k or previous_best.k < self.min_k:
            self._initialize_from(previous_best, view)
            return
        is_marginal = self.coarsest.cost - previous_best.cost < _MARGINAL_GAIN * len(
            previous_best.labels
        )
        is_first_round = state.attempt_count < len(self.views) and self.initial_labels is None
        if is_first_round and is_marginal and self.has_weak_structure and view == View(0, (1, -1)):
            # The symmetrized view merges blocks that are adjacent in a directed chain.
            self._initialize_from(self.coarsest, view)
            return
        embedding = self._embed_residual(view)
        state.unproductive_view_count += 1
        outliers, candidates = embedding.outliers, embedding.split_candidates
        if state.is_intensive:
            self._split_candidates(embedding)
            if self.problem.objective.is_squared_error:
                # In a sparse graph, bisection misses the cliques left in the one giant block.
                is_giant = self.best.statistics.sizes > len(previous_best.labels) / 2
                self._split_outliers(embedding, outliers[is_giant[self.best.labels[outliers]]])
        elif self._needs_intensive_mode(embedding):
            del embedding
            if not self.restart_from_clusters():
                self._restart_intensive_search(view)
        else:
            has_split = self._split_candidates(embedding)
            state.split_failed = not has_split and bool(candidates.any())
            if has_split:
                state.low_snr |= embedding.growth_ratio < LOW_SNR_GROWTH
                # Outliers in the blocks just split are explained by that split.
                outliers = outliers[~candidates[previous_best.labels[outliers]]]
            self._split_outliers(embedding, outliers)
            if self.best is not previous_best:
                state.unproductive_view_count = 0
            if view == self.views[0] and self.best.k > previous_best.k:
                self.previous_embedding = embedding.fetch_rows()

    def _initialize_from(self, parent: Partition, view: View) -> None:
        self.propose_splits(parent, view)
        # This step is half of the run time on a large graph with well-separated blocks.
        self._save_checkpoint()

    def _restart_intensive_search(self, view: View) -> None:
        """Restart from the coarsest partition, since vertex moves cannot fix fast mode's errors."""
        self.state.is_intensive, self.state.round_cost = True, self.coarsest.cost
        self._initialize_from(self.coarsest, view)

    def _embed_residual(self, view: View) -> Embedding:
        step_count, steps = self.state.step_count, range(self.state.step_count, MAX_STEPS + 1)
        if self.state.is_intensive:
            return self.embed_partition(self.best, view, steps)
        iteration = SubspaceIteration(self.problem, self.best, view)
        if view != self.views[0] or not len(self.previous_embedding):
            return iteration.run_cold_start(steps, self.rng, stop_at_plateau=True)
        step_count = max(2, step_count if self.state.low_snr else -(-step_count // 2))
        return iteration.run_warm_start(self._pop_embedding(), step_count, self.rng)

    def _pop_embedding(self) -> np.ndarray:
        embedding, self.previous_embedding = self.previous_embedding, NO_EMBEDDING
        return embedding

    def _needs_intensive_mode(self, embedding: Embedding) -> bool:
        needs_annealing = self.state.low_margin_fraction > _MIN_ANNEALING_FRACTION
        if self.is_small:
            return needs_annealing or bool(_mark_large_blocks(self.best, _OVERSIZED_RATIO).any())
        if self.state.is_coarsened or not self.config.allows_intensive:
            return False
        sizes, cycle_ratio = self.best.statistics.sizes, embedding.short_cycle_ratio
        if self.k and sizes.min() < _DEGENERATE_SIZE_FRACTION * sizes.mean():
            return True
        if self.has_weak_structure:
            # A dense matrix has few vertices per entry, so annealing is cheap.
            is_dense_matrix = 4 * self.problem.graph.n_entries > len(self.best.labels) ** 2
            return is_dense_matrix or cycle_ratio > self.config.weak_structure_cycle_ratio
        return needs_annealing and cycle_ratio > SHORT_CYCLE_RATIO

    def _split_candidates(self, embedding: Embedding) -> bool:
        """Split the candidates, or in intensive mode all blocks. Return True if k increased."""
        sizes, is_intensive = self.best.statistics.sizes, self.state.is_intensive
        # An oversized block contains many true blocks, so a three-way split is not enough.
        counts = np.minimum(sizes / min(np.median(sizes), _MAX_CLUSTER_SIZE), 2 * sizes**0.35)
        selected = embedding.split_candidates | is_intensive
        return self._split_selected_blocks(embedding, selected, None if is_intensive else counts)

    def _split_selected_blocks(
        self, embedding: Embedding, selected: np.ndarray, counts: np.ndarray | None
    ) -> bool:
        """Split `selected` blocks into about `counts` clusters, or 2. Return True if k grew."""
        if not selected.any():
            return False
        previous_best, cluster_counts = self.best, 1 + selected
        if counts is not None:
            # At low SNR, use more clusters: later embeddings cannot separate merged weak blocks.
            min_count = 5 if embedding.growth_ratio < LOW_SNR_GROWTH / 2 else 3
            counts = counts * min(1, max(self.max_k, 3 * previous_best.k) / counts[selected].sum())
            cluster_counts = np.where(selected, np.maximum(counts.astype(np.int64), min_count), 1)
        splitter = Splitter(self.problem, embedding.fetch_rows(), self.rng)
        trial = self.problem.evaluate_labels(splitter.split_blocks(previous_best, cluster_counts))
        active_mask = None if selected.all() else selected[previous_best.labels]
        self.update_best_partition(self.refine_partition(trial, active_mask))
        self.state.blocks_added |= bool(self.best.k > previous_best.k)
        self.state.oversplit |= bool(
            self.best.k - previous_best.k > _OVERSPLIT_COUNT * selected.sum()
        )
        return self.best.k > previous_best.k

    def _split_outliers(self, embedding: Embedding, outliers: np.ndarray) -> None:
        """Move `outliers` to new blocks if the cost decreases. k-means samples miss them."""
        if len(outliers) >= MIN_OUTLIER_COUNT:
            splitter = Splitter(self.problem, embedding.fetch_rows(), self.rng)
            labels = splitter.extract_vertices(self.best, outliers)
            trial = self.problem.evaluate_labels(labels)
            self.update_best_partition(self.refine_partition(trial, labels >= self.best.k))

    def _end_round(self) -> None:
        state = self.state
        if state.is_coarsened:
            # `fit_clusters` has annealed the partition, so no vertex counts as uncertain.
            state.stalled_round_count, state.low_margin_fraction = self.config.max_stalled_rounds, 0
            state.blocks_added = False
            return
        if (
            not state.is_intensive
            and state.round_k > self.coarsest.k
            and not self._has_progressed()
        ):
            self.previous_embedding = NO_EMBEDDING
            if self.problem.objective.spec.model != LEAST_SQUARES:
                self._split_candidates(embed_profiles(self.problem, self.best, self.rng))
            self._split_large_blocks()
            state.unproductive_view_count = 0
        state.stalled_round_count = 0 if self._has_progressed() else state.stalled_round_count + 1
        state.round_cost, state.round_k = self.best.cost, self.best.k
        can_restart = self.is_dense and self.has_weak_structure and self.config.allows_intensive
        if state.stalled_round_count and state.split_failed and can_restart:
            state.stalled_round_count = 0
            self._restart_intensive_search(self.views[0])

    def _has_progressed(self) -> bool:
        state, best = self.state, self.best
        scale = min(self.coarsest.cost - best.cost, abs(best.cost))
        has_gained = state.round_cost - best.cost > self.config.tolerance * scale
        # In fast mode, another round finds new split candidates only if blocks were added.
        return has_gained and (state.is_intensive or best.k > state.round_k or self.k is not None)

    def _split_large_blocks(self) -> None:
        """At low SNR, split the large blocks using a focused view, which has less noise."""
        self.state.low_snr |= bool(_mark_large_blocks(self.best, _OVERSIZED_RATIO).any())
        is_large = _mark_large_blocks(self.best, _LARGE_RATIO)
        if self.state.low_snr and is_large.any():
            view, labels = self.views[0]._replace(is_focused=True), self.best.labels
            embedding = self.embed_partition(self.best, view, _FOCUSED_STEPS)
            if not self._split_candidates(embedding):
                # A large block may contain many weak blocks, each of which needs its own cluster.
                is_member = (embedding.split_candidates & is_large)[labels]
                sizes = self.best.statistics.sizes
                selected = 2 * np.bincount(self.best.labels, is_member) > sizes
                self._split_selected_blocks(embedding, selected, 1.5 * sizes**0.35)

    def _save_checkpoint(self) -> None:
        best_fields = self.best.statistics._asdict() | {"labels": self.best.labels}
        arrays = {"splits": self.pending_splits, "embedding": self.previous_embedding}
        self.checkpoint.save_state(
            asdict(self.state) | best_fields | arrays | {"history": self.history}
        )

    def _restore_checkpoint(self, saved_state: dict[str, Any]) -> None:
        self.state = SearchState(*(saved_state[field.name] for field in fields(SearchState)))
        statistics = BlockStatistics(*(saved_state[name] for name in BlockStatistics._fields))
        self.best = self.problem.make_partition(saved_state["labels"], statistics)
        self.history = saved_state["history"].tolist()
        self.pending_splits, self.previous_embedding = (
            saved_state["splits"],
            saved_state["embedding"],
        )


def _mark_large_blocks(partition: Partition, ratio: float) -> np.ndarray:
    """Return a mask of the blocks whose weight exceeds `ratio` times the median weight."""
    weights = partition.statistics.block_weights.sum(axis=0)
    return weights > ratio * np.quantile(weights, 0.5, method="lower")
