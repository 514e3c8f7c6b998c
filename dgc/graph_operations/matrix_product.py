"""The pass that multiplies the adjacency matrix by a vector or a tall matrix."""

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, reduce_with
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Slab


def multiply_adjacency(runner: PassRunner, x: np.ndarray, transpose: bool = False) -> np.ndarray:
    """Return `A @ x`, or `A.T @ x` if `transpose`, for `x` of shape (n,) or (n, m)."""
    runner.reserve_memory("An adjacency matrix product", resident_bytes=3 * 8 * x.size)
    return runner.run_pass(_multiply_slab, x, transpose and runner.graph.directed)


def multiply_csr_rows(rows: CsrRows, x: np.ndarray) -> np.ndarray:
    return rows.to_matrix(len(x)) @ x


@reduce_with(CONCATENATE)
def _multiply_slab(slab: Slab, x: np.ndarray, transpose: bool) -> np.ndarray:
    return multiply_csr_rows(slab.in_rows if transpose else slab.out_rows, x)
