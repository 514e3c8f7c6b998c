"""The `dgc blocks` command."""

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.hierarchy import describe_levels, describe_tree
from dgc.cli.input_options import GraphInput, add_optional_graph_options, describe_graph
from dgc.cli.options import force_option, level_option
from dgc.cli.output_format import CommandResult, format_vertex_count, make_rows
from dgc.cli.outputs import check_distinct_paths, reserve_optional_table
from dgc.cli.resources import add_resource_options
from dgc.cli.summaries import describe_source_graph

MAX_PRINTED_BLOCKS = 20


@make_command(
    "dgc blocks summary.zarr", "dgc blocks summary.zarr edges.txt --attributes people.csv"
)
@click.argument("summary")
@click.option("-o", "--output", metavar="FILE", help="Write the table as .csv, .tsv or .parquet.")
@click.option("--attributes", metavar="FILE", help="A table of ids and vertex attributes.")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=3,
    metavar="N",
    help="The number of ties, members and traits to list for each block. Default: 3.",
)
@click.option(
    "--worst",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    help="The number of worst-fitting vertices to list. Default: 5.",
)
@level_option
@add_optional_graph_options
@add_resource_options
@force_option
def run_blocks(
    summary: str,
    inputs: GraphInput,
    output: str | None,
    attributes: str | None,
    top: int,
    worst: int,
    level: int,
    force: bool,
) -> CommandResult:
    """Describe each block: its size, density, ties, members and traits.

    SUMMARY is a saved summary or, with GRAPH, a label file. GRAPH adds each block's most typical
    members, and the worst-fitting vertices. For a nested summary, the output starts with its tree.
    """
    from dgc.analysis.block_table import format_table
    from dgc.io.table_writer import write_table
    from dgc.summary.label_alignment import read_labeling

    check_distinct_paths([summary, *inputs.paths, attributes], [output])
    with reserve_optional_table(output, ["block", "size"], force):
        labeling = read_labeling(summary, level)
        graph = inputs.load_graph() if inputs.paths else None
        table = dgc.describe_blocks(labeling, graph, attributes, top=top, **inputs.table_options)
        columns = table.columns()
        if output:
            write_table(output, [columns], force=force)
    names, rows, records = table.summary.names, [], []
    for block in table.rows:
        record = block._asdict()
        record |= {key: [item._asdict() for item in record[key]] for key in ("ties", "traits")}
        if "parent" in columns:
            record["parent"] = columns["parent"][block.block]
        records.append(record if names is None else record | {"label": names[block.block]})
    for block in table.rows[:MAX_PRINTED_BLOCKS]:
        prefix = "" if names is None else f"{names[block.block]}: "
        statistics = (
            f"{prefix}{format_vertex_count(block.size)}, density {block.density:.3g}, "
            f"degree {block.degree:,.1f}, {block.inside:.0%} inside"
        )
        if "parent" in columns:
            statistics += f"; in block {columns['parent'][block.block]} of level {level + 1}"
        keys = [key for key in ("ties", "typical", "traits") if getattr(block, key)]
        details = (f"{key}: {columns[key][block.block]}" for key in keys)
        rows += make_rows(f"Block {block.block}", [statistics, *details])
    if len(table) > MAX_PRINTED_BLOCKS:
        rows.append(("", f"and {len(table) - MAX_PRINTED_BLOCKS:,} more, which -o and --json list"))
    outliers = None if graph is None else table.worst(worst)
    if outliers and worst:
        rows += make_rows("Worst fit", format_table(outliers))
    rows += [("Saved", output)] if output else []
    json_fields = {"k": len(table), "blocks": records, "worst": outliers, "output": output}
    input_result = describe_graph(graph) if graph else describe_source_graph(table.summary)
    hierarchy = describe_levels(table.summary, level) + describe_tree(table.summary, level)
    return input_result + hierarchy + CommandResult(json_fields, rows)
