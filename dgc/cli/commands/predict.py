"""The `dgc predict` command."""

from collections.abc import Callable
from typing import Any, NamedTuple

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import GraphInput, add_graph_options, add_mask_options, describe_graph
from dgc.cli.links import LINK_COLUMNS, describe_evaluation, describe_links, save_links
from dgc.cli.options import OPEN_UNIT_INTERVAL, force_option, seed_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import (
    check_distinct_paths,
    describe_output,
    reserve_optional_store,
    reserve_optional_table,
)
from dgc.cli.resources import add_resource_options
from dgc.errors import InputError
from dgc.execution.progress import report_progress


class _LinkQuery(NamedTuple):
    """The values of the options that select the links to predict."""

    pairs: str | None
    top: int | None
    of: tuple[str, ...]
    side: int | None
    by: str | None


@make_command(
    "dgc predict edges.csv --top 20",
    "dgc predict hits.tsv --observed tested.tsv --of BRCA1 --evaluate",
    "dgc predict graph.zarr --save links.zarr",
    "dgc predict links.zarr --pairs pairs.csv -o scores.csv",
)
@click.option("--pairs", metavar="FILE", help="Score the id pairs in this table.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    metavar="N",
    help="Find the N highest-ranked new links of the graph, or of each vertex. Default: 10.",
)
@click.option("--of", multiple=True, metavar="ID", help="Find links of this vertex. Repeatable.")
@click.option(
    "--side", type=click.IntRange(0, 1), metavar="0|1", help="The side of --of, if sides share ids."
)
@click.option(
    "--by",
    type=click.Choice(["probability", "weight"]),
    help="The ranking key. Default: the expected weight, if the graph is weighted.",
)
@click.option(
    "-o", "--output", metavar="FILE", help="Write the links to this .csv, .tsv or .parquet file."
)
@click.option("--save", metavar="STORE", help="Save the predictor, for later use as INPUT.")
@click.option("--evaluate", is_flag=True, help="Evaluate the predictions on held-out pairs.")
@click.option(
    "--hidden",
    type=OPEN_UNIT_INTERVAL,
    metavar="FRACTION",
    help="The fraction of pairs that --evaluate holds out. Default: 0.2.",
)
@add_mask_options
@seed_option
@add_graph_options
@add_resource_options
@force_option
def run_predict(
    inputs: GraphInput, output: str | None, save: str | None, seed: int, force: bool, **options: Any
) -> CommandResult:
    """Predict links: score given pairs, or rank new ones.

    INPUT is an edge list, a matrix, a graph file, a store or a saved predictor. With --unobserved
    or --observed, the candidates for new links are the unobserved pairs.
    """
    from dgc.link_prediction.model import reserve_scoring_memory
    from dgc.link_prediction.store import KIND

    query = _LinkQuery(*(options[name] for name in _LinkQuery._fields))
    should_evaluate = options["evaluate"] or options["hidden"] is not None
    should_predict = any(query) or query.side is not None or output or not (save or should_evaluate)
    check_distinct_paths([*inputs.all_paths, query.pairs], [output, save])
    with (
        reserve_optional_table(output, LINK_COLUMNS, force),
        reserve_optional_store(save, KIND, force),
    ):
        predictor = _load_predictor(inputs) if inputs.get_store_kind() == KIND else None
        graph = predictor.graph if predictor else inputs.load_graph()
        run_query, query_bytes = _prepare_query(query, graph, inputs.table_options)
        if should_predict and predictor is None:
            reserve_scoring_memory(graph, query_bytes)
        result = describe_graph(graph)
        if should_evaluate:
            evaluation = dgc.evaluate_links(graph, options["hidden"] or 0.2, seed=seed)
            result += describe_evaluation(evaluation)
        if not (should_predict or save):
            return result
        predictor = predictor or dgc.fit_links(graph, seed=seed)
        if save:
            report_progress(f"writing {save}")
            predictor.save(save, force=force)
            result += describe_output(save, "predictor")
        if should_predict:
            links = run_query(predictor)
            result += save_links(links, output, force=force) if output else describe_links(links)
    return result


def _prepare_query(
    query: _LinkQuery, graph: dgc.Graph, table_options: dict[str, Any]
) -> tuple[Callable[[dgc.LinkPredictor], dgc.Links], int]:
    """Validate `query` before the fit. Return a function that runs it, and its resident bytes."""
    from dgc.link_prediction.predictor import (
        PAIR_BYTES,
        check_ranking_key,
        find_vertex_indices,
        read_pair_indices,
    )
    from dgc.link_prediction.top_k import estimate_search_bytes

    pairs, top, of, side, by = query
    if side is not None and not of:
        raise InputError(f"--side {side} requires --of.")
    if pairs is None:
        find_vertex_indices(graph, list(of), side)
        check_ranking_key(graph, by)
        return (
            lambda predictor: predictor.best_links(top or 10, list(of) or None, side=side, by=by),
            estimate_search_bytes(graph.n_vertices),
        )
    if top or of or by:
        raise InputError("--pairs cannot be combined with --top, --of or --by.")
    pair_indices = read_pair_indices(graph, pairs, **table_options)
    return lambda predictor: predictor.score_at(pair_indices), PAIR_BYTES * len(pair_indices)


def _load_predictor(inputs: GraphInput) -> dgc.LinkPredictor:
    if inputs.options != inputs.table_options or inputs.has_mask:
        raise InputError(
            f"{inputs.paths[0]} is a predictor that is already fitted, so it accepts no mask and "
            "no reader option. Pass the graph to fit a new predictor."
        )
    return dgc.load_predictor(inputs.paths[0])
