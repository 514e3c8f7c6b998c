"""Helpers that make results immutable and independent of their graph's store."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dgc.execution.memory_budget import NEGLIGIBLE_BYTES, MemoryBudget

#: A conservative estimate of the peak memory per id while ids are read.
_ID_BYTES = 256


class ReadOnlyArrays:
    """A base for frozen dataclasses that makes their array fields read-only."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            elif hasattr(value, "indptr"):
                make_read_only_csr(value)


def make_read_only_view(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


def make_read_only_csr(matrix: Any) -> Any:
    """Make the arrays of a SciPy CSR `matrix` read-only in place, and return it."""
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


def make_id_reader(source: Any) -> Callable[[], np.ndarray] | None:
    """Return a `read_ids` function that still works after the store of `source` is deleted.

    The exception is ids that may exceed the memory budget, which are read from the store on demand.
    """
    if source.read_ids is None:
        return None
    budget, nbytes = MemoryBudget(), _ID_BYTES * source.n_vertices
    if (budget.user_limit or nbytes > NEGLIGIBLE_BYTES) and budget.get_available_bytes() < nbytes:
        return source.read_ids
    return partial(np.asarray, source.ids)
