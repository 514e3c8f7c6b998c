"""Compute the input features of the GLMs from the features of two vertices."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgc.feature_kernel.kernel_forms import KernelForm, compute_log_normalizers
from dgc.feature_kernel.latent import LatentFeatures
from dgc.io.feature_matrix import RowBatch, impute_missing_values

#: In order: the log kernel of each form; the cosine in each of three metrics; the standardized log
#: distance; the latent cosine; the log degrees; and whether either endpoint has edges.
PAIR_FEATURE_COUNT = 9


class VertexFeatures(NamedTuple):
    features: RowBatch
    coordinates: np.ndarray
    #: (m, 3): one column for each metric
    squared_norms: np.ndarray
    centroid_products: np.ndarray
    #: (m, 2): one column for each kernel form
    log_normalizers: np.ndarray
    #: (m, 2): out- and in-degrees, which are both 0 for a new vertex
    degrees: np.ndarray

    def select_rows(self, rows: np.ndarray) -> VertexFeatures:
        return VertexFeatures(*(field[rows] for field in self))


class PairFeatureExtractor(NamedTuple):
    latent: LatentFeatures
    forms: dict[str, KernelForm]
    #: The latent coordinates of the sample of vertices over which the kernels are normalized.
    reference_coordinates: np.ndarray
    inverse_document_frequency: np.ndarray
    mean_degree: float
    directed: bool

    def compute_vertex_features(self, rows: RowBatch, degrees: np.ndarray) -> VertexFeatures:
        rows, (weights, centroids) = (
            impute_missing_values(rows, self.latent.mean),
            self._build_metrics(),
        )
        coordinates, products = self.latent.place(rows), rows @ (weights * centroids).T
        norms = (rows * rows) @ weights.T - 2 * products + (weights * centroids**2).sum(axis=1)
        normalizers = np.empty((len(coordinates), 2))
        for i, form in enumerate(self.forms.values()):
            right = form.compute_factors(self.reference_coordinates)[1]
            normalizers[:, i] = compute_log_normalizers(form.compute_factors(coordinates)[0], right)
        return VertexFeatures(rows, coordinates, norms.clip(0), products, normalizers, degrees)

    def compute_pair_features(
        self, a: VertexFeatures, b: VertexFeatures, all_pairs: bool = False
    ) -> np.ndarray:
        """Return a float32 column for each (a[i], b[i]), or with `all_pairs` each (a[i], b[j])."""

        def multiply_rows(x: Any, y: Any) -> np.ndarray:
            products = x @ y.T if all_pairs else (x * y).sum(axis=1)
            return products.toarray() if sp.issparse(products) else products

        rows = []
        a_axis: Any = np.s_[:, None] if all_pairs else np.s_[:]  # Broadcasts a against b.
        for i, form in enumerate(self.forms.values()):
            normalizer = a.log_normalizers[:, i][a_axis]
            normalizer = normalizer if self.directed else (normalizer + b.log_normalizers[:, i]) / 2
            factors = form.compute_factors(a.coordinates)[0], form.compute_factors(b.coordinates)[1]
            rows.append(multiply_rows(*factors) - normalizer)
        for i, (weights, centroid) in enumerate(zip(*self._build_metrics(), strict=True)):
            inner_products = multiply_rows(_scale_columns(a.features, weights), b.features)
            inner_products += weights @ centroid**2
            inner_products -= a.centroid_products[:, i][a_axis] + b.centroid_products[:, i]
            a_norms, b_norms = a.squared_norms[:, i][a_axis], b.squared_norms[:, i]
            rows.append(_compute_cosine(inner_products, a_norms * b_norms))
        rows.append(np.log((a_norms + b_norms - 2 * inner_products).clip(0) / len(centroid) + 0.01))
        norm_products = (a.coordinates**2).sum(axis=1)[a_axis] * (b.coordinates**2).sum(axis=1)
        rows.append(_compute_cosine(multiply_rows(a.coordinates, b.coordinates), norm_products))
        a_has_edges, b_has_edges = a.degrees.any(axis=1), b.degrees.any(axis=1)
        a_ratios, b_ratios = (np.log((x.degrees + 1) / (self.mean_degree + 1)) for x in (a, b))
        rows.append((a_has_edges * a_ratios[:, 0])[a_axis] + b_has_edges * b_ratios[:, 1])
        rows.append(a_has_edges[a_axis] | b_has_edges)
        return np.array([row.ravel() for row in rows], np.float32)

    def _build_metrics(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the column weights and centroids of the raw, IDF and standardized metrics."""
        mean, scale = self.latent.mean, self.latent.scale
        weights = np.array([np.ones_like(mean), self.inverse_document_frequency**2, scale**-2])
        return weights, np.outer([0, 0, 1], mean)


def _scale_columns(rows: RowBatch, weights: np.ndarray) -> RowBatch:
    if not sp.issparse(rows):
        return rows * weights
    return sp.csr_array((rows.data * weights[rows.indices], rows.indices, rows.indptr), rows.shape)


def _compute_cosine(inner_products: np.ndarray, squared_norm_products: np.ndarray) -> np.ndarray:
    return np.divide(
        inner_products,
        np.sqrt(squared_norm_products),
        np.zeros_like(inner_products),
        where=squared_norm_products > 0,
    )
