"""The base class of `RegularityReport` and `RegularPartition`."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from dgc.summary.html_repr import render_result_html
from dgc.summary.immutable_results import ReadOnlyArrays


class LabeledResult(ReadOnlyArrays):
    """A base for frozen dataclasses that have a class label, or -1, for each vertex."""

    labels: np.ndarray
    read_ids: Callable[[], np.ndarray] | None

    @property
    def n_vertices(self) -> int:
        return len(self.labels)

    @cached_property
    def ids(self) -> np.ndarray:
        return np.arange(self.n_vertices) if self.read_ids is None else self.read_ids()

    @cached_property
    def n_exceptional(self) -> int:
        return int(np.count_nonzero(self.labels < 0))

    def _repr_html_(self) -> str:
        return render_result_html(self)
