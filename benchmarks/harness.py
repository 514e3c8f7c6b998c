"""Benchmark utilities: resource measurement of subprocesses, and comparison with targets.

Example, for a script in this directory:

    from harness import MIB, TargetTable, run_dgc

    usage = run_dgc("compress", "edges.txt", "--json")
    targets = TargetTable()
    targets.check_at_most("whole command", usage.wall_seconds, 1.5, "s")
    targets.check_at_most("peak memory", usage.peak_bytes / MIB, 512, "MiB")
    sys.exit(targets.print_report())
"""

import inspect
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

MIB = 1 << 20
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "DASK_NUM_WORKERS")


@dataclass(frozen=True)
class ResourceUsage:
    """The CPU time, wall time, peak resident set size and output of a process.

    CPU time includes the children that it waited for; the peak is that of the largest process.
    """

    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json_result(self) -> Any:
        """The JSON on the last line of output: a job's return value, or the output of `--json`."""
        return json.loads(self.stdout.splitlines()[-1])

    @property
    def exceeded_cpu_limit(self) -> bool:
        return self.exit_code == -signal.SIGXCPU


def run_command(
    command: Sequence[object],
    *,
    threads: int = 0,
    cpu_limit: int = 0,
    env: dict[str, str] | None = None,
    check: bool = True,
) -> ResourceUsage:
    """Run `command` to completion, and return its resource usage.

    `threads` restricts it to that many cores (Linux only), and `cpu_limit` terminates it after that
    many CPU seconds; 0 means no limit. With `check`, any other failure raises `RuntimeError`.
    """
    thread_limits = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
    with tempfile.TemporaryDirectory() as directory:
        usage_path = Path(directory, "usage.json")
        meter_command = [sys.executable, "-S", Path(__file__).with_name("meter.py"), usage_path]
        process = subprocess.run(
            [str(part) for part in (*meter_command, threads, cpu_limit, *command)],
            env=os.environ | thread_limits | (env or {}),
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise RuntimeError(f"cannot start {command[0]}:\n{process.stderr}")
        usage = ResourceUsage(
            **json.loads(usage_path.read_text()), stdout=process.stdout, stderr=process.stderr
        )
    if check and usage.exit_code and not usage.exceeded_cpu_limit:
        raise RuntimeError(f"{command} exited with status {usage.exit_code}:\n{usage.stderr}")
    return usage


def run_dgc(*arguments: object, **options: Any) -> ResourceUsage:
    """Run the `dgc` command of this interpreter. `options` are those of `run_command`."""
    return run_command([sys.executable, "-m", "dgc", *arguments], **options)


def run_job(
    job: Callable[..., Any], *arguments: Any, python: str = sys.executable, **options: Any
) -> ResourceUsage:
    """Call a top-level function of a script in this directory, in a fresh interpreter.

    Arguments and the return value (`json_result`) are serialized as JSON, and paths become strings.
    The script's imports are included in the usage. `options` are those of `run_command`.
    """
    module = Path(inspect.getfile(job)).stem
    call_json = json.dumps([module, job.__name__, arguments], default=os.fspath)
    return run_command([python, __file__, call_json], **options)


@contextmanager
def measure_time() -> Iterator[dict[str, float]]:
    """Yield a dictionary that receives the `cpu` and `wall` seconds of the block on exit."""
    seconds: dict[str, float] = {}
    start_cpu_time, start_wall_time = time.process_time(), time.perf_counter()
    yield seconds
    seconds.update(
        cpu=time.process_time() - start_cpu_time, wall=time.perf_counter() - start_wall_time
    )


def start_local_cluster(worker_count: int, **options: Any) -> Any:
    """Return a Dask client that owns `worker_count` single-threaded workers on loopback."""
    from distributed import Client

    return Client(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        **options,
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table with aligned columns."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(map(str.ljust, row, widths, strict=True)), "|")
    print(flush=True)


class TargetTable:
    """A table of measurements and their targets."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str, str]] = []

    def add_row(
        self, description: str, measured: str, target: str = "", met: bool | None = None
    ) -> None:
        """Add a row. With `met=None`, the row is informational."""
        self._rows.append(
            (description, measured, target, "" if met is None else "yes" if met else "NO")
        )

    def check_at_most(self, description: str, value: float, maximum: float, unit: str = "") -> None:
        self.add_row(
            description,
            _format_quantity(value, unit),
            f"at most {_format_quantity(maximum, unit)}",
            value <= maximum,
        )

    def check_at_least(
        self, description: str, value: float, minimum: float, unit: str = ""
    ) -> None:
        self.add_row(
            description,
            _format_quantity(value, unit),
            f"at least {_format_quantity(minimum, unit)}",
            value >= minimum,
        )

    def print_report(self) -> int:
        """Print the table, and return an exit status: 1 if a target was missed."""
        print_table(["metric", "measured", "target", "met"], self._rows)
        return int(any(row[-1] == "NO" for row in self._rows))


def _format_quantity(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{number} {unit}".strip()


if __name__ == "__main__":
    module_name, job_name, job_arguments = json.loads(sys.argv[1])
    result = getattr(import_module(module_name), job_name)(*job_arguments)
    print("\n" + json.dumps(result, default=lambda value: value.tolist()))
