"""Compute the most probable block of a vertex from its edges to vertices with known blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

#: Log odds are clipped to this value, because `exp` is slow where it underflows.
_MIN_LOG_ODDS = -60.0


class BlockConnections(NamedTuple):
    """Totals between vertices and blocks in one direction, as dense or sparse (m, k) matrices."""

    sums: Any
    #: None if equal to `sums` or not needed.
    edge_counts: Any = None
    mask_counts: Any = None

    def map_matrices(self, function: Callable[[Any], Any]) -> BlockConnections:
        return BlockConnections(*(None if matrix is None else function(matrix) for matrix in self))


class Assignment(NamedTuple):
    labels: np.ndarray
    #: float32: the posterior probability of each label
    confidence: np.ndarray
    #: The log-likelihood plus the log prior of each label, up to a constant per vertex.
    log_likelihoods: np.ndarray
    #: (direction_count, m): the sum of each vertex's entries
    strengths: np.ndarray


class Likelihood(NamedTuple):
    """Log-likelihood coefficients, as a (known block, candidate block) table per direction."""

    per_sum: list[Any] | None
    per_edge: list[Any] | None
    #: Subtracted for each observed pair. Under degree correction, the pair's expected edge count.
    per_pair: list[Any]
    #: (direction_count, k): `per_pair` summed over all known vertices
    exposures: np.ndarray
    #: (side_count, k)
    log_priors: np.ndarray
    #: Under degree correction, the shape of the gamma prior on a vertex's rate multiplier.
    gamma_shape: float | None
    mask_lists_observed: bool = False

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for tables in self[:3] for table in tables or ())

    def assign_blocks(self, connections: list[BlockConnections], sides: np.ndarray) -> Assignment:
        """Assign vertices by their `connections` in each direction. `sides` holds 0 or 1."""
        scores, shape = self.log_priors[sides.astype(np.intp)], self.gamma_shape
        for direction, (sums, edge_counts, mask_counts) in enumerate(connections):
            edge_counts = sums if edge_counts is None else edge_counts
            if self.per_sum is not None:
                scores += sums @ self.per_sum[direction]
            if self.per_edge is not None:
                scores += edge_counts @ self.per_edge[direction]
            exposure = self.exposures[direction]
            if mask_counts is not None:
                mask_exposure = mask_counts @ self.per_pair[direction]
                exposure = mask_exposure if self.mask_lists_observed else exposure - mask_exposure
            if shape is None:
                scores -= exposure
            else:
                degrees = edge_counts.sum(axis=1)[:, None]
                scores -= (degrees + shape) * np.log(shape + np.maximum(exposure, 0))
        labels = scores.argmax(axis=1)
        best_scores = np.take_along_axis(scores, labels[:, None], axis=1)
        scores -= best_scores
        confidence = 1 / np.exp(np.maximum(scores, _MIN_LOG_ODDS), dtype=np.float32).sum(axis=1)
        strengths = np.array([totals.sums.sum(axis=1) for totals in connections])
        return Assignment(labels.astype(np.int32), confidence, best_scores[:, 0], strengths)
