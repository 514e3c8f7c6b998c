"""The `dgc generate` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.options import force_option, graph_output_option, labels_option, seed_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import (
    check_distinct_paths,
    describe_generated_graph,
    reserve_outputs,
    save_labels,
)
from dgc.cli.resources import add_resource_options
from dgc.errors import InputError
from dgc.execution.memory_forecast import record_input_size


@make_command(
    "dgc generate -n 10000 -k 8 -o edges.txt --labels truth.csv",
    "dgc generate -n 20000000 -k 32 --degree 110 -o big.zarr --memory 4GiB",
    "dgc generate -n 100000 -k 2000,200,20 --degree-corrected -o tree.zarr --labels truth.csv",
    'dgc generate -n 1000 --matrix "0.1 0.3; 0.3 0" -o edges.csv',
)
@click.option("-n", "--vertices", type=int, required=True, metavar="N", help="The vertex count.")
@click.option(
    "-k",
    metavar="K",
    help="The number of blocks. Default: 8. A list, such as 1000,100,10, gives a hierarchy with "
    "that many blocks per level, finest first.",
)
@graph_output_option
@labels_option
@click.option("--degree", default=20.0, metavar="D", help="The mean degree. Default: 20.")
@click.option(
    "--mixing",
    default=0.2,
    metavar="FRACTION",
    help="The fraction of edges that do not go to the preferred block. In a hierarchy, "
    "that fraction of those also leaves the parent, and so on. Default: 0.2.",
)
@click.option(
    "--assortative/--disassortative",
    default=True,
    help="Whether each block's preferred block is itself (the default) or another.",
)
@click.option("--degree-corrected", is_flag=True, help="Degrees follow a power law.")
@click.option("--directed", is_flag=True, help="Edges are directed.")
@click.option(
    "--matrix",
    metavar="ROWS",
    help="The edge probability for each pair of blocks, with semicolons between rows. "
    "It overrides --degree and --mixing.",
)
@click.option("--shares", metavar="NUMBERS", help="The relative block sizes. Default: equal.")
@seed_option
@force_option
@add_resource_options
def run_generate(
    vertices: int, output: str, labels: str | None, force: bool, **options: Any
) -> CommandResult:
    """Sample a graph from a stochastic block model with a planted partition or hierarchy."""
    import numpy as np

    if options["k"] is not None:
        k = [int(x) if x.is_integer() else x for x in _parse_numbers(options["k"], "-k")]
        options["k"] = k[0] if len(k) == 1 else k
    if options["matrix"] is not None:
        matrix_rows = options["matrix"].strip("; ").split(";")
        options["matrix"] = [_parse_numbers(row, "--matrix") for row in matrix_rows]
    if options["shares"] is not None:
        options["shares"] = _parse_numbers(options["shares"], "--shares")
    record_input_size(vertices)
    check_distinct_paths([], [output, labels])
    with reserve_outputs([], force=force, labels=labels):
        planted = dgc.generate(vertices, output=output, force=force, **options)
        block_counts = planted.block_counts
        result = describe_generated_graph(output, vertices, planted.n_edges, block_counts[0])
        if len(block_counts) > 1:
            row = "Levels", " / ".join(f"{count:,}" for count in block_counts) + " blocks"
            json_fields = result.json_fields | {"block_counts": block_counts}
            result = CommandResult(json_fields, [result.rows[0], row, *result.rows[1:]])
        if labels:
            level_labels = np.stack(planted.levels)
            result += save_labels(labels, np.arange(vertices), level_labels, None, force=force)
    return result


def _parse_numbers(text: str, flag: str) -> list[float]:
    try:
        return [float(number) for number in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{flag} takes numbers, got {text.strip()!r}.") from None
