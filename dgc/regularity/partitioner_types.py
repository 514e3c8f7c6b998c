"""The input and the result of a partitioning method."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.regularity.check import check_classes
from dgc.regularity.cut_norm import CutNorm
from dgc.regularity.equitable_partition import PartitionConstraints
from dgc.regularity.report import RegularityReport


class Step(NamedTuple):
    """One partition that a method evaluated."""

    k: int
    class_size: int
    #: The value that must not exceed epsilon: a fraction of the pairs, or the scaled cut norm.
    irregularity: float


class PartitionResult(NamedTuple):
    report: RegularityReport
    regular: bool
    #: The labels of the blocks that the classes were split from, if the method uses blocks.
    blocks: np.ndarray | None = None
    cut_norm: CutNorm | None = None


@dataclass(frozen=True)
class PartitionJob:
    runner: PassRunner
    constraints: PartitionConstraints
    seed: int
    rng: np.random.Generator
    #: The labels of a block model that is already fitted.
    blocks: np.ndarray | None = None
    #: The value by which the weights of `runner.graph` were divided.
    unit: float = 1.0
    history: list[Step] = field(default_factory=list)

    @property
    def epsilon(self) -> float:
        return self.constraints.epsilon

    def check_labels(self, labels: np.ndarray) -> RegularityReport:
        return check_classes(self.runner, labels, self.epsilon, self.seed, unit=self.unit)

    def record_step(self, labels: np.ndarray, irregularity: float) -> None:
        class_size = int(np.count_nonzero(labels == 0))
        self.history.append(Step(int(labels.max()) + 1, class_size, float(irregularity)))

    def sample_sort_keys(self) -> np.ndarray:
        return self.rng.random(self.constraints.n)
