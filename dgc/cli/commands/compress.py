"""The `dgc compress` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import (
    GraphInput,
    add_graph_options,
    add_mask_options,
    describe_graph,
    label_column_option,
    read_label_input,
)
from dgc.cli.options import (
    MODEL_CHOICE,
    force_option,
    labels_option,
    level_option,
    sample_option,
    seed_option,
)
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import describe_output, reserve_outputs, save_labels
from dgc.cli.resources import add_resource_options
from dgc.cli.summaries import describe_summary
from dgc.execution.memory_forecast import record_input_size
from dgc.execution.progress import report_progress


@make_command(
    "dgc compress edges.txt.gz -o summary.zarr --labels blocks.csv",
    "dgc compress edges.txt.gz --nested --labels levels.csv",
    "dgc compress graph.zarr -k 50 --model least-squares --json",
)
@click.option("-o", "--output", metavar="STORE", help="Save the summary as a zarr store.")
@labels_option
@click.option(
    "-k",
    type=click.IntRange(min=1),
    metavar="K",
    help="The number of blocks. Default: the number that minimizes the description length.",
)
@click.option(
    "--model",
    type=MODEL_CHOICE,
    help="Default: least-squares for a weighted matrix that is mostly non-zero, "
    "and degree-corrected for any other graph.",
)
@click.option(
    "--nested", is_flag=True, help="Fit a hierarchy of blocks, which resolves far more of them."
)
@click.option(
    "--effort",
    type=click.Choice(["low", "normal", "high"]),
    default="normal",
    help="Higher effort takes longer and finds a shorter description. Default: normal.",
)
@click.option(
    "--solver",
    type=click.Choice(["search", "multiplicative"]),
    default="search",
    help="multiplicative is the slower least-squares solver of Nourbakhsh (2014). Default: search.",
)
@click.option(
    "--init",
    metavar="FILE",
    help="A saved summary or a label file to start from. The graph may have new vertices.",
)
@level_option
@label_column_option
@sample_option
@add_mask_options
@seed_option
@add_graph_options
@add_resource_options
@force_option
def run_compress(
    inputs: GraphInput, output: str | None, labels: str | None, force: bool, **options: Any
) -> CommandResult:
    """Fit a block model: a vertex partition and the densities between its blocks.

    INPUT is an edge list, a matrix, a graph file or a store. The summary is lossy: it cannot
    restore the edges.
    """
    from dgc.blockmodel.resolution_limit import is_near_resolution_limit
    from dgc.storage.array_group import check_store_replaceable
    from dgc.summary.store import SUMMARY_KIND

    record_input_size(block_count=options["k"] or 0)
    if output:
        check_store_replaceable(output, SUMMARY_KIND)
    with reserve_outputs(inputs.paths, force=force, store=output, labels=labels):
        options["init"], table = read_label_input(
            options["init"], options.pop("label_column"), options.pop("level")
        )
        graph = inputs.load_graph()
        summary = dgc.compress(graph, **options)
        result = describe_graph(graph) + table + describe_summary(summary)
        is_limited = is_near_resolution_limit(summary.k, graph.n_edges)
        if is_limited and not (
            options["nested"] or options["k"] or summary.model == "least-squares"
        ):
            hint = "Near the resolution limit of the flat model. --nested may find smaller blocks."
            result += CommandResult(rows=[("Note", hint)])
        if output:
            report_progress(f"writing {output}")
            summary.save(output, force=force)
            result += describe_output(output)
        if labels:
            result += save_labels(
                labels, summary.ids, summary.level_labels, summary.n_left, force=force
            )
    if not output and not labels:
        result += CommandResult(rows=[("Not saved", "Add --labels FILE.csv or -o STORE.zarr.")])
    return result
