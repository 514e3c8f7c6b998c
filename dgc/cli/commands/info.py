"""The `dgc info` command."""

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.hierarchy import describe_tree
from dgc.cli.input_options import GraphInput, add_graph_options, describe_graph
from dgc.cli.options import level_option
from dgc.cli.output_format import CommandResult, format_vertex_count
from dgc.cli.resources import add_resource_options
from dgc.cli.summaries import describe_source_graph, describe_summary
from dgc.errors import InputError
from dgc.graph.read_report import format_count


@make_command("dgc info edges.csv", "dgc info summary.zarr --json")
@level_option
@add_graph_options
@add_resource_options
def run_info(inputs: GraphInput, level: int) -> CommandResult:
    """Describe a graph or any dgc store.

    For a graph, this shows how it is parsed: the format, the columns, the direction and the counts.
    """
    path = inputs.paths[0]
    if (kind := inputs.get_store_kind()) != "summary" and level:
        raise InputError(f"--level applies only to a summary, and {path} is not one.")
    match kind:
        case "summary":
            summary = dgc.load_summary(path, level=level)
            result = describe_source_graph(summary) + describe_summary(summary, level)
            result += describe_tree(summary, level)
        case "predictor":
            result = _describe_predictor(dgc.load_predictor(path))
        case "membership table":
            result = _describe_memberships(dgc.load_memberships(path))
        case "fitted kernel":
            result = _describe_kernel(dgc.load_kernel(path))
        case _:
            kind, result = "graph", describe_graph(inputs.load_graph())
    return CommandResult({"kind": kind}) + result


def _describe_predictor(predictor: dgc.LinkPredictor) -> CommandResult:
    partition_count = len(predictor.model.ensemble.block_counts)
    text = f"of links, from {format_count(partition_count, 'partition')} of this graph"
    result = CommandResult({"n_partitions": partition_count}, [("Predictor", text)])
    return result + describe_graph(predictor.graph)


def _describe_memberships(memberships: dgc.Memberships) -> CommandResult:
    n, k = memberships.n_vertices, memberships.k
    text = f"of {format_vertex_count(n)} in {format_count(k, 'block')}"
    return CommandResult({"n_vertices": n, "k": k}, [("Memberships", text)])


def _describe_kernel(kernel: dgc.FittedKernel) -> CommandResult:
    n, component_count = len(kernel.ids), kernel.latent.n_components
    text = f"{format_count(component_count, 'latent feature')}, fitted on {format_vertex_count(n)}"
    return CommandResult({"n_vertices": n, "n_components": component_count}, [("Kernel", text)])
