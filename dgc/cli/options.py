"""Options that several commands share."""

from contextlib import suppress
from typing import Any

import click

from dgc.cli.output_format import CommandFunction

MODEL_CHOICE = click.Choice(["degree-corrected", "bernoulli", "least-squares"])
OPEN_UNIT_INTERVAL = click.FloatRange(0, 1, min_open=True, max_open=True)


def apply_options(function: CommandFunction, decorators: list[Any]) -> CommandFunction:
    """Apply click decorators so that `--help` lists the options in the order of `decorators`."""
    for decorator in reversed(decorators):
        function = decorator(function)
    return function


def drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def read_partition(path: str | None, level: int, option_name: str) -> Any:
    """Return `level` of the summary or label file `path`, or None if the option is not given."""
    from dgc.summary.label_alignment import read_labeling

    if path is None and level:
        raise click.UsageError(f"--level requires {option_name}.")
    return None if path is None else read_labeling(path, level)


def _parse_sample_size(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> int | float | str | None:
    if text is None or text == "auto":
        return text
    with suppress(ValueError):
        if text.isdecimal() and int(text) > 0:
            return int(text)
        fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < fraction <= 1:
            return fraction
    raise click.BadParameter(
        f"{text!r} is not a count of vertices, a fraction such as 0.05 or 5%, or auto."
    )


sample_option = click.option(
    "--sample",
    metavar="SIZE",
    callback=_parse_sample_size,
    help="Fit a uniform vertex sample, and assign the other vertices by their edges into it. A "
    "count, a fraction such as 0.05, or auto. A sample too sparse to detect blocks is enlarged.",
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The same input and seed give the same result. Default: 0.",
)
level_option = click.option(
    "--level",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The level of a nested summary to use. Default: 0, the finest.",
)
force_option = click.option("--force", is_flag=True, help="Overwrite existing outputs.")
labels_option = click.option(
    "--labels",
    metavar="FILE",
    help="Write each vertex's id and block to this .csv, .tsv or .parquet file.",
)
graph_output_option = click.option(
    "-o",
    "--output",
    required=True,
    metavar="PATH",
    help="A store (.zarr) or an edge list (.txt, .tsv or .csv, each also with .gz).",
)
