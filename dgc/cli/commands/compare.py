"""The `dgc compare` command."""

from dataclasses import asdict
from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.footprints import record_file_sizes
from dgc.cli.input_options import (
    GraphInput,
    add_optional_graph_options,
    describe_graph,
    read_label_input,
)
from dgc.cli.options import MODEL_CHOICE, level_option
from dgc.cli.output_format import CommandResult, TextRow
from dgc.cli.resources import add_resource_options
from dgc.graph.read_report import format_count

MAX_PRINTED_MATCHES = 10


@make_command("dgc compare summary.zarr truth.csv", "dgc compare summary.zarr leiden.csv edges.txt")
@click.argument("first")
@click.argument("second")
@click.option(
    "--model",
    type=MODEL_CHOICE,
    help="The model for description lengths. Default: that of the summaries, or if they "
    "have none or two, the graph's.",
)
@click.option(
    "--label-column",
    multiple=True,
    metavar="COLUMN",
    help="The column of labels, if a label table has several. Repeat it for FIRST and SECOND.",
)
@level_option
@add_optional_graph_options
@add_resource_options
def run_compare(
    first: str,
    second: str,
    inputs: GraphInput,
    model: str | None,
    label_column: tuple[str, ...],
    level: int,
) -> CommandResult:
    """Compare two partitions by agreement and description length.

    FIRST and SECOND are saved summaries or label files, matched by id. A label file has a
    description length only if GRAPH is given. --level applies to each one that is nested.
    """
    from dgc.analysis.block_table import format_table
    from dgc.summary.label_alignment import read_labeling

    record_file_sizes(first, second, *inputs.paths)
    columns = label_column or (None,)
    first_labels, first_table = read_label_input(first, columns[0])
    second_labels, second_table = read_label_input(second, columns[-1])
    first_labeling, second_labeling = read_labeling(first_labels), read_labeling(second_labels)
    is_flat = not (first_labeling.coarser_values or second_labeling.coarser_values)
    first_labeling, second_labeling = (
        x.select_level(level) if x.coarser_values or is_flat else x
        for x in (first_labeling, second_labeling)
    )
    graph = inputs.load_graph() if inputs.paths else None
    comparison = dgc.compare(first_labeling, second_labeling, graph, model)
    json_fields: dict = {"n_vertices": comparison.n_shared, "n_edges": graph and graph.n_edges}
    vertex_counts = f"{comparison.n_shared:,} in both"
    if any(comparison.n_unshared):
        template = "; excluded: {:,} only in the first, {:,} only in the second"
        vertex_counts += template.format(*comparison.n_unshared)
    matches = {name: column[:MAX_PRINTED_MATCHES] for name, column in comparison.matching.items()}
    omitted_count = len(comparison.matching["shared"]) - MAX_PRINTED_MATCHES
    rows = [
        ("First", _format_partition(first, first_labeling, comparison, 0)),
        ("Second", _format_partition(second, second_labeling, comparison, 1)),
        _format_length_difference(comparison),
        ("Vertices", vertex_counts),
        ("NMI", f"{comparison.nmi:.4f}"),
        ("ARI", f"{comparison.ari:.4f}"),
        ("Matching", f"{comparison.agreement:.1%} of the vertices lie in matched blocks"),
        *(("", line) for line in format_table(matches)),
        *[("", f"and {omitted_count:,} more, which --json lists")] * (omitted_count > 0),
    ]
    json_fields["label_columns"] = [
        table.json_fields.get("label_columns") for table in (first_table, second_table)
    ]
    result = first_table + second_table + CommandResult(json_fields | asdict(comparison), rows)
    return describe_graph(graph) + result if graph else result


def _format_partition(path: str, labeling: Any, comparison: dgc.Comparison, index: int) -> str:
    length = comparison.description_lengths[index]
    text = f"{path}: {format_count(comparison.k[index], 'block')}"
    if labeling.coarser_values:
        text += f" and {format_count(len(labeling.coarser_values), 'coarser level')}"
    if length is None:
        return text
    model = comparison.model or labeling.summary.model
    return f"{text}, description length {length:,.0f} nats under the {model} model"


def _format_length_difference(comparison: dgc.Comparison) -> TextRow:
    first_length, second_length = comparison.description_lengths
    if first_length is None or second_length is None:
        return "", "Pass GRAPH to compute both description lengths."
    if not comparison.lengths_comparable:
        return "", "The lengths are of different graphs or models. Pass GRAPH to compare them."
    if (difference := abs(first_length - second_length)) < 0.5:
        return "Shorter", "neither"
    return (
        "Shorter",
        f"the {'first' if first_length < second_length else 'second'}, by {difference:,.0f} nats",
    )
