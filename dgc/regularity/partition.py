"""The result of `dgc.regular_partition`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dgc.regularity.cut_norm import CutNorm
from dgc.regularity.partitioner_types import PartitionResult, Step
from dgc.regularity.report import RegularityReport
from dgc.regularity.result_base import LabeledResult


@dataclass(frozen=True, eq=False, repr=False)
class RegularPartition(LabeledResult):
    """An equitable partition with an exceptional set, and the regularity report of its pairs.

    Attributes
    ----------
    labels : each vertex's class, in the order of `ids`, or -1 if it is exceptional
    k, class_size : the number of classes, and the number of vertices in each
    regular : whether the method's criterion holds. If not, the method stopped at `min_size`.
    report : the `RegularityReport` of the classes
    densities : k x k, the mean entry from one class to another
    reduced : k x k, the same for regular pairs above the tolerance, and 0 for all others
    communities : each vertex's community: the classes merged by their density profiles, with each
        exceptional vertex assigned to one
    history : each partition that was evaluated, as (k, class_size, irregularity)
    cut_norm : for "frieze-kannan", the cut norm of the graph minus its class means
    sample_size, standard_errors : the number of sampled vertices, and the errors of `densities`
    sample : the partition of the sample, if the other vertices were only assigned. `densities` are
        then estimates, and the first access to `report`, `regular`, `reduced` or `cut_norm` checks
        the whole graph, because the regularity of a sample does not imply that of the graph.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> partition = dgc.regular_partition(np.kron([[0, 1], [1, 0]], np.ones((30, 30))))
    >>> partition
    <RegularPartition: 2 classes of 30 and 0 exceptional, regular at epsilon 0.1>
    >>> partition.reduced.tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """

    labels: np.ndarray
    communities: np.ndarray
    method: str
    epsilon: float
    min_size: int
    history: tuple[Step, ...]
    n_left: int | None
    read_ids: Callable[[], np.ndarray] | None
    #: The result or, if only a sample was checked, a function that computes it.
    _lazy_result: PartitionResult | Callable[[], PartitionResult]
    sample: RegularPartition | None = None
    sample_size: int | None = None
    standard_errors: np.ndarray | None = None
    _estimates: np.ndarray | None = None

    @cached_property
    def _result(self) -> PartitionResult:
        return self._lazy_result() if callable(self._lazy_result) else self._lazy_result

    @property
    def report(self) -> RegularityReport:
        return self._result.report

    @property
    def regular(self) -> bool:
        return self._result.regular

    @property
    def cut_norm(self) -> CutNorm | None:
        return self._result.cut_norm

    @cached_property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def class_size(self) -> int:
        return int(np.count_nonzero(self.labels == 0))

    @property
    def n_communities(self) -> int:
        return int(self.communities.max()) + 1

    @property
    def densities(self) -> np.ndarray:
        return self.report.densities if self._estimates is None else self._estimates

    @property
    def reduced(self) -> np.ndarray:
        return self.report.reduced_graph()

    def reduced_graph(self, density: float | None = None) -> np.ndarray:
        """Return `reduced` with `density` as the threshold."""
        return self.report.reduced_graph(density)

    def __repr__(self) -> str:
        is_regular = (self.sample or self).regular
        state = "not " * (not is_regular) + "weakly " * (self.method == "frieze-kannan")
        state += f"regular at epsilon {self.epsilon:g}"
        if self.sample:
            state = f"from a sample of {self.sample_size:,} that is {state}"
        elif not self.regular:
            state += f"; stopped at the smallest class size, {self.min_size:,}"
        return (
            f"<RegularPartition: {self.k:,} class{'es' * (self.k != 1)} of {self.class_size:,} and "
            f"{self.n_exceptional:,} exceptional, {state}>"
        )
