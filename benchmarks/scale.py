"""Benchmark graphs larger than memory: memory limits, scaling with size, and parallel speedup.

    python benchmarks/scale.py                       # 20M edges
    python benchmarks/scale.py text store parquet    # the large jobs; up to 35 GB of disk
    python benchmarks/scale.py traffic               # the network traffic of a cluster

Peak memory is the peak resident set size. The speedups are of wall time, so they require an
idle machine with two cores.
"""

import argparse
import re
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch
from zlib import crc32

from harness import MIB, TargetTable, measure_time, run_dgc, run_job, start_local_cluster
from scale_inputs import BLOCK_COUNT, compute_summary_nmi, write_shuffled_edges

MILLION = 1_000_000
WORKER_MIB = 768
ROUND_COUNT = 5


def ingest_with_dgc(directory):
    import dgc

    dgc.ingest(_write_warm_up_edges(directory), f"{directory}/warm-up.zarr", force=True)
    with measure_time() as seconds:
        graph = dgc.ingest(f"{directory}/edges", f"{directory}/graph.zarr", force=True)
    return seconds | {"entries": graph.n_entries}


def ingest_with_pandas(directory):
    import numpy as np
    import pandas as pd
    import scipy.sparse as sp

    with measure_time() as seconds:
        files = Path(directory, "edges").iterdir()
        table = pd.concat(
            pd.read_csv(file, sep="\t", header=None, dtype=np.int32) for file in files
        )
        rows, ids = pd.factorize(table.to_numpy().ravel("F"), sort=True)
        u, v = rows.astype(np.int32).reshape(2, -1)
        entries = (np.ones(len(rows), bool), (np.r_[u, v], np.r_[v, u]))
        matrix = sp.coo_array(entries, shape=(len(ids), len(ids))).tocsr()
    return seconds | {"entries": matrix.nnz}


def time_compression(store, thread_count, worker_count, limit_mib):
    """Time the second of two compressions, when every process has loaded its kernels."""
    import dask
    import psutil

    import dgc

    with dask.config.set(num_workers=thread_count), ExitStack() as stack:
        if worker_count:
            stack.enter_context(start_local_cluster(worker_count))
        dgc.compress(dgc.generate(80_000, BLOCK_COUNT, degree=100).graph)
        with measure_time() as seconds:
            labels = dgc.compress(store, memory=f"{limit_mib}MiB" if worker_count else None).labels
        peak_bytes = max(
            (_get_peak_bytes(child) for child in psutil.Process().children()), default=0
        )
    return seconds | {"labels": crc32(labels.tobytes()), "worker_peak": peak_bytes}


def _get_peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status")
    match = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(match[1]) * 1024 if match else process.memory_info().rss


def measure_pass_traffic(store):
    """Return, for each pass, the bytes per vertex sent to each worker and received from all."""
    import pickle

    import dgc
    from dgc.execution.pass_runner import PassRunner

    graph, sizes, sent_arrays = dgc.load(store), [], []
    original_run, original_run_items = PassRunner._run_on_slabs, PassRunner.run_on_slab_items

    def run_and_record(runner, task, state, slab_indices, broadcast, *args, **kwargs):
        new_arrays = [
            array
            for array in broadcast
            if not any(array is sent_array for sent_array in sent_arrays[-8:])
        ]
        sent_arrays.extend(broadcast)
        return record_sizes(
            (state, new_arrays),
            original_run(runner, task, state, slab_indices, broadcast, *args, **kwargs),
        )

    def record_sizes(state, result):
        sizes.append([len(pickle.dumps(message)) / graph.n_vertices for message in (state, result)])
        return result

    def run_items_and_record(runner, task, items, *state):
        return record_sizes(state, original_run_items(runner, task, items, *state))

    with patch.multiple(
        PassRunner, _run_on_slabs=run_and_record, run_on_slab_items=run_items_and_record
    ):
        dgc.compress(graph)
    return sizes


def _write_warm_up_edges(directory):
    path = Path(directory, "warm-up.txt")
    path.write_text("".join(f"{i}\t{i + 1}\n" for i in range(100_000)))
    return path


def run_with_limit(targets, description, limit_mib, *command):
    """Run a command with a memory limit of `limit_mib`, and record its peak memory and time."""
    usage = run_dgc(*command, "--memory", f"{limit_mib}MiB", "--json", "--force")
    targets.check_at_most(f"{description}: peak", usage.peak_bytes / MIB, limit_mib, "MiB")
    targets.add_row(
        f"{description}: time", f"{usage.cpu_seconds:.1f} s CPU, {usage.wall_seconds:.1f} s wall"
    )
    print(
        f"{description}: {usage.peak_bytes / MIB:.0f} MiB, {usage.cpu_seconds:.1f} s CPU",
        file=sys.stderr,
        flush=True,
    )
    return usage


def compress_with_limit(targets, description, limit_mib, directory, truth_file="truth.npy"):
    store, summary = directory / "graph.zarr", directory / "summary.zarr"
    usage = run_with_limit(
        targets, f"{description}, compress", limit_mib, "compress", store, "-o", summary
    )
    targets.check_at_least(
        f"{description}: NMI",
        run_job(compute_summary_nmi, directory / truth_file, summary).json_result,
        0.99,
    )
    store_bytes = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
    edge_count, k = usage.json_result["n_edges"], usage.json_result["k"]
    targets.add_row(
        f"{description}: result",
        f"{edge_count:,} edges, {store_bytes / edge_count:.1f} B each stored; k = {k}",
    )
    return usage


def benchmark_files(targets, directory, description, size, file_format, limit_mib):
    """Return the CPU and wall seconds per edge, of ingesting and of compressing.

    `size` is the (vertex count, edge count) of the graph to generate.
    """
    edge_count = run_job(write_shuffled_edges, directory, *size, file_format).json_result
    command = ("ingest", directory / "edges", "-o", directory / "graph.zarr")
    ingest_usage = run_with_limit(targets, f"{description}, ingest", limit_mib, *command)
    usages = ingest_usage, compress_with_limit(targets, description, limit_mib, directory)
    return [
        {"CPU": usage.cpu_seconds / edge_count, "wall": usage.wall_seconds / edge_count}
        for usage in usages
    ]


def _run_interleaved_jobs(calls):
    """Run the jobs round-robin ROUND_COUNT times. Return each job's run of median wall time."""
    rounds = [[run_job(*call).json_result for call in calls] for _ in range(ROUND_COUNT)]
    sorted_runs = (sorted(runs, key=lambda run: run["wall"]) for runs in zip(*rounds, strict=True))
    return [runs[ROUND_COUNT // 2] for runs in sorted_runs]


def benchmark_quick(targets, make_scratch_directory):
    with make_scratch_directory() as directory:
        benchmark_files(targets, directory, "20M edges", (400_000, 20 * MILLION), "text", 560)
        dgc_run, pandas_run = _run_interleaved_jobs(
            [(ingest_with_dgc, directory), (ingest_with_pandas, directory)]
        )
        assert dgc_run["entries"] == pandas_run["entries"]
        for clock in ("wall", "cpu"):
            targets.check_at_least(
                f"ingest over pandas + SciPy, {clock}", pandas_run[clock] / dgc_run[clock], 2, "x"
            )
        benchmark_parallelism(targets, directory, "20M edges", WORKER_MIB)


def benchmark_parallelism(targets, directory, description, limit_mib):
    configurations = [(1, 0), (2, 0), (1, 1), (1, 2)]
    calls = [
        (time_compression, directory / "graph.zarr", *configuration, limit_mib)
        for configuration in configurations
    ]
    runs = _run_interleaved_jobs(calls)
    wall_times = [run["wall"] for run in runs]
    targets.check_at_least(
        f"{description}: two threads over one", wall_times[0] / wall_times[1], 1.7, "x"
    )
    targets.check_at_least(
        f"{description}: two workers over one", wall_times[2] / wall_times[3], 1.5, "x"
    )
    targets.check_at_most(
        f"{description}: a single worker's peak", runs[2]["worker_peak"] / MIB, limit_mib, "MiB"
    )
    formatted_times = ", ".join(f"{wall_seconds:.2f}" for wall_seconds in wall_times)
    targets.add_row(f"{description}: wall s on 1 and 2 threads, 1 and 2 workers", formatted_times)
    checksums = {_compute_label_checksum(directory), *(run["labels"] for run in runs)}
    targets.check_at_most(f"{description}: distinct labelings", len(checksums), 1)


def benchmark_traffic(targets, make_scratch_directory):
    with make_scratch_directory() as directory:
        model = ("-n", MILLION, "-k", BLOCK_COUNT, "--degree", 100)
        run_dgc("generate", *model, "-o", directory / "g.zarr")
        sizes = run_job(measure_pass_traffic, directory / "g.zarr").json_result
    targets.add_row("passes", str(len(sizes)))
    for description, column in zip(("state", "results"), zip(*sizes, strict=True), strict=True):
        targets.add_row(
            f"{description}, bytes per vertex",
            f"{max(column):.0f} in a pass, {sum(column):.0f} in all",
        )


def benchmark_text(targets, make_scratch_directory):
    costs = []
    for million_edges in (25, 250):
        with make_scratch_directory() as directory:
            size = (million_edges * MILLION // 50, million_edges * MILLION)
            costs.append(
                benchmark_files(targets, directory, f"{million_edges}M edges", size, "text", 1024)
            )
            if million_edges == 250:
                benchmark_parallelism(targets, directory, "250M edges", 4096)
    for step, small_cost, large_cost in zip(("ingest", "compress"), *costs, strict=True):
        for clock in small_cost:
            description = f"{step}: {clock} time per edge, 250M over 25M"
            targets.check_at_most(description, large_cost[clock] / small_cost[clock], 1.5, "x")


def benchmark_store(targets, make_scratch_directory):
    with make_scratch_directory() as directory:
        model = ("-n", 20 * MILLION, "-k", BLOCK_COUNT, "--degree", 110)
        outputs = ("-o", directory / "graph.zarr", "--labels", directory / "truth.parquet")
        run_with_limit(targets, "1.1B edges, generate", 4096, "generate", *model, *outputs)
        compress_with_limit(targets, "1.1B edges", 4096, directory, "truth.parquet")


def benchmark_parquet(targets, make_scratch_directory):
    with make_scratch_directory() as directory:
        benchmark_files(
            targets, directory, "20M string ids", (20 * MILLION, 200 * MILLION), "parquet", 4096
        )


def _compute_label_checksum(directory):
    import dgc

    return crc32(dgc.load_summary(directory / "summary.zarr").labels.tobytes())


def main():
    jobs = {
        "quick": benchmark_quick,
        "traffic": benchmark_traffic,
        "text": benchmark_text,
        "store": benchmark_store,
        "parquet": benchmark_parquet,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--scratch", help="the directory for temporary graphs")
    arguments, targets = parser.parse_args(), TargetTable()
    if unknown_jobs := set(arguments.jobs) - set(jobs):
        parser.error(f"unknown job {unknown_jobs.pop()!r}; choose from {', '.join(jobs)}")

    @contextmanager
    def make_scratch_directory():
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as directory:
            yield Path(directory)

    # Compile the kernels first, so that no measurement includes compilation.
    with make_scratch_directory() as directory:
        benchmark_files(TargetTable(), directory, "warming up", (20_000, 2 * MILLION), "text", 1024)
    for name in arguments.jobs or ["quick"]:
        jobs[name](targets, make_scratch_directory)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
