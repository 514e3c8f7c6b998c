"""The result of `dgc.check_regularity`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgc.errors import InputError
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.regularity.pair_tests import CERTIFIED, IRREGULAR, RANDOM_LIKE, UNDECIDED, VERDICTS
from dgc.regularity.result_base import LabeledResult
from dgc.regularity.witnesses import Bitmaps
from dgc.summary.immutable_results import make_read_only_view


@dataclass(frozen=True, eq=False, repr=False)
class RegularityReport(LabeledResult):
    """The verdict on each pair of classes, with its test statistics.

    Matrices are k x k, from the row's class to the column's. The diagonal pairs each class with
    itself. A statistic that was not needed for the verdict is NaN.

    Attributes
    ----------
    verdicts : "certified", "random-like", "undecided" or "irregular"; `codes` has 0 to 3 for them
    shares : the fraction of pairs with each verdict, weighted by their numbers of vertex pairs
    regular : whether at most `epsilon` of the pairs are irregular or undecided, and at most
        `epsilon` of the vertices are exceptional
    proved : the same, counting every pair that is not certified
    index : the sum over pairs of distinct classes of density squared times both relative sizes
    labels, sizes : each vertex's class, or -1 if it is exceptional; the size of each class
    names : the input label of each class
    tolerance : the density deviation above which a pair is irregular
    relative : whether the graph is sparse, so that `tolerance` is `epsilon` times its density
    densities : the mean entry, excluding self-loops
    bounds : an upper bound on the deviation of large subsets; a certificate if below `tolerance`
    deviations : the density of the most deviant subsets found, minus the pair's
    singular_values : a lower bound on the top singular value of the pair minus its density
    chance_values : a high-probability upper bound on that value for a random pair
    surprises : -log(p) in nats of the degrees or subsets for a random pair; significant above 9
    failure : an upper bound on the probability that any certificate is wrong

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_sides = np.kron([[0, 1], [1, 0]], np.ones((20, 20)))
    >>> dgc.check_regularity(two_sides, [0] * 20 + [1] * 20)
    <RegularityReport: 2 classes, regular at epsilon 0.1; pairs 100% certified>
    """

    epsilon: float
    tolerance: float
    relative: bool
    labels: np.ndarray
    names: np.ndarray
    codes: np.ndarray
    densities: np.ndarray
    bounds: np.ndarray
    singular_values: np.ndarray
    chance_values: np.ndarray
    surprises: np.ndarray
    deviations: np.ndarray
    failure: float
    directed: bool
    n_left: int | None
    read_ids: Callable[[], np.ndarray] | None
    #: The witness rows and columns per batch, and each pair's (batch index, index in the batch).
    _bitmaps: tuple[tuple[Bitmaps, Bitmaps], ...]
    _bitmap_indices: np.ndarray

    @property
    def k(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return make_read_only_view(np.bincount(self.labels + 1, minlength=self.k + 1)[1:])

    @cached_property
    def verdicts(self) -> np.ndarray:
        return make_read_only_view(np.array(VERDICTS, object)[self.codes])

    @property
    def shares(self) -> dict[str, float]:
        return dict(zip(VERDICTS, self._fractions.tolist(), strict=True))

    @property
    def counts(self) -> dict[str, int]:
        """The number of pairs with each verdict. An undirected pair counts once."""
        codes = self.codes if self.directed else self.codes[np.triu_indices(self.k)]
        return dict(zip(VERDICTS, np.bincount(codes.ravel(), minlength=4).tolist(), strict=True))

    @property
    def irregularity(self) -> float:
        """The fraction of the pairs that are irregular or undecided."""
        return float(self._fractions[UNDECIDED] + self._fractions[IRREGULAR])

    @property
    def regular(self) -> bool:
        return self._is_within_epsilon(self.irregularity)

    @property
    def proved(self) -> bool:
        return self._is_within_epsilon(self._fractions[RANDOM_LIKE:].sum())

    @property
    def index(self) -> float:
        weights, squares = self.sizes / self.sizes.sum(), self.densities**2
        return float(weights @ (squares - np.diag(squares.diagonal())) @ weights / 2)

    def witness(self, r: int, s: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids of subsets of classes r and s that prove the pair irregular.

        Each has more than `epsilon` of its class, and the density from the first to the second is
        `densities[r, s] + deviations[r, s]`. Within one class, a vertex is not paired with itself.
        """
        if not (0 <= r < self.k and 0 <= s < self.k):
            raise InputError(f"r and s must be between 0 and {self.k - 1}, got ({r}, {s}).")
        if self.codes[r, s] != IRREGULAR:
            raise InputError(f"Pair ({r}, {s}) is {self.verdicts[r, s]}, so it has no witness.")
        batch, index = self._bitmap_indices[r, s]
        rows, columns = self._bitmaps[batch][:: 1 if self.directed or r <= s else -1]
        return (
            self.ids[self._members[r][rows.get_ranks(index)]],
            self.ids[self._members[s][columns.get_ranks(index)]],
        )

    def reduced_graph(self, density: float | None = None) -> np.ndarray:
        """Return the k x k densities of the regular pairs that are denser than `density`.

        All other entries and the diagonal are 0. Certified and random-like pairs count as regular.
        `density` defaults to `tolerance`, below which a regular pair may have empty submatrices.
        """
        mask = self.densities > (self.tolerance if density is None else density)
        mask &= (self.codes <= RANDOM_LIKE) & ~np.eye(self.k, dtype=bool)
        return np.where(mask, self.densities, 0.0)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        order = np.argsort(self.labels, kind="stable")[self.n_exceptional :]
        return np.split(order, np.cumsum(self.sizes)[:-1])

    @cached_property
    def _fractions(self) -> np.ndarray:
        cell_counts = count_possible_pairs(self.labels + 1, self.k + 1, self.n_left, False)[1:, 1:]
        if not cell_counts.any():
            return np.eye(4)[CERTIFIED]
        return np.bincount(self.codes.ravel(), cell_counts.ravel(), 4) / cell_counts.sum()

    def _is_within_epsilon(self, fraction: float) -> bool:
        return bool(max(fraction, self.n_exceptional / self.n_vertices) <= self.epsilon)

    def __repr__(self) -> str:
        percentages = ", ".join(f"{100 * p:.3g}% {name}" for name, p in self.shares.items() if p)
        return (
            f"<RegularityReport: {self.k:,} class{'es' * (self.k != 1)}, "
            f"{'not ' * (not self.regular)}regular at epsilon {self.epsilon:g}"
            f"{' relative to the density' * self.relative}; pairs {percentages}>"
        )
