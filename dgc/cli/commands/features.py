"""The `dgc features` command."""

from contextlib import ExitStack
from itertools import islice
from typing import Any

import click

import dgc
from dgc.cli.command_decorator import make_command
from dgc.cli.input_options import GraphInput, add_graph_options, add_mask_options, describe_graph
from dgc.cli.options import force_option, level_option, read_partition, seed_option
from dgc.cli.output_format import CommandResult
from dgc.cli.outputs import (
    check_distinct_paths,
    describe_output,
    reserve_optional_store,
    reserve_optional_table,
)
from dgc.cli.resources import add_resource_options
from dgc.errors import InputError
from dgc.graph.read_report import format_count

#: The maximum number of components, and of columns per component, in the text output.
_MAX_PRINTED_ITEMS = 5
_UNIT_INTERVAL = click.FloatRange(0, 1)
#: The leading columns of each output table. --force overwrites only a table that has them.
_KEY_COLUMNS = {
    "loadings": ("column", "explained"),
    "coordinates": ("id", "latent_0"),
    "output": ("source", "target"),
}


@make_command(
    "dgc features edges.csv --features people.csv --loadings loadings.csv",
    "dgc features edges.csv --features people.csv --top 10 -o new-links.csv",
)
@click.option(
    "--features",
    required=True,
    metavar="FILE",
    help="A table with one row per vertex, or an array in .npy, .npz or zarr.",
)
@click.option("--id-column", metavar="COLUMN", help="Default: the column id, or the first.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="A column to exclude.")
@click.option("--category", multiple=True, metavar="COLUMN", help="A column of numeric codes.")
@click.option(
    "--partition", metavar="FILE", help="A summary or labels. Default: compute a regular partition."
)
@click.option("--epsilon", type=float, default=0.1, help="The regularity tolerance. Default: 0.1.")
@click.option(
    "--regularity",
    type=_UNIT_INTERVAL,
    metavar="FRACTION",
    help="The minimum fraction of regular pairs. Default: 1 - epsilon, or 0 with --partition.",
)
@click.option(
    "--variance",
    type=_UNIT_INTERVAL,
    default=0.95,
    metavar="FRACTION",
    help="The fraction of the between-class variance to retain. Default: 0.95.",
)
@click.option("--loadings", metavar="FILE", help="Write each column's loading on each component.")
@click.option("--coordinates", metavar="FILE", help="Write each row's latent features.")
@click.option("--pairs", metavar="FILE", help="Predict links for these id pairs.")
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Predict the N highest-ranked links of each id that has features but no edges.",
)
@click.option("-o", "--output", metavar="FILE", help="Write the predicted links to this table.")
@click.option(
    "--method",
    type=click.Choice(["blend", "distance", "bilinear"]),
    default="blend",
    help="A calibrated combination of the kernel forms, or a single form. Default: blend.",
)
@click.option("--save", metavar="STORE", help="Save the fitted kernel, for dgc.load_kernel.")
@level_option
@add_mask_options
@seed_option
@add_graph_options
@add_resource_options
@force_option
def run_features(inputs: GraphInput, **options: Any) -> CommandResult:
    """Find the features that explain the links, and predict links of vertices without edges.

    Text columns are categorical. Of the reader options, only --encoding also applies to the
    feature table.
    """
    import numpy as np

    from dgc.feature_kernel.store import KIND
    from dgc.io.readers.pairs import read_pairs

    if options["pairs"] and options["top"]:
        raise InputError("--pairs cannot be combined with --top.")
    if bool(options["output"]) != bool(options["pairs"] or options["top"]):
        raise InputError("Link prediction requires -o FILE together with --pairs or --top.")
    input_paths = [*inputs.all_paths, options["features"], options["partition"], options["pairs"]]
    check_distinct_paths(input_paths, [options[name] for name in (*_KEY_COLUMNS, "save")])
    with ExitStack() as stack:
        for name, columns in _KEY_COLUMNS.items():
            stack.enter_context(reserve_optional_table(options[name], columns, options["force"]))
        stack.enter_context(reserve_optional_store(options["save"], KIND, options["force"]))
        options["partition"] = read_partition(options["partition"], options["level"], "--partition")
        features = dgc.read_features(
            options["features"],
            id_column=options["id_column"],
            ignore=options["ignore"],
            categories=options["category"],
            **inputs.table_options,
        )
        graph, pairs = inputs.load_graph(), None
        # These lookups validate the ids in the tables before the fit starts.
        features = features.identified(graph.ids)
        features.rows_of(graph.ids, graph.n_left)
        if options["pairs"]:
            pairs = read_pairs(options["pairs"], np.asarray(features.ids), **inputs.table_options)
            features.rows_with(pairs.ravel())
        return describe_graph(graph) + _analyze_features(graph, features, pairs, options)


def _analyze_features(
    graph: dgc.Graph, features: dgc.Features, pairs: Any, options: dict[str, Any]
) -> CommandResult:
    """Fit the latent features, fit the kernel if an option requires it, and write the outputs."""
    import numpy as np

    from dgc.io.table_writer import write_table

    seed, epsilon, force = options["seed"], options["epsilon"], options["force"]
    partition, regularity = options["partition"], options["regularity"]
    if partition or graph.masked:
        partition, regularity = partition or dgc.compress(graph, seed=seed), regularity or 0
    else:
        partition = dgc.regular_partition(graph, epsilon, seed=seed)
    fit_options = {"seed": seed, "variance": options["variance"]}
    latent = dgc.latent_features(
        partition, features, graph=graph, regularity=regularity, epsilon=epsilon, **fit_options
    )
    result, tables = _describe_latent_features(latent, features), {}
    names = [f"latent_{index}" for index in range(latent.n_components)]
    if options["loadings"]:
        key_columns = {"column": np.array(latent.names), "explained": latent.column_shares}
        tables["loadings"] = key_columns | dict(zip(names, latent.components, strict=True))
    if options["coordinates"]:
        if not names:
            raise InputError("Cannot write --coordinates: no feature separates the classes.")
        points = latent.transform(features)
        tables["coordinates"] = {"id": features.ids} | dict(zip(names, points.T, strict=True))
    if options["output"] or options["save"]:
        kernel = dgc.fit_kernel(graph, features, partition, **fit_options)
        divergences = ", ".join(f"{name} {nats:.3g}" for name, nats in kernel.divergences.items())
        row = "Kernel", f"divergence in nats: {divergences}"
        result += CommandResult({"divergences": kernel.divergences}, [row])
        if options["output"]:
            tables["output"] = _predict_links(kernel, features, pairs, options)
        if options["save"]:
            kernel.save(options["save"], force=force)
            result += describe_output(options["save"], "saved")
    for name, columns in tables.items():
        write_table(options[name], [columns], force=force)
        text = f"{options[name]}, {format_count(len(next(iter(columns.values()))), 'row')}"
        result += CommandResult({name: options[name]}, [(name.capitalize(), text)])
    return result


def _predict_links(
    kernel: dgc.FittedKernel, features: dgc.Features, pairs: Any, options: dict[str, Any]
) -> dict[str, Any]:
    """Return the link table for `pairs`, or for the vertices without edges if `pairs` is None."""
    import numpy as np

    from dgc.graph.id_lookup import find_ids

    score_name = "weight" if kernel.weighted else "probability"
    if pairs is not None:
        scores = kernel.predict(pairs, method=options["method"])
        return {"source": pairs[:, 0], "target": pairs[:, 1], score_name: scores}
    ids = np.asarray(features.ids)
    new_ids = ids[find_ids(kernel.ids[kernel.degrees.any(axis=1)], ids) < 0]
    if not len(new_ids):
        raise InputError("Every id in --features has edges. Use dgc predict for their links.")
    top_links = kernel.best_links(new_ids, top=options["top"], method=options["method"])
    sources, targets = new_ids.repeat(top_links.ids.shape[1]), top_links.ids.ravel()
    return {"source": sources, "target": targets, score_name: top_links.scores.ravel()}


def _describe_latent_features(latent: dgc.LatentFeatures, features: dgc.Features) -> CommandResult:
    k, rank, fractions = len(latent.class_means), latent.n_components, latent.variance_shares
    leading_loadings = [latent.leading(component, _MAX_PRINTED_ITEMS) for component in range(rank)]
    json_fields = {
        "k": k,
        "regular_share": latent.regular_share,
        "n_columns": len(latent.names),
        "n_missing": latent.n_missing,
        "skipped": features.skipped,
        "n_components": rank,
        "variance_shares": fractions,
        "leading": leading_loadings,
        "explained": latent.explained,
    }
    rows = [("Classes", f"{k:,}"), ("Features", format_count(len(latent.names), "column"))]
    if latent.regular_share is not None:
        rows[0] = ("Classes", f"{k:,}, with {latent.regular_share:.1%} of their pairs regular")
    if latent.n_missing:
        rows.append(("", f"{format_count(latent.n_missing, 'missing value')} imputed by the mean"))
    if features.skipped:
        rows.append(("", f"excluded as identifiers: {', '.join(features.skipped)}"))
    if not rank:
        rows.append(("Latent", "none: the class means do not differ significantly"))
        return CommandResult(json_fields, rows)
    rows.append(("Latent", f"{rank:,}, with {fractions.sum():.1%} of the between-class variance"))
    for index, loadings in enumerate(leading_loadings[:_MAX_PRINTED_ITEMS]):
        terms = (f"{name} {value:+.2f}" for name, value in loadings.items() if abs(value) > 0.01)
        rows.append(("", f"{index} ({fractions[index]:.0%}): {', '.join(terms)}"))
    terms = (f"{name} {fraction:.0%}" for name, fraction in latent.explained.items())
    listing = ", ".join(islice(terms, _MAX_PRINTED_ITEMS))
    rows.append(("Explained", f"variance explained by the classes: {listing}"))
    return CommandResult(json_fields, rows)
