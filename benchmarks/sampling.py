"""Compare sampled fits with full fits, and test the paper's Theorem 1.

    python benchmarks/sampling.py           count the rows read from a simulated dense store
    python benchmarks/sampling.py --full    write that store, about 10 GB, and count the bytes

Times are CPU seconds, the minimum of three runs.
"""

import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import MIB, TargetTable, measure_time, print_table, run_job

import dgc
from dgc.graph.csr_rows import CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import Matrix
from dgc.storage import chunked_array

PAPER_DENSITIES = np.array(
    [[0, 0.2, 0.4, 0.6], [0.2, 0, 0.1, 0.15], [0.4, 0.1, 0, 0.25], [0.6, 0.15, 0.25, 0]]
)


def compute_nmi(true_labels: np.ndarray, labels: np.ndarray) -> float:
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(true_labels, labels))


def time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(3):
        with measure_time() as seconds:
            result = function()
        times.append(seconds["cpu"])
    return min(times), result


def compare_with_full_fit(planted: Any) -> tuple[float, float, float]:
    """Return the time of "auto" divided by that of the full fit, and the NMI of each."""
    full_time, full_summary = time_call(lambda: dgc.compress(planted.graph))
    sampled_time, summary = time_call(lambda: dgc.compress(planted.graph, sample="auto"))
    return (
        sampled_time / full_time,
        compute_nmi(planted.labels, summary.labels),
        compute_nmi(planted.labels, full_summary.labels),
    )


def benchmark_speed(targets: TargetTable) -> None:
    time_ratio, sampled_nmi, _ = compare_with_full_fit(
        dgc.generate(12_000, matrix=PAPER_DENSITIES, seed=1)
    )
    targets.check_at_least(
        "paper's model, 12,000 vertices: speed-up of auto", 1 / time_ratio, 5, "x"
    )
    targets.check_at_least("paper's model, 12,000 vertices: NMI", sampled_nmi, 0.99)
    for n, degree in ((200_000, 20), (20_000, 300)):
        planted = dgc.generate(n, 16, degree=degree, mixing=0.3, degree_corrected=True, seed=1)
        time_ratio, sampled_nmi, full_nmi = compare_with_full_fit(planted)
        name = f"sparse, {n:,} vertices of degree {degree}"
        targets.check_at_most(f"{name}: time relative to full fit", time_ratio, 1.15, "x")
        targets.check_at_least(f"{name}: NMI", sampled_nmi, full_nmi)


class ImplicitBlockMatrix(Matrix):
    """The paper's model as an implicit dense matrix, whose entries are computed by hashing."""

    dense = True

    def __init__(self, n: int) -> None:
        rng = np.random.default_rng(1)
        self.n, self.labels = n, rng.permutation(n) % 4
        self._keys = rng.integers(2**32, size=n, dtype=np.uint32) | 1
        self._thresholds = (PAPER_DENSITIES * 2**32).astype(np.uint32)[:, self.labels]
        self.read_row_counts: list[int] = []

    def read_rows(self, start: int, stop: int) -> CsrRows:
        hashes = self._keys[start:stop, None] * self._keys
        hashes ^= hashes >> 15
        hashes *= np.uint32(0x2C1B3C6D)
        return CsrRows.from_dense(hashes < self._thresholds[self.labels[start:stop]])

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        """Read whole rows, as a store must: each of its chunks is one row."""
        self.read_row_counts.append(len(rows))
        values = np.array([self.read_rows(row, row + 1).data for row in rows])
        return CsrRows.from_dense(values if columns is None else values[:, columns])

    def read_offsets(self) -> np.ndarray:
        return np.arange(self.n + 1, dtype=np.int64) * self.n


def make_implicit_graph(matrix: ImplicitBlockMatrix) -> Graph:
    return Graph(Channels(matrix), n_edges=int(PAPER_DENSITIES.mean() * matrix.n**2 / 2))


def benchmark_rows_read(targets: TargetTable, n: int) -> None:
    matrix = ImplicitBlockMatrix(n)
    summary = dgc.compress(make_implicit_graph(matrix), sample="auto")
    name = f"simulated dense store, {n:,} vertices"
    targets.check_at_least(f"{name}: NMI", compute_nmi(matrix.labels, summary.labels), 0.99)
    targets.check_at_most(f"{name}: rows read, with repeats", sum(matrix.read_row_counts) / n, 0.1)


def benchmark_bytes_read(targets: TargetTable, n: int) -> None:
    matrix, read_bytes, read_sizes = ImplicitBlockMatrix(n), chunked_array.read_bytes, []

    def read_and_count_bytes(url: str) -> bytes:
        data = read_bytes(url)
        read_sizes.append(len(data))
        return data

    with tempfile.TemporaryDirectory() as directory:
        stored_graph = dgc.ingest(make_implicit_graph(matrix), f"{directory}/dense.zarr")
        total_bytes = sum(
            file.stat().st_size for file in Path(directory).rglob("*") if file.is_file()
        )
        with patch.object(chunked_array, "read_bytes", read_and_count_bytes):
            summary = dgc.compress(stored_graph, sample="auto")
    name, read_fraction = f"dense store, {n:,} vertices", sum(read_sizes) / total_bytes
    targets.check_at_least(f"{name}: NMI", compute_nmi(matrix.labels, summary.labels), 0.99)
    targets.check_at_most(
        f"{name}: fraction of its {total_bytes / 1e9:.1f} GB read", read_fraction, 0.1
    )


def compress_kernel_graph(n: int) -> dict[str, Any]:
    rng = np.random.default_rng(1)
    labels = rng.integers(8, size=n)
    points = rng.normal(0, 4, (8, 10))[labels] + rng.normal(size=(n, 10))
    graph = dgc.kernel_graph(points, bandwidth=5.0)
    with measure_time() as seconds:
        summary = dgc.compress(graph, 8, sample=512, memory="1GiB")
    table = np.bincount(8 * summary.labels + labels, minlength=64).reshape(8, 8)
    return {"cpu": seconds["cpu"], "accuracy": table.max(axis=1).sum() / n}


def benchmark_kernel_graph(targets: TargetTable) -> None:
    usage = run_job(compress_kernel_graph, 1_000_000)
    name = "kernel of a million points, sample of 512"
    targets.add_row(f"{name}: time", f"{usage.json_result['cpu']:.1f} s")
    targets.add_row(f"{name}: accuracy", f"{usage.json_result['accuracy']:.4f}")
    targets.check_at_most(f"{name}: peak memory", usage.peak_bytes / MIB, 1024, "MiB")


def bound_lift_distance(graph: Graph, size: int, seed: int) -> tuple[float, float]:
    """Return bounds on the cut distance between `graph` and the lift of a sample of `size`."""
    sample = dgc.sample_graph(graph, size, seed)
    communities = dgc.regular_partition(sample, seed=seed).communities
    summary = dgc.summarize(sample, communities)
    lifted = dgc.lift(summary, graph.n_vertices, seed)
    # The cut distance is a minimum over vertex bijections. This bijection matches by block.
    labels, placement = np.empty(graph.n_vertices, int), dgc.place(summary, graph)
    labels[sample.ids], labels[placement.ids] = summary.labels, placement.labels
    bijection = np.empty(graph.n_vertices, int)
    bijection[np.argsort(labels, kind="stable")] = np.argsort(lifted.labels, kind="stable")
    cut = dgc.cut_norm(graph, lifted.graph.to_scipy()[bijection][:, bijection], seed=seed)
    return cut.lower, cut.upper


def benchmark_theorem_1(targets: TargetTable) -> None:
    graph, sizes = dgc.generate(1000, matrix=PAPER_DENSITIES, seed=1).graph, (32, 96, 288, 864)
    bounds = np.array(
        [[bound_lift_distance(graph, size, seed) for seed in range(3)] for size in sizes]
    )
    means = bounds.mean(axis=1)
    rows = [
        (size, f"{lower_bound:.4f}", f"{upper_bound:.4f}")
        for size, (lower_bound, upper_bound) in zip(sizes, means, strict=True)
    ]
    print_table(["sample of 1,000", "cut norm at least", "at most (means of 3 seeds)"], rows)
    is_decreasing = all(
        (current_bounds < previous_bounds).all()
        for previous_bounds, current_bounds in pairwise(means)
    )
    measured = f"{means[0, 1]:.4f} to {means[-1, 1]:.4f}"
    targets.add_row(
        "cut distance from graph to lifted sample", measured, "strictly decreasing", is_decreasing
    )


def main() -> int:
    targets = TargetTable()
    benchmark_speed(targets)
    (benchmark_bytes_read if "--full" in sys.argv else benchmark_rows_read)(targets, 100_000)
    benchmark_kernel_graph(targets)
    benchmark_theorem_1(targets)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
