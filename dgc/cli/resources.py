"""The options for the memory limit, threads, scheduler and scratch directory."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import click

from dgc.cli.options import apply_options
from dgc.cli.output_format import CommandFunction, CommandResult
from dgc.errors import DgcError

_RESOURCE_OPTIONS = [
    click.option(
        "--memory",
        metavar="SIZE",
        help="The memory limit, such as 2GiB; on a cluster, also of each worker. "
        "Default: 80% of the machine or container.",
    ),
    click.option("--threads", type=click.IntRange(1), metavar="N", help="Default: one per core."),
    click.option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, such as tls://host:8786."
    ),
    click.option(
        "--scratch",
        metavar="DIRECTORY",
        help="The directory for external sorting of edges. Default: next to the output.",
    ),
]


def add_resource_options(function: CommandFunction) -> CommandFunction:
    """Add --memory, --threads, --scheduler and --scratch, and apply them around `function`."""

    @wraps(function)
    def call_with_resources(
        threads: int | None, scheduler: str | None, **options: Any
    ) -> CommandResult:
        # Arrow's default allocator retains freed memory, which the budget cannot reclaim.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        from dgc.execution.context import get_scratch_directory, use_resources

        with ExitStack() as stack:
            stack.enter_context(_handle_sigterm_as_interrupt())
            stack.enter_context(use_resources(options.pop("memory"), options.pop("scratch")))
            get_scratch_directory()  # Validates --scratch before any work.
            if threads:
                import dask

                stack.enter_context(dask.config.set(num_workers=threads))
            if scheduler:
                stack.enter_context(_connect_to_scheduler(scheduler))
            return function(**options)

    return apply_options(call_with_resources, _RESOURCE_OPTIONS)


@contextmanager
def _connect_to_scheduler(address: str) -> Iterator[None]:
    """Connect to `address` as the current client. TLS certificates come from `dask.config`."""
    from concurrent.futures import CancelledError

    from distributed import Client
    from distributed.comm import CommClosedError

    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        # A default client that fails to connect would remain the default.
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = f"{error.__cause__ or error}".rstrip(".")
        if address.startswith("tls://"):
            cause += ". Certificates are set under distributed.comm.tls in Dask's configuration"
        raise DgcError(f"Cannot connect to the scheduler at {address}: {cause}.") from error
    with client, client.as_current():
        try:
            yield
        except (CancelledError, CommClosedError) as error:
            raise DgcError(
                f"Lost the scheduler at {address}. Rerun the command when it is reachable."
            ) from error


@contextmanager
def _handle_sigterm_as_interrupt() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM (sent by Slurm and Kubernetes), so that cleanup runs."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
