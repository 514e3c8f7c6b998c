"""Records shared by the block model kernels.

Direction 0 is out-edges and direction 1 is in-edges; an undirected graph has only direction 0.
Plane 0 of the sums holds the edges (their values under least squares, otherwise their count).
A `ModelSpec` may add planes for normal scores of the weights and for masked pairs.
"""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows

LEAST_SQUARES, BERNOULLI, DEGREE_CORRECTED = range(3)
#: Indices into `MoveStatistics.counts`.
SIZE_INDEX, ADJACENT_COUNT_INDEX, CLASS_COUNT_INDEX = range(3)


class ModelSpec(NamedTuple):
    """The model code, plane indices and constants of an objective."""

    model: int
    direction_count: int
    #: The planes that hold the weight scores and the mask; 0 if the plane is absent.
    weight_index: int
    mask_index: int
    mask_lists_observed: bool
    has_loops: bool
    #: False if the objective is the squared error alone.
    has_label_cost: bool
    #: Inverse variance of the entries under least squares, otherwise of the weight scores.
    precision: float
    log_table: np.ndarray
    #: The plane of precision-weighted edge counts, or 0 if every edge has precision weight 1.
    precision_index: int = 0


class BlockStatistics(NamedTuple):
    """The sufficient statistics of a partition. They are additive over slabs."""

    #: float64 (planes, k, k). An undirected edge within a block counts twice.
    sums: np.ndarray
    #: float64 (k,)
    sizes: np.ndarray
    #: float64 (directions, k): summed vertex weights, whose products are the pairs' exposures
    block_weights: np.ndarray
    #: float64 (directions, k)
    degree_sums: np.ndarray
    #: int32 (degree classes, k): the number of vertices with each degree
    degree_counts: np.ndarray


class ModelSlab(NamedTuple):
    """A slab encoded for a model."""

    start: int
    #: One per direction. Under a count model, loops are removed and data are weight scores.
    edges: tuple[CsrRows, CsrRows]
    #: Data, if present, are the products of the two vertex weights.
    masks: tuple[CsrRows, CsrRows]
    #: float64 (directions, rows): 1, or the mask-corrected degree under degree correction
    vertex_weights: np.ndarray
    #: int32 (directions, rows): each vertex's row in `BlockStatistics.degree_counts`, or -1
    degree_classes: np.ndarray

    @property
    def stop(self) -> int:
        return self.start + self.edges[0].row_count


class MoveStatistics(NamedTuple):
    """The statistics of a moving set: one vertex, or a whole block in a merge."""

    #: float64 (directions, planes, k): sums between the set and the other vertices of each block
    sums: np.ndarray
    #: float64 (planes,): sums within the set
    inner_sums: np.ndarray
    #: int32: the blocks for which `sums` has entries
    adjacent_blocks: np.ndarray
    #: int32: rows of `BlockStatistics.degree_counts`, and the set's vertex count in each
    degree_classes: np.ndarray
    class_sizes: np.ndarray
    #: float64 (directions,)
    vertex_weights: np.ndarray
    degree_sums: np.ndarray
    #: int64: the set's size, and the used lengths of `adjacent_blocks` and `degree_classes`
    counts: np.ndarray
    #: int64 (k,): buffer for a vertex's neighbor count per block; all 0 between uses
    neighbor_counts: np.ndarray


def allocate_move(statistics: BlockStatistics) -> MoveStatistics:
    (direction_count, k), plane_count = statistics.block_weights.shape, len(statistics.sums)
    sums, inner_sums = np.zeros((direction_count, plane_count, k)), np.zeros(plane_count)
    classes, sizes = np.zeros((2, len(statistics.degree_counts) + 2), np.int32)
    weights, degree_sums = np.zeros((2, direction_count))
    counts = np.zeros(3, np.int64), np.zeros(k, np.int64)
    blocks = np.zeros(k + 1, np.int32)
    return MoveStatistics(sums, inner_sums, blocks, classes, sizes, weights, degree_sums, *counts)
