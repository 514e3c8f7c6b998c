"""The `dgc lift` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.options import (
    force_option,
    graph_output_option,
    labels_option,
    level_option,
    seed_option,
)
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import (
    check_distinct_paths,
    describe_generated_graph,
    reserve_outputs,
    save_labels,
)
from dgc.cli.resources import add_resource_options


@make_command(
    "dgc lift summary.zarr -o synthetic.txt",
    "dgc lift summary.zarr -n 10000000 --keep degree -o large.zarr --labels blocks.csv",
)
@click.argument("summary_path", metavar="SUMMARY")
@graph_output_option
@click.option(
    "-n",
    "--vertices",
    type=click.IntRange(min=1),
    metavar="N",
    help="The vertex count. Default: that of the summary.",
)
@click.option(
    "--keep",
    type=click.Choice(["density", "degree"]),
    default="density",
    help="The quantity to preserve when the vertex count changes. Default: density.",
)
@level_option
@labels_option
@seed_option
@force_option
@add_resource_options
def run_lift(
    summary_path: str, output: str, labels: str | None, level: int, force: bool, **options: Any
) -> CommandResult:
    """Sample a random graph of any size from a summary.

    SUMMARY is a store written by `dgc compress -o`. The new vertices are numbered from 0.
    """
    import numpy as np

    from dgc.generators.from_summary import count_first_side

    check_distinct_paths([summary_path], [output, labels])
    with reserve_outputs([summary_path], force=force, labels=labels):
        summary = dgc.load_summary(summary_path, level=level)
        planted = dgc.lift(summary, options.pop("vertices"), output=output, force=force, **options)
        n = len(planted.labels)
        result = describe_generated_graph(output, n, planted.n_edges, summary.k)
        if labels:
            n_left = count_first_side(summary, planted.labels)
            level_labels = [planted.labels]
            for finer_level in summary.levels[:-1]:
                level_labels.append(finer_level.parents[level_labels[-1]])
            result += save_labels(labels, np.arange(n), np.stack(level_labels), n_left, force=force)
    return result
