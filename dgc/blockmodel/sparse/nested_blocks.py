"""The statistics of a nested partition, and the sweeps and merges that update them."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dgc.blockmodel.objective import MAX_DEGREE_CLASSES
from dgc.blockmodel.sparse.contraction import NO_VALUES, Parents, compact_parents, contract_nodes
from dgc.blockmodel.sparse.kernels.costs import compute_level_cost
from dgc.blockmodel.sparse.kernels.hash_rows import BIT_MASK, EMPTY_KEY, USED, HashRows
from dgc.blockmodel.sparse.kernels.node_graph import DEGREE, SIZE, TOTAL_COUNT, NodeGraph
from dgc.blockmodel.sparse.kernels.state import (
    MULTIGRAPH,
    LevelSpec,
    Move,
    NestedState,
    export_rows,
    insert_level,
)
from dgc.blockmodel.sparse.kernels.sweeps import (
    ADJACENT_CANDIDATE_COUNT,
    DEGREE_BIN_COUNT,
    MAX_CANDIDATE_COUNT,
    Sweep,
    SweepOptions,
    move_nodes,
)
from dgc.execution.progress import report_progress

#: A sweep reports its progress after about this many entries.
_PROGRESS_ENTRIES = 1 << 22


class Nodes(NamedTuple):
    """Nodes that move between the blocks of one level."""

    level: int
    graph: NodeGraph
    #: The index in `sweep.labels` of the first row of `graph`.
    first_node: int
    #: int32: the rows that are not empty.
    rows: np.ndarray
    sweep: Sweep


class NestedBlocks:
    """A nested partition of the nodes of `graph`. The block count of a level never increases."""

    def __init__(self, spec: LevelSpec, graph: NodeGraph, parents: Parents) -> None:
        self.graph, self.labels = graph, parents[0].copy()
        graphs = [contract_nodes(graph, parents[0])]
        for labels in parents[1:]:
            graphs.append(contract_nodes(graphs[-1]._replace(values=NO_VALUES), labels))
            graphs[-1].totals[:, :DEGREE] = np.bincount(labels)[:, None]
        block_counts = [len(level.totals) for level in graphs]
        self._offsets = offsets = np.r_[0, np.cumsum(block_counts)].tolist()
        block_count, key_count = offsets[-1], offsets[-1] << graph.directed
        buffer_size, has_values = key_count + 2 * MAX_DEGREE_CLASSES + 2, len(graph.values) > 0
        self._move = Move(
            entries=np.zeros((buffer_size, 2), np.int32),
            values=np.zeros((buffer_size * has_values, 2)),
            offsets=np.ones(len(parents) + 1, np.int64),
            positions=np.zeros(key_count, np.int32),
            totals=np.zeros(TOTAL_COUNT),
            sources=np.zeros(len(parents), np.int64),
            removed_sizes=np.zeros(len(parents) + 1),
            level_count=np.zeros(1, np.int64),
        )
        # Only the slots that are allocated become resident.
        slot_count = 16 * sum(len(level.entries) for level in graphs) + 64 * buffer_size
        slots, values = np.empty((slot_count, 2), np.int32), np.empty((slot_count * has_values, 2))
        rows = HashRows(np.zeros((block_count, 3), np.int64), slots, values, np.zeros(1, np.int64))
        rows.headers[:, BIT_MASK] = -1
        for level, contracted in enumerate(graphs):
            insert_level(rows, contracted, offsets[level], level == 0)
        parent_indices = [
            labels + offset for labels, offset in zip(parents[1:], offsets[1:], strict=False)
        ]
        self._state = NestedState(
            spec,
            rows,
            np.vstack([level.totals for level in graphs]),
            np.concatenate([*parent_indices, np.arange(offsets[-2], block_count)], dtype=np.int32),
            np.array([graph.totals[:, SIZE].sum(), *block_counts], float),
            np.zeros(block_count),
            np.zeros((block_count, 2, 3)),
        )
        self._roots = self._state.parents
        for _ in parents[2:]:
            self._roots = self._state.parents[self._roots]
        self._roots = self._roots.copy()
        #: The cost in nats. Sweeps add their deltas, which drift where they use cached slopes.
        self.cost = sum(self.compute_level_costs(spec.precision))

    @property
    def block_counts(self) -> list[int]:
        """The number of non-empty blocks on each level, including the root."""
        return self._state.counts[1:].astype(int).tolist()

    def compute_level_costs(self, precision: float) -> list[float]:
        """Set the precision of the weight scores, and return the exact cost of each level."""
        self._state = self._state._replace(spec=self._state.spec._replace(precision=precision))
        spans = enumerate(pairwise(self._offsets))
        return [compute_level_cost(self._state, self._move, level, *span) for level, span in spans]

    def get_parents(self) -> Parents:
        parents, offsets = self._state.parents, self._offsets
        upper_levels = [parents[start:stop] - stop for start, stop in pairwise(offsets[:-1])]
        return compact_parents([self.labels, *upper_levels])

    def select_items(self, level: int) -> Nodes:
        """Return the items that `level` partitions: the nodes, or the blocks of the level below."""
        if level == 0:
            return self.select_groups(self.graph, self.labels)
        graph = self._export_level(level - 1, has_values=False, min_key=0)
        graph.totals[:, :DEGREE] = graph.totals[:, SIZE, None] > 0
        return self._make_nodes(level, graph, self._offsets[level - 1], self._state.parents)

    def select_groups(self, graph: NodeGraph, labels: np.ndarray) -> Nodes:
        """Return the nodes of a contraction, whose blocks are `labels`. Sweeps change `labels`."""
        return self._make_nodes(0, graph, 0, labels)

    def select_blocks(self, level: int) -> Nodes:
        """Return the blocks of `level` as nodes, whose moves are merges; see `apply_merges`."""
        has_values = level == 0 and len(self.graph.values) > 0
        graph = self._export_level(level, has_values, min_key=EMPTY_KEY)
        labels = np.arange(self._offsets[-1], dtype=np.int32)
        return self._make_nodes(level, graph, self._offsets[level], labels)

    def apply_merges(self, blocks: Nodes) -> None:
        """Assign the items of merged blocks to the blocks that those have joined."""
        labels = self.labels
        if blocks.level:
            labels = self._state.parents[self._offsets[blocks.level - 1] : blocks.first_node]
        labels[:] = blocks.sweep.labels[labels]

    def run_sweep(self, nodes: Nodes, options: SweepOptions, description: str) -> None:
        """Visit each of `nodes` once, in order, and report progress under `description`."""
        level, rows, move = nodes.level, nodes.rows, self._move
        move = move._replace(
            sources=move.sources[level:],
            removed_sizes=move.removed_sizes[level:],
            values=NO_VALUES if level else move.values,
        )
        batch_size = max(1, len(rows) * _PROGRESS_ENTRIES // max(len(nodes.graph.entries), 1))
        self._state.slopes[:] = 0
        while len(rows):
            report_progress(f"{description}, {1 - len(rows) / len(nodes.rows):.0%} of a sweep")
            state, batch = self._state, rows[:batch_size]
            if level:
                spec = state.spec._replace(model=MULTIGRAPH)
                state = state._replace(spec=spec, counts=state.counts[level:])
            visited_count, cost_delta = move_nodes(
                state, move, nodes.sweep, nodes.graph, nodes.first_node, batch, options
            )
            self.cost, rows = self.cost + cost_delta, rows[visited_count:]
            if visited_count < len(batch):
                self._grow_pool()

    def _grow_pool(self) -> None:
        rows = self._state.rows
        slots, values = (
            np.empty((2 * len(array), 2), array.dtype) for array in (rows.slots, rows.values)
        )
        allocated_slice = slice(rows.allocated[0])
        slots[allocated_slice], values[allocated_slice] = (
            rows.slots[allocated_slice],
            rows.values[allocated_slice],
        )
        self._state = self._state._replace(rows=rows._replace(slots=slots, values=values))

    def _export_level(self, level: int, has_values: bool, min_key: int) -> NodeGraph:
        """Return a copy of the block matrix of `level`, whose keys refer to all blocks."""
        start, stop = self._offsets[level : level + 2]
        capacity = int(self._state.rows.headers[start:stop, USED].sum()) + 1
        graph = NodeGraph(
            np.zeros(stop - start + 1, np.int64),
            np.empty((capacity, 2), np.int32),
            np.empty((capacity * has_values, 2)),
            self._state.totals[start:stop].copy(),
            self.graph.directed,
        )
        export_rows(self._state.rows, start, stop, min_key, graph)
        return graph

    def _make_nodes(
        self, level: int, graph: NodeGraph, first_node: int, labels: np.ndarray
    ) -> Nodes:
        node_count = len(graph.totals)
        sweep = Sweep(
            labels=labels,
            margins=np.zeros(node_count, np.float32),
            best_targets=np.full(node_count, -1, np.int32),
            recent_neighbors=np.full(len(labels) << graph.directed, -1, np.int32),
            recent_descendants=np.full(self._offsets[-1] * DEGREE_BIN_COUNT, -1, np.int32),
            roots=self._roots,
            candidates=np.zeros(MAX_CANDIDATE_COUNT, np.int64),
            top_scores=np.zeros(ADJACENT_CANDIDATE_COUNT),
            top_blocks=np.zeros(ADJACENT_CANDIDATE_COUNT, np.int64),
            source_costs=np.zeros(len(self._move.sources) - level),
        )
        rows = np.flatnonzero(graph.totals[:, SIZE]).astype(np.int32)
        return Nodes(level, graph, first_node, rows, sweep)
