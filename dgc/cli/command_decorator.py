"""The decorator that adds examples, progress, result output and error handling to a command."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from importlib import import_module
from typing import Any

import click

from dgc.cli.footprints import get_footprint
from dgc.cli.output_format import CommandFunction, escape_control_characters, print_result
from dgc.cli.progress import display_progress
from dgc.errors import DgcError
from dgc.execution.memory_forecast import open_forecast

#: The exit code that shells report for a process terminated by SIGINT.
SIGINT_EXIT_CODE = 130
#: Options that do not affect a command's outputs, so a rerun may change them.
_EXECUTION_OPTIONS = "force", "memory", "scheduler", "scratch", "threads"


def make_command(
    *examples: str, uses_numba: bool = True
) -> Callable[[CommandFunction], click.Command]:
    """Return a decorator that turns `run_NAME` into the command NAME, with `--json` and `--quiet`.

    Apply it above the function's click options. `examples` are command lines for `--help`.
    With `uses_numba=False`, the command skips the import of numba.
    """

    def decorate_function(function: CommandFunction) -> click.Command:
        name = function.__name__.removeprefix("run_")

        @wraps(function)
        def run_command(as_json: bool, quiet: bool, **options: Any) -> None:
            from dgc.storage.commit_records import track_commits

            with _translate_errors():
                if uses_numba:
                    _import_numba()
                with (
                    nullcontext() if quiet else display_progress(uses_numba),
                    track_commits(_make_command_key(name, options)),
                    open_forecast(get_footprint(name, options)),
                ):
                    result = function(**options)
                print_result(result, as_json=as_json)

        epilog = "\n  ".join(["\b\nExamples:" if examples[1:] else "\b\nExample:", *examples])
        command = click.command(name, epilog=epilog)(run_command)
        command.params += [
            click.Option(["--json", "as_json"], is_flag=True, help="Print one JSON object."),
            click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress."),
        ]
        return command

    return decorate_function


def _make_command_key(name: str, options: dict[str, Any]) -> str:
    """Return a string that is equal for a command and its rerun."""
    arguments = sorted(item for item in options.items() if item[0] not in _EXECUTION_OPTIONS)
    return repr((name, os.getcwd(), arguments))


def _import_numba() -> None:
    """Import numba, and exclude its many long-lived objects from garbage collection."""
    if "numba" not in sys.modules:
        gc.disable()
        try:
            import_module("numba")
            gc.freeze()
        finally:
            gc.enable()


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Report user errors as one message. Other exceptions are bugs, and keep their traceback."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        raise click.exceptions.Exit(SIGINT_EXIT_CODE) from None
    except BrokenPipeError:
        raise  # click exits silently on this error, as in `dgc info FILE | head -1`.
    except (DgcError, OSError, MemoryError) as error:
        message = escape_control_characters(_format_error(error), keep="\n")
        raise click.ClickException(message) from None


def _format_error(error: Exception) -> str:
    if isinstance(error, DgcError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}".strip()
    return str(error)
