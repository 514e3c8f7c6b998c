"""Time flat and nested fits against Leiden, their growth with size, and each proposal's gain.

    python benchmarks/multilevel.py real --data DIR
    python benchmarks/multilevel.py growth
    python benchmarks/multilevel.py ablation --data DIR --graphs enron astroph

Each fit runs in a fresh process on one core, after a warm-up that loads the kernels. Graphs are
made simple and undirected. Times are CPU seconds of the call, and peaks are those of the process.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

import numpy as np
from harness import MIB, TargetTable, measure_time, print_table, run_job
from peer_graphs import PUBLIC_GRAPHS, prepare_graph
from peer_jobs import time_method
from scipy import sparse

import dgc
from dgc.search.multilevel import flat_search, level_updates, nested_search
from dgc.search.multilevel.nested_search import STAGES

LARGE_GRAPHS = ["berkeley", "dblp-2010", "dblp", "arxiv", "cnr"]


def make_stage_patch(index: int) -> Any:
    """Return a patch under which the stage at `index` of the nested search runs no round."""
    stages = {
        effort: tuple(
            stage._replace(max_rounds=0) if i == index else stage for i, stage in enumerate(values)
        )
        for effort, values in STAGES.items()
    }
    return patch.dict(STAGES, stages)


#: For each proposal: whether it is part of the nested search, and the patch that disables it.
ABLATIONS: dict[str, tuple[bool, Any]] = {
    "flat: degree splits": (
        False,
        patch.object(flat_search, "_split_by_degree", lambda _, p, *__: p),
    ),
    "flat: group moves": (False, patch.object(flat_search, "_move_groups", lambda _, p, *__: p)),
    "nested: group moves": (True, patch.object(nested_search.NestedSearch, "_move_groups")),
    "nested: inserted levels": (True, patch.object(level_updates, "_MAX_LEVEL_RATIO", np.inf)),
    "nested: deleted levels": (True, patch.object(level_updates, "_MIN_LEVEL_RATIO", 0)),
    "nested: forced merges": (True, make_stage_patch(1)),
    "nested: splits": (True, make_stage_patch(2)),
    "nested: final annealing": (True, make_stage_patch(3)),
}


def time_fit(directory: str, nested: bool, ablation: str | None = None) -> dict[str, Any]:
    """Return the seconds, the description length and the block counts of one default fit."""
    import dask.threaded  # noqa: F401  Otherwise a multi-slab graph imports it while timed.

    dgc.compress(dgc.generate(300, 30, degree=10).graph, nested=True, effort="low")
    matrix = sparse.load_npz(Path(directory, "matrix.npz"))
    if ablation:
        ABLATIONS[ablation][1].start()
    with measure_time() as seconds:
        summary = dgc.compress(matrix, nested=nested)
    return seconds | {
        "nats": summary.fit.description_length,
        "k": [level.k for level in summary.levels],
    }


def run_fit(directory: Path, nested: bool, ablation: str | None = None) -> dict[str, Any]:
    usage = run_job(time_fit, directory, nested, ablation, threads=1)
    return usage.json_result | {"mib": usage.peak_bytes / MIB}


def run_real_graphs(options: argparse.Namespace, directory: Path, targets: TargetTable) -> None:
    rows, speedups = [], []
    for name in options.graphs:
        graph = prepare_graph(name, 0, options.data, directory)
        leiden_seconds = run_job(
            time_method, "leiden", [graph.job_arguments], 0, threads=1
        ).json_result["cpu"]
        flat_fit, nested_fit = run_fit(directory, False), run_fit(directory, True)
        row = [name, f"{graph.matrix.nnz // 2:,}", f"{leiden_seconds:.2f}"]
        for fit in flat_fit, nested_fit:
            row += [f"{fit['cpu']:.2f}", f"{fit['nats']:,.0f}", fit["k"], f"{fit['mib']:.0f}"]
        rows.append(row)
        if graph.matrix.nnz > 800_000:
            speedups.append(leiden_seconds / flat_fit["cpu"])
            targets.check_at_least(f"{name}: flat speed over Leiden's", speedups[-1], 0.5, "x")
            targets.check_at_most(
                f"{name}: nested time over Leiden's", nested_fit["cpu"] / leiden_seconds, 5, "x"
            )
    columns = ["s", "nats", "k", "MiB"]
    print_table(
        ["graph", "edges", "Leiden, s", "flat, s", *columns[1:], "nested, s", *columns[1:]], rows
    )
    if speedups:
        targets.check_at_least(
            "flat speed over Leiden's, geometric mean", geometric_mean(speedups), 1, "x"
        )


def generate_shape(shape: str, edge_count: int) -> sparse.csr_array:
    """Return a simple undirected graph with about `edge_count` edges."""
    if shape == "hierarchy":
        n = edge_count // 10
        block_counts = [n // 80, n // 1000, n // 12_000]
        return dgc.generate(
            n, block_counts, degree=20, mixing=0.4, degree_corrected=True
        ).graph.to_scipy()
    if shape == "grid":
        path = sparse.eye_array(int((edge_count / 2) ** 0.5), k=1)
        matrix = sparse.kronsum(path, path)
    else:
        # R-MAT with the quadrant probabilities and the edge factor of the Graph500 benchmark.
        rng, endpoints = np.random.default_rng(0), np.zeros((2, edge_count), np.int32)
        for _ in range(round(np.log2(edge_count / 16))):
            endpoints = 2 * endpoints + np.divmod(
                rng.choice(4, edge_count, p=[0.57, 0.19, 0.19, 0.05]), 2
            )
        ids, endpoints = np.unique(endpoints, return_inverse=True)
        matrix = sparse.coo_array(
            (endpoints[0] != endpoints[1], tuple(endpoints)), shape=(len(ids), len(ids))
        )
    return sparse.csr_array((matrix + matrix.T) != 0).astype(np.int8)


def run_growth(options: argparse.Namespace, directory: Path, targets: TargetTable) -> None:
    for shape in options.shapes:
        microseconds: dict[str, list[float]] = {"flat": [], "nested": []}
        for edge_count in options.edges, 10 * options.edges:
            matrix = generate_shape(shape, edge_count)
            sparse.save_npz(directory / "matrix.npz", matrix, compressed=False)
            for model, times in microseconds.items():
                fit = run_fit(directory, model == "nested")
                times.append(2e6 * fit["cpu"] / matrix.nnz)
                description = f"{shape}, {matrix.nnz // 2:,} edges, {model}"
                targets.add_row(
                    description, f"{fit['cpu']:.1f} s, {fit['mib']:.0f} MiB, k {fit['k']}"
                )
        for model, (small_time, large_time) in microseconds.items():
            targets.check_at_most(
                f"{shape}, {model}: growth of time per edge", large_time / small_time, 1.5, "x"
            )


def run_ablation(options: argparse.Namespace, directory: Path, targets: TargetTable) -> None:
    for name in options.graphs:
        prepare_graph(name, 0, options.data, directory)
        baselines = {}
        for ablation, (nested, _) in ABLATIONS.items():
            if ablation.startswith(tuple(options.proposals)):
                baseline = baselines[nested] = baselines.get(nested) or run_fit(directory, nested)
                fit = run_fit(directory, nested, ablation)
                changes = (
                    f"{field} {fit[field] / baseline[field] - 1:+.2%}" for field in ("nats", "cpu")
                )
                targets.add_row(f"{name} without {ablation}", ", ".join(changes))


def main() -> int:
    suites = {"real": run_real_graphs, "growth": run_growth, "ablation": run_ablation}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suite", choices=suites)
    parser.add_argument("--data", type=Path, help="the directory of public graphs")
    parser.add_argument("--graphs", nargs="+", choices=PUBLIC_GRAPHS, default=LARGE_GRAPHS)
    parser.add_argument("--shapes", nargs="+", default=["hierarchy", "rmat", "grid"])
    parser.add_argument("--proposals", nargs="+", default=["flat", "nested"], help="name prefixes")
    parser.add_argument(
        "--edges", type=int, default=1_000_000, help="the smaller edge count of the growth suite"
    )
    options, targets = parser.parse_args(), TargetTable()
    if options.suite != "growth" and not options.data:
        parser.error(f"{options.suite} requires --data")
    with tempfile.TemporaryDirectory() as directory:
        suites[options.suite](options, Path(directory), targets)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
