"""The `dgc plot` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.footprints import record_file_sizes
from dgc.cli.input_options import (
    GraphInput,
    add_optional_graph_options,
    describe_graph,
    label_column_option,
    read_label_input,
)
from dgc.cli.options import force_option, level_option, seed_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import check_distinct_paths, describe_output
from dgc.cli.resources import add_resource_options
from dgc.errors import InputError
from dgc.execution.progress import report_progress

#: The bytes still allocated after reading, excluding the summary: readers, kernels and buffers.
_INPUT_BYTES = 24 << 20
#: The memory of the regularity check for each pair of blocks.
_VERDICT_PAIR_BYTES = 600


@make_command(
    "dgc plot summary.zarr -o blocks.png",
    "dgc plot summary.zarr edges.txt --kind matrix -o matrix.pdf",
    "dgc plot nested.zarr --level 1 --kind hierarchy -o levels.pdf",
    "dgc plot clusters.csv points.csv --kind points -o points.svg",
)
@click.argument("summary")
@click.option("-o", "--output", metavar="FILE", required=True, help="A .png, .svg or .pdf file.")
@click.option(
    "--kind",
    type=click.Choice(
        ["overview", "matrix", "reduced", "hierarchy", "verdicts", "history", "points"]
    ),
    default="overview",
    help="Default: overview, which shows the matrix and the reduced graph, or the "
    "hierarchy of a nested summary.",
)
@click.option("--epsilon", type=float, default=0.1, help="Verdict tolerance. Default: 0.1.")
@click.option(
    "--ignore", multiple=True, metavar="COLUMN", help="For points: a column to exclude. Repeatable."
)
@click.option("--standardize", is_flag=True, help="For points: scale columns to variance 1.")
@click.option(
    "--dpi", type=click.IntRange(30, 1200), default=150, metavar="N", help="Default: 150."
)
@level_option
@label_column_option
@seed_option
@add_optional_graph_options
@add_resource_options
@force_option
def run_plot(
    summary: str, inputs: GraphInput, output: str, kind: str, force: bool, **options: Any
) -> CommandResult:
    """Plot a summary: its matrix, reduced graph, hierarchy, verdicts, history or points.

    SUMMARY is a saved summary or, with GRAPH, a label file. With GRAPH, the matrix shows the
    individual edges, before and after ordering by block. For --kind points, GRAPH is the points.
    """
    from dgc.compression.from_labels import resolve_summary
    from dgc.plotting.driver import select_panels
    from dgc.plotting.figure_io import get_canvas_dpi, reserve_figure, save_figure
    from dgc.plotting.memory import PlotSize, reserve_plot_memory
    from dgc.storage.array_group import get_input_kind
    from dgc.summary.label_alignment import align_labels, read_labeling

    check_distinct_paths([summary, *inputs.paths], [output])
    if kind in ("verdicts", "points") and not inputs.paths:
        missing_input = "points" if kind == "points" else "graph"
        raise InputError(f"--kind {kind} needs the {missing_input}: pass the file after {summary}.")

    def reserve_memory(size: PlotSize, input_bytes: int = 0) -> None:
        panels = select_panels(kind, bool(inputs.paths), len(size.block_counts) > 1)
        reserve_plot_memory(panels, size, get_canvas_dpi(output, kind, options["dpi"]), input_bytes)

    record_file_sizes(summary, *(() if kind == "points" else inputs.paths))
    with reserve_figure(output, force=force):
        size, input_bytes = PlotSize(), 0
        if get_input_kind(summary) == "summary":
            size, input_bytes = PlotSize.from_store(summary, options["level"])
        if kind == "verdicts":
            input_bytes += _VERDICT_PAIR_BYTES * size.block_counts[0] ** 2
        reserve_memory(size, input_bytes + _INPUT_BYTES)
        source, table = read_label_input(summary, options["label_column"], options["level"])
        data: Any = read_labeling(source)
        graph: Any = None
        if inputs.paths:
            graph = _read_points(inputs, options) if kind == "points" else inputs.load_graph()
        if kind == "verdicts":
            labels = align_labels(graph, data)
            data = dgc.check_regularity(graph, labels, options["epsilon"], seed=options["seed"])
        source = data if kind in ("verdicts", "points", "history") else resolve_summary(data, graph)
        reserve_memory(PlotSize.from_result(source))
        figure = dgc.plot(source, graph, kind, seed=options["seed"])
        report_progress(f"writing {output}")
        save_figure(figure, output, force=force, dpi=options["dpi"])
    partition = getattr(data, "summary", None) or data
    json_fields = {key: getattr(graph or partition, key) for key in ("n_vertices", "n_edges")}
    result = CommandResult(json_fields | {"k": getattr(partition, "k", None), "kind": kind})
    result += table + describe_output(output)
    if graph is None and kind in ("overview", "matrix"):
        result += CommandResult(rows=[("", f"To plot the edges, pass the graph after {summary}.")])
    return describe_graph(graph) + result if graph and kind != "points" else result


def _read_points(inputs: GraphInput, options: dict[str, Any]) -> dgc.Graph:
    if len(inputs.paths) > 1:
        raise InputError(f"--kind points takes one file of points, got {len(inputs.paths)}.")
    point_options = {name: options[name] for name in ("ignore", "standardize")}
    return dgc.kernel_graph(inputs.paths[0], "linear", **point_options, **inputs.options)
