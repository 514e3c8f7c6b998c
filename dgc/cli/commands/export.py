"""The `dgc export` command."""

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.options import force_option, level_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import check_distinct_paths, save_labels
from dgc.cli.summaries import describe_source_graph
from dgc.graph.read_report import format_count


@make_command(
    "dgc export summary.zarr -o reduced.graphml",
    "dgc export summary.zarr -o labels.parquet",
    "dgc export summary.zarr -o reduced.csv --what reduced",
    uses_numba=False,
)
@click.argument("summary_path", metavar="SUMMARY")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    required=True,
    help="A table (.csv, .tsv, .parquet) or a graph (.graphml, .gexf, .edges, .ncol).",
)
@click.option(
    "--what",
    "content",
    type=click.Choice(["labels", "reduced"]),
    help="Default: labels for a table, and the reduced graph for a graph file.",
)
@click.option("--memory", metavar="SIZE", help="The memory limit, such as 2GiB.")
@level_option
@force_option
def run_export(
    summary_path: str, output: str, content: str | None, memory: str | None, level: int, force: bool
) -> CommandResult:
    """Write a summary's labels or its reduced graph for another program."""
    from dgc.summary.export import resolve_export_content

    check_distinct_paths([summary_path], [output])
    content = resolve_export_content(output, content)
    summary = dgc.load_summary(summary_path, level=level, memory=memory)
    result = describe_source_graph(summary)
    result += CommandResult({"k": summary.k, "what": content, "output": output})
    if content == "labels":
        return result + save_labels(
            output, summary.ids, summary.level_labels, summary.n_left, force=force
        )
    summary.export(output, content, force=force)
    text = f"{output}, {format_count(summary.k, 'block')}"
    return result + CommandResult(rows=[("Reduced graph", text)])
