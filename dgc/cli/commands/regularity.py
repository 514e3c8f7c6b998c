"""The `dgc regularity` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import GraphInput, add_graph_options, describe_graph
from dgc.cli.options import (
    OPEN_UNIT_INTERVAL,
    drop_unset_options,
    force_option,
    level_option,
    read_partition,
    sample_option,
    seed_option,
)
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import (
    check_distinct_paths,
    describe_output,
    reserve_optional_table,
    reserve_outputs,
    save_labels,
)
from dgc.cli.regularity import WITNESS_COLUMNS, describe_partition, describe_report, save_witnesses
from dgc.cli.resources import add_resource_options

#: The options that apply only when a partition is computed, and thus not with --check.
_PARTITIONING_OPTIONS = ("method", "min_size", "sample", "labels", "communities")


@make_command(
    "dgc regularity edges.txt --labels classes.csv",
    "dgc regularity graph.zarr --check blocks.csv --epsilon 0.2 --witnesses witnesses.csv",
)
@click.option(
    "--check",
    metavar="FILE",
    help="Check this partition: a summary store, or a table of ids and labels. "
    "Default: compute a partition.",
)
@click.option(
    "-e",
    "--epsilon",
    type=OPEN_UNIT_INTERVAL,
    default=0.1,
    metavar="E",
    help="The minimum size of a subset relative to its class, and the tolerance on its density. "
    "Default: 0.1.",
)
@click.option(
    "--method",
    type=click.Choice(["blocks", "alon", "frieze-kannan"]),
    help="The partitioning algorithm. Default: blocks, which starts from a block model.",
)
@click.option(
    "--min-size",
    type=click.IntRange(min=1),
    metavar="N",
    help="The smallest class size. Default: 20, or n / 256 in a large graph.",
)
@click.option(
    "--labels",
    metavar="FILE",
    help="Write each vertex's id and class (-1 is exceptional) to a .csv, .tsv or .parquet file.",
)
@click.option("--communities", metavar="FILE", help="Write each vertex's id and community.")
@click.option("--witnesses", metavar="FILE", help="Write the witnesses of the irregular pairs.")
@level_option
@sample_option
@seed_option
@add_graph_options
@add_resource_options
@force_option
def run_regularity(
    inputs: GraphInput,
    check: str | None,
    level: int,
    witnesses: str | None,
    force: bool,
    **options: Any,
) -> CommandResult:
    """Check a partition for Szemeredi regularity, or compute a regular one.

    A pair of classes is regular if all of its large subsets have nearly the density of the pair.
    INPUT is an edge list, a matrix, a graph file or a store.
    """
    options = drop_unset_options(options)
    conflicts = [name.replace("_", "-") for name in _PARTITIONING_OPTIONS if name in options]
    if check is not None and conflicts:
        raise click.UsageError(f"--{conflicts[0]} cannot be combined with --check.")
    labels, communities = options.pop("labels", None), options.pop("communities", None)
    check_distinct_paths([*inputs.paths, check], [labels, communities, witnesses])
    with (
        reserve_outputs([], force=force, labels=labels),
        reserve_outputs([], force=force, labels=communities),
        reserve_optional_table(witnesses, WITNESS_COLUMNS[:2], force),
    ):
        labeling = read_partition(check, level, "--check")
        graph = inputs.load_graph()
        result = describe_graph(graph)
        if check is not None:
            report = dgc.check_regularity(graph, labeling, **options)
            result += describe_report(report)
            return result + save_witnesses(witnesses, report, force) if witnesses else result
        partition = dgc.regular_partition(graph, **options)
        result += describe_partition(partition, check_full_graph=bool(witnesses))
        if labels:
            result += save_labels(labels, graph.ids, partition.labels, graph.n_left, force=force)
        if communities:
            save_labels(communities, graph.ids, partition.communities, graph.n_left, force=force)
            result += describe_output(communities, "communities", "Communities")
        if witnesses:
            result += save_witnesses(witnesses, partition.report, force)
    return result
