"""Over-segment a graph by k-means on a new embedding, and refine the result into initial blocks."""

import numpy as np

from dgc.blockmodel.kernels.state import LEAST_SQUARES
from dgc.blockmodel.problem import Partition, Problem
from dgc.blockmodel.resolution_limit import is_near_resolution_limit
from dgc.blockmodel.sparse.length import MAX_EDGE_COUNT
from dgc.graph.labels import LABEL_DTYPE
from dgc.search.block_splits import Splitter, split_by_degree
from dgc.search.config import SearchConfig
from dgc.search.embedding.passes.power_iteration import transform_rows
from dgc.search.embedding.power_iteration import Embedding, SubspaceIteration, View, list_views
from dgc.search.multilevel.flat_search import fit_clusters
from dgc.search.refinement import Refiner
from dgc.search.state import MAX_LATER_STEPS, MAX_STEPS

#: A `short_cycle_ratio` above `SHORT_CYCLE_RATIO` is typical of empirical networks. One above
#: `_HUB_CYCLE_RATIO` indicates hubs whose neighborhoods are identical or disjoint.
SHORT_CYCLE_RATIO, _HUB_CYCLE_RATIO = 1.5, 100
#: An embedding with a `growth_ratio` below this value has a low signal-to-noise ratio.
LOW_SNR_GROWTH = 4.0
#: Below this entry count, intensive mode is fast enough to use unconditionally.
_ALWAYS_INTENSIVE_ENTRIES = 40_000
#: Above this mean degree, vertex moves can recover blocks that an embedding barely separates.
_DENSE_DEGREE = 30
#: The clusters per block in a coarse split, and the minimum number of outliers to extract.
_COARSE_CLUSTER_COUNT, MIN_OUTLIER_COUNT = 4, 4
#: Above this `low_margin_fraction`, the blocks are weak.
_WEAK_STRUCTURE_FRACTION = 0.15
_NO_SPLITS, NO_EMBEDDING = np.empty((0, 0), LABEL_DTYPE), np.empty((0, 0), np.int8)


class Initializer(Refiner):
    """Proposes and refines initial splits in two calls, to allow a checkpoint between them."""

    def __init__(self, problem: Problem, k: int | None, config: SearchConfig, seed: int) -> None:
        super().__init__(problem, k, config, seed)
        self.views, entry_count = list_views(problem), problem.graph.n_entries
        self.is_small = entry_count < config.small_graph_entries
        self.is_dense = entry_count > _DENSE_DEGREE * problem.graph.n_vertices
        is_tiny = entry_count < _ALWAYS_INTENSIVE_ENTRIES
        self.state.is_intensive = self.is_small and (k is not None or is_tiny)
        #: (splits, n): labels to be refined. The first row is the fine split.
        self.pending_splits = _NO_SPLITS
        #: The embedding of `pending_splits`, or the latest one of the first view for a warm start.
        self.previous_embedding = NO_EMBEDDING

    @property
    def has_weak_structure(self) -> bool:
        """Whether fast mode is active and many vertices have low margins."""
        state = self.state
        return state.low_margin_fraction > _WEAK_STRUCTURE_FRACTION and not state.is_intensive

    @property
    def can_coarsen(self) -> bool:
        """Whether k is selected for a large network under a count model, not yet by coarsening."""
        state, is_count_model = self.state, self.problem.objective.spec.model != LEAST_SQUARES
        size = max(self.problem.graph.n_edges, self.problem.graph.n_vertices)
        is_large_network = state.has_short_cycles and not self.is_small and size < MAX_EDGE_COUNT
        is_allowed = self.config.allows_coarsening and not state.has_tried_coarsening
        return is_allowed and is_large_network and is_count_model and self.k is None

    def restart_from_clusters(self) -> bool:
        """Fit the coarsening of the graph if `can_coarsen`. Return whether that fit is final.

        It is final if it is the best and has many blocks. The embedding is better at finding few.
        """
        if self.can_coarsen:
            self.state.has_tried_coarsening = True
            trial = fit_clusters(self.problem, self.max_k, self.rng)
            is_limited = is_near_resolution_limit(trial.k, self.problem.graph.n_edges)
            self.state.is_coarsened = is_limited and self.update_best_partition(trial)
        return self.state.is_coarsened

    def embed_partition(self, partition: Partition, view: View, steps: range) -> Embedding:
        """Embed the residual with a step count in `steps`, or in intensive mode a fixed count."""
        if self.state.is_intensive:
            view = view._replace(has_short_cycles=self.state.has_short_cycles)
            steps = range(self.config.embedding_steps, self.config.embedding_steps + 1)
        return SubspaceIteration(self.problem, partition, view).run_cold_start(steps, self.rng)

    def propose_splits(self, parent: Partition, view: View) -> None:
        """Set `pending_splits` to a fine split of `parent`, and any outlier and coarse splits."""
        problem, state, rng, n = self.problem, self.state, self.rng, self.problem.graph.n_vertices
        is_intensive, self.previous_embedding = state.is_intensive, NO_EMBEDDING
        embedding = self.embed_partition(parent, view, range(2, MAX_STEPS + 1))
        is_clustered = bool(embedding.short_cycle_ratio > SHORT_CYCLE_RATIO)
        state.has_short_cycles |= is_clustered
        target_k = max(2 * n**0.35, 1.5 * self.min_k)
        if is_intensive and self.k is None and is_clustered:
            # A block pair reduces the description length only with enough edges, which bounds k.
            block_limit = min(0.6 * problem.objective.edge_count**0.5, self.max_k, n / 4)
            target_k = max(target_k, block_limit)
        counts = np.maximum(np.ceil(target_k * parent.statistics.sizes / n), 2).astype(np.int64)
        state.step_count = min(MAX_LATER_STEPS, embedding.step_count)
        state.low_snr = bool(embedding.growth_ratio < LOW_SNR_GROWTH)
        state.hub_dominated = not is_intensive and bool(
            embedding.short_cycle_ratio > _HUB_CYCLE_RATIO
        )
        rows, outliers = embedding.fetch_rows(), embedding.outliers
        if (weights := None if is_intensive else embedding.compute_signal_weights()) is not None:
            rows = transform_rows(rows, np.ones(n, np.float32), weights)
        has_structure = bool(embedding.split_candidates.any())
        state.skip_initial_merge = weights is None and state.low_snr and has_structure
        state.no_signal = not (self.is_dense or self.is_small or has_structure or len(outliers))
        splits = [Splitter(problem, rows, rng).split_blocks(parent, counts)]
        if len(outliers) >= MIN_OUTLIER_COUNT and not is_intensive:
            splitter = Splitter(problem, embedding.fetch_rows(), rng)
            splits.append(splitter.extract_vertices(parent, outliers))
        if state.low_snr:
            counts = np.full(parent.k, _COARSE_CLUSTER_COUNT)
            splits.append(Splitter(problem, rows, rng).split_blocks(parent, counts))
        self.pending_splits = np.array(splits)
        self.previous_embedding = NO_EMBEDDING if is_intensive else embedding.fetch_rows()

    def refine_splits(self, view: View) -> None:
        """Refine `pending_splits`, and update the best partition."""
        problem, state, (fine_labels, *coarse_splits) = (
            self.problem,
            self.state,
            self.pending_splits,
        )
        self.pending_splits = _NO_SPLITS
        split = merged = problem.evaluate_labels(fine_labels)
        if not (state.is_intensive or state.skip_initial_merge):
            splitter = Splitter(problem, self.previous_embedding, self.rng)
            merged = splitter.merge_and_resplit(split, self.min_k, self.max_k)
            del splitter
        if view != self.views[0]:
            self.previous_embedding = NO_EMBEDDING
        if merged.k > self.best.k or state.is_intensive:
            del split
            if self.can_coarsen:
                # One sweep distinguishes a network's many small groups from well-separated blocks.
                merged = self.anneal_partition(merged, 0, 1)
                self.update_best_partition(merged)
                if self.has_weak_structure and self.restart_from_clusters():
                    return
            self.update_best_partition(self.refine_partition(merged))
        elif not self._refine_coarse_splits(coarse_splits):
            # Merging removed every cluster: few vertices carry the structure, so run sweeps first.
            coarse_splits = []
            if not state.no_signal or self.best.k < self.min_k:
                self.update_best_partition(self.refine_partition(split))
        if (
            self.best.k == self.coarsest.k and not self._refine_coarse_splits(coarse_splits)
        ) or state.hub_dominated:
            # Hubs and small blocks may be separable by degree alone.
            self._refine_coarse_splits([split_by_degree(problem, _COARSE_CLUSTER_COUNT)])

    def _refine_coarse_splits(self, splits: list[np.ndarray]) -> bool:
        """Refine coarse splits, which suit a few weak blocks. Return True if k increased."""
        initial_k, sweep_count = self.best.k, 2 * self.config.round_sweeps
        for labels in splits:
            trial = self.anneal_partition(self.problem.evaluate_labels(labels), 0, sweep_count)
            self.update_best_partition(self.refine_partition(trial))
        return self.best.k > initial_k


def has_short_cycles(problem: Problem, rng: np.random.Generator) -> bool:
    """Return whether the graph has the short cycles of an empirical network, in two passes."""
    iteration = SubspaceIteration(problem, problem.coarsest_partition, list_views(problem)[0])
    return bool(iteration.run_cold_start(range(2, 3), rng).short_cycle_ratio > SHORT_CYCLE_RATIO)
