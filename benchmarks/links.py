"""Measure link prediction: python benchmarks/links.py [PART...] [--full]

families     AUC on the three families of the thesis's Table 4.1
real         AUC, calibration and top-k recall on public graphs, if ../shared/data has them
scale        fitting and scoring relative to `compress`, on a store

By default the store has 2M edges. --full uses 20M edges, and more public graphs.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import MIB, TargetTable, measure_time, run_job

import dgc

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
#: The best AUC of any method in Table 4.1 (Nourbakhsh, 2014).
PUBLISHED_AUC = {"random": 0.50, "unstructured": 0.83, "structured": 0.84}
PUBLIC_GRAPHS = ["caltech36/Caltech36.mat", "email-eu-core/email-Eu-core.txt"]
LARGE_PUBLIC_GRAPHS = [
    "ego-facebook/facebook_combined.txt",
    "formats/ca-GrQc.txt",
    "wiki-vote/wiki-Vote.txt",
    "email-enron/email-Enron.txt.gz",
]


def sample_family_probabilities(name: str, rng: np.random.Generator, n: int = 500) -> np.ndarray:
    """Return the n x n edge probabilities of the family `name` (thesis, section 4.7.1)."""
    if name == "random":
        return np.full((n, n), 0.01)
    labels: list[int] = []
    for _ in range(n):  # A Chinese restaurant process with alpha 5.
        weights = np.r_[np.bincount(labels), 5] if labels else np.ones(1)
        labels.append(rng.choice(len(weights), p=weights / weights.sum()))
    k = max(labels) + 1
    within_probabilities, between_probabilities = rng.beta(1, 10, k), rng.random((k, k))
    if name == "structured":
        gaps = within_probabilities * rng.beta(1, 10, k)
        # Beta(1, 10), truncated at the smaller gap, by inverting its distribution function.
        between_probabilities = (
            1 - (1 - between_probabilities * (1 - (1 - np.minimum.outer(gaps, gaps)) ** 10)) ** 0.1
        )
    between_probabilities = np.triu(between_probabilities, 1)
    return (between_probabilities + between_probabilities.T + np.diag(within_probabilities))[
        np.ix_(labels, labels)
    ]


def benchmark_families(targets: TargetTable, full: bool) -> None:
    from sklearn.metrics import roc_auc_score

    for name, published_auc in PUBLISHED_AUC.items():
        scores = []
        for seed in range(10):
            rng = np.random.default_rng(seed)
            probabilities = sample_family_probabilities(name, rng)
            upper_triangle = np.triu(rng.random(probabilities.shape) < probabilities, 1)
            held_out_pairs = np.argwhere(np.triu(rng.random(probabilities.shape) < 0.2, 1))
            predictions = dgc.predict_links(
                upper_triangle | upper_triangle.T, held_out_pairs, held_out_pairs
            )
            is_edge, true_probabilities = (
                upper_triangle[*held_out_pairs.T],
                probabilities[*held_out_pairs.T],
            )
            scores.append(
                [roc_auc_score(is_edge, values) for values in (predictions, true_probabilities)]
            )
        auc, oracle_auc = np.mean(scores, axis=0)
        measured = f"{auc:.3f}; the true probabilities score {oracle_auc:.3f}"
        if name == "random":
            targets.add_row("AUC, random", measured, "0.48 to 0.52", abs(auc - 0.5) <= 0.02)
        else:
            targets.add_row(
                f"AUC, {name}", measured, f"at least {published_auc}", auc >= published_auc
            )


def benchmark_calibration(targets: TargetTable, name: str, graph: dgc.Graph) -> None:
    evaluation = dgc.evaluate_links(graph)
    targets.add_row(
        f"{name}: AUC, precision", f"{evaluation.auc:.3f}, {evaluation.average_precision:.3f}"
    )
    bins = [item for item in evaluation.calibration if item.predicted >= 200]
    errors = [abs(item.observed / item.predicted - 1) for item in bins]
    targets.check_at_most(f"{name}: max error of {len(bins)} bins", 100 * max(errors), 20, "%")


def benchmark_recall(
    targets: TargetTable, name: str, graph: dgc.Graph, top_count: int = 100
) -> None:
    """Compare `best_links` with an exhaustive ranking of all non-edges."""
    predictor = dgc.fit_links(graph)
    is_non_edge = graph.to_scipy().toarray() == 0
    np.fill_diagonal(is_non_edge, False)
    pairs = np.argwhere(is_non_edge if graph.directed else np.triu(is_non_edge))
    threshold = np.sort(predictor.score_at(pairs).prediction)[-top_count]
    recalled_count = int(
        (predictor.best_links(top_count).prediction >= threshold * (1 - 1e-5)).sum()
    )
    targets.add_row(f"{name}: recalled top-{top_count} links", str(recalled_count))


def benchmark_public_graphs(targets: TargetTable, full: bool) -> None:
    planted = dgc.generate(20_000, 40, degree=30, mixing=0.3, degree_corrected=True, seed=1)
    benchmark_calibration(targets, "planted", planted.graph)
    for path in PUBLIC_GRAPHS + LARGE_PUBLIC_GRAPHS * full if DATA_DIRECTORY.is_dir() else []:
        graph, name = dgc.load(DATA_DIRECTORY / path), Path(path).name.split(".")[0]
        benchmark_calibration(targets, name, graph)
        if graph.n_vertices < (2000 if full else 1000):
            benchmark_recall(targets, name, graph)


def compile_kernels() -> None:
    graph = dgc.generate(20_000, 8).graph
    dgc.compress(graph)
    dgc.predict_links(graph, [(0, 1)])


def time_compression(store: str) -> dict[str, float]:
    with measure_time() as seconds:
        dgc.compress(store, memory="2GiB")
    return seconds


def time_prediction(store: str, n: int) -> dict[str, float]:
    pairs = np.random.default_rng(0).integers(n, size=(n, 2))
    with measure_time() as seconds:
        dgc.predict_links(store, pairs, memory="2GiB")
    return seconds


def benchmark_large_store(targets: TargetTable, full: bool) -> None:
    n, k = (1_000_000, 125) if full else (100_000, 40)
    run_job(compile_kernels)
    with tempfile.TemporaryDirectory() as directory:
        store = Path(directory, "graph.zarr")
        dgc.generate(n, k, degree=40, mixing=0.35, degree_corrected=True, output=store)
        compress_usage = run_job(time_compression, store)
        predict_usage = run_job(time_prediction, store, n)
    description = f"fit and score {n:,} pairs on {20 * n:,} edges"
    for clock in ("cpu", "wall"):
        targets.add_row(f"{description}, {clock}", f"{predict_usage.json_result[clock]:.1f} s")
        targets.check_at_most(
            f"  time relative to compress, {clock}",
            predict_usage.json_result[clock] / compress_usage.json_result[clock],
            5,
            "x",
        )
    targets.check_at_most("  peak memory", predict_usage.peak_bytes / MIB, 2048, "MiB")


if __name__ == "__main__":
    parts = {
        "families": benchmark_families,
        "real": benchmark_public_graphs,
        "scale": benchmark_large_store,
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--full", action="store_true")
    arguments, target_table = parser.parse_args(), TargetTable()
    for part in arguments.parts or parts:
        parts[part](target_table, arguments.full)
    sys.exit(target_table.print_report())
