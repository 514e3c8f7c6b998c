"""Benchmark masks, the multiplicative solver, memberships, latent features and fitted kernels.

    python benchmarks/features.py [--large] [--data DIRECTORY]

Times are CPU seconds after a warm-up. Cora is skipped if the data directory lacks it.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from harness import MIB, TargetTable, measure_time, run_job
from scipy.linalg import subspace_angles
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import dgc

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"


def time_call(function, *arguments, **options):
    with measure_time() as seconds:
        result = function(*arguments, **options)
    return result, seconds["cpu"]


def benchmark_cora(path: Path, targets: TargetTable) -> None:
    """Hold out all edges of 20% of the papers, and rank those edges against their non-edges."""
    archive = np.load(path)
    citations, words = (
        sp.csr_array(
            tuple(archive[f"{name}_{part}"] for part in ("data", "indices", "indptr")),
            shape=archive[f"{name}_shape"],
        )
        for name in ("adj", "attr")
    )
    adjacency, norms = (citations + citations.T).toarray() > 0, np.sqrt((words * words).sum(axis=1))
    cosines = (words @ words.T).toarray() / np.outer(norms, norms)
    aucs, edge_count_ratios = [], []
    for seed in range(10, 15):
        rng = np.random.default_rng(seed)
        is_new = rng.permutation(len(adjacency)) < len(adjacency) // 5
        is_held_out = is_new | is_new[:, None]
        kernel = dgc.fit_kernel(adjacency & ~is_held_out, words, seed=seed)
        pairs = np.argwhere(
            np.triu(is_held_out & (adjacency | (rng.random(adjacency.shape) < 0.03)), 1)
        )
        scores = [kernel.predict(pairs, method=name) for name in ("blend", "distance", "bilinear")]
        scores.append(cosines[tuple(pairs.T)])
        is_edge = adjacency[tuple(pairs.T)]
        aucs.append([roc_auc_score(is_edge, values) for values in scores])
        edge_count_ratios.append(scores[0] @ np.where(is_edge, 1, 1 / 0.03) / is_edge.sum())
    default_auc, *other_aucs = np.mean(aucs, axis=0)
    names = "Algorithm 2, distance", "Algorithm 2, bilinear", "cosine of raw features"
    for name, auc in zip(names, other_aucs, strict=True):
        targets.add_row(f"Cora, new vertices, AUC: {name}", f"{auc:.3f}")
    targets.check_at_least("Cora, new vertices, AUC: the default", default_auc, max(other_aucs))
    targets.add_row("Cora: predicted / held-out edge count", f"{np.mean(edge_count_ratios):.2f}")


def benchmark_subspace_recovery(targets: TargetTable) -> None:
    rng, planted = np.random.default_rng(0), dgc.generate(20_000, 8, degree=60, mixing=0.1)
    basis = np.linalg.qr(rng.normal(size=(200, 3)))[0]
    corners = 2 * (np.arange(8)[:, None] >> np.arange(3) & 1) - 1
    values = corners[planted.labels] @ basis.T + rng.normal(size=(20_000, 200))
    latent = dgc.latent_features(dgc.compress(planted.graph), values)
    component_count = latent.n_components
    targets.add_row(
        "components, 3 planted in 200 columns", str(component_count), "3", component_count == 3
    )
    angle = np.degrees(subspace_angles(latent.components.T, basis)).max()
    targets.check_at_most("largest angle to the planted subspace", angle, 10, "degrees")


def benchmark_solvers(targets: TargetTable) -> None:
    """Reproduce the first experiment of the thesis: 400 vertices that compress without loss."""
    for k in (12, 50, 100):
        rng = np.random.default_rng(k)
        labels, means = rng.integers(k, size=400), np.triu(rng.random((k, k)))
        values = (means + np.triu(means, 1).T)[labels][:, labels]
        for name in ("multiplicative", "search"):
            summary, cpu_seconds = time_call(dgc.compress, values, len(set(labels)), solver=name)
            score = adjusted_rand_score(labels, summary.labels)
            targets.add_row(f"lossless, k = {k}: {name}", f"ARI {score:.3f}, {cpu_seconds:.2f} s")


def time_stored_graph(n: int, store: str, memory: str) -> dict[str, float]:
    """Return the time of each step on a stored graph of n vertices and 20 n edges."""
    planted, rng = dgc.generate(n, 32, degree=40, output=store), np.random.default_rng(0)
    graph, pairs = planted.graph, rng.integers(n, size=(n, 2))
    values = (rng.normal(size=(32, 32))[planted.labels] + rng.normal(size=(n, 32))).astype(
        np.float32
    )
    warm_up_graph = dgc.generate(500, 4).graph
    dgc.memberships(
        warm_up_graph, dgc.compress(dgc.masked(warm_up_graph, [(0, 1)])), unobserved=[(0, 1)]
    )
    dgc.fit_kernel(warm_up_graph, values[:500])
    summary, seconds = time_call(dgc.compress, graph, memory=memory)
    steps = {
        "compress with n unobserved pairs": lambda: dgc.compress(
            graph, unobserved=pairs, memory=memory
        ),
        "memberships": lambda: dgc.memberships(graph, summary, f"{store}.soft", memory=memory),
        "latent features": lambda: dgc.latent_features(summary, values, memory=memory),
    }
    times = {"compress": seconds} | {name: time_call(step)[1] for name, step in steps.items()}
    kernel, times["fit the kernel"] = time_call(
        dgc.fit_kernel, graph, values, summary, memory=memory
    )
    times["score n pairs"] = time_call(kernel.predict, pairs, memory=memory)[1]
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="20M edges instead of 2M")
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY)
    options, targets = parser.parse_args(), TargetTable()
    if (path := options.data / "cora" / "cora.npz").exists():
        benchmark_cora(path, targets)
    benchmark_subspace_recovery(targets)
    dgc.compress(np.arange(36.0).reshape(6, 6), 2, solver="multiplicative")
    benchmark_solvers(targets)
    n = 1_000_000 if options.large else 100_000
    with tempfile.TemporaryDirectory() as directory:
        usage = run_job(time_stored_graph, n, f"{directory}/graph.zarr", "2GiB")
    for step, cpu_seconds in usage.json_result.items():
        targets.add_row(
            f"n = {n:,}: {step}",
            f"{cpu_seconds:.2f} s, {cpu_seconds / usage.json_result['compress']:.2f}x",
        )
    targets.check_at_most(f"n = {n:,}: peak memory", usage.peak_bytes / MIB, 2048, "MiB")
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
