"""Count the passes of a compression, and compare their time with a memory-bound baseline.

    python benchmarks/passes.py
    python benchmarks/passes.py --graph planted:300000,300,16,0.5 --efforts FILE...

The baseline of a pass is a minimal loop that streams the same column indices and fetches the same
bytes per entry: a 2-byte label, or a 16-byte embedding row. One thread is used.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import dask
import numpy as np
from harness import measure_time, print_table
from peer_graphs import parse_planted_model

import dgc
from dgc.execution.pass_runner import PassRunner
from dgc.graph.kernels.prefetching import PREFETCH_DISTANCE
from dgc.jit.decorators import jit_kernel
from dgc.jit.simd import prefetch_element

#: For each task function: the name of the pass, and the bytes that it fetches per entry.
PASSES = {
    "multiply_slab": ("embedding", 16),
    "_sweep_slab": ("move", 2),
    "_compute_slab_statistics": ("block sums", 2),
}


@jit_kernel
def gather_table_rows(indices, table, row_bytes):
    total = 0
    for p in range(len(indices) - PREFETCH_DISTANCE):
        prefetch_element(table, indices[np.uint64(p + PREFETCH_DISTANCE)] * row_bytes)
        total += table[np.uint64(indices[np.uint64(p)] * row_bytes)]
    return total


def measure_baseline(graph, row_bytes):
    indices = graph.channels.out_matrix.read_rows(0, graph.n_vertices).indices
    table, times = np.ones(graph.n_vertices * row_bytes, np.int8), []
    for _ in range(4):
        with measure_time() as seconds:
            gather_table_rows(indices, table, row_bytes)
        times.append(seconds["cpu"])
    return min(times)


def time_passes(graph):
    """Return the CPU seconds of each pass of one compression, by task name, and the total."""
    times_by_task, original_run = defaultdict(list), PassRunner._run_on_slabs

    def run_with_timing(runner, task, *state, **options):
        start_time = time.process_time()
        result = original_run(runner, task, *state, **options)
        times_by_task[task.__name__].append(time.process_time() - start_time)
        return result

    with patch.object(PassRunner, "_run_on_slabs", run_with_timing), measure_time() as seconds:
        dgc.compress(graph)
    return times_by_task, seconds["cpu"]


def report_passes(name):
    graph = dgc.load(parse_planted_model(name).generate_graph(0)[0].to_scipy())
    times_by_task, total_seconds = time_passes(graph)
    rows, ns_scale = [], 1e9 / graph.n_entries
    for task, (title, row_bytes) in PASSES.items():
        seconds, baseline_seconds = times_by_task.pop(task), measure_baseline(graph, row_bytes)
        mean_seconds = np.mean(seconds)
        cells = (
            f"{sum(seconds):.2f}",
            f"{mean_seconds * ns_scale:.2f}",
            f"{baseline_seconds * ns_scale:.2f}",
        )
        rows.append([title, len(seconds), *cells, f"{mean_seconds / baseline_seconds:.1f}x"])
        total_seconds -= sum(seconds)
    rows.append(
        [
            "other passes and the driver",
            sum(map(len, times_by_task.values())),
            f"{total_seconds:.2f}",
        ]
    )
    print(graph)
    header = ["pass", "count", "CPU s", "ns per entry", "baseline", "ratio to baseline"]
    print_table(header, [row + [""] * (len(header) - len(row)) for row in rows])


def report_efforts(paths):
    rows = []
    for path in paths:
        graph, cells = dgc.load(path), []
        for effort in ("low", "normal", "high"):
            with measure_time() as seconds:
                summary = dgc.compress(graph, effort=effort)
            cells.append(f"{summary.fit.description_length:,.0f} in {seconds['cpu']:.2f} s")
        rows.append([path.name, *cells])
    print_table(["nats and CPU time", "low", "normal", "high"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--graph", default="planted-20m", help="a planted graph of peers.py")
    parser.add_argument("--efforts", nargs="+", type=Path, help="graphs to time at each effort")
    arguments = parser.parse_args()
    with dask.config.set(num_workers=1):
        dgc.compress(dgc.generate(300, 3).graph)
        report_passes(arguments.graph)
        if arguments.efforts:
            report_efforts(arguments.efforts)
