"""Algorithm 1: the linear combinations of features that separate the classes of a graph."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.feature_kernel.moments import ClassMoments, compute_class_moments, compute_principal_axes
from dgc.feature_kernel.passes.column_moments import run_feature_tasks
from dgc.io.feature_matrix import Features, RowBatch, impute_missing_values
from dgc.io.loading import load
from dgc.io.readers.features import read_features
from dgc.io.readers.matrices import parse_ids
from dgc.summary.immutable_results import ReadOnlyArrays
from dgc.summary.label_alignment import read_classes
from dgc.summary.seed_validation import validate_seed


@dataclass(frozen=True, eq=False, repr=False)
class LatentFeatures(ReadOnlyArrays):
    """The p principal components of the classes' mean features. p may be 0.

    Attributes
    ----------
    components : p x columns, orthonormal, for the columns as `(features - mean) / scale`
    loadings : the columns of `components` by column name, each with p values
    variance_shares : each component's fraction of the between-class variance
    explained : by column name, in descending order: the between-class fraction of its variance
    class_means : k x p, the coordinates of each class along the components
    regular_share : the fraction of the class pairs that are regular; None if it was not checked
    n_missing : the number of missing values, each of which was replaced by its column's mean

    Examples
    --------
    >>> import dgc
    >>> people = {"age": [20, 21, 22, 60, 61, 62] * 9, "shoe": [38, 44, 41] * 18}
    >>> dgc.latent_features([0, 0, 0, 1, 1, 1] * 9, people)
    <LatentFeatures: 1 from 2 columns, with 100.0% of the variance between 2 classes>
    """

    names: tuple[str, ...]
    components: np.ndarray
    variance_shares: np.ndarray
    class_means: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    column_shares: np.ndarray
    categories: tuple[str, ...] = ()
    regular_share: float | None = None
    n_missing: int = 0

    @property
    def n_components(self) -> int:
        return len(self.components)

    @cached_property
    def loadings(self) -> dict[str, np.ndarray]:
        return dict(zip(self.names, self.components.T, strict=True))

    @cached_property
    def explained(self) -> dict[str, float]:
        order = np.argsort(-self.column_shares, kind="stable")
        return {self.names[i]: float(self.column_shares[i]) for i in order}

    def leading(self, component: int, count: int = 5) -> dict[str, float]:
        """Return the `count` loadings of largest magnitude in `component`, by column name."""
        order = np.argsort(-np.abs(self.components[component]), kind="stable")[:count]
        return {self.names[i]: float(self.components[component, i]) for i in order}

    @bind_resources
    def transform(self, features: Any, *, memory: MemoryLimit = None) -> np.ndarray:
        """Return each row's coordinates along the components. Columns are matched by name."""
        source = self.matched(features)
        MemoryBudget().reserve_memory("The latent features", 16 * len(source) * self.n_components)
        arguments = _project_rows, source.spans, source, self
        return run_feature_tasks([source], "Reading the features", 0, *arguments)

    def matched(self, features: Any) -> Features:
        """Return `features` with the columns of the training features, in the same order."""
        source = read_features(features)
        # A column of integer codes is read as numeric unless it is declared categorical.
        if set(self.categories) & {*source.names, *source.skipped} and source is not features:
            source = read_features(features, categories=self.categories)
        return source.arranged(self.names)

    def place(self, piece: RowBatch) -> np.ndarray:
        """Return the coordinates of in-memory rows that have no missing values."""
        weights = (self.components / self.scale).T
        return piece @ weights - self.mean @ weights

    def __repr__(self) -> str:
        return (
            f"<LatentFeatures: {self.n_components:,} from {len(self.names):,} columns, with "
            f"{self.variance_shares.sum():.1%} of the variance between "
            f"{len(self.class_means):,} classes>"
        )


@bind_resources
def latent_features(
    partition: Any,
    features: Any,
    *,
    variance: float = 0.95,
    regularity: float | None = None,
    graph: Any = None,
    epsilon: float = 0.1,
    standardize: bool = True,
    denoise: bool = True,
    seed: int = 0,
    memory: MemoryLimit = None,
) -> LatentFeatures:
    """Find the linear combinations of features that separate a graph's classes.

    This is Algorithm 1 of Xu, Ni and Zhu (2020). It reads the features twice, in batches.

    Parameters
    ----------
    partition : a regular partition, a regularity report, a summary, or a label for each vertex
    features : anything that `dgc.read_features` accepts or returns. Rows are matched by vertex id.
    variance : keep the fewest components with more than this fraction of the between-class variance
    regularity : the minimum fraction of regular class pairs. The default is 1 - epsilon for a
        partition with a report or a `graph`; other partitions are not checked.
    graph, epsilon : the inputs of the check of a summary or labels, skipped if `regularity` is 0
    standardize : whether to divide each column by its within-class standard deviation
    denoise : whether to drop components whose variance is at most that of random classes

    Examples
    --------
    >>> import dgc, numpy as np
    >>> planted = dgc.generate(400, 2)
    >>> table = np.random.default_rng(0).normal(size=(400, 10))
    >>> table[:, 7] += 2 * planted.labels
    >>> list(dgc.latent_features(dgc.compress(planted.graph), table).leading(0, 1))
    ['7']
    """
    check_variance_and_seed(variance, seed)
    if regularity is not None and not (isinstance(regularity, Real) and 0 <= regularity <= 1):
        raise InputError(f"regularity must be a fraction from 0 to 1, got {regularity!r}.")
    source, report = read_features(features), getattr(partition, "report", partition)
    report = report if hasattr(report, "verdicts") else None
    vertices: Any = _VertexSet(report or partition) if graph is None else load(graph)
    partition = getattr(partition, "labels", partition) if graph is None else partition
    labels = read_classes(vertices, partition)[0]
    rows = source.rows_of(vertices.ids, vertices.n_left)
    if report is None and graph is not None and regularity != 0:
        from dgc.regularity.check import check_regularity

        report = check_regularity(vertices, labels, epsilon, seed)
    regular_fraction = _validate_regular_fraction(report, regularity)
    rng, folds = np.random.default_rng(seed), np.zeros(len(labels), np.int8)
    moments = compute_class_moments(source, rows, labels, folds, standardize, rng)
    moments = moments if denoise else moments._replace(null_scatter=0.0)
    latent = fit_latent_features(source, moments, variance, slice(None))
    return replace(latent, regular_share=regular_fraction)


def fit_latent_features(
    source: Features, moments: ClassMoments, variance: float, folds: np.ndarray | slice
) -> LatentFeatures:
    axes = compute_principal_axes(moments, variance, folds)
    column_statistics = moments.columns.means, moments.scale, moments.explained_fractions
    metadata = source.categories, None, int(moments.columns.missing_counts.sum())
    return LatentFeatures(source.names, *axes, *column_statistics, *metadata)


def check_variance_and_seed(variance: float, seed: int) -> None:
    validate_seed(seed)
    if not (isinstance(variance, Real) and 0 < variance <= 1):
        raise InputError(f"variance must be above 0 and at most 1, got {variance!r}.")


class _VertexSet:
    """The vertex attributes of a partition's graph. A label array has the ids 0 to n - 1."""

    def __init__(self, partition: Any) -> None:
        if hasattr(partition, "ids"):
            self.ids = partition.ids
        elif hasattr(partition, "keys"):
            self.ids = parse_ids(partition.keys())
        elif np.ndim(labels := getattr(partition, "labels", partition)) == 1:
            self.ids = np.arange(len(labels))
        else:
            raise InputError("partition must have one label per vertex. For a file, pass graph=.")
        self.n_vertices, self.n_left = len(self.ids), getattr(partition, "n_left", None)


def _validate_regular_fraction(report: Any, min_fraction: float | None) -> float | None:
    if report is None:
        if min_fraction:
            raise InputError("To check a summary or labels for regularity, pass graph= too.")
        return None
    fraction = report.shares["certified"] + report.shares["random-like"]
    min_fraction = 1 - report.epsilon if min_fraction is None else min_fraction
    if fraction < min_fraction - 1e-9:
        raise InputError(
            f"The graph has too little block structure: {fraction:.1%} of the class pairs are "
            f"regular at epsilon {report.epsilon:g}, and {min_fraction:.1%} are required. Decrease "
            "--regularity or increase epsilon."
        )
    return fraction


@reduce_with(CONCATENATE)
def _project_rows(span: tuple[int, int], source: Features, latent: LatentFeatures) -> np.ndarray:
    return latent.place(impute_missing_values(source.read_rows(*span), latent.mean))
