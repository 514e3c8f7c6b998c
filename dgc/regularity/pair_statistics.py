"""Statistics of each class pair, and the centered submatrices of a batch of pairs."""

from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.regularity.kernels import class_pairs as kernels
from dgc.regularity.kernels.class_pairs import MAXIMUM, MINIMUM, ClassIndex
from dgc.regularity.kernels.segmented_vectors import Segments, subtract_density
from dgc.regularity.passes.class_pairs import PairMatrices, index_classes
from dgc.regularity.passes.moments import compute_pair_moments

#: A relative tolerance that is much larger than any rounding error.
RTOL = 1e-9


class Criterion(NamedTuple):
    """The definition of regularity for one graph."""

    epsilon: float
    #: The unit of deviations: the range of the entries, or their mean magnitude if `relative`.
    unit: float
    relative: bool
    directed: bool
    weighted: bool

    @property
    def tolerance(self) -> float:
        return self.epsilon * self.unit


def compute_pair_statistics(
    runner: PassRunner, labels: np.ndarray, epsilon: float
) -> tuple[ClassIndex, Criterion, np.ndarray]:
    """Return the class index, the criterion and a record per class pair, in one pass."""
    graph, k = runner.graph, int(labels.max()) + 1
    report_progress(f"counting the pairs of {k:,} classes")
    runner.reserve_memory("The class index", resident_bytes=40 * graph.n_vertices)
    classes = index_classes(labels, k)
    moments, cell_counts = compute_pair_moments(runner, classes)
    pairs = _make_pair_records(np.diff(classes.starts)[:-1], moments, cell_counts, graph.directed)
    return classes, _make_criterion(graph, moments, epsilon), pairs


def count_cells(graph: Graph) -> int:
    """Return the number of ordered pairs of distinct vertices that an edge could join."""
    n, n_left = graph.n_vertices, graph.n_left
    return n * (n - 1) if n_left is None else 2 * n_left * (n - n_left)


def _make_criterion(graph: Graph, moments: np.ndarray, epsilon: float) -> Criterion:
    value_range = float(max(moments[..., MAXIMUM].max(), 0) - min(moments[..., MINIMUM].min(), 0))
    mean = float(moments[..., kernels.SUM_ABS].sum()) / max(count_cells(graph), 1)
    relative = 0 < mean < epsilon * value_range
    unit = mean if relative else value_range or 1.0
    return Criterion(epsilon, unit, relative, graph.directed, graph.weighted)


def _make_pair_records(
    sizes: np.ndarray, moments: np.ndarray, cell_counts: np.ndarray, directed: bool
) -> np.ndarray:
    """Return a structured array of the class pairs (r, s), with r <= s unless `directed`."""
    k = len(sizes)
    r, s = np.indices((k, k)).reshape(2, -1) if directed else np.triu_indices(k)
    moments, cell_counts = moments[r, s].T, np.maximum(cell_counts[r, s], 1)
    mean, second_moment, third_moment, fourth_moment = (
        moments[kernels.SUM_1 : kernels.SUM_4 + 1] / cell_counts
    )
    mean = np.clip(mean, moments[MINIMUM], moments[MAXIMUM])
    variance = np.maximum(second_moment - mean**2, 0) + RTOL * second_moment
    fourth_moment = (
        fourth_moment - 4 * mean * third_moment + 6 * mean**2 * second_moment - 3 * mean**4
    )
    max_deviation = np.maximum(moments[MAXIMUM] - mean, mean - moments[MINIMUM])
    fields = {
        "r": r,
        "s": s,
        "row_count": sizes[r].astype(float),
        "column_count": sizes[s].astype(float),
        "cell_count": cell_counts,
        "entry_count": moments[kernels.COUNT].astype(np.int64),
        "density": mean,
        "variance": variance,
        # The fourth central moment over the variance: about 1 in a sparse 0/1 pair.
        "squared_scale": np.clip(
            fourth_moment / np.maximum(variance, 1e-300), variance, max_deviation**2
        ),
        "min": moments[MINIMUM],
        "max": moments[MAXIMUM],
    }
    return np.asarray(np.rec.fromarrays(list(fields.values()), names=list(fields)))


class CenteredPairs:
    """Pair submatrices minus their densities. A diagonal pair (r == s) has a zero diagonal."""

    def __init__(self, matrices: PairMatrices, pairs: np.ndarray) -> None:
        self.matrices, self.pairs = matrices, pairs
        self.is_diagonal, self.density = pairs["r"] == pairs["s"], pairs["density"].copy()

    def get_segments(self, transpose: bool) -> tuple[Segments, Segments]:
        """Return the layouts of the input and the output of `multiply_vector`."""
        rows, columns = self.matrices.rows, self.matrices.columns
        return (rows, columns) if transpose else (columns, rows)

    def multiply_vector(
        self, vector: np.ndarray, active: np.ndarray, transpose: bool = False
    ) -> np.ndarray:
        product = self.matrices.multiply_vector(vector, active, transpose)
        source, target = self.get_segments(transpose)
        subtract_density(source, target, self.density, self.is_diagonal, active, vector, product)
        return product

    def multiply_gram(self, vector: np.ndarray, active: np.ndarray) -> np.ndarray:
        return self.multiply_vector(self.multiply_vector(vector, active), active, True)

    def compute_degrees(self, transpose: bool, weighted: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum and the sum of squares of each centered row, or column if `transpose`."""
        source, target = self.get_segments(transpose)
        ones, active = np.ones(len(source.counts)), np.ones(len(self.pairs), bool)
        sums = self.matrices.multiply_vector(ones, active, transpose)
        squares = self.matrices.multiply_vector(ones, active, transpose, True) if weighted else sums
        lengths = self.pairs["row_count" if transpose else "column_count"] - self.is_diagonal
        density = target.repeat_values(self.density)
        expected = density * target.repeat_values(lengths)
        return sums - expected, squares - density * (2 * sums - expected)
