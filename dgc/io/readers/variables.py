"""Lazily loaded arrays. This module does not import numba, so a subprocess starts quickly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.graph.validation import check_sparse_matrix


class Variable(NamedTuple):
    """A lazily loaded array."""

    shape: tuple[int, ...]
    #: The estimated memory that `read` allocates.
    required_bytes: float
    read: Callable[[], Any]
    is_numeric: bool = True

    @classmethod
    def from_array(cls, array: Any) -> Variable:
        return cls(array.shape, 0, lambda: array, array.dtype.kind in "biuf")


def make_compressed_matrix(layout: str, data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    """Build and validate a sparse array from untrusted arrays. `layout` is "csr" or "csc"."""
    import scipy.sparse as sp

    if indices.dtype.kind not in "iu" or indptr.dtype.kind not in "iu":
        raise InputError(
            "The sparse matrix is corrupt: indices and indptr must be integers, "
            f"got dtypes {indices.dtype} and {indptr.dtype}."
        )
    # SciPy supports neither float16 nor non-native byte order.
    dtype = np.float32 if data.dtype == np.float16 else data.dtype.newbyteorder("=")
    array_type = sp.csc_array if layout == "csc" else sp.csr_array
    matrix = array_type((data.astype(dtype, copy=False), indices, indptr), tuple(map(int, shape)))
    check_sparse_matrix(matrix)
    return matrix
