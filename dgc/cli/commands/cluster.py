"""The `dgc cluster` command."""

from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import (
    GraphInput,
    add_graph_options,
    describe_graph,
    describe_table,
    label_column_option,
)
from dgc.cli.options import (
    drop_unset_options,
    force_option,
    level_option,
    sample_option,
    seed_option,
)
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import check_distinct_paths, reserve_optional_table
from dgc.cli.resources import add_resource_options
from dgc.cli.summaries import describe_source_graph
from dgc.clustering import METHODS
from dgc.errors import InputError
from dgc.execution.progress import report_progress
from dgc.graph.read_report import format_count

_KEY_COLUMNS = ("id", "cluster")
_KERNEL_OPTIONS, _NEIGHBOR_OPTIONS = ("kernel", "bandwidth"), ("neighbor_count", "metric")
_POINT_OPTIONS = (
    *_KERNEL_OPTIONS,
    *_NEIGHBOR_OPTIONS,
    "standardize",
    "columns",
    "ignore",
    "id_column",
)
#: The maximum number of column names, and of cluster sizes, in the text output.
_MAX_PRINTED_ITEMS = 12


@make_command(
    "dgc cluster edges.txt --labels communities.csv",
    "dgc cluster wine.csv --points --standardize --ignore producer -n 3 --labels clusters.csv",
    "dgc cluster cells.h5ad --points --neighbors 15 --labels clusters.csv",
    "dgc cluster edges.txt --known few.csv --labels all.csv",
)
@click.option(
    "-o",
    "--labels",
    metavar="FILE",
    help="Write each vertex's id and cluster to this .csv, .tsv or .parquet file.",
)
@click.option(
    "-n",
    "-k",
    "--clusters",
    "n_clusters",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of clusters. Default: estimated from the data.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS),
    metavar="NAME",
    help=f"{', '.join(METHODS)}. Default: spectral for similarities, modularity for a network.",
)
@click.option(
    "--resolution", type=float, help="Higher for smaller communities. Default: automatic."
)
@click.option("--use-directions", is_flag=True, default=None, help="Maximize directed modularity.")
@click.option("--known", metavar="FILE", help="Propagate the labels in this table of id and label.")
@label_column_option
@click.option("--points", is_flag=True, help="INPUT is a table or array with one point per row.")
@click.option(
    "--kernel",
    type=click.Choice(["gaussian", "cosine", "linear"]),
    help="The similarity kernel for points. Default: gaussian.",
)
@click.option("--bandwidth", type=float, help="The Gaussian kernel's width. Default: estimated.")
@click.option(
    "--neighbors",
    "neighbor_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Connect each point to its N nearest neighbors instead of using a kernel.",
)
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "cosine"]),
    help="The distance for --neighbors. Default: euclidean.",
)
@click.option("--standardize", is_flag=True, default=None, help="Scale columns to variance 1.")
@click.option("--columns", metavar="A,B", help="The coordinate columns, by name or number from 1.")
@click.option("--ignore", metavar="A,B", help="Columns to exclude.")
@click.option("--id-column", metavar="COLUMN", help="Default: the column id, or the row index.")
@level_option
@sample_option
@seed_option
@add_graph_options
@add_resource_options
@force_option
def run_cluster(
    inputs: GraphInput,
    labels: str | None,
    known: str | None,
    label_column: str | None,
    points: bool,
    level: int,
    seed: int,
    force: bool,
    **options: Any,
) -> CommandResult:
    """Find communities in a graph, or clusters of points.

    INPUT is a graph, a saved summary or, with --points, a numeric table or an .h5ad file.
    """
    options = drop_unset_options(options)
    point_options = {name: options.pop(name) for name in _POINT_OPTIONS if name in options}
    if point_options and not points:
        name = next(iter(point_options)).replace("neighbor_count", "neighbors")
        raise InputError(f"--{name.replace('_', '-')} requires --points.")
    if level and (points or inputs.get_store_kind() != "summary"):
        raise InputError(f"--level applies only to a summary, and {inputs.paths[0]} is not one.")
    if known and options:
        raise InputError(
            "--known excludes --clusters, --method, --resolution, --use-directions and --sample."
        )
    check_distinct_paths([*inputs.paths, known], [labels])
    with reserve_optional_table(labels, _KEY_COLUMNS, force):
        known_labels, column_description = (
            _read_known_labels(known, label_column) if known else (None, "")
        )
        data, result = (
            _read_points(inputs, point_options, seed) if points else _read_graph(inputs, level)
        )
        if known_labels is None:
            clustering = dgc.cluster(data, seed=seed, **options)
        else:
            clustering = dgc.spread_labels(data, known_labels, seed=seed)
            result += describe_table(str(known), column_description, "label_columns")
        result += _describe_clustering(clustering)
        if labels:
            return result + _save_clustering(labels, clustering, force)
    return result + CommandResult(rows=[("Not saved", "Add --labels FILE.csv to save the labels.")])


def _read_graph(inputs: GraphInput, level: int) -> tuple[dgc.Graph | dgc.Summary, CommandResult]:
    """Return the input graph or saved summary, and its description."""
    from dgc.summary.store import SUMMARY_KIND

    if inputs.get_store_kind() == SUMMARY_KIND:
        summary = dgc.load_summary(inputs.paths[0], level=level)
        return summary, describe_source_graph(summary)
    graph = inputs.load_graph()
    return graph, describe_graph(graph)


def _read_points(
    inputs: GraphInput, point_options: dict[str, Any], seed: int
) -> tuple[dgc.Graph, CommandResult]:
    """Return the kernel or nearest-neighbor graph of the input points, and its description."""
    if len(inputs.paths) > 1:
        raise InputError(f"--points takes one table, got {len(inputs.paths)}.")
    for name in {"columns", "ignore"} & set(point_options):
        point_options[name] = [column.strip() for column in point_options[name].split(",")]
    if "neighbor_count" in point_options:
        if point_options.keys() & _KERNEL_OPTIONS:
            raise InputError("--neighbors excludes --kernel and --bandwidth.")
        graph = dgc.build_knn_graph(inputs.paths[0], **point_options, **inputs.options)
    elif "metric" in point_options:
        raise InputError("--metric requires --neighbors.")
    else:
        graph = dgc.kernel_graph(inputs.paths[0], seed=seed, **point_options, **inputs.options)
    names = graph.report.columns
    listing = ", ".join(names[:_MAX_PRINTED_ITEMS]) + ", ..." * (len(names) > _MAX_PRINTED_ITEMS)
    rows = [
        ("Points", f"{graph.n_vertices:,} in {format_count(len(names), 'column')}: {listing}"),
        ("Similarity", graph.report.notes[0]),
        *(("Note", note) for note in graph.report.notes[1:]),
    ]
    json_fields = {"n_vertices": graph.n_vertices, "n_edges": graph.n_edges, "columns": names}
    return graph, CommandResult(json_fields, rows)


def _read_known_labels(path: str, column: str | None) -> tuple[dict[Any, Any], str]:
    """Return the label of each id, and the columns used. Rows with an empty label are skipped."""
    from dgc.io.readers.labels import find_label_columns, read_label_file

    table = read_label_file(path)
    id_column, label_column = find_label_columns(table, column)
    if id_column is None:
        raise InputError(f"{table.name} must have an id column and a label column.")
    known_labels: dict[Any, Any] = {}
    rows = zip(table.get_ids(id_column).tolist(), table.get_strings(label_column), strict=True)
    for row_index, (vertex, label) in enumerate(rows):
        if label and known_labels.setdefault(vertex, label) != label:
            first_label = known_labels[vertex]
            cause = f"the id {vertex!r} has conflicting labels {first_label!r} and {label!r}"
            raise table.make_error(row_index, cause)
    return known_labels, table.describe_columns(id_column, "labels", [label_column])


def _describe_clustering(clustering: dgc.Clustering) -> CommandResult:
    keys = "method", "n_clusters", "sizes", "n_blocks", "sample_size", "modularity", "resolution"
    json_fields = {key: getattr(clustering, key) for key in keys}
    cluster_count, method, classes = clustering.n_clusters, clustering.method, clustering.classes
    sizes = [f"{size:,}" for size in clustering.sizes[:_MAX_PRINTED_ITEMS]]
    is_compressed = clustering.n_blocks < (clustering.sample_size or len(clustering.labels))
    block_suffix = f" on {clustering.n_blocks:,} blocks" * is_compressed
    rows = [("Clusters", f"{cluster_count:,}, by {method}{block_suffix}")]
    if clustering.sample_size:
        rows.append(("", f"fitted on a sample of {clustering.sample_size:,}"))
    if clustering.modularity is not None:
        text = f"{clustering.modularity:.4f} at resolution {clustering.resolution:g}"
        rows.append(("Modularity", text))
    if method == "transduction":
        sizes = [f"{name}: {size}" for name, size in zip(classes, sizes, strict=False)]
        unreached_count = len(clustering.labels) - clustering.sizes.sum()
        json_fields |= {"classes": classes, "unreached": unreached_count}
        rows.append(("Unreached", f"{unreached_count:,}, with no path to a known label"))
    rows.append(("Sizes", ", ".join(sizes) + ", ..." * (cluster_count > _MAX_PRINTED_ITEMS)))
    return CommandResult(json_fields, rows)


def _save_clustering(path: str, clustering: dgc.Clustering, force: bool) -> CommandResult:
    import numpy as np

    from dgc.io.table_writer import write_table

    report_progress(f"writing {path}")
    columns = dict(zip(_KEY_COLUMNS, (clustering.ids, clustering.labels), strict=True))
    if clustering.n_left is not None:
        columns["side"] = (np.arange(len(clustering.labels)) >= clustering.n_left).astype(np.int8)
    if clustering.memberships is not None:
        columns |= {f"p{index}": column for index, column in enumerate(clustering.memberships.T)}
    escaped_count = write_table(path, [columns], force=force)
    return CommandResult({"labels": path, "ids_marked_as_text": escaped_count}, [("Labels", path)])
