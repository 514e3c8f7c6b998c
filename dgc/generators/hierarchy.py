"""A nested stochastic block model with one rate per block, so that no k x k array is allocated."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from dgc.generators.block_model import EdgeModel, collect_edges, count_parts, make_degree_error
from dgc.generators.hierarchy_kernels import Level, sample_level_edges, sum_probabilities
from dgc.generators.kernels import SamplingTask
from dgc.graph.edge_source import EdgeBatch

#: The iteration limit of rate calibration, and its relative tolerance on a block's edge count.
_MAX_NEWTON_STEPS, _EDGE_COUNT_TOLERANCE = 50, 1e-4


class HierarchyModel(EdgeModel):
    """Edge (u, v) has probability min(1, rate * factor[u] * factor[v]).

    The rate is that of the smallest block that contains both vertices. It gives the block's
    vertices the mean degree `degree * mixing**level * (1 - mixing)`; the root has the remainder.

    Vertices are stored as *leaves*, in tree order, so that each block is a range. `sizes` are those
    of the finest blocks, `parent_counts` the block counts above them, and `vertices` and `factors`
    have one entry per leaf.
    """

    def __init__(
        self,
        sizes: np.ndarray,
        parent_counts: Sequence[int],
        vertices: np.ndarray,
        factors: np.ndarray,
        degree: float,
        mixing: float,
        directed: bool,
        seed: int,
    ) -> None:
        self.n_vertices, self.directed, self.seed = len(vertices), directed, seed
        self.vertices, self.factors = vertices, factors
        self.expected_edge_count = int(len(vertices) * degree / (1 if directed else 2))
        self.part_count = count_parts(len(vertices), self.expected_edge_count)
        offsets = [np.r_[0, np.cumsum(sizes)]]
        for block_count in [*parent_counts, 1] if len(sizes) > 1 else []:
            offsets.append(
                offsets[-1][np.arange(block_count + 1) * (len(offsets[-1]) - 1) // block_count]
            )
        self.fractions = -np.diff(mixing ** np.arange(len(offsets)), append=0)
        _validate_degree(offsets, self.fractions, degree, mixing)
        order = np.argsort(-factors, kind="stable").astype(np.int32)
        self.levels: list[Level] = []
        for level_offsets, fraction in zip(offsets, self.fractions, strict=True):
            members = order[np.argsort(_label_leaves(level_offsets)[order], kind="stable")]
            level = Level(level_offsets, members, np.zeros(len(level_offsets) - 1))
            self._calibrate_rates(level, degree * fraction * np.diff(level_offsets))
            self.levels.append(level)

    def make_labels(self) -> tuple[np.ndarray, ...]:
        """Return the block of each vertex at each level, finest first, without the root."""
        levels = self.levels[:-1] or self.levels
        labels = np.empty((len(levels), self.n_vertices), np.int32)
        for level_labels, level in zip(labels, levels, strict=True):
            level_labels[self.vertices] = _label_leaves(level.offsets)
        return tuple(labels)

    def sample_part(self, part: int) -> EdgeBatch:
        rng, child_offsets = np.random.default_rng([self.seed, part]), np.empty(0, np.int64)
        batches = []
        for level, fraction in zip(self.levels, self.fractions, strict=True):
            stream_seed = int(rng.integers(2**63))
            task = SamplingTask(part, self.part_count, self.directed, False, stream_seed)
            sample = partial(sample_level_edges, level, child_offsets, self.factors, task)
            leaves = collect_edges(sample, fraction * self.expected_edge_count / self.part_count)
            batches.append(self.vertices[leaves])
            child_offsets = level.offsets
        source, target = np.concatenate(batches, axis=1, dtype=np.int64)
        return EdgeBatch(source, target)

    def _calibrate_rates(self, level: Level, entry_counts: np.ndarray) -> None:
        """Set `level.rates`, so that each block expects `entry_counts` between its children.

        The expected count is concave in the rate, so Newton's method converges from below.
        """
        for _ in range(_MAX_NEWTON_STEPS):
            sums = sum_probabilities(level, self.factors)
            if self.levels:
                children = self.levels[-1]
                first_children = np.searchsorted(children.offsets, level.offsets)
                children = children._replace(rates=level.rates.repeat(np.diff(first_children)))
                child_sums = sum_probabilities(children, self.factors)
                sums -= np.add.reduceat(child_sums, first_children[:-1], axis=1)
            deficits = entry_counts - sums[0] - level.rates * sums[1]
            if not (is_active := deficits > _EDGE_COUNT_TOLERANCE * entry_counts).any():
                return
            level.rates[is_active] += deficits[is_active] / sums[1, is_active]


def _label_leaves(offsets: np.ndarray) -> np.ndarray:
    return np.arange(len(offsets) - 1, dtype=np.int32).repeat(np.diff(offsets))


def _validate_degree(
    offsets: list[np.ndarray], fractions: np.ndarray, degree: float, mixing: float
) -> None:
    """Raise `InputError` if a block has fewer vertex pairs between its children than edges."""
    sizes = [np.diff(level_offsets).astype(float) for level_offsets in offsets]
    max_degrees = [sizes[0].min() - 1]
    for level, (child_offsets, parent_offsets) in enumerate(pairwise(offsets)):
        first_children = np.searchsorted(child_offsets, parent_offsets[:-1])
        inner_pair_counts = np.add.reduceat(sizes[level] ** 2, first_children)
        max_degrees.append((sizes[level + 1] - inner_pair_counts / sizes[level + 1]).min())
    max_degree = min(limit / f for limit, f in zip(max_degrees, fractions, strict=True) if f)
    if degree > max_degree * (1 + 1e-12):
        raise make_degree_error(int(sizes[0].min()), degree, mixing, max_degree)
