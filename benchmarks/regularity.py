"""Measure the accuracy, speed and memory of regularity checks and regular partitions.

python benchmarks/regularity.py                    # with a 10M-edge store
python benchmarks/regularity.py --full             # with a 100M-edge store; needs 1 GB of disk
python benchmarks/regularity.py --data DIRECTORY   # DIRECTORY contains caltech36/Caltech36.mat
"""

import argparse
import hashlib
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from harness import MIB, TargetTable, measure_time, run_dgc, run_job, start_local_cluster

import dgc

PAPER_DENSITIES = [
    [0, 0.2, 0.4, 0.6],
    [0.2, 0, 0.1, 0.15],
    [0.4, 0.1, 0, 0.25],
    [0.6, 0.15, 0.25, 0],
]
DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def benchmark_paper_model(targets: TargetTable) -> None:
    scores, class_counts, non_regular_count = [], [], 0
    for seed in range(20):
        planted = dgc.generate(784, matrix=PAPER_DENSITIES, seed=seed)
        partition = dgc.regular_partition(planted.graph, 0.1, seed=seed)
        scores.append(dgc.compare(partition.communities, planted.labels).nmi)
        class_counts.append(partition.k)
        non_regular_count += (
            partition.report.counts["irregular"] + partition.report.counts["undecided"]
        )
    targets.check_at_least("paper's model, 20 seeds: minimum NMI", min(scores), 0.99)
    targets.check_at_most("  maximum class count", max(class_counts), 16)
    targets.check_at_most("  pairs irregular or undecided", non_regular_count, 0)


def check_pair(pair: np.ndarray, epsilon: float = 0.1) -> str:
    """Return the verdict for the biadjacency matrix `pair`."""
    graph = dgc.load(sp.csr_array(pair), bipartite=True)
    return dgc.check_regularity(graph, np.repeat([0, 1], pair.shape), epsilon).verdicts[0, 1]


def benchmark_random_pairs(targets: TargetTable) -> None:
    rng, verdict_counts = np.random.default_rng(0), Counter()
    for _ in range(1000):
        shape = np.exp(rng.uniform(np.log(10), np.log(1000), 2)).astype(int)
        density = np.exp(rng.uniform(np.log(0.005), np.log(0.95)))
        verdict_counts[check_pair(rng.random(shape) < density, rng.choice([0.1, 0.25]))] += 1
    targets.check_at_most("1,000 random pairs: irregular", verdict_counts["irregular"], 5)
    targets.add_row(
        "  all verdicts",
        ", ".join(f"{count} {name}" for name, count in verdict_counts.most_common()),
    )
    for size, density, epsilon in ((1000, 0.5, 0.2), (3000, 0.5, 0.15), (6000, 0.11, 0.1)):
        verdict = check_pair(rng.random((size, size), np.float32) < density, epsilon)
        description = f"random pair of {size:,}, density {density}, epsilon {epsilon}"
        targets.add_row(description, verdict, "certified", verdict == "certified")


def benchmark_planted_pairs(targets: TargetTable) -> None:
    rng = np.random.default_rng(1)
    signs = np.repeat([1, -1], 200)
    in_dense_subset = np.arange(400) < 48
    for name, probabilities in {
        "equal degrees, 0.5 ± 0.08": 0.5 + 0.08 * np.outer(signs, signs),
        "equal degrees, 0.03 ± 0.02": 0.03 + 0.02 * np.outer(signs, signs),
        "a subset of 0.65 in 0.3": 0.3 + 0.35 * np.outer(in_dense_subset, in_dense_subset),
        "rows of 0.4 ± 0.04": 0.4 + 0.04 * signs[:, None],
    }.items():
        detected_count = sum(
            check_pair(rng.random((400, 400)) < probabilities) == "irregular" for _ in range(20)
        )
        targets.check_at_least(f"of 20 planted pairs of 400, detected: {name}", detected_count, 20)


def benchmark_caltech(targets: TargetTable, path: Path) -> None:
    graph = dgc.load(path)
    for method in ("blocks", "alon", "frieze-kannan"):
        dgc.regular_partition(graph, method=method, seed=1)
        with measure_time() as seconds:
            partition = dgc.regular_partition(graph, method=method)
        targets.check_at_most(f"Caltech36, {method}: CPU time", seconds["cpu"], 1, "s")
        irregularity = partition.report.irregularity
        targets.add_row(
            "  result", f"{partition.k} classes, {irregularity:.1%} irregular or undecided"
        )
    targets.add_row(
        "Caltech36, whole command: CPU time", f"{run_dgc('regularity', path).cpu_seconds:.2f} s"
    )


def make_store(directory: str, edge_count: int) -> None:
    planted = dgc.generate(edge_count // 20, 110, degree=40, output=f"{directory}/graph.zarr")
    # Ten of the 100 classes contain two blocks, so that irregular pairs exist.
    np.save(f"{directory}/labels.npy", planted.labels % 100)


def check_store(directory: str, on_cluster: bool) -> dict:
    with ExitStack() as stack:
        if on_cluster:
            stack.enter_context(start_local_cluster(2, memory_limit="2GiB"))
        labels = np.load(f"{directory}/labels.npy")
        report = dgc.check_regularity(f"{directory}/graph.zarr", labels, memory="1GiB")
    values = np.stack([report.codes, report.bounds, report.deviations])
    return {"counts": report.counts, "digest": hashlib.sha256(values.tobytes()).hexdigest()}


def benchmark_large_store(targets: TargetTable, edge_count: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        run_job(make_store, directory, edge_count)
        thread_usage, cluster_usage = (
            run_job(check_store, directory, on_cluster) for on_cluster in (False, True)
        )
    description = f"100 classes of a {edge_count // 10**6}M-edge store"
    targets.check_at_most(f"{description}: peak memory", thread_usage.peak_bytes / MIB, 1024, "MiB")
    targets.add_row(
        "  time", f"{thread_usage.wall_seconds:.1f} s, {thread_usage.cpu_seconds:.1f} s of CPU"
    )
    targets.add_row(
        "  verdicts",
        ", ".join(f"{count} {name}" for name, count in thread_usage.json_result["counts"].items()),
    )
    is_equal = cluster_usage.json_result == thread_usage.json_result
    targets.add_row(
        "  report from two workers", "equal" if is_equal else "different", "equal", is_equal
    )
    peak_mib = cluster_usage.peak_bytes / MIB
    targets.add_row(
        "  time on two workers",
        f"{cluster_usage.wall_seconds:.1f} s; largest process {peak_mib:,.0f} MiB",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY)
    options, targets = parser.parse_args(), TargetTable()
    benchmark_paper_model(targets)
    benchmark_random_pairs(targets)
    benchmark_planted_pairs(targets)
    if (path := options.data / "caltech36" / "Caltech36.mat").exists():
        benchmark_caltech(targets, path)
    else:
        targets.add_row("Caltech36", f"not run: {path} does not exist")
    benchmark_large_store(targets, 10**8 if options.full else 10**7)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
