"""The multilevel search for the nested partition with the shortest description."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from dgc.blockmodel.problem import Problem
from dgc.blockmodel.sparse.contraction import (
    Parents,
    compact_parents,
    contract_nodes,
    make_parents,
    sort_parents,
)
from dgc.blockmodel.sparse.length import NestedObjective
from dgc.blockmodel.sparse.nested_blocks import NestedBlocks
from dgc.execution.checkpoint import Checkpoint
from dgc.search.multilevel.coarse_levels import (
    cluster_within_blocks,
    compute_fine_volume,
    get_degrees,
)
from dgc.search.multilevel.level_updates import LevelUpdater


class Stage(NamedTuple):
    """Rounds of one kind. Each round starts from the best partition so far."""

    max_rounds: int
    #: The stage ends after a round that reduces the description length by less than this fraction.
    tolerance: float
    #: Annealing sweeps after each merge.
    sweep_count: int
    #: Whether a round first splits each block in two at random.
    splits_blocks: bool = False
    #: The rounds of the stage together cover at most this many matrix entries.
    max_entries: float = np.inf
    #: The fraction of the finest blocks that merge even if the description length increases.
    forced_fraction: float = 0.0


_DESCENT = Stage(16, 0.005, 2)
_SHRINKING = Stage(6, 0.0015, 2, forced_fraction=0.4)
_SPLITS = Stage(7, -np.inf, 6, splits_blocks=True, max_entries=1.6e6, forced_fraction=0.4)
_ANNEALING = Stage(1, 0, 30, max_entries=8e5)
#: Each effort extends the one before it, so that more effort never gives a longer description.
STAGES = {
    "low": (_DESCENT, _SHRINKING),
    "normal": (_DESCENT, _SHRINKING, _SPLITS, _ANNEALING),
    "high": (
        _DESCENT,
        _SHRINKING,
        _SPLITS,
        _ANNEALING,
        Stage(12, 2e-4, 12, True, forced_fraction=0.4),
        Stage(1, 0, 60),
    ),
}
#: After a split, sweeps start above temperature 1, which empties blocks that only fit noise.
_SPLIT_TEMPERATURE = 1.3


class NestedSearch:
    """One run of the search from `level_labels`: nested vertex labels, finest level first."""

    def __init__(
        self, problem: Problem, level_labels: list[np.ndarray], seed: int, checkpoint: Checkpoint
    ) -> None:
        self._problem, self._objective, self._seed = problem, NestedObjective(problem), seed
        # Vertices are renumbered so that siblings are adjacent in memory, which speeds up sweeps.
        parents = make_parents([*level_labels, self._objective.root_labels])
        self._parents, self._ranks = sort_parents(parents)
        self._graph = self._objective.read_graph(self._ranks)
        #: The description length after each round that reduced it.
        self.history: list[float] = []
        #: The indices of the next stage and round.
        self._step, self._checkpoint = (0, 0), checkpoint
        if saved_state := checkpoint.load_state():
            self._step, self.history = tuple(saved_state["step"]), saved_state["history"].tolist()
            self._parents = np.split(saved_state["parents"], saved_state["offsets"])

    @property
    def k(self) -> int:
        """The number of blocks on the finest level."""
        return len(self._parents[1])

    def get_level_labels(self) -> list[np.ndarray]:
        """Return the labels of the vertices on each level, finest first and without the root."""
        return _expand_levels(self._parents[0][self._ranks], self._parents[1:-1])

    def run_stages(self, effort: str) -> None:
        """Run the rounds of `effort` that have not run yet, and save the state after each."""
        blocks, is_large = None, len(self._graph.entries) > _SPLITS.max_entries
        for stage_index, stage in enumerate(STAGES[effort]):
            round_count = min(
                stage.max_rounds, stage.max_entries / max(len(self._graph.entries), 1)
            )
            for round_index in range(int(round_count)):
                if (stage_index, round_index) < self._step:
                    continue
                rng = np.random.default_rng([self._seed, 4, stage_index, round_index])
                counts = " / ".join(f"{len(labels):,}" for labels in self._parents[1:])
                # Without splits, fewer redundant blocks are left after each round.
                fraction = stage.forced_fraction / (1 if stage.splits_blocks else 2**round_index)
                options = stage._replace(forced_fraction=fraction)
                # Initially most blocks are smaller than groups, and the levels have not converged.
                is_preliminary = is_large and (stage_index, round_index) < (0, 2)
                updater = LevelUpdater(rng, f"{counts} blocks")
                trial = self._run_round(blocks, options, updater, is_preliminary)
                blocks, length = self._objective.make_blocks(self._graph, trial)
                gain = self.history[-1] - length if self.history else np.inf
                if gain > 0:
                    self._parents = trial
                    self.history.append(length)
                else:
                    blocks = None
                is_last = gain <= stage.tolerance * max(abs(length), 1) and not is_preliminary
                self._step = (stage_index + 1, 0) if is_last else (stage_index, round_index + 1)
                offsets = np.cumsum([len(labels) for labels in self._parents[:-1]])
                state = {"parents": np.concatenate(self._parents), "offsets": offsets}
                self._checkpoint.save_state(state | {"step": self._step, "history": self.history})

    def _run_round(
        self, blocks: NestedBlocks | None, stage: Stage, updater: LevelUpdater, is_preliminary: bool
    ) -> Parents:
        """Merge and move on each level from the finest up, and return the new partition.

        `blocks` holds the statistics of the best partition, if they are available. A preliminary
        round moves no groups, and neither inserts nor deletes levels.
        """
        # Vertices of high degree have many adjacent blocks, of which each sweep tries only a few.
        mean_degree = len(self._graph.entries) / len(self._ranks)
        sweep_count = max(stage.sweep_count, min(int(mean_degree**0.5 / 2), _SPLITS.sweep_count))
        parents, temperature = self._parents, 1.0
        if stage.splits_blocks:
            split_bits = updater.rng.integers(2, size=len(parents[0]), dtype=np.int32)
            parents = compact_parents(
                [2 * parents[0] + split_bits, parents[1].repeat(2), *parents[2:]]
            )
            blocks = None
        blocks = blocks or self._objective.make_blocks(self._graph, parents)[0]
        vertices = blocks.select_items(0)
        if stage.splits_blocks:
            temperature = _SPLIT_TEMPERATURE
            updater.anneal_nodes(blocks, vertices, sweep_count, temperature=temperature)
        if not self.history:
            # Merge the upper levels first, or level 0 loses blocks that reduce the nested cost.
            for level in reversed(range(1, len(parents) - 1)):
                updater.merge_blocks(blocks, level)
        for forced_fraction in stage.forced_fraction, *[0, 0] * stage.splits_blocks:
            updater.merge_blocks(blocks, 0, forced_fraction)
            vertices.sweep.margins[:] = 0
            updater.anneal_nodes(blocks, vertices, sweep_count, temperature=temperature)
            updater.update_upper_levels(blocks, stage.sweep_count // 2)
        if is_preliminary:
            return blocks.get_parents()
        self._move_groups(blocks, updater)
        updater.anneal_nodes(
            blocks, vertices, sweep_count * stage.splits_blocks, 1, temperature=0.5
        )
        return updater.restructure_levels(self._objective.spec, self._graph, blocks.get_parents())

    def _move_groups(self, blocks: NestedBlocks, updater: LevelUpdater) -> None:
        volume, groups = (
            compute_fine_volume(get_degrees(self._problem)) / 12,
            np.empty_like(self._ranks),
        )
        labels = blocks.labels[self._ranks]
        groups[self._ranks] = cluster_within_blocks(
            self._problem, labels, volume, updater.draw_seed()
        )
        labels = make_parents([groups, blocks.labels])[1]
        nodes = blocks.select_groups(contract_nodes(self._graph, groups), labels)
        nodes.rows[:] = np.argsort(labels, kind="stable")
        updater.anneal_nodes(blocks, nodes, 1, 1, temperature=0.5)
        blocks.labels[:] = labels[groups]


def add_upper_levels(problem: Problem, labels: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return `labels` and the levels above them. Only the block matrix is held in memory."""
    objective, labels = NestedObjective(problem), labels.astype(np.int32)
    graph, parents = (
        objective.read_graph(labels),
        make_parents([labels, labels, objective.root_labels])[1:],
    )
    updater = LevelUpdater(
        np.random.default_rng([seed, 5]), f"grouping {len(graph.totals):,} blocks"
    )
    trial, best_length = parents, objective.make_blocks(graph, parents)[1]
    for _ in range(_SPLITS.max_rounds):
        blocks = objective.make_blocks(
            graph, updater.restructure_levels(objective.spec, graph, trial)
        )[0]
        updater.update_upper_levels(blocks, _SPLITS.sweep_count)
        trial = blocks.get_parents()
        if (length := objective.make_blocks(graph, trial)[1]) < best_length:
            parents, best_length = trial, length
    return _expand_levels(labels, parents[1:-1])


def _expand_levels(labels: np.ndarray, parents: Parents) -> list[np.ndarray]:
    return list(
        accumulate(
            parents, lambda child_labels, parent_labels: parent_labels[child_labels], initial=labels
        )
    )
