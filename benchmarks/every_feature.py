"""Time every feature through every interface, on a small input and on one ten times as large.

A cell gives CPU seconds and peak MiB as "small > large (growth)", and ! marks a missed target.

python   a call after a warm-up call; memory is the increase during the call
command  a whole process with its imports; memory is its peak
cluster  like python, summed over the driver, the scheduler and two workers. A single-slab graph
         is processed on the driver, so each graph is split into at least two slabs

Requires Linux, where a process can reset its peak resident set size.
"""

import argparse
import gc
import re
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any

from every_feature_jobs import BLOCK_SIZE, DEGREE, FEATURES, clear_outputs, write_inputs
from harness import MIB, print_table, run_dgc, run_job, start_local_cluster

INTERFACES = ("python", "command", "cluster")
SCALE_FACTOR, MAX_TIME_GROWTH, MAX_MEMORY_GROWTH = 10, 15, 10
#: Lower bounds on the denominator of a growth ratio. Smaller values are timer and allocator noise.
MIN_SECONDS, MIN_MIB = 0.01, 8

#: CPU seconds and peak MiB, for the small input and for the large one.
type Measurements = list[tuple[float, float]]


def _read_memory_status(field: str) -> float:
    """Return a field of /proc/self/status in MiB."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _start_measurement() -> tuple[float, float]:
    from dgc.execution.process_memory import release_freed_memory

    gc.collect()
    release_freed_memory()
    Path("/proc/self/clear_refs").write_text("5")
    return time.process_time(), _read_memory_status("VmRSS")


def _stop_measurement() -> tuple[float, float]:
    return time.process_time(), _read_memory_status("VmHWM")


def _measure_call(call: Callable[[], object], client: Any) -> tuple[float, float]:
    start_samples = [
        *(client.run(_start_measurement).values() if client else ()),
        _start_measurement(),
    ]
    call()
    stop_samples = [
        *(client.run(_stop_measurement).values() if client else ()),
        _stop_measurement(),
    ]
    cpu_seconds, peak_mib = (
        sum(row[i] for row in stop_samples) - sum(row[i] for row in start_samples) for i in (0, 1)
    )
    return cpu_seconds, max(peak_mib, 0)


def time_calls(
    names: list[str], inputs: dict[str, int], use_cluster: bool
) -> dict[str, Measurements]:
    """Measure each feature on `inputs` ({directory: vertex count}), after one warm-up call."""
    from dgc.graph import graph

    results: dict[str, Measurements] = {name: [] for name in names}
    slab_entries, client = graph.SLAB_ENTRIES, None
    with ExitStack() as stack:
        if use_cluster:
            client = stack.enter_context(start_local_cluster(2))
        for name in names:
            for directory in [next(iter(inputs)), *inputs]:
                if use_cluster:
                    graph.SLAB_ENTRIES = min(slab_entries, inputs[directory] * DEGREE * 3 // 4)
                clear_outputs(Path(directory))
                with chdir(directory):
                    results[name].append(_measure_call(FEATURES[name].call, client))
    return {name: measurements[1:] for name, measurements in results.items()}


def time_command(name: str, directory: str, **options: Any) -> tuple[float, float]:
    clear_outputs(Path(directory))
    with chdir(directory):
        usage = run_dgc(*FEATURES[name].command.split(), **options)
    return usage.cpu_seconds, usage.peak_bytes / MIB


def time_first_run(name: str, directory: str) -> float:
    with tempfile.TemporaryDirectory() as cache_directory:
        return time_command(name, directory, env={"NUMBA_CACHE_DIR": cache_directory})[0]


def format_cells(measurements: Measurements) -> list[str]:
    (small_seconds, small_mib), (large_seconds, large_mib) = measurements
    time_growth, memory_growth = (
        large_seconds / max(small_seconds, MIN_SECONDS),
        large_mib / max(small_mib, MIN_MIB),
    )
    time_flag = "!" * (time_growth > MAX_TIME_GROWTH)
    memory_flag = "!" * (memory_growth > MAX_MEMORY_GROWTH)
    return [
        f"{small_seconds:.2f} > {large_seconds:.2f} ({time_growth:.1f}x{time_flag})",
        f"{small_mib:.0f} > {large_mib:.0f} ({memory_growth:.1f}x{memory_flag})",
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--features", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--vertices", type=int, default=5000, help="the smaller vertex count")
    parser.add_argument("--blocks", type=int, help=f"default: one per {BLOCK_SIZE} vertices")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--first-run", action="store_true", help="also time each command with an empty kernel cache"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    names, sizes = options.features, (options.vertices, SCALE_FACTOR * options.vertices)
    header, rows = ["feature"], [[name] for name in names]
    with tempfile.TemporaryDirectory() as root:
        inputs = {str(Path(root, str(n))): n for n in sizes}
        for directory, n in inputs.items():
            write_inputs(Path(directory), n, options.seed, options.blocks)
        for interface in options.interfaces:
            print(f"timing: {interface}", file=sys.stderr)
            if interface == "command":
                results = {
                    name: [time_command(name, directory) for directory in inputs] for name in names
                }
            else:
                results = run_job(time_calls, names, inputs, interface == "cluster").json_result
            header += [f"{interface}, s", "MiB"]
            for row in rows:
                row += format_cells(results[row[0]])
        if options.first_run:
            header.append("first run, s")
            for row in rows:
                row.append(f"{time_first_run(row[0], next(iter(inputs))):.1f}")
    block_description = f"{options.blocks} blocks" if options.blocks else f"blocks of {BLOCK_SIZE}"
    print(
        f"{sizes[0]:,} > {sizes[1]:,} vertices of degree {DEGREE}, in {block_description}. "
        f"! is growth beyond {MAX_TIME_GROWTH}x in CPU time or {MAX_MEMORY_GROWTH}x in memory.\n"
    )
    print_table(header, rows)
    return int(any("!" in cell for row in rows for cell in row))


if __name__ == "__main__":
    sys.exit(main())
