"""Split groups of vertices into classes of equal size."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.graph.labels import MAX_BLOCKS
from dgc.regularity.linear_operators import make_side_labels
from dgc.regularity.passes.class_pairs import compute_ranks

#: The default `min_size`. The tests have no statistical power in smaller classes.
DEFAULT_MIN_SIZE = 20
#: The default `min_size` is raised to give at most about this many classes.
DEFAULT_MAX_CLASSES = 256


@dataclass(frozen=True)
class PartitionConstraints:
    """Constraints on an equitable partition. No class spans both sides of a two-mode graph.

    A class size is feasible if it is at least `min_size` and leaves at most `epsilon * n` vertices
    exceptional. Methods that search for a size return 0 if none is feasible.
    """

    n: int
    n_left: int | None
    epsilon: float
    min_size: int

    @cached_property
    def sides(self) -> np.ndarray:
        return make_side_labels(self.n, self.n_left)

    def find_largest_size(self, groups: np.ndarray, max_size: int | None = None) -> int:
        """Return the largest feasible size of classes that lie within `groups`."""
        sizes, counts = np.unique(np.bincount(groups), return_counts=True)
        size = min(int(sizes[-1]), max_size or self.n)
        while size >= self.min_size:
            if self._is_feasible(int(sizes % size @ counts)):
                return size
            # The remainders grow as `size` decreases, until some group yields one more class.
            size = int((sizes // (sizes // size + 1)).max())
        return 0

    def halve_size(self, size: int) -> int:
        """Return the largest size up to `size // 2` that is feasible if remainders are pooled."""
        return self.find_largest_size(self.sides, size // 2) if size > 1 else 0

    def find_smallest_size(self) -> int:
        side_sizes = np.bincount(self.sides)
        sizes = range(self.min_size, side_sizes.max() + 1)
        return next((size for size in sizes if self._is_feasible((side_sizes % size).sum())), 0)

    def choose_size(self, groups: np.ndarray) -> int:
        return self.find_largest_size(groups) or self.find_smallest_size()

    def split_groups(
        self, levels: list[np.ndarray], keys: np.ndarray, size: int, exhaustive: bool = False
    ) -> np.ndarray:
        """Return class labels that split the groups of `levels[0]`, in the order of `keys`.

        If over `epsilon * n` vertices remain, or if `exhaustive`, the next level splits them, and
        the last remainders are pooled by group. Group -1 is deferred to the next level.
        """
        labels, k = np.full(self.n, -1, np.int32), 0
        for depth, groups in enumerate([*levels, self.sides]):
            if depth and not exhaustive and self._is_feasible(np.count_nonzero(labels < 0)):
                break
            pending_vertices = np.flatnonzero((labels < 0) & (groups >= 0))
            pending_vertices = pending_vertices[
                np.lexsort([key[pending_vertices] for key in (keys, *levels[:depth], groups)])
            ]
            counts = np.bincount(groups[pending_vertices])
            assigned_vertices = pending_vertices[
                compute_ranks(counts) < (counts - counts % size).repeat(counts)
            ]
            labels[assigned_vertices] = k + np.arange(len(assigned_vertices)) // size
            k += len(assigned_vertices) // size
        return labels

    def _is_feasible(self, exceptional_count: int | np.integer) -> bool:
        return bool(exceptional_count / self.n <= self.epsilon)


def make_constraints(
    graph: Graph, epsilon: float, min_size: int | None, size_hint: int = 1
) -> PartitionConstraints:
    """Return feasible constraints. `size_hint` raises the default that `min_size=None` selects."""
    n, n_left = graph.n_vertices, graph.n_left
    if min_size is None:
        size = max(min(max(DEFAULT_MIN_SIZE, n // DEFAULT_MAX_CLASSES), n // 8), size_hint, 1)
        if n_left is not None:
            size = max(min(size, n_left, n - n_left), n // (4 * DEFAULT_MAX_CLASSES), 1)
        candidates = (PartitionConstraints(n, n_left, epsilon, i) for i in range(size, 0, -1))
        return next(filter(PartitionConstraints.find_smallest_size, candidates))
    if isinstance(min_size, bool) or not isinstance(min_size, Integral) or min_size < 1:
        raise InputError(f"min_size must be a positive integer, got {min_size!r}.")
    if n // min_size > MAX_BLOCKS // 3:
        raise InputError(f"min_size={min_size} allows more than {MAX_BLOCKS // 3:,} classes.")
    constraints = PartitionConstraints(n, n_left, epsilon, int(min_size))
    if not constraints.find_smallest_size():
        raise InputError(
            f"No equitable partition of {n:,} vertices satisfies min_size={min_size} and "
            f"epsilon={epsilon:g}. Lower min_size."
        )
    return constraints
