"""The cut norm of the difference between two graphs or summaries."""

from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.id_lookup import resolve_ids
from dgc.graph_operations.graph_statistics import compute_strengths
from dgc.io.loading import load
from dgc.regularity.cut_bounds import Cut, bound_cuts
from dgc.regularity.linear_operators import (
    Adjacency,
    BlockMeans,
    Difference,
    Operator,
    Permuted,
    Scaled,
)
from dgc.regularity.validation import check_graph
from dgc.storage.array_group import get_store_kind
from dgc.summary.immutable_results import ReadOnlyArrays
from dgc.summary.seed_validation import validate_seed
from dgc.summary.store import SUMMARY_KIND, load_summary
from dgc.summary.summary import Summary

#: The resident memory per vertex, most of which is the Lanczos basis.
_VERTEX_BYTES = 150


@dataclass(frozen=True, eq=False, repr=False)
class CutNorm(ReadOnlyArrays):
    """Bounds on the largest absolute sum of a submatrix of the difference, divided by n².

    Attributes
    ----------
    lower, upper : bounds on the cut norm; `upper` fails with a probability of at most 1e-10
    rows, columns : the ids of the two vertex sets that attain `lower`
    excess : the sum of `first` minus `second` over `rows` x `columns`, which is ±lower n²

    Examples
    --------
    >>> import dgc, numpy as np
    >>> dgc.cut_norm(np.ones((4, 4)), np.eye(4))
    <CutNorm: between 0.75 and 0.75, reached by 4 x 4 vertices>
    """

    lower: float
    upper: float
    rows: np.ndarray
    columns: np.ndarray
    excess: float

    @classmethod
    def from_cut(cls, cut: Cut, upper: float, ids: np.ndarray) -> Self:
        area = len(ids) ** 2
        return cls(abs(cut.total) / area, upper / area, ids[cut.rows], ids[cut.columns], cut.total)

    def __repr__(self) -> str:
        return (
            f"<CutNorm: between {self.lower:.3g} and {self.upper:.3g}, "
            f"reached by {len(self.rows):,} x {len(self.columns):,} vertices>"
        )


@bind_resources
def cut_norm(first: Any, second: Any, seed: int = 0, *, memory: MemoryLimit = None) -> CutNorm:
    """Bound the cut norm of the difference between two graphs or summaries on the same vertices.

    Parameters
    ----------
    first, second : each a `Summary`, which represents its block means, or any input of `dgc.load`.
        Vertices are matched by id.
    memory : the memory budget, such as "2GiB". The default depends on the machine.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_cliques = np.kron(np.eye(2), np.ones((20, 20)))
    >>> norm = dgc.cut_norm(two_cliques, dgc.compress(two_cliques, k=1))
    >>> norm.lower, round(norm.upper, 3), len(norm.rows)
    (0.125, 0.125, 20)
    """
    validate_seed(seed)
    first, second = _load_operand(first), _load_operand(second)
    order = _align_vertices(first, second)
    report_progress("bounding the cut norm")
    if isinstance(first, Summary) and isinstance(second, Summary):
        labels = second.labels if order is None else second.labels[order]
        return CutNorm.from_cut(*_bound_summary_cuts(first, second, labels, seed), first.ids)
    with ExitStack() as stack:
        first_matrix, first_weights = _open_operator(first, stack)
        second_matrix, second_weights = _open_operator(second, stack)
        if order is not None:
            second_matrix, second_weights = Permuted(second_matrix, order), second_weights[order]
        weights = regularize_weights(first_weights + second_weights)
        cut, upper_bound = bound_cuts(Difference(first_matrix, second_matrix), weights, seed)
    return CutNorm.from_cut(cut, upper_bound, first.ids)


def compute_vertex_weights(runner: PassRunner) -> np.ndarray:
    """Reserve memory for `bound_cuts`, and return each vertex's |out-strength| + |in-strength|."""
    runner.reserve_memory("The cut norm", resident_bytes=_VERTEX_BYTES * runner.graph.n_vertices)
    return np.abs(compute_strengths(runner)).sum(axis=0)


def regularize_weights(weights: np.ndarray) -> np.ndarray:
    """Return positive weights. Without the offset, low-degree vertices would dominate the bound."""
    return weights / weights.mean() + 0.5 if weights.any() else np.ones(len(weights))


def _load_operand(source: Any) -> Graph | Summary:
    if isinstance(source, str | PathLike) and get_store_kind(source) == SUMMARY_KIND:
        return load_summary(source)
    if isinstance(source, Summary):
        return source
    check_graph(graph := load(source))
    return graph


def _align_vertices(first: Graph | Summary, second: Graph | Summary) -> np.ndarray | None:
    """Return the index in `second` of each vertex of `first`, or None if the ids are identical."""
    if first.n_vertices != second.n_vertices:
        counts = f"{first.n_vertices:,} and {second.n_vertices:,}"
        raise InputError(f"first and second must have the same vertices, got {counts} vertices.")
    if first.read_ids is second.read_ids:
        return None
    n_left = first.n_left if first.n_left == second.n_left else None
    sides = [slice(0, None)] if n_left is None else [slice(0, n_left), slice(n_left, None)]
    return np.concatenate(
        [side.start + resolve_ids(second.ids[side], first.ids[side], "`second`") for side in sides]
    )


def _open_operator(operand: Graph | Summary, stack: ExitStack) -> tuple[Operator, np.ndarray]:
    if isinstance(operand, Summary):
        means = BlockMeans(operand.labels, operand.reduced_sparse, operand.n_loops > 0)
        return means, np.zeros(operand.n_vertices)
    runner = stack.enter_context(PassRunner(operand))
    return Adjacency(runner), compute_vertex_weights(runner)


def _bound_summary_cuts(
    first: Summary, second: Summary, second_labels: np.ndarray, seed: int
) -> tuple[Cut, float]:
    """Run `bound_cuts` on the common refinement, whose parts an optimal cut never splits."""
    joint_labels = first.labels.astype(np.int64) * second.k + second_labels
    parts, inverse, sizes = np.unique(joint_labels, return_inverse=True, return_counts=True)
    means = Difference(
        BlockMeans(parts // second.k, first.reduced_sparse, True),
        BlockMeans(parts % second.k, second.reduced_sparse, True),
    )
    cut, upper_bound = bound_cuts(Scaled(means, sizes), sizes.astype(float), seed)
    return Cut(cut.rows[inverse], cut.columns[inverse], cut.total), upper_bound
