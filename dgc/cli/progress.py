"""Progress on stderr: a status line on a terminal, and rate-limited log lines otherwise."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import click

from dgc.cli.output_format import escape_control_characters
from dgc.execution.progress import use_progress_callback

#: The minimum delay before each log line, so that an early error is the only output.
LOG_INTERVAL_SECONDS = 2.0


@contextmanager
def display_progress(uses_numba: bool) -> Iterator[None]:
    display = _open_status_line() if sys.stderr.isatty() else _open_progress_log()
    report_compilation = _report_compilation if uses_numba else nullcontext
    with display as callback, use_progress_callback(callback), report_compilation(callback):
        yield


def _report_compilation(callback: Callable[[str], None]) -> AbstractContextManager[object]:
    """Return a context in which each kernel compilation is reported to `callback`."""
    from dgc.jit.numba_internals import listen_for_compilation

    return listen_for_compilation(
        lambda: callback("compiling kernels, which later runs will reuse")
    )


@contextmanager
def _open_status_line() -> Iterator[Callable[[str], None]]:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("starting", total=None)
        yield lambda message: progress.update(task, description=escape_control_characters(message))


@contextmanager
def _open_progress_log() -> Iterator[Callable[[str], None]]:
    start_time = last_time = time.monotonic()

    def log_message(message: str, min_interval: float = LOG_INTERVAL_SECONDS) -> None:
        nonlocal last_time
        if (now := time.monotonic()) >= last_time + min_interval:
            last_time = now
            click.echo(
                f"[{now - start_time:6.1f} s] {escape_control_characters(message)}", err=True
            )

    yield log_message
    log_message("done", min_interval=0)
