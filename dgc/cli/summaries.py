"""Command output for a summary."""

from dataclasses import asdict

import dgc
from dgc.cli.hierarchy import describe_levels
from dgc.cli.input_options import describe_graph_size
from dgc.cli.output_format import (
    CommandResult,
    TextRow,
    align_columns,
    format_size_range,
    format_vertex_count,
    make_rows,
)

#: The maximum number of printed rows and columns of the reduced matrix, for a narrow terminal.
MAX_PRINTED_BLOCKS = 5
#: `--json` includes k x k matrices up to this k.
MAX_JSON_BLOCKS = 256


def describe_source_graph(summary: dgc.Summary) -> CommandResult:
    return describe_graph_size(summary, "Summary of")


def describe_summary(summary: dgc.Summary, first_level: int = 0) -> CommandResult:
    fit, sizes = summary.fit, summary.sizes
    json_fields = {
        "k": summary.k,
        "model": summary.model,
        "seed": summary.seed,
        "lossy": True,
        "fit": asdict(fit),
        "sizes": sizes,
        "reduced": summary.reduced if summary.k <= MAX_JSON_BLOCKS else None,
    }
    size_range = format_size_range(*((int(sizes.min()), int(sizes.max())) if summary.k else (0, 0)))
    levels = describe_levels(summary, first_level)
    rows = [
        ("Blocks", f"{summary.k:,}, each of {size_range}, under the {summary.model} model"),
        ("Fit", _format_description_length(fit.description_length, fit.one_block_length)),
        ("", f"explains {fit.explained:.1%} of the squared entries; error {fit.error:,.5g}"),
        *levels.rows,
        *_format_reduced_matrix(summary),
        ("Lossy", "A summary keeps the blocks and how they connect. It cannot restore the edges."),
    ]
    return _describe_sample(summary) + CommandResult(json_fields | levels.json_fields, rows)


def _describe_sample(summary: dgc.Summary) -> CommandResult:
    errors = summary.standard_errors
    max_error = None if errors is None else float(errors.max())
    json_fields = {"sample_size": summary.sample_size, "largest_standard_error": max_error}
    if summary.sample_size is None:
        return CommandResult(json_fields)
    text = format_vertex_count(summary.sample_size)
    if max_error is not None:
        text += f"; largest standard error in the reduced matrix {max_error:.2g}"
    return CommandResult(json_fields, [("Sample", text)])


def _format_description_length(length: float, one_block_length: float) -> str:
    text = f"description length {length:,.0f} nats against {one_block_length:,.0f} with no blocks"
    if not 0 < length < one_block_length:
        return text
    return f"{text} ({1 - length / one_block_length:.1%} shorter)"


def _format_reduced_matrix(summary: dgc.Summary) -> list[TextRow]:
    import numpy as np

    blocks = np.arange(min(summary.k, MAX_PRINTED_BLOCKS))
    table = [["block", "vertices", *map(str, blocks)]]
    for r in blocks:
        means = (f"{mean:.3g}" for mean in summary.get_means(r, blocks))
        table.append([str(r), f"{summary.sizes[r]:,}", *means])
    subset = "blocks" if len(blocks) == summary.k else f"the {len(blocks)} largest blocks"
    title = f"{'mean weight' if summary.weighted else 'edge density'} between {subset}"
    return make_rows("Reduced", [title, *align_columns(table, str.rjust)])
