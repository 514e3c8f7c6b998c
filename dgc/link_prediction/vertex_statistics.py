"""Per-vertex statistics for link prediction, and the sampling of pairs that is based on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from dgc.compression.full_fit import validate_block_count
from dgc.execution.pass_runner import PassRunner
from dgc.graph.graph import Graph
from dgc.graph_operations.graph_statistics import compute_graph_statistics, compute_strengths
from dgc.link_prediction.passes.row_entries import WeightTransform, read_entry_columns


@dataclass(frozen=True, eq=False)
class VertexStatistics:
    """Per-vertex arrays of shape (direction_count, n): outgoing, then incoming if directed.

    Loops are excluded. An entry is an ordered pair, so an undirected edge has two entries.
    """

    graph: Graph
    weight_transform: WeightTransform
    degrees: np.ndarray
    #: Each vertex's number of mask entries. None without a mask.
    mask_counts: np.ndarray | None
    #: The sum of each vertex's weight scores. None in an unweighted graph.
    strengths: np.ndarray | None
    #: The fraction of vertices with a loop, and the mean of the diagonal.
    loop_rates: list[float]
    mean_weight: float

    @classmethod
    def from_graph(cls, graph: Graph) -> VertexStatistics:
        validate_block_count(graph, None)
        with PassRunner(graph) as runner:
            graph_statistics = compute_graph_statistics(runner)
        trace = graph_statistics.loop_moments.total
        transform, strengths, mean_weight = WeightTransform(graph.n_loops > 0), None, 1.0
        if graph.weighted and len(graph_statistics.weight_sample):
            transform = WeightTransform.from_sample(
                graph_statistics.weight_sample, transform.has_loops
            )
            with PassRunner(graph, transform.prepare_slab) as runner:
                strengths = np.array(compute_strengths(runner)[: 1 + graph.directed], np.float32)
            mean_weight = graph_statistics.edge_moments.mean
        loop_rates = [graph.n_loops / graph.n_vertices, trace / graph.n_vertices]
        counts = graph_statistics.degrees, graph_statistics.mask_counts
        return cls(graph, transform, *counts, strengths, loop_rates, mean_weight)

    def open_runner(self) -> PassRunner:
        return PassRunner(self.graph, self.weight_transform.prepare_slab)

    @cached_property
    def entry_count(self) -> int:
        """The number of entries that are edges."""
        return int(self.degrees[0].sum(dtype=np.int64))

    @property
    def entries_per_pair(self) -> int:
        return 1 if self.graph.directed else 2

    @property
    def possible_entry_count(self) -> int:
        n, n_left = self.graph.n_vertices, self.graph.n_left
        return n * (n - 1) if n_left is None else 2 * n_left * (n - n_left)

    @cached_property
    def observed_entry_count(self) -> int:
        mask_count = 0 if self.mask_counts is None else int(self.mask_counts[0].sum(dtype=np.int64))
        return (
            mask_count if self.graph.mask_lists_observed else self.possible_entry_count - mask_count
        )

    @property
    def density(self) -> float:
        return (self.entry_count + 0.5) / (self.observed_entry_count + 1)

    def count_possible_neighbors(self, vertices: np.ndarray) -> np.ndarray:
        n, n_left = self.graph.n_vertices, self.graph.n_left
        if n_left is None:
            return np.full(len(vertices), n - 1)
        return np.where(vertices < n_left, n - n_left, n_left)

    def count_unobserved_pairs(self, direction: int, vertices: np.ndarray) -> np.ndarray:
        if self.mask_counts is None:
            return np.zeros(len(vertices))
        counts, is_inverted = self.mask_counts[direction, vertices], self.graph.mask_lists_observed
        return self.count_possible_neighbors(vertices) - counts if is_inverted else counts

    def impute_degrees(
        self, degrees: np.ndarray, possible: np.ndarray, unobserved: np.ndarray
    ) -> np.ndarray:
        """Add the expected edges of `unobserved` pairs, at a rate shrunk toward `density`."""
        return degrees + unobserved * (degrees + 1) / (possible - unobserved + 1 / self.density)

    def is_observed(self, in_mask: np.ndarray) -> np.ndarray:
        return in_mask == self.graph.mask_lists_observed

    def is_linkable(self, pairs: np.ndarray) -> np.ndarray:
        """Return True for each pair that is neither a loop nor within one side."""
        if (n_left := self.graph.n_left) is None:
            return pairs[:, 0] != pairs[:, 1]
        return (pairs[:, 0] < n_left) != (pairs[:, 1] < n_left)

    def canonicalize_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return `pairs` with the lower index first, unless the graph is directed."""
        if self.graph.directed:
            return pairs
        return np.column_stack([np.minimum(*pairs.T), np.maximum(*pairs.T)])

    def encode_pairs(self, pairs: np.ndarray) -> np.ndarray:
        return pairs[:, 0].astype(np.int64) * self.graph.n_vertices + pairs[:, 1]

    def decode_pairs(self, keys: np.ndarray) -> np.ndarray:
        return np.column_stack(np.divmod(keys, self.graph.n_vertices)).astype(np.int32)

    def deduplicate_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return the distinct linkable `pairs`, canonicalized and sorted."""
        keys = np.sort(self.encode_pairs(self.canonicalize_pairs(pairs[self.is_linkable(pairs)])))
        return self.decode_pairs(keys[np.diff(keys, prepend=-1) > 0])

    def enumerate_pairs(self) -> np.ndarray:
        n, n_left = self.graph.n_vertices, self.graph.n_left
        if n_left is not None:
            return np.mgrid[:n_left, n_left:n].reshape(2, -1).T
        return np.argwhere(~(np.eye if self.graph.directed else np.tri)(n, dtype=bool))

    def get_row_lengths(self, from_mask: bool) -> np.ndarray:
        return (self.mask_counts if from_mask else self.degrees)[0]  # type: ignore[index]

    def read_pairs_at(
        self, runner: PassRunner, entry_indices: np.ndarray, from_mask: bool = False
    ) -> np.ndarray:
        """Return the (m, 2) pairs at `entry_indices` of the edges or the mask, in CSR order."""
        lengths = self.get_row_lengths(from_mask)
        stops = np.cumsum(lengths, dtype=np.int64)
        vertices = np.searchsorted(stops, entry_indices, "right").astype(np.int32)
        offsets = entry_indices - stops[vertices] + lengths[vertices]
        channel = "mask_rows" if from_mask else "out_rows"
        return np.column_stack([vertices, read_entry_columns(runner, channel, vertices, offsets)])

    def sample_edge_fraction(
        self, runner: PassRunner, fraction: float, rng: Generator
    ) -> np.ndarray:
        """Return a uniform sample of the edges without replacement, in random order."""
        indices = rng.choice(self.entry_count, round(fraction * self.entry_count), replace=False)
        edges = self.read_pairs_at(runner, indices)
        return edges if self.graph.directed else edges[edges[:, 0] < edges[:, 1]]

    def sample_edges(self, runner: PassRunner, count: int, rng: Generator) -> np.ndarray:
        """Sample `count` edges with replacement. An undirected edge has a random orientation."""
        indices = rng.integers(max(self.entry_count, 1), size=count * (self.entry_count > 0))
        return self.read_pairs_at(runner, np.sort(indices))

    def advance_walks(
        self,
        runner: PassRunner,
        walks: np.ndarray,
        direction: int,
        rng: Generator,
        max_entries: int | None = None,
    ) -> np.ndarray:
        """Move `walks[:, 1]` to random neighbors, and drop the walks that have none.

        With `max_entries`, choose among the evenly spaced row entries that the kernels read.
        """
        direction %= len(self.degrees)
        walks = walks[self.degrees[direction, walks[:, 1]] > 0]
        lengths = self.degrees[direction, walks[:, 1]]
        sample_sizes = lengths.clip(max=max_entries) if max_entries else lengths
        offsets = np.floor(rng.random(len(walks)) * sample_sizes) * (lengths / sample_sizes)
        channel = "in_rows" if direction else "out_rows"
        walks[:, 1] = read_entry_columns(runner, channel, walks[:, 1], offsets)
        return walks

    def extend_edges(
        self, runner: PassRunner, edges: np.ndarray, length: int, rng: Generator
    ) -> np.ndarray:
        """Extend edges u -> a at random to u -> a -> v or u -> a <- b -> v, and return (u, v)."""
        if length == 3:
            edges = self.advance_walks(runner, edges, 1, rng)
        return self.advance_walks(runner, edges, 0, rng)
