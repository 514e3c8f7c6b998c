"""The `dgc memberships` command."""

from collections.abc import Iterator
from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import GraphInput, add_graph_options, add_mask_options, describe_graph
from dgc.cli.options import force_option, level_option
from dgc.cli.output_format import CommandResult, format_vertex_count
from dgc.cli.outputs import check_distinct_paths, reserve_optional_store, reserve_optional_table
from dgc.cli.resources import add_resource_options

#: A vertex is counted as low-confidence if the probability of its block is below this value.
_MIN_CONFIDENCE = 0.9
_KEY_COLUMNS = ("id", "confidence")
#: The maximum number of probabilities, vertices times blocks, in one batch of the table.
_MAX_BATCH_CELLS = 1 << 20


@make_command(
    "dgc memberships edges.txt --summary summary.zarr --table soft.csv",
    "dgc memberships graph.zarr --summary summary.zarr -o soft.zarr",
)
@click.option("--summary", required=True, metavar="STORE", help="The output of dgc compress -o.")
@click.option("-o", "--output", metavar="STORE", help="Save the probabilities as a zarr store.")
@click.option("--table", metavar="FILE", help="Write them to a .csv, .tsv or .parquet file.")
@level_option
@add_mask_options
@add_graph_options
@add_resource_options
@force_option
def run_memberships(
    inputs: GraphInput, summary: str, level: int, output: str | None, table: str | None, force: bool
) -> CommandResult:
    """Compute each vertex's posterior probability for every block of a summary.

    INPUT is the graph that the summary was fitted on, with the same unobserved pairs.
    """
    from dgc.assignment.soft_memberships import KIND
    from dgc.io.table_writer import write_table

    check_distinct_paths([*inputs.all_paths, summary], [output, table])
    with (
        reserve_optional_table(table, _KEY_COLUMNS, force),
        reserve_optional_store(output, KIND, force),
    ):
        fitted_summary, graph = dgc.load_summary(summary, level=level), inputs.load_graph()
        memberships = dgc.memberships(graph, fitted_summary, output, force=force)
        if table:
            write_table(table, _iter_batches(memberships, graph.n_left), force=force)
    mean_confidence = float(memberships.confidence.mean())
    low_confidence_count = int((memberships.confidence < _MIN_CONFIDENCE).sum())
    json_fields = {
        "k": memberships.k,
        "mean_confidence": mean_confidence,
        "n_doubtful": low_confidence_count,
    }
    text = f"{mean_confidence:.1%} on average; "
    text += f"{format_vertex_count(low_confidence_count)} below {_MIN_CONFIDENCE:.0%}"
    rows = [("Confidence", text), *(("Saved", path) for path in (output, table) if path)]
    result = CommandResult(json_fields | {"output": output, "table": table}, rows)
    return describe_graph(graph) + result


def _iter_batches(memberships: dgc.Memberships, n_left: int | None) -> Iterator[dict[str, Any]]:
    """Yield the columns of the membership table for consecutive batches of vertices."""
    import numpy as np

    batch_size = max(1, _MAX_BATCH_CELLS // memberships.k)
    for start in range(0, memberships.n_vertices, batch_size):
        stop = start + batch_size
        rows = memberships.rows(start, stop)
        key_values = memberships.ids[start:stop], memberships.confidence[start:stop]
        columns = dict(zip(_KEY_COLUMNS, key_values, strict=True))
        if n_left is not None:
            columns["side"] = (start + np.arange(len(rows)) >= n_left).astype(np.int8)
        yield columns | {f"block_{block}": rows[:, block] for block in range(memberships.k)}
