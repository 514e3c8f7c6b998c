"""Similarity functions, which define the entries of a kernel graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dgc.errors import InputError

#: The entries per tile. A tile stays in the CPU cache between elementwise operations.
TILE_ENTRIES = 1 << 16
#: The lower bound of the Gaussian exponent, so that every entry and its square are nonzero.
_MIN_EXPONENT = -300.0
#: A point's bandwidth is the radius that contains this fraction of the points.
_NEIGHBORHOOD_FRACTION = 1 / 32
#: A narrow bandwidth is based on the distance to the k-th nearest neighbor, for this k.
_NARROW_NEIGHBOR_RANK = 8
#: The mean squared narrow bandwidth, relative to the gap in squared distance between the first and
#: the k-th neighbor. Unlike the distance, that gap does not grow with the dimension.
_NARROW_GAP_FACTOR = 0.6
#: Shrinks local bandwidths toward their mean, so that dense groups of points stay connected.
_SHRINKAGE = 0.3
#: The squared cluster bandwidth, relative to the median squared distance within a cluster.
_CLUSTER_BANDWIDTH_FACTOR = 2.0


class KernelPoints(NamedTuple):
    #: Standardized coordinates, shape (n, d).
    values: np.ndarray
    #: The nearest landmark of each point. All 0 if the similarity has no landmarks.
    landmark_indices: np.ndarray


type EntryFunction = Callable[[KernelPoints], np.ndarray]


class Similarity:
    """The linear kernel, and the base class of the other similarities."""

    name = "linear"

    def find_nearest_landmarks(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(len(values), np.int16)

    def bind_columns(self, columns: KernelPoints) -> EntryFunction:
        """Return the function that maps points to their similarities with `columns`."""
        return lambda rows: rows.values @ columns.values.T


class CosineSimilarity(Similarity):
    name = "cosine"

    def bind_columns(self, columns: KernelPoints) -> EntryFunction:
        unit_columns = normalize_rows(columns.values).T
        return lambda rows: normalize_rows(rows.values) @ unit_columns


@dataclass(frozen=True)
class CustomSimilarity(Similarity):
    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    name = "custom"

    def bind_columns(self, columns: KernelPoints) -> EntryFunction:
        def compute_entries(rows: KernelPoints) -> np.ndarray:
            entries = np.array(self.function(rows.values, columns.values), float)
            if entries.shape != (expected_shape := (len(rows.values), len(columns.values))):
                raise InputError(
                    "kernel must return one entry for each pair of rows of its two arguments: "
                    f"expected the shape {expected_shape}, got {entries.shape}."
                )
            if not np.isfinite(entries).all():
                invalid_value = entries[~np.isfinite(entries)][0]
                raise InputError(
                    f"The kernel returned a value that is NaN or infinite: {invalid_value}."
                )
            return entries

        return compute_entries


@dataclass(frozen=True)
class GaussianSimilarity(Similarity):
    """A Gaussian kernel in which each point has the bandwidth of its nearest landmark.

    With squared bandwidths s and t, in d dimensions, the entry is
    (2 sqrt(s t) / (s + t))^(d / 2) exp(-2 |x - y|^2 / (s + t)). This is the inner product of two
    Gaussian functions, so it is positive semidefinite. Without the first factor it would not be.
    """

    #: The distinct squared bandwidths, and each landmark's index into them.
    squared_bandwidths: np.ndarray
    levels: np.ndarray
    landmarks: np.ndarray | None = None
    dimension: int = 0
    #: Narrower `squared_bandwidths` with their `levels`, if bandwidths were estimated from data.
    narrow_bandwidths: tuple[np.ndarray, np.ndarray] | None = None
    name = "gaussian"

    @classmethod
    def from_bandwidth(cls, bandwidth: float) -> Self:
        return cls(np.array([float(bandwidth) ** 2]), np.zeros(1, np.intp))

    @classmethod
    def from_sample(cls, sample: np.ndarray) -> Self:
        """Estimate local bandwidths from nearest-neighbor distances between distinct points."""
        landmarks = np.unique(sample, axis=0)
        if (n := len(landmarks)) < 2:
            return cls.from_bandwidth(1)
        k = min(_NARROW_NEIGHBOR_RANK, max(2, round(n**0.5 / 1.5)), n - 1)
        distances = _augment_rows(landmarks) @ _augment_columns(landmarks)  # Squared.
        np.fill_diagonal(distances, np.inf)
        neighbor_count = max(k, int(_NEIGHBORHOOD_FRACTION * n))
        distances.partition(neighbor_count - 1)
        distances = np.sort(distances[:, :neighbor_count]).clip(1e-300)
        min_distances, kth_distances, max_distances = (
            distances[:, 0],
            distances[:, k - 1],
            distances[:, -1],
        )
        gap = max(
            _compute_winsorized_mean(kth_distances - min_distances),
            0.05 * _compute_winsorized_mean(kth_distances),
        )
        dimension = int((np.ptp(landmarks, axis=0) > 0).sum())
        narrow_bandwidths = _quantize_bandwidths(kth_distances, _NARROW_GAP_FACTOR * gap, dimension)
        wide_bandwidths = _quantize_bandwidths(
            max_distances, _compute_winsorized_mean(max_distances), dimension
        )
        return cls(*wide_bandwidths, landmarks, dimension, narrow_bandwidths)

    def with_narrow_bandwidths(self, sample_size: int | None = None) -> Self:
        """Return the kernel that connects only nearest neighbors among `sample_size` points."""
        squared_bandwidths, levels = self.narrow_bandwidths or (
            self.squared_bandwidths,
            self.levels,
        )
        scale = max(1, len(levels) / (sample_size or len(levels))) ** (2 / max(self.dimension, 2))
        return replace(self, squared_bandwidths=squared_bandwidths * scale, levels=levels)

    def with_cluster_bandwidth(self, cluster_count: int) -> Self:
        """Return the kernel with one bandwidth that spans one of `cluster_count` clusters."""
        assert self.landmarks is not None
        points = self.landmarks[:: len(self.landmarks) // 512 + 1]
        distances = _augment_rows(points) @ _augment_columns(points)  # Squared.
        median = np.quantile(distances[np.triu_indices(len(points), 1)], 0.5 / cluster_count)
        squared_bandwidths = np.array(
            [max(_CLUSTER_BANDWIDTH_FACTOR * median, self.squared_bandwidths[0])]
        )
        levels = np.zeros_like(self.levels)
        return replace(
            self, squared_bandwidths=squared_bandwidths, levels=levels, narrow_bandwidths=None
        )

    @property
    def bandwidth(self) -> float:
        """The median bandwidth of the landmarks."""
        return float(np.median(self.squared_bandwidths[self.levels]) ** 0.5)

    def find_nearest_landmarks(self, values: np.ndarray) -> np.ndarray:
        if self.landmarks is None or self.narrow_bandwidths is None:
            return super().find_nearest_landmarks(values)
        min_bandwidth = self.with_narrow_bandwidths().squared_bandwidths[0] ** 0.5
        columns = _augment_columns(self.landmarks / min_bandwidth)
        # float32 is twice as fast, and accurate enough unless the points span many bandwidths.
        dtype = np.float32 if columns[-1].max() < 1e5 else np.float64
        columns, rows = columns.astype(dtype), _augment_rows(values / min_bandwidth).astype(dtype)
        landmark_indices, tile_row_count = (
            np.empty(len(rows), np.int16),
            max(32, 2 * TILE_ENTRIES // columns.shape[1]),
        )
        for start in range(0, len(rows), tile_row_count):
            landmark_indices[start : start + tile_row_count] = (
                rows[start : start + tile_row_count] @ columns
            ).argmin(axis=1)
        return landmark_indices

    def bind_columns(self, columns: KernelPoints) -> EntryFunction:
        s, t = self.squared_bandwidths[:, None], self.squared_bandwidths
        means = (s + t) / 2
        log_factors = self.dimension / 2 * np.log(np.sqrt(s) * np.sqrt(t) / means)
        column_levels = self.levels[columns.landmark_indices]
        slopes, offsets = (table.take(column_levels, axis=1) for table in (-1 / means, log_factors))
        augmented_columns = _augment_columns(columns.values)
        tile_row_count = max(1, TILE_ENTRIES // max(len(column_levels), 1))

        def compute_entries(rows: KernelPoints) -> np.ndarray:
            entries = _augment_rows(rows.values) @ augmented_columns
            row_levels = self.levels[rows.landmark_indices]
            for start in range(0, len(entries), tile_row_count):
                tile, tile_levels = (
                    entries[start : start + tile_row_count],
                    row_levels[start : start + tile_row_count],
                )
                tile *= slopes[tile_levels]
                tile += offsets[tile_levels]
                np.exp(tile.clip(_MIN_EXPONENT, 0, out=tile), out=tile)
            return entries

        return compute_entries


def normalize_rows(values: np.ndarray) -> np.ndarray:
    """Return the rows scaled to unit Euclidean norm. Zero rows are unchanged."""
    norms = np.linalg.norm(values, axis=1, keepdims=True)
    return values / np.where(norms > 0, norms, 1)


def _augment_rows(values: np.ndarray) -> np.ndarray:
    """Return rows [x, |x|^2, 1], whose product with `_augment_columns(y)` is |x - y|^2."""
    return np.column_stack([values, np.einsum("ij,ij->i", values, values), np.ones(len(values))])


def _augment_columns(values: np.ndarray) -> np.ndarray:
    return np.vstack([-2 * values.T, np.ones(len(values)), np.einsum("ij,ij->i", values, values)])


def _quantize_bandwidths(
    squared_radii: np.ndarray, target_mean: float, dimension: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return squared bandwidths on a log grid around `target_mean`, and each radius's level."""
    ratios = squared_radii / _compute_winsorized_mean(squared_radii)
    log_ratios = np.log((ratios + _SHRINKAGE) / (1 + _SHRINKAGE))
    # The kernel's first factor penalizes unequal bandwidths more strongly in more dimensions.
    log_ratios *= min(1, 8 / dimension**0.5)
    step = min(0.25, dimension**-0.5)
    grid, levels = np.unique(np.round(log_ratios / step), return_inverse=True)
    return target_mean * np.exp(grid * step), levels


def _compute_winsorized_mean(values: np.ndarray) -> float:
    return float(np.minimum(values, np.quantile(values, 0.95, method="lower")).mean())
