"""The input paths, reader options and mask options of the commands that take a graph."""

from dataclasses import asdict, dataclass, fields
from functools import wraps
from typing import Any

import click

import dgc
from dgc.cli.options import apply_options, drop_unset_options
from dgc.cli.output_format import CommandFunction, CommandResult, format_vertex_count
from dgc.graph.read_report import format_count
from dgc.io.readers.format_names import FORMATS
from dgc.io.readers.options import ReadOptions

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_READER_OPTION_NAMES = [field.name for field in fields(ReadOptions)]
_READER_OPTIONS = [
    click.option("--format", type=click.Choice(FORMATS), metavar="NAME", help=", ".join(FORMATS)),
    click.option("--source", metavar="COLUMN", help="The source column: a name or a number."),
    click.option("--target", metavar="COLUMN", help="The target column."),
    click.option("--weight", metavar="COLUMN", help="The weight column or attribute, or none."),
    click.option("--directed/--undirected", default=None, help="Whether edges are directed."),
    click.option(
        "--bipartite/--one-mode",
        default=None,
        help="Whether sources and targets are disjoint vertex sets.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a table has a header row."),
    click.option("--skip-rows", type=int, metavar="N", help="The number of leading lines to skip."),
    click.option("--delimiter", metavar="TEXT", help="The field delimiter, or tab or space."),
    click.option("--decimal", metavar="MARK", help="The decimal separator: a point or a comma."),
    click.option("--comments", metavar="MARKS", help="The comment characters. Default: # and %."),
    click.option("--encoding", metavar="NAME", help="The text encoding. Default: UTF-8."),
    click.option("--ids", metavar="NAME", help="The vertex attribute that contains the ids."),
    click.option("--variable", metavar="NAME", help="The matrix or sheet to read, of several."),
    click.option("--missing", is_flag=True, default=None, help="NaN in a matrix is unobserved."),
    click.option(
        "--count-repeats", is_flag=True, default=None, help="Weight edges by their record count."
    ),
    click.option(
        "--skip-bad-rows", is_flag=True, default=None, help="Skip and count malformed edge rows."
    ),
]
_MASK_OPTIONS = [
    click.option("--unobserved", metavar="FILE", help="A table of id pairs that are unobserved."),
    click.option("--observed", metavar="FILE", help="A table of all observed pairs, edge or not."),
]
label_column_option = click.option(
    "--label-column", metavar="COLUMN", help="The column of labels, if a label table has several."
)


@dataclass(frozen=True)
class GraphInput:
    """The graph paths of a command, the reader options that were set, and the mask paths."""

    paths: tuple[str, ...]
    options: dict[str, Any]
    unobserved_path: str | None
    observed_path: str | None

    @property
    def all_paths(self) -> list[str | None]:
        return [*self.paths, self.unobserved_path, self.observed_path]

    @property
    def has_mask(self) -> bool:
        return self.unobserved_path is not None or self.observed_path is not None

    @property
    def table_options(self) -> dict[str, Any]:
        """The reader options that also apply to the command's other tables."""
        return {name: value for name, value in self.options.items() if name == "encoding"}

    def get_store_kind(self) -> str | None:
        """Return the kind of the input if it is a single dgc store, and otherwise None."""
        from dgc.storage.array_group import get_input_kind

        return get_input_kind(self.paths[0]) if len(self.paths) == 1 else None

    def load_graph(self) -> dgc.Graph:
        """Read the graph, and apply the mask if there is one."""
        graph = dgc.load(self.paths, **self.options)
        if not self.has_mask:
            return graph
        from dgc.io.readers.pairs import read_pairs

        unobserved_pairs, observed_pairs = (
            path and read_pairs(path, graph.ids, graph.report.columns, **self.table_options)
            for path in (self.unobserved_path, self.observed_path)
        )
        return dgc.masked(graph, unobserved_pairs, observed_pairs)


def add_graph_options(function: CommandFunction, required: bool = True) -> CommandFunction:
    """Add INPUT... and the reader options, which `function` receives as `inputs: GraphInput`."""

    @wraps(function)
    def call_with_inputs(paths: tuple[str, ...], **options: Any) -> CommandResult:
        reader_options = {name: options.pop(name, None) for name in _READER_OPTION_NAMES}
        delimiter = reader_options["delimiter"]
        reader_options["delimiter"] = _DELIMITER_NAMES.get(delimiter, delimiter)
        mask_paths = options.pop("unobserved", None), options.pop("observed", None)
        inputs = GraphInput(paths, drop_unset_options(reader_options), *mask_paths)
        return function(inputs=inputs, **options)

    metavar = "INPUT..." if required else "[GRAPH...]"
    argument = click.argument("paths", nargs=-1, required=required, metavar=metavar)
    return apply_options(call_with_inputs, [argument, *_READER_OPTIONS])


def add_optional_graph_options(function: CommandFunction) -> CommandFunction:
    """Add [GRAPH...] and the reader options. `inputs.paths` may be empty."""
    return add_graph_options(function, required=False)


def add_mask_options(function: CommandFunction) -> CommandFunction:
    """Add --unobserved and --observed. Apply this above `add_graph_options`."""
    return apply_options(function, _MASK_OPTIONS)


def read_label_input(
    path: str | None, label_column: str | None, level: int = 0
) -> tuple[Any, CommandResult]:
    """Return the labels of a summary or a label table, if any, and the columns that were used."""
    from dgc.summary.label_alignment import read_labeling

    if path is None:
        if label_column is not None or level:
            raise click.UsageError("--label-column and --level require a summary or a label table.")
        return None, CommandResult()
    labeling = read_labeling(path, level, label_column=label_column)
    if labeling.summary is not None:
        return labeling.summary, CommandResult()
    return labeling, describe_table(path, labeling.report, "label_columns")


def describe_table(path: str, report: str, json_key: str) -> CommandResult:
    """Return the `report` of the columns that were used from the table at `path`."""
    return CommandResult({json_key: report}, [("Table", f"{path}; {report}")] * bool(report))


def describe_graph_size(graph: dgc.Graph | dgc.Summary, heading: str) -> CommandResult:
    """Return the size and type of a graph, or of the graph that a summary was fitted on."""
    keys = "n_vertices", "n_edges", "n_loops", "directed", "weighted"
    json_fields = {key: getattr(graph, key) for key in keys}
    json_fields["bipartite"] = graph.n_left is not None
    phrases = [
        format_vertex_count(graph.n_vertices),
        format_count(graph.n_edges, "edge"),
        "directed" if graph.directed else "undirected",
        *["weighted"] * graph.weighted,
        *["two-mode"] * json_fields["bipartite"],
    ]
    return CommandResult(json_fields, [(heading, ", ".join(phrases))])


def describe_graph(graph: dgc.Graph) -> CommandResult:
    """Return the size and type of `graph`, and its read report."""
    report = CommandResult({"report": asdict(graph.report)}, graph.report.format_rows())
    return describe_graph_size(graph, "Graph") + report
