"""The description length of nested partitions under a count model."""

from math import lgamma, log

import numpy as np

from dgc.blockmodel.kernels.state import LEAST_SQUARES
from dgc.blockmodel.problem import Problem, open_problem
from dgc.blockmodel.sparse.contraction import Parents, contract_nodes, make_parents, read_node_graph
from dgc.blockmodel.sparse.kernels.node_graph import NodeGraph
from dgc.blockmodel.sparse.kernels.state import LevelSpec
from dgc.blockmodel.sparse.nested_blocks import NestedBlocks
from dgc.errors import InputError
from dgc.graph.graph import SLAB_ENTRIES, Graph

#: Peak bytes per entry of a node graph and of block matrices, and per node. Measured on 1M edges
#: with four levels that each halve the vertices, so that every level has nearly all entries.
_GRAPH_ENTRY_BYTES, _BLOCK_ENTRY_BYTES, _NODE_BYTES = 48, 136, 400
#: The factor on the bytes per entry with weights or a mask.
_VALUE_FACTOR = 2
#: Keys and edge counts are int32.
MAX_EDGE_COUNT = 2**30


def count_node_graph_bytes(
    graph: Graph,
    node_count: int | None = None,
    edge_entry_count: int | None = None,
    block_count: int | None = None,
) -> int:
    """Return the peak bytes of a contraction of `graph`, and of the statistics of its partitions.

    The defaults are the upper bounds: one node per vertex, and one block per node.
    """
    node_count, direction_count = node_count or graph.n_vertices, 1 + graph.directed
    entry_count = (edge_entry_count or graph.n_entries) * direction_count
    entry_count += sum(int(mask.read_offsets()[-1]) for mask in graph.channels[2:] if mask)
    entry_count = min(entry_count, direction_count * node_count**2) + graph.n_vertices
    block_entry_count = min(entry_count, direction_count * (block_count or node_count) ** 2)
    entry_bytes = _GRAPH_ENTRY_BYTES * entry_count + _BLOCK_ENTRY_BYTES * block_entry_count
    factor = _VALUE_FACTOR if graph.weighted or graph.masked else 1
    return factor * entry_bytes + _NODE_BYTES * node_count


class NestedObjective:
    """The nested model of a problem."""

    def __init__(self, problem: Problem) -> None:
        self._objective, spec, graph = problem.objective, problem.objective.spec, problem.graph
        if spec.model == LEAST_SQUARES:
            raise InputError(
                "A nested model must be 'degree-corrected' or 'bernoulli', got 'least-squares'."
            )
        if max(graph.n_edges, graph.n_vertices) >= MAX_EDGE_COUNT:
            raise InputError(
                f"A nested model takes under {MAX_EDGE_COUNT:,} edges and vertices, got {graph}."
            )
        #: int32 (n,): the root block of each vertex.
        self.root_labels = problem.coarsest_partition.labels.astype(np.int32)
        self._problem = problem
        flags = bool(spec.weight_index), bool(spec.mask_index), spec.mask_lists_observed
        self.spec = LevelSpec(spec.model, int(graph.directed), *flags, 0.0, spec.log_table)

    def read_graph(
        self,
        labels: np.ndarray,
        edge_entry_count: int | None = None,
        block_count: int | None = None,
    ) -> NodeGraph:
        """Return the graph with one node per label. The counts bound the reserved memory."""
        graph, node_count = self._problem.graph, int(labels.max()) + 1
        byte_count = count_node_graph_bytes(graph, node_count, edge_entry_count, block_count)
        # A task holds its slab as a node graph, and the contraction of that.
        slab_bytes = count_node_graph_bytes(
            graph, node_count, min(graph.n_entries, SLAB_ENTRIES), 1
        )
        description = f"Contracting {graph.n_edges:,} edges to {node_count:,} nodes"
        self._problem.runner.reserve_memory(description, byte_count, min(slab_bytes, byte_count))
        return read_node_graph(self._problem, labels)

    def make_blocks(self, graph: NodeGraph, parents: Parents) -> tuple[NestedBlocks, float]:
        """Return the statistics of a partition of `graph`, and its description length in nats.

        `graph` is any contraction of the problem's graph.
        """
        objective, blocks = self._objective, NestedBlocks(self.spec, graph, parents)
        # Both `constant_length` and the first level include the cost of the vertex count.
        length = (
            objective.constant_length - lgamma(objective.n + 1) - log(objective.n) + blocks.cost
        )
        if self.spec.has_scores:
            explained_squares = 2 * (blocks.cost - sum(blocks.compute_level_costs(1.0)))
            residual = max(objective.sum_of_squares - explained_squares, 0)
            variance = residual / objective.edge_count + objective.variance_floor
            blocks.cost = sum(blocks.compute_level_costs(1 / variance))
            length += objective.edge_count / 2 * log(variance)
        if len(parents) == 2:
            # The flat model does not encode the partition of its blocks into the root level.
            sizes = np.bincount(parents[1]).tolist()
            length -= lgamma(sum(sizes) + 1) - sum(lgamma(size + 1) for size in sizes)
            length -= log(sum(sizes)) + log(sum(sizes) - 1 if len(sizes) == 2 else 1)
        return blocks, length

    def compute_lengths(self, level_labels: list[np.ndarray]) -> tuple[list[float], float]:
        """Return the length of the hierarchy from each level upward, and that of the root alone."""
        parents = make_parents([*level_labels, self.root_labels, self.root_labels])
        graph, lengths = self.read_graph(parents[0]), []
        for level, labels in enumerate(parents[:-1]):
            graph = contract_nodes(graph, labels) if level else graph
            identity = np.arange(len(graph.totals), dtype=np.int32)
            upper_levels = parents[level + 1 : -1] or parents[-1:]
            lengths.append(self.make_blocks(graph, [identity, *upper_levels])[1])
        return lengths[:-1], lengths[-1]


def compute_nested_lengths(
    graph: Graph, model: str, level_labels: list[np.ndarray]
) -> tuple[list[float], float]:
    """Return the nats of the hierarchy from each level upward, and those of the root alone.

    `level_labels` hold one label per vertex, finest level first and without the root. Each level
    uses all of its labels, and no block spans two sides. One level gives the flat length.
    """
    with open_problem(graph, model) as problem:
        return NestedObjective(problem).compute_lengths(level_labels)
