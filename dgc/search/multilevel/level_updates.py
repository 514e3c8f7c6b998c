"""Improve one level of a nested partition, and insert or delete levels."""

import numpy as np

from dgc.blockmodel.sparse.contraction import Parents, contract_to_items
from dgc.blockmodel.sparse.kernels.node_graph import NodeGraph
from dgc.blockmodel.sparse.kernels.state import MULTIGRAPH, LevelSpec
from dgc.blockmodel.sparse.kernels.sweeps import SweepOptions
from dgc.blockmodel.sparse.nested_blocks import NestedBlocks, Nodes

#: A level may be redundant below the first ratio of items to blocks, and missing above the second.
_MIN_LEVEL_RATIO, _MAX_LEVEL_RATIO = 1.5, 3.5


class LevelUpdater:
    """Sweeps and merges that draw their seeds from one generator."""

    def __init__(self, rng: np.random.Generator, description: str) -> None:
        self.rng, self.description = rng, description

    def draw_seed(self) -> int:
        return int(self.rng.integers(2**62))

    def run_sweep(self, blocks: NestedBlocks, nodes: Nodes, options: SweepOptions) -> None:
        blocks.run_sweep(nodes, options._replace(seed=self.draw_seed()), self.description)

    def anneal_nodes(
        self,
        blocks: NestedBlocks,
        nodes: Nodes,
        annealing_count: int,
        greedy_count: int = 0,
        temperature: float = 1.0,
    ) -> None:
        """Run `annealing_count` sweeps from `temperature`, then `greedy_count` sweeps at 0."""
        # Long schedules search for rare moves, which requires more candidates per node.
        sample_count = 1 if annealing_count <= 2 else 2
        for sweep_temperature in [
            *np.linspace(temperature, 0, annealing_count, endpoint=False),
            *[0] * greedy_count,
        ]:
            self.run_sweep(blocks, nodes, SweepOptions(float(sweep_temperature), sample_count))

    def merge_blocks(self, blocks: NestedBlocks, level: int, forced_fraction: float = 0.0) -> None:
        """Apply the merges that reduce the cost, and the cheapest `forced_fraction`."""
        nodes, options = blocks.select_blocks(level), SweepOptions(sample_count=2)
        if forced_fraction:
            self.run_sweep(blocks, nodes, options._replace(is_dry_run=True))
            costs = nodes.sweep.margins[nodes.rows]
            costs = costs[np.isfinite(costs)]
            bonus = (
                float(np.quantile(costs, forced_fraction).clip(0)) * 1.001 if len(costs) else 0.0
            )
            options = SweepOptions(sample_count=0, merge_bonus=bonus)
        self.run_sweep(blocks, nodes, options)
        blocks.apply_merges(nodes)

    def update_upper_levels(self, blocks: NestedBlocks, sweep_count: int) -> None:
        """Merge and anneal each level between the first and the root, from the finest up."""
        for level in range(1, len(blocks.block_counts) - 1):
            self.merge_blocks(blocks, level)
            self.anneal_nodes(blocks, blocks.select_items(level), sweep_count, 1)

    def merge_to_count(self, blocks: NestedBlocks, max_count: float) -> None:
        """Merge the first level to at most `max_count` blocks, or until no candidate is left."""
        while (block_count := blocks.block_counts[0]) > max_count:
            self.merge_blocks(blocks, 0, min(0.7, 2 * (1 - max_count / block_count)))
            if blocks.block_counts[0] == block_count:
                return

    def restructure_levels(self, spec: LevelSpec, graph: NodeGraph, parents: Parents) -> Parents:
        """Return `parents` with upper levels deleted or inserted where that reduces the cost."""
        spec, new_parents, parents = spec._replace(model=MULTIGRAPH), [parents[0]], parents[1:]
        items = contract_to_items(graph, new_parents[0])
        while True:
            item_count, block_count = len(parents[0]), int(parents[0].max()) + 1
            is_redundant = item_count < _MIN_LEVEL_RATIO * block_count or block_count <= 2
            if len(parents) > 1 and is_redundant:
                trial = [parents[1][parents[0]], *parents[2:]]
                if NestedBlocks(spec, items, trial).cost <= NestedBlocks(spec, items, parents).cost:
                    parents = trial
                    continue
            if item_count > _MAX_LEVEL_RATIO * block_count:
                trial = self._insert_level(spec, items, parents)
                if NestedBlocks(spec, items, trial).cost < NestedBlocks(spec, items, parents).cost:
                    parents = trial
            new_parents.append(parents.pop(0))
            if not parents:
                return new_parents
            items = contract_to_items(items, new_parents[-1])

    def _insert_level(self, spec: LevelSpec, items: NodeGraph, parents: Parents) -> Parents:
        """Add a first level whose size is the geometric mean of those below and above it."""
        item_count = len(parents[0])
        blocks = NestedBlocks(spec, items, [np.arange(item_count, dtype=np.int32), *parents])
        self.merge_to_count(blocks, (item_count * blocks.block_counts[1]) ** 0.5)
        self.anneal_nodes(blocks, blocks.select_items(0), 2, 1)
        return blocks.get_parents()
