"""Run every command on worst-case inputs, with the memory budget that its refusal names.

Each case starts with a budget that is too small, and retries with the size in the error message.
The targets are one refusal, which precedes the computation, and a peak resident size within that
budget. `--tight` also raises the budget only to what each refused step needs, which is the
strictest test of the steps' own estimates. The peak is measured from outside the process.

    python benchmarks/budgets.py --small
    python benchmarks/budgets.py --only cluster --tight
"""

import argparse
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from harness import MIB, ResourceUsage, TargetTable, run_dgc, run_job

import dgc
from dgc.cli import cli
from dgc.storage.byte_sizes import parse_size

#: Below the size of the libraries, so that every command refuses.
INITIAL_BUDGET = "100MiB"
#: A refusal precedes the work if it takes at most this many CPU seconds, or this fraction of a run.
STARTUP_SECONDS, MAX_REFUSAL_FRACTION = 5, 0.25
MAX_ATTEMPTS = 8
FEATURE_COUNT = 384
HIERARCHY_COMMAND = "generate -k 1200,100,10 --degree 20 --degree-corrected -o hierarchy.zarr"

#: The commands run in the directory of `write_inputs`, and write to `out`.
CASES = [
    "info star.txt",
    "ingest star.txt -o out/star.zarr",
    "compress star.txt --labels out/labels.csv",
    "compress grid.zarr -o out/summary.zarr",
    "compress hierarchy.zarr",
    "compress hierarchy.zarr --nested -o out/summary.zarr",
    "compress star.txt --nested",
    "cluster star.zarr --labels out/labels.csv",
    "cluster grid.zarr",
    "cluster wide.parquet --points --neighbors 15",
    "regularity star.zarr",
    "regularity grid.zarr",
    "predict star.zarr --pairs pairs.csv -o out/scores.csv",
    "predict planted.zarr --top 100",
    "memberships planted.zarr --summary many-blocks.zarr -o out/memberships.zarr",
    "blocks many-blocks.zarr planted.zarr -o out/blocks.csv",
    "compare many-blocks.zarr few-blocks.zarr planted.zarr",
    "compare star-summary.zarr star-summary.zarr star.zarr",
    "compare star-labels.csv star-labels.csv",
    "export many-blocks.zarr -o out/reduced.graphml",
    "lift many-blocks.zarr -o out/lifted.zarr",
    "plot many-blocks.zarr planted.zarr -o out/plot.png",
    "plot few-blocks.zarr planted.zarr --dpi 1200 -o out/plot.png",
    "plot star-labels.csv star.zarr -o out/plot.png",
    "features planted.zarr --features wide.parquet --coordinates out/coordinates.csv",
    "generate -n {edge_count} -k {block_count} --degree 2 -o out/generated.zarr",
]


def write_inputs(edge_count: int, block_count: int, vertex_count: int) -> None:
    """Write a star and a grid of `edge_count` edges, and a planted graph with wide features."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    leaves = np.arange(1, edge_count + 1)
    csv.write_csv(pa.table({"source": 0 * leaves, "target": leaves}), "star.txt")
    star = dgc.ingest("star.txt", "star.zarr")
    labels = np.r_[0, leaves % 2 + 1]
    dgc.summarize(star, labels).save("star-summary.zarr")
    csv.write_csv(pa.table({"id": np.r_[0, leaves], "block": labels}), "star-labels.csv")
    csv.write_csv(pa.table({"source": leaves[:1000], "target": leaves[1:1001]}), "pairs.csv")

    side_length = int((edge_count / 2) ** 0.5)
    cells = np.arange(side_length * side_length).reshape(side_length, side_length)
    sources, targets = np.r_[cells[1:], cells.T[1:]], np.r_[cells[:-1], cells.T[:-1]]
    dgc.ingest({"source": sources.ravel(), "target": targets.ravel()}, "grid.zarr")

    planted, ids = dgc.generate(vertex_count, 8, output="planted.zarr"), np.arange(vertex_count)
    dgc.summarize(planted.graph, planted.labels).save("few-blocks.zarr")
    dgc.summarize(planted.graph, ids % block_count).save("many-blocks.zarr")
    values = np.random.default_rng(0).standard_normal((FEATURE_COUNT, vertex_count), np.float32)
    values[:8] += planted.labels == np.arange(8)[:, None]
    columns = {f"feature_{index}": column for index, column in enumerate(values)}
    parquet.write_table(pa.table({"id": ids} | columns), "wide.parquet")


def run_until_accepted(command: str, tight: bool) -> list[tuple[str, ResourceUsage]]:
    """Return the budget and usage of each attempt. Each refusal sets the next budget."""
    attempts, budget = [], INITIAL_BUDGET
    for _ in range(MAX_ATTEMPTS):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        usage = run_dgc(*command.split(), "--memory", budget, "--quiet", check=False)
        attempts.append((budget, usage))
        if not (required_sizes := re.findall(r"needs (?:at least )?([\d.]+[MGT]iB)", usage.stderr)):
            break
        print(f"{command}: {usage.stderr.strip()}", file=sys.stderr, flush=True)
        budget = required_sizes[-1 if tight else 0]
    return attempts


def check_case(targets: TargetTable, command: str, tight: bool) -> None:
    *refusals, (budget, usage) = run_until_accepted(command, tight)
    if usage.exit_code:
        targets.add_row(command, usage.stderr.strip().rpartition("\n")[2], "success", False)
        return
    targets.check_at_most(command, usage.peak_bytes / MIB, parse_size(budget) / MIB, "MiB")
    if not tight:
        targets.check_at_most("  refusals", len(refusals), 1)
    refusal_seconds = max((refusal.cpu_seconds for _, refusal in refusals), default=0)
    max_seconds = max(STARTUP_SECONDS, MAX_REFUSAL_FRACTION * usage.cpu_seconds)
    targets.check_at_most("  CPU time of the slowest refusal", refusal_seconds, max_seconds, "s")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--small", action="store_true", help="inputs of about a tenth of the size")
    parser.add_argument("--only", default="", help="a regular expression that selects commands")
    parser.add_argument(
        "--tight", action="store_true", help="use each refused step's required size"
    )
    arguments = parser.parse_args()
    sizes = (500_000, 1500, 10_000) if arguments.small else (5_000_000, 5000, 100_000)
    targets = TargetTable()
    uncovered_commands = set(cli.list_commands(None)) - {case.split()[0] for case in CASES}
    targets.check_at_most("commands without a case", len(uncovered_commands), 0)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        run_job(write_inputs, *sizes)
        run_dgc(*HIERARCHY_COMMAND.split(), "-n", sizes[0] // 10)
        for case in filter(re.compile(arguments.only).search, CASES):
            command = case.format(edge_count=sizes[0], block_count=sizes[1])
            check_case(targets, command, arguments.tight)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
