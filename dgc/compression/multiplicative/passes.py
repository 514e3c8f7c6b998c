"""The passes of the relaxed problem, (4.4) in Nourbakhsh's thesis, on sharded memberships.

Y is (n, k), with rows that sum to 1. The objective f(Y, R) is the expected squared error over the
observed pairs when each vertex's block is sampled from its row. All updates follow from P = A Y
and Q = M Y, where A holds the off-diagonal entries and M indicates the observed off-diagonal pairs.
"""

from typing import NamedTuple

import numpy as np

from dgc.blockmodel.passes.encoding import Encoding
from dgc.compression.multiplicative.kernels import add_tile_product
from dgc.execution.pass_runner import Span
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.execution.sharded_array import ShardStore
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Slab

#: Smaller memberships are flushed to 0, because subnormal products are slow.
_MIN_MEMBERSHIP = 1e-100
#: A gradient below this fraction of its constant term is rounding error.
_GRADIENT_TOLERANCE = 1e-13


class ShardLayout(NamedTuple):
    """The properties of the graph and of its shards that every task needs."""

    shards: ShardStore
    slab_starts: list[int]
    direction_count: int
    masked: bool
    mask_lists_observed: bool
    n_left: int | None
    has_loops: bool

    def is_second_side(self, span: Span) -> np.ndarray:
        vertices = np.arange(*span)
        return np.zeros(len(vertices), bool) if self.n_left is None else vertices >= self.n_left


class MembershipHandle(NamedTuple):
    """A reference to a matrix Y in the shard store."""

    #: 0 or 1. Y is double-buffered, so that a step can be reverted.
    slot: int
    #: (2, k): the sum of the rows of Y on each bipartite side.
    side_sums: np.ndarray


class PreparedSlab(NamedTuple):
    slab: Slab
    #: (3, row_count): the off-diagonal sum of squares, the diagonal, and 1 where it is observed.
    constants: np.ndarray
    mask_diagonal: np.ndarray


def prepare_slab(
    encoding: Encoding | None,
    direction_count: int,
    has_loops: bool,
    mask_lists_observed: bool,
    slab: Slab,
) -> PreparedSlab:
    if encoding:
        out_rows, in_rows = encoding.encode_slab(slab).edges
        slab = slab._replace(out_rows=out_rows, in_rows=in_rows)

    def get_diagonal(rows: CsrRows) -> np.ndarray:
        if not (has_loops and rows.row_count):
            return np.zeros(slab.stop - slab.start)
        return (rows.to_dense if rows.dense else rows.to_scipy)(slab.n).diagonal(slab.start)

    diagonal, mask_diagonal = get_diagonal(slab.out_rows), get_diagonal(slab.mask_rows)
    directions = (slab.out_rows, slab.in_rows)[:direction_count]
    squares = sum(_sum_squares(rows) - diagonal**2 for rows in directions) * (2 / direction_count)
    is_observed = has_loops * (mask_diagonal if mask_lists_observed else 1 - mask_diagonal)
    return PreparedSlab(slab, np.array([squares, diagonal, is_observed]), mask_diagonal)


def _sum_squares(rows: CsrRows) -> np.ndarray:
    sums = np.diff(rows.indptr).astype(float)
    if len(rows.data):
        sums[sums > 0] = np.add.reduceat(rows.data**2, rows.indptr[:-1][sums > 0])
    return sums


@reduce_with(SUM, SUM, SUM)
def compute_statistics(
    prepared: PreparedSlab, layout: ShardLayout, handle: MembershipHandle
) -> tuple:
    """Store the slab's rows of P and Q. Return its terms of (4.7) and (4.8), and of sum(A ** 2)."""
    (slab, constants, mask_diagonal), direction_count = prepared, layout.direction_count
    squares, diagonal, is_observed = constants
    y = layout.shards.read_shard(f"y{handle.slot}", slab.start)
    channels = (slab.out_rows, slab.in_rows)[:direction_count]
    channels += (slab.mask_rows, slab.mask_in_rows)[: direction_count * layout.masked]
    products = np.zeros((len(channels), *y.shape))
    cursors = [rows.indptr[:-1].copy() for rows in channels]
    for start in layout.slab_starts:  # Only one other shard of Y is in memory at a time.
        shard = layout.shards.read_shard(f"y{handle.slot}", start)
        for rows, row_cursors, product in zip(channels, cursors, products, strict=True):
            if rows.dense:
                product += rows.to_dense(slab.n)[:, start : start + len(shard)] @ shard
            else:
                add_tile_product(rows, row_cursors, start, shard, product)
    if layout.has_loops:
        products[:direction_count] -= diagonal[:, None] * y
        products[direction_count:] -= mask_diagonal[:, None] * y
    layout.shards.write_shard(f"products{handle.slot}", slab.start, products)
    layout.shards.write_shard("constants", slab.start, constants)
    q = _compute_exposure((slab.start, slab.stop), layout, handle, y, products[direction_count:])
    sums, pair_counts = (
        y.T @ products[0] + np.diag(diagonal @ y),
        y.T @ q + np.diag(is_observed @ y),
    )
    return sums, pair_counts, float(squares.sum() / 2 + diagonal @ diagonal)


def _compute_exposure(
    span: Span,
    layout: ShardLayout,
    handle: MembershipHandle,
    y: np.ndarray,
    mask_products: np.ndarray,
) -> np.ndarray:
    """Return the slab's rows of Q. `mask_products[0]` is the mask times Y, if there is a mask."""
    if layout.mask_lists_observed:
        return mask_products[0]
    if layout.n_left is None:
        full_exposure = handle.side_sums[0] - y
    else:
        full_exposure = handle.side_sums[1 - layout.is_second_side(span)]
    return full_exposure - mask_products[0] if layout.masked else full_exposure


def _compute_gradient(
    span: Span, layout: ShardLayout, handle: MembershipHandle, reduced: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slab's rows of Y and of the gradient (4.19), which is non-negative."""
    names, direction_count = (
        (f"y{handle.slot}", f"products{handle.slot}", "constants"),
        layout.direction_count,
    )
    y, products, constants = (layout.shards.read_shard(name, span[0]) for name in names)
    squares, diagonal, is_observed = constants[:, :, None]
    gradient = squares.repeat(y.shape[1], axis=1)
    multiplicity = (
        2 / direction_count
    )  # The objective counts an undirected pair in both directions.
    for direction, means in enumerate((reduced.T, reduced)[:direction_count]):
        exposure = _compute_exposure(
            span, layout, handle, y, products[direction_count + direction :]
        )
        gradient += exposure @ (multiplicity * means * means)
        gradient -= products[direction] @ (2 * multiplicity * means)
    if layout.has_loops:
        gradient += is_observed * (diagonal - reduced.diagonal()) ** 2
    gradient *= gradient > _GRADIENT_TOLERANCE * squares
    return y, gradient


@reduce_with(SUM, SUM)
def update_memberships(
    span: Span, layout: ShardLayout, handle: MembershipHandle, reduced: np.ndarray, exponent: float
) -> tuple[np.ndarray, float]:
    """Write the update (4.16), with its factors raised to `exponent`, to the other slot."""
    y, gradient = _compute_gradient(span, layout, handle, reduced)
    gradient[y == 0] = np.inf
    minima = gradient.min(axis=1, keepdims=True)
    # If a row's minimum is 0, the blocks that attain it keep their ratios and the others get 0.
    factors = np.divide(minima, gradient, out=np.ones_like(y), where=gradient > minima)
    if exponent != 1:
        factors **= exponent
    factors *= y
    return _write_memberships(span, layout, 1 - handle.slot, factors)


@reduce_with(SUM, SUM)
def initialize_memberships(
    span: Span,
    layout: ShardLayout,
    sides: np.ndarray,
    seed: int,
    labels: np.ndarray | None,
    noise: float,
) -> tuple[np.ndarray, float]:
    """Write random memberships to slot 0, mixed with weight `noise` into `labels` if given."""
    y = 1 - np.random.default_rng([seed, span[0]]).random((span[1] - span[0], len(sides)))
    y *= layout.is_second_side(span)[:, None] == sides
    if labels is not None:
        y *= noise / y.sum(axis=1, keepdims=True)
        y[np.arange(len(y)), labels[slice(*span)]] += 1 - noise
    return _write_memberships(span, layout, 0, y)


@reduce_with(CONCATENATE, CONCATENATE)
def round_memberships(
    span: Span, layout: ShardLayout, handle: MembershipHandle, reduced: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    y, gradient = _compute_gradient(span, layout, handle, reduced)
    labels = y.argmax(axis=1)
    return labels.astype(np.int32), gradient[np.arange(len(y)), labels].astype(np.float32)


def _write_memberships(span: Span, layout: ShardLayout, slot: int, y: np.ndarray) -> tuple:
    """Normalize and store the rows `y`. Return their sums by side and their total Gini impurity."""
    y /= y.sum(axis=1, keepdims=True)
    y *= y > _MIN_MEMBERSHIP
    layout.shards.write_shard(f"y{slot}", span[0], y)
    is_second_side = layout.is_second_side(span)
    return np.array([~is_second_side, is_second_side], float) @ y, len(y) - float(np.vdot(y, y))
