"""Frieze and Kannan's weak regular partition: repeatedly split all classes by the largest cut."""

import numpy as np

from dgc.execution.progress import report_progress
from dgc.regularity.cut_bounds import Cut, bound_cuts
from dgc.regularity.cut_norm import CutNorm, compute_vertex_weights, regularize_weights
from dgc.regularity.linear_operators import Adjacency, BlockMeans, Difference
from dgc.regularity.pair_statistics import compute_pair_statistics
from dgc.regularity.partitioner_types import PartitionJob, PartitionResult


class _CutEvaluator:
    """Bounds the cuts of the residual matrix for partitions of one graph."""

    def __init__(self, job: PartitionJob) -> None:
        n, n_left, directed = job.constraints.n, job.constraints.n_left, job.runner.graph.directed
        single_class = np.zeros(n, np.int32)
        _, criterion, pairs = compute_pair_statistics(job.runner, single_class, job.epsilon)
        self.job, self.weights = job, regularize_weights(compute_vertex_weights(job.runner))
        area = n * n if n_left is None else 2 * n_left * (n - n_left)
        self.max_cut = criterion.tolerance * area
        # The largest of 4^n cuts under the null model. A large cut sums a quarter of the entries.
        self.null_cut_bound = np.sqrt(n**3 * pairs["variance"][0] * np.log(2) * (2 - directed))

    def bound_residual(self, labels: np.ndarray) -> tuple[Cut, float]:
        report_progress(f"bounding the cut norm of {labels.max() + 1:,} classes")
        runner = self.job.runner
        residual = Difference(Adjacency(runner), BlockMeans.from_labels(runner, labels))
        return bound_cuts(residual, self.weights, self.job.seed)

    def make_result(self, labels: np.ndarray, cut: Cut, upper: float) -> PartitionResult:
        unit, ids = self.job.unit, self.job.runner.graph.ids
        norm = CutNorm.from_cut(cut._replace(total=cut.total * unit), upper * unit, ids)
        is_regular = abs(cut.total) <= self.max_cut
        return PartitionResult(self.job.check_labels(labels), is_regular, cut_norm=norm)


def find_frieze_kannan_partition(job: PartitionJob) -> PartitionResult:
    evaluator, constraints = _CutEvaluator(job), job.constraints
    # Each level has the atoms of the cuts so far. Only the classes split from them are equitable.
    levels, is_last = [constraints.sides.astype(np.int32)], False
    while True:
        size = constraints.choose_size(levels[0])
        labels = constraints.split_groups(levels, -evaluator.weights, size, exhaustive=True)
        cut, upper_bound = evaluator.bound_residual(labels)
        lower_bound, codes = abs(cut.total), 4 * levels[0] + 2 * cut.rows + cut.columns
        atoms = np.unique(codes, return_inverse=True)[1].astype(np.int32)
        job.record_step(labels, job.epsilon * lower_bound / evaluator.max_cut)
        is_noise = lower_bound <= min(evaluator.max_cut, evaluator.null_cut_bound)
        if (
            upper_bound <= evaluator.max_cut
            or is_noise
            or is_last
            or atoms.max() == levels[0].max()
        ):
            return evaluator.make_result(labels, cut, upper_bound)
        levels, is_last = [atoms, *levels], not constraints.find_largest_size(atoms)


def check_weak_regularity(job: PartitionJob, labels: np.ndarray) -> PartitionResult:
    evaluator = _CutEvaluator(job)
    return evaluator.make_result(labels, *evaluator.bound_residual(labels))
