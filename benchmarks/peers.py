"""Time dgc and its peers on the same graphs and cores, and check the targets.

    python benchmarks/peers.py
    python benchmarks/peers.py --graphs all --data DIR --graph-tool ENV/bin/python
    python benchmarks/peers.py --graphs planted:20000,30,16,0.5 --peers all --seeds 1 2 3

Each method runs in a fresh process, first on a tiny graph so that imports and loading kernels
are not timed. Times are those of the method's call. They exclude building a peer's native
graph object, but include dgc's reading of a SciPy matrix. Peak memory is the process's peak
resident set size. The `command-` cases time whole processes, from text files to a label file.
Every graph is made simple and undirected, and all labels are scored by the same code.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from harness import MIB, ResourceUsage, print_table, run_dgc, run_job
from peer_graphs import (
    MANY_BLOCK_GRAPHS,
    PLANTED_GRAPHS,
    PUBLIC_GRAPHS,
    SHAPE_GRAPHS,
    PreparedGraph,
    parse_planted_model,
    prepare_graph,
)
from peer_jobs import METHODS, is_installed, run_pandas_leiden, time_method
from peer_targets import RunResult, evaluate_targets
from sklearn.metrics import normalized_mutual_info_score

import dgc

COMMAND_CASES = ["command-1k", "command-challenge"]
GRAPH_GROUPS = {
    "quick": ["planted-1k", "planted-100k", "planted-1m", *COMMAND_CASES],
    "public": list(PUBLIC_GRAPHS),
    "shapes": SHAPE_GRAPHS,
    "crowded": MANY_BLOCK_GRAPHS,
    "all": [*PLANTED_GRAPHS, *PUBLIC_GRAPHS, *COMMAND_CASES],
}
#: The default value of --peers for each kind of graph.
PLANTED_PEERS = ["leiden", "plm"]
PUBLIC_PEERS = [*PLANTED_PEERS, "graph-tool", "dgc-least-squares", "k-means", "k-means-svd"]
CHALLENGE_DIRECTORY = "graphchallenge/2017/50000_parts"
WARM_UP_GRAPH = "planted:300,4,20,0.8"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    names = ", ".join(
        [*GRAPH_GROUPS, *GRAPH_GROUPS["all"], "planted:VERTICES,BLOCKS,DEGREE,WITHIN_FRACTION"]
    )
    add_argument("--graphs", nargs="+", default=["quick"], metavar="NAME", help=names)
    add_argument(
        "--peers", nargs="*", choices=[*METHODS, "all"], help="default: those with a target"
    )
    add_argument(
        "--seeds", nargs="+", type=int, default=[0], help="targets use the median over these"
    )
    add_argument("--threads", type=int, default=0, help="cores for every method; default: all")
    add_argument(
        "--cpu-limit", type=int, default=900, help="CPU seconds after which a run is terminated"
    )
    add_argument("--data", type=Path, help="the directory of public graphs")
    add_argument(
        "--graph-tool",
        default=os.getenv("GRAPH_TOOL_PYTHON", sys.executable),
        metavar="PYTHON",
        help="an interpreter that has graph-tool; default: $GRAPH_TOOL_PYTHON",
    )
    add_argument("--json", type=Path, metavar="FILE", help="also write every run to this file")
    options = parser.parse_args()
    options.graphs = [name for group in options.graphs for name in GRAPH_GROUPS.get(group, [group])]
    if unknown_graphs := [
        name
        for name in options.graphs
        if name not in GRAPH_GROUPS["all"] and not parse_planted_model(name)
    ]:
        parser.error(f"unknown graph {unknown_graphs[0]!r} in --graphs")
    return options


class BenchmarkRunner:
    def __init__(self, options: argparse.Namespace, scratch_directory: Path) -> None:
        self.options = options
        self.scratch_directory = scratch_directory
        self.limits = {"threads": options.threads, "cpu_limit": options.cpu_limit}
        self.warm_up_graph = prepare_graph(
            WARM_UP_GRAPH, 0, options.data, scratch_directory / "warm-up"
        )
        self.availability: dict[str, bool] = {}

    def run_graph(self, name: str, seed: int) -> Iterator[RunResult]:
        required_path = (
            PUBLIC_GRAPHS[name][0]
            if name in PUBLIC_GRAPHS
            else CHALLENGE_DIRECTORY * (name == "command-challenge")
        )
        if required_path and not (
            self.options.data and (self.options.data / required_path).exists()
        ):
            log_message(
                f"skipped {name}: --data must name a directory that contains {required_path}"
            )
        elif name in COMMAND_CASES:
            yield from self._run_commands(name, seed)
        else:
            graph = prepare_graph(name, seed, self.options.data, self.scratch_directory / "graph")
            for method in self._select_methods(
                PUBLIC_PEERS if name in PUBLIC_GRAPHS else PLANTED_PEERS
            ):
                yield from self._run_method(name, graph, method, seed)

    def _get_interpreter(self, method: str) -> str:
        return self.options.graph_tool if method.startswith("graph-tool") else sys.executable

    def _select_methods(self, default_peers: list[str]) -> list[str]:
        peers = default_peers if self.options.peers is None else self.options.peers
        methods = list(dict.fromkeys(["dgc", *(METHODS if "all" in peers else peers)]))
        for method in methods:
            if method not in self.availability:
                python = self._get_interpreter(method)
                self.availability[method] = run_job(is_installed, method, python=python).json_result
                if not self.availability[method]:
                    log_message(f"skipped {method}: {python} has no {METHODS[method][0]}")
        return [method for method in methods if self.availability[method]]

    def _run_method(
        self, name: str, graph: PreparedGraph, method: str, seed: int
    ) -> Iterator[RunResult]:
        log_message(f"{name}, seed {seed}: {method}")
        call = time_method, method, [self.warm_up_graph.job_arguments, graph.job_arguments], seed
        cache_mtimes = _get_kernel_cache_mtimes()
        usage = run_job(*call, python=self._get_interpreter(method), **self.limits)
        if method.startswith("dgc") and _get_kernel_cache_mtimes() != cache_mtimes:
            log_message("  kernels were compiled; running again")
            usage = run_job(*call, **self.limits)
        if usage.exceeded_cpu_limit:
            log_message(f"  terminated after {usage.cpu_seconds:.0f} CPU s")
            return
        labels = np.load(graph.directory / "labels.npy")
        k = len(np.unique(labels))
        metrics, has_edges = {}, np.diff(graph.matrix.indptr) > 0
        if graph.true_labels is not None:
            metrics["nmi"] = normalized_mutual_info_score(graph.true_labels, labels)
            metrics["linked_nmi"] = normalized_mutual_info_score(
                graph.true_labels[has_edges], labels[has_edges]
            )
        try:
            fit = dgc.summarize(graph.matrix, labels).fit
            metrics |= {"nats": fit.description_length, "explained": fit.explained}
        except dgc.DgcError as error:
            log_message(f"  not scored: {error}")
        yield RunResult(
            name, method, seed, **usage.json_result, peak=usage.peak_bytes, k=k, **metrics
        )

    def _run_commands(self, name: str, seed: int) -> Iterator[RunResult]:
        log_message(f"{name}, seed {seed}")
        if name == "command-1k":
            graph = prepare_graph(
                "planted-1k", seed, self.options.data, self.scratch_directory / "graph"
            )
            files = [self.scratch_directory / "edges.tsv"]
            true_labels = pd.Series(graph.true_labels)
            np.savetxt(files[0], np.load(graph.directory / "edges.npy"), "%d", "\t")
        else:
            files = sorted((self.options.data / CHALLENGE_DIRECTORY).glob("*edgeSample_[0-9]*.tsv"))
            (truth_file,) = (self.options.data / CHALLENGE_DIRECTORY).glob("*truePartition.tsv")
            true_labels = pd.read_csv(truth_file, sep="\t", header=None, index_col=0)[1]
        labels_path = self.scratch_directory / "labels.csv"

        def score_run(method: str, usage: ResourceUsage) -> RunResult:
            blocks = pd.read_csv(labels_path, index_col="id")["block"]
            labels_path.unlink()
            score = normalized_mutual_info_score(true_labels[blocks.index], blocks)
            return RunResult(
                name,
                method,
                seed,
                usage.cpu_seconds,
                usage.wall_seconds,
                usage.peak_bytes,
                blocks.nunique(),
                score,
            )

        # The first run of each command warms the kernel cache and the page cache.
        command = "compress", *files, "--labels", labels_path, "--seed", seed
        yield [score_run("dgc command", run_dgc(*command, **self.limits)) for _ in range(2)][-1]
        if "leiden" in self._select_methods(["leiden"]):
            job = run_pandas_leiden, files, labels_path
            yield [score_run("pandas + leiden", run_job(*job, **self.limits)) for _ in range(2)][-1]


def _get_kernel_cache_mtimes() -> dict[Path, float]:
    directory = Path(os.getenv("NUMBA_CACHE_DIR") or Path(dgc.__file__).parent)
    return {file: file.stat().st_mtime for file in directory.rglob("*.nbc")}


def log_message(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_runs(runs: list[RunResult]) -> None:
    def format_cell(value: float | None, format_spec: str) -> str:
        return "" if value is None else format(value, format_spec)

    print_table(
        ["graph", "method", "seed", "CPU s", "wall s", "peak MiB", "k", "NMI", "nats", "explained"],
        [
            (
                *(run.graph, run.method, run.seed, f"{run.cpu:.3f}", f"{run.wall:.3f}"),
                *(f"{run.peak / MIB:,.0f}", run.k, format_cell(run.nmi, ".4f")),
                *(format_cell(run.nats, ",.0f"), format_cell(run.explained, ".2%")),
            )
            for run in runs
        ],
    )


def main() -> int:
    options = parse_arguments()
    runs: list[RunResult] = []
    with tempfile.TemporaryDirectory() as scratch_directory:
        runner = BenchmarkRunner(options, Path(scratch_directory))
        for name in options.graphs:
            for seed in options.seeds:
                runs += runner.run_graph(name, seed)
                if options.json:
                    options.json.write_text(json.dumps(list(map(asdict, runs)), indent=1))
    print_runs(runs)
    return evaluate_targets(runs).print_report()


if __name__ == "__main__":
    sys.exit(main())
