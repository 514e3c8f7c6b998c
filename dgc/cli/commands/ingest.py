"""The `dgc ingest` command."""

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import GraphInput, add_graph_options, describe_graph
from dgc.cli.options import force_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import describe_output, reserve_outputs
from dgc.cli.resources import add_resource_options


@make_command(
    "dgc ingest edges.txt.gz -o graph.zarr", "dgc ingest 'parts/*.tsv' -o web.zarr --memory 2GiB"
)
@click.option("-o", "--output", required=True, metavar="STORE", help="The graph store to write.")
@add_graph_options
@add_resource_options
@force_option
def run_ingest(inputs: GraphInput, output: str, force: bool) -> CommandResult:
    """Parse a graph once, and save it as a store.

    The other commands accept the store instead of the files. It opens without parsing, and each
    worker of a cluster reads only its own chunks.
    """
    with reserve_outputs(inputs.paths, force=force, store=output):
        graph = dgc.ingest(inputs.paths, output, force=force, **inputs.options)
    return describe_graph(graph) + describe_output(output)
