"""The `dgc` command-line interface."""

import _thread
import atexit
import gc
import pkgutil
import sys
import threading
from importlib import import_module

import click

from dgc import __version__
from dgc.cli import commands


class _LazyGroup(click.Group):
    """A command group that imports each module of `dgc.cli.commands` on demand."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f"{commands.__name__}.{cmd_name}"), f"run_{cmd_name}")


@click.group(
    "dgc",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExample:\n  dgc compress edges.txt -o summary.zarr --labels blocks.csv",
)
@click.version_option(__version__, prog_name="dgc")
def cli() -> None:
    """Compress a graph with a stochastic block model."""


def main() -> None:
    """Run the command given by `sys.argv`, and exit."""
    # Garbage collection of numba's objects at exit would take 10% of a small job's run time.
    atexit.register(gc.freeze)
    sys.unraisablehook = _reraise_keyboard_interrupt
    cli(prog_name="dgc")


def _reraise_keyboard_interrupt(unraisable: sys.UnraisableHookArgs) -> None:
    """Reraise a KeyboardInterrupt that was discarded in a C callback, as during compilation."""
    if unraisable.exc_type is KeyboardInterrupt:
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(unraisable)
