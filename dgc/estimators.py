"""scikit-learn estimators. No other module requires scikit-learn."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

try:
    from sklearn import base
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "dgc.estimators needs scikit-learn: pip install 'dask-graph-compression[sklearn]'"
    ) from error

from dgc.clustering.driver import cluster
from dgc.clustering.kernel_pca import kernel_pca
from dgc.clustering.passes import ExtensionRule
from dgc.clustering.reduced_graph import encode_one_hot
from dgc.clustering.sample_extension import SampledGraph
from dgc.compression.driver import compress
from dgc.execution.context import MemoryLimit, use_resources
from dgc.graph.graph import Graph
from dgc.io.kernel_graph import kernel_graph
from dgc.io.loading import load

__all__ = ["CompressedClustering", "CompressedKernelPCA", "KernelCompression"]


@dataclass(eq=False, repr=False, kw_only=True)
class _KernelEstimator(base.BaseEstimator):
    """Base estimator. If `kernel` is "precomputed", X has kernel values against training points."""

    kernel: Any = "gaussian"
    bandwidth: float | None = None
    standardize: bool = False
    sample: int | float | None = None
    random_state: Any = 0
    memory: MemoryLimit = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = not self._has_points()
        tags.input_tags.sparse = True
        return tags

    def _has_points(self) -> bool:
        return self.kernel != "precomputed"

    def _validate_input(self, X: Any, reset: bool) -> Any:
        if not reset:
            check_is_fitted(self)
        # Dask and zarr arrays are validated in batches, as they are read.
        is_lazy = hasattr(X, "chunks") and self._has_points()
        options = {"skip_check_array": True} if is_lazy else {"accept_sparse": "csr"}
        return validate_data(self, X, reset=reset, **options)

    def _build_graph(self, X: Any) -> tuple[Graph, int]:
        """Return the kernel graph of the training data, and an integer seed."""
        X, seed = self._validate_input(X, reset=True), self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        if self._has_points():
            options: dict[str, Any] = {"bandwidth": self.bandwidth, "standardize": self.standardize}
            return kernel_graph(X, self.kernel, seed=seed, memory=self.memory, **options), seed
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel X must be square, got shape {X.shape}.")
        return load(X, memory=self.memory), seed


@dataclass(eq=False, repr=False)
class CompressedClustering(base.ClusterMixin, _KernelEstimator):
    """Apply `dgc.cluster` to `dgc.kernel_graph(X)`. See those functions for the parameters.

    Attributes
    ----------
    labels_, n_clusters_ : the cluster of each point, and the number of clusters
    clustering_ : the full `dgc.Clustering`

    Examples
    --------
    >>> from dgc.estimators import CompressedClustering
    >>> CompressedClustering(2).fit_predict([[0], [1], [2], [20], [21]]).tolist()
    [0, 0, 0, 1, 1]
    """

    n_clusters: int | None = None
    _: KW_ONLY
    method: str | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        graph, seed = self._build_graph(X)
        self.clustering_ = cluster(
            graph, self.n_clusters, self.method, sample=self.sample, seed=seed, memory=self.memory
        )
        self.labels_, self.n_clusters_ = self.clustering_.labels.copy(), self.clustering_.n_clusters
        return self

    @available_if(_KernelEstimator._has_points)
    def predict(self, X: Any) -> np.ndarray:
        """Return the cluster of each new point."""
        X = self._validate_input(X, reset=False)
        return self.clustering_.predict(X)


@dataclass(eq=False, repr=False)
class KernelCompression(
    base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _KernelEstimator
):
    """Apply `dgc.compress` to `dgc.kernel_graph(X)`. See those functions for the parameters.

    `transform` returns k features: the mean similarity of each point to each block.

    Attributes
    ----------
    labels_, reduced_ : the block of each point, and the (k, k) block means
    summary_ : the full `dgc.Summary`

    Examples
    --------
    >>> from dgc.estimators import KernelCompression
    >>> model = KernelCompression(2, bandwidth=3).fit([[0], [0], [0], [20], [20]])
    >>> model.transform([[0], [20]]).round(3).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """

    k: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        graph, seed = self._build_graph(X)
        summary = compress(graph, self.k, sample=self.sample, seed=seed, memory=self.memory)
        self.summary_, self.labels_, self.reduced_ = summary, summary.labels, summary.reduced
        self._n_features_out, self._predictor = summary.k, None
        if self._has_points():
            with use_resources(self.memory):
                sampled_graph = SampledGraph.from_graph(graph, None, summary.k, seed)
                sampled_graph = sampled_graph.with_vertices(
                    np.unique(summary.labels, return_index=True)[1]
                )
                indicator = encode_one_hot(sampled_graph.select_sampled_values(summary.labels))
                rule = ExtensionRule(indicator / indicator.sum(axis=0), np.asarray)
                self._predictor = sampled_graph.make_predictor(rule)
        return self

    def transform(self, X: Any) -> np.ndarray:
        X = self._validate_input(X, reset=False)
        if self._predictor is None:
            return X @ (encode_one_hot(self.labels_) / self.summary_.sizes)
        return self._predictor.predict(X)


@dataclass(eq=False, repr=False)
class CompressedKernelPCA(
    base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, _KernelEstimator
):
    """Apply `dgc.kernel_pca` to `dgc.kernel_graph(X)`. See those functions for the parameters.

    Attributes
    ----------
    eigenvalues_ : the eigenvalues of the centered kernel
    components_ : the full `dgc.KernelComponents`

    Examples
    --------
    >>> from dgc.estimators import CompressedKernelPCA
    >>> CompressedKernelPCA(1, kernel="linear").fit_transform([[0], [1], [5]]).round(6).tolist()
    [[-2.0], [-1.0], [3.0]]
    """

    n_components: int = 2

    def fit(self, X: Any, y: Any = None) -> Self:
        graph, seed = self._build_graph(X)
        self.components_ = kernel_pca(
            graph, self.n_components, sample=self.sample, seed=seed, memory=self.memory
        )
        self.eigenvalues_, self._n_features_out = self.components_.eigenvalues, self.n_components
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).components_.coordinates.copy()

    def transform(self, X: Any) -> np.ndarray:
        X = self._validate_input(X, reset=False)
        if self._has_points():
            return self.components_.transform(X)
        return self.components_.project(X.toarray() if hasattr(X, "toarray") else X)
