"""Encode a graph slab as a `ModelSlab`."""

from typing import NamedTuple

import numpy as np

from dgc.blockmodel.kernels.standardization import standardize_values
from dgc.blockmodel.kernels.state import DEGREE_CORRECTED, LEAST_SQUARES, ModelSlab
from dgc.blockmodel.kernels.weight_bins import score_weights
from dgc.graph.csr_rows import NO_DATA, NO_ROWS, CsrRows
from dgc.graph.filtered_matrix import filter_entries
from dgc.graph.graph import Slab
from dgc.graph_operations.graph_statistics import remove_loops


class Encoding(NamedTuple):
    """The parameters for encoding a slab. The record is small unless `vertex_weights` is set."""

    model: int
    direction_count: int
    has_loops: bool
    has_mask: bool
    mask_lists_observed: bool
    n_left: int | None
    #: Whether the model includes the graph's loops.
    keeps_loops: bool = False
    #: Least squares fits (entry - shift) / scale, clipped to `bounds`.
    shift: float = 0.0
    scale: float = 1.0
    bounds: tuple[float, float] = -np.inf, np.inf
    #: The upper bound and the score of each weight bin, if a count model describes weights.
    weight_bins: tuple[np.ndarray, np.ndarray] | None = None
    #: For each direction, the sorted degrees that have a degree class.
    class_degrees: tuple[np.ndarray, ...] = ()
    #: (directions, n): the mask-corrected degrees, or None if there is no correction.
    vertex_weights: np.ndarray | None = None

    @property
    def class_count(self) -> int:
        return sum(map(len, self.class_degrees))

    def encode_slab(self, slab: Slab) -> ModelSlab:
        edges, masks, span = [NO_ROWS, NO_ROWS], [NO_ROWS, NO_ROWS], slice(slab.start, slab.stop)
        shape = self.direction_count, slab.stop - slab.start
        weights, classes = np.ones(shape), np.full(shape, -1, np.int32)
        channels = (slab.out_rows, slab.mask_rows), (slab.in_rows, slab.mask_in_rows)
        for direction, (rows, mask_rows) in enumerate(channels[: self.direction_count]):
            if self.model == LEAST_SQUARES:
                edges[direction] = self._encode_values(rows, mask_rows, slab)
            else:
                edges[direction] = self._encode_edges(rows, slab)
            if self.has_mask:
                masks[direction] = self._encode_mask(mask_rows, span, direction)
            if self.model == DEGREE_CORRECTED:
                degrees, corrected_degrees = np.diff(edges[direction].indptr), self.vertex_weights
                weights[direction] = (
                    degrees if corrected_degrees is None else corrected_degrees[direction, span]
                )
                class_degrees = self.class_degrees[direction]
                offset = direction * len(self.class_degrees[0])
                class_by_degree = np.full(degrees.max() + 2, -1, np.int32)
                class_by_degree.put(class_degrees, offset + np.arange(len(class_degrees)), "clip")
                classes[direction] = class_by_degree[degrees]
        return ModelSlab(slab.start, (edges[0], edges[1]), (masks[0], masks[1]), weights, classes)

    def _standardize_rows(self, rows: CsrRows, mask_rows: CsrRows, slab: Slab) -> CsrRows:
        """Return a copy with every observed entry standardized, including zeros. Others stay 0."""
        shift = self.shift
        if shift and (self.mask_lists_observed or self.n_left is not None):
            if self.n_left is None or self.mask_lists_observed:
                observed_mask = mask_rows.to_scipy(slab.n)
            else:
                observed_mask = _make_biclique_rows(slab, self.n_left).to_scipy(slab.n)
                observed_mask = (
                    observed_mask - mask_rows.to_scipy(slab.n) if self.has_mask else observed_mask
                )
            rows, shift = CsrRows.from_scipy(rows.to_scipy(slab.n) - shift * observed_mask), 0.0
        elif shift:
            rows = CsrRows.from_dense(rows.to_dense(slab.n))
        values = np.empty(len(rows.data))
        standardize_values(rows.data, shift, self.scale, self.bounds, values)
        rows = rows._replace(data=values)
        is_filtered = shift and self.has_mask
        return filter_entries(rows, mask_rows, keep_masked=False) if is_filtered else rows

    def _encode_edges(self, rows: CsrRows, slab: Slab) -> CsrRows:
        rows = remove_loops(rows.drop_zeros(), slab.start) if self.has_loops else rows.drop_zeros()
        if self.weight_bins is None:
            return rows._replace(data=NO_DATA)
        scores = np.empty(len(rows.data))
        score_weights(rows.data, *self.weight_bins, scores)
        return rows._replace(data=scores)

    def _encode_values(self, rows: CsrRows, mask_rows: CsrRows, slab: Slab) -> CsrRows:
        rows = self._standardize_rows(rows, mask_rows, slab)
        if self.keeps_loops or not (self.has_loops or self.shift):
            return rows
        if not rows.dense:
            return remove_loops(rows, slab.start)
        np.fill_diagonal(rows.to_dense(slab.n)[:, slab.start :], 0)
        return rows

    def _encode_mask(self, rows: CsrRows, span: slice, direction: int) -> CsrRows:
        rows = rows if self.keeps_loops else remove_loops(rows, span.start)
        if (weights := self.vertex_weights) is None:
            return rows
        row_weights = weights[direction, span].astype(float).repeat(np.diff(rows.indptr))
        return rows._replace(data=row_weights * weights[-1 - direction, rows.indices])


def _make_biclique_rows(slab: Slab, n_left: int) -> CsrRows:
    """Return the slab's rows of the complete bipartite graph."""
    is_first_side = np.arange(slab.start, slab.stop) < n_left
    first_side, second_side = np.split(np.arange(slab.n, dtype=np.int32), [n_left])
    indices = np.r_[
        np.tile(second_side, is_first_side.sum()), np.tile(first_side, (~is_first_side).sum())
    ]
    row_lengths = np.where(is_first_side, len(second_side), len(first_side))
    return CsrRows(np.r_[0, np.cumsum(row_lengths)], indices, NO_DATA)
