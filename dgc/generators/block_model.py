"""A stochastic block model whose edges are sampled in independent parts."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from typing import Any, NamedTuple

import numpy as np

from dgc.execution.memory_budget import MemoryBudget
from dgc.generators.kernels import DegreeClasses, SamplingTask, sample_edges
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.edge_source import EdgeBatch
from dgc.summary.block_pairs import get_entries, make_csr

#: Parts determine the random streams, so their size must not depend on the memory budget.
EDGES_PER_PART = 1 << 19


class WeightDistribution(NamedTuple):
    #: (k, k): the mean edge weight of each block pair, dense or sparse.
    means: Any
    #: The standard deviations of the log weight, and of additive Gaussian noise.
    log_std: float = 0.0
    noise_std: float = 0.0


@dataclass(eq=False)
class BlockModel:
    """Edge (u, v) has probability min(1, rates[labels[u], labels[v]] * factor[u] * factor[v])."""

    labels: np.ndarray
    #: (k, k), dense or sparse
    rates: Any
    #: No array (all factors are 1), one, or one for out-degrees and one for in-degrees.
    degree_factors: InitVar[Sequence[np.ndarray]] = ()
    weights: WeightDistribution | None = None
    directed: bool = False
    loops: bool = False
    #: The number of vertices on the first side of a two-mode graph.
    n_left: int | None = None
    seed: int = 0

    def __post_init__(self, degree_factors: Sequence[np.ndarray]) -> None:
        labels, rates = self.labels, self.rates
        if len(degree_factors) == 2:
            # Sample from a bipartite graph with a source copy and a target copy of each vertex.
            k, entries = rates.shape[0], make_csr(rates).tocoo()
            labels = np.r_[labels, labels + k]
            rates = make_csr((entries.data, (entries.row, entries.col + k)), 2 * k)
            degree_factors = [np.concatenate(degree_factors)]
        n, factors = len(labels), degree_factors[0] if degree_factors else None
        byte_count = n * (24 if factors is None else 48)
        MemoryBudget().reserve_memory(f"Generating {n:,} vertices", byte_count)
        self._class_rates = CsrRows.from_scipy(rates := make_csr(rates))
        self._classes = _build_degree_classes(labels, factors, rates.shape[0])
        self._classes.members[:] %= len(self.labels)
        block_weights = np.bincount(labels, factors, rates.shape[0]).astype(np.float64)
        entry_count = min(float(block_weights @ rates @ block_weights), float(n) * n)
        self.expected_edge_count = int(entry_count if self.directed else entry_count / 2)
        self.part_count = max(1, min(n, -(-self.expected_edge_count // EDGES_PER_PART)))

    def sample_part(self, part: int) -> EdgeBatch:
        """Return the edges of `part`. No edge occurs twice, within or across parts."""
        rng = np.random.default_rng([self.seed, part])
        stream_seed = int(rng.integers(2**63))
        task = SamplingTask(part, self.part_count, self.directed, self.loops, stream_seed)
        capacity, edge_count = int(1.2 * self.expected_edge_count / self.part_count) + 64, -1
        while edge_count < 0:
            endpoints = np.empty((2, capacity), np.int64)
            edge_count = sample_edges(self._classes, self._class_rates, task, endpoints)
            capacity *= 2
        (source, target), weight = endpoints[:, :edge_count], None
        if self.n_left is not None:
            source, target = np.minimum(source, target), np.maximum(source, target)
        if self.weights is not None:
            means, log_std, noise_std = self.weights
            weight = get_entries(make_csr(means), self.labels[source], self.labels[target])
            if log_std:
                weight *= rng.lognormal(-(log_std**2) / 2, log_std, edge_count)
            if noise_std:
                noise_rng = np.random.default_rng([self.seed, part, 2])
                weight += noise_rng.normal(0, noise_std, edge_count)
        # An edge between a vertex's source and target copies is a self-loop.
        if self.directed and not self.loops and not (mask := source != target).all():
            return EdgeBatch(source[mask], target[mask], None if weight is None else weight[mask])
        return EdgeBatch(source, target, weight)


def _build_degree_classes(labels: np.ndarray, factors: np.ndarray | None, k: int) -> DegreeClasses:
    """Group the vertices of each block into classes whose `factors` are within a ratio of 2."""
    keys = labels
    if factors is not None:
        keys = keys.astype(np.int64) * 4096 + np.where(factors > 0, np.frexp(factors)[1], -1100)
    members = np.argsort(keys, kind="stable").astype(np.int32)
    offsets = np.r_[0, np.flatnonzero(np.diff(keys[members])) + 1, len(keys)]
    blocks = labels[members[offsets[:-1]]].astype(np.int64)
    class_offsets = np.searchsorted(blocks, np.arange(k + 1))
    if factors is None:
        return DegreeClasses(members, NO_DATA, offsets, blocks, class_offsets, np.ones(len(blocks)))
    factors = factors[members].astype(np.float64)
    max_factors = np.maximum.reduceat(factors, offsets[:-1])
    return DegreeClasses(members, factors, offsets, blocks, class_offsets, max_factors)
