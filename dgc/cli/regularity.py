"""Command output for a regularity report and a regular partition."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import dgc
from dgc.cli.output_format import CommandResult, format_size_range, format_vertex_count, make_rows
from dgc.cli.outputs import describe_output
from dgc.cli.summaries import MAX_JSON_BLOCKS
from dgc.execution.progress import report_progress
from dgc.graph.read_report import format_count

if TYPE_CHECKING:
    import numpy as np

WITNESS_COLUMNS = ("row_class", "column_class", "subset", "id")
#: The maximum number of irregular pairs in the text output.
MAX_PRINTED_PAIRS = 3


def describe_report(report: dgc.RegularityReport) -> CommandResult:
    json_fields = {
        "k": report.k,
        "epsilon": report.epsilon,
        "relative": report.relative,
        "tolerance": report.tolerance,
        "regular": report.regular,
        "proved": report.proved,
        "index": report.index,
        "n_exceptional": report.n_exceptional,
        "shares": report.shares,
        "counts": report.counts,
        "names": report.names,
        "sizes": report.sizes,
    }
    for key in ("verdicts", "densities", "bounds", "deviations"):
        json_fields[key] = getattr(report, key) if report.k <= MAX_JSON_BLOCKS else None
    sizes = format_size_range(int(report.sizes.min()), int(report.sizes.max()))
    pair_counts = [
        f"{count:,} {verdict} ({report.shares[verdict]:.1%})"
        for verdict, count in report.counts.items()
    ]
    scale_note = ": epsilon times the graph's density, as the graph is sparse" * report.relative
    rows = [
        ("Classes", f"{report.k:,}, each of {sizes}, and {report.n_exceptional:,} exceptional"),
        ("Tolerance", f"{report.tolerance:.3g} in density{scale_note}"),
        ("Pairs", ", ".join(pair_counts)),
        *make_rows("Worst", _format_irregular_pairs(report)),
        ("Index", f"{report.index:.4g}"),
        ("Regular", _format_conclusion(report)),
    ]
    return CommandResult(json_fields, rows)


def _format_conclusion(report: dgc.RegularityReport) -> str:
    condition = f"at epsilon {report.epsilon:g}"
    if report.proved:
        return f"yes, proved {condition}"
    if report.regular:
        return f"yes {condition}, counting random-like pairs; too few are certified for a proof"
    if report.irregularity > report.epsilon:
        return f"no: {report.irregularity:.1%} of the pairs are irregular or undecided {condition}"
    exceptional_fraction = report.n_exceptional / report.n_vertices
    return f"no: {exceptional_fraction:.1%} of the vertices are exceptional {condition}"


def _rank_irregular_pairs(report: dgc.RegularityReport) -> np.ndarray:
    """Return the irregular pairs, shape (m, 2), by descending |deviation| times pair size."""
    import numpy as np

    is_irregular = report.verdicts == "irregular"
    r, s = np.nonzero(is_irregular if report.directed else np.triu(is_irregular))
    discrepancies = np.abs(report.deviations[r, s]) * report.sizes[r] * report.sizes[s]
    return np.column_stack([r, s])[np.argsort(-discrepancies, kind="stable")]


def _format_irregular_pairs(report: dgc.RegularityReport) -> Iterator[str]:
    for r, s in _rank_irregular_pairs(report)[:MAX_PRINTED_PAIRS]:
        (rows, columns), density = report.witness(r, s), report.densities[r, s]
        yield (
            f"classes {report.names[r]} and {report.names[s]} have density {density:.3g}, but "
            f"{len(rows):,} x {len(columns):,} of their vertices have "
            f"{density + report.deviations[r, s]:.3g}"
        )


def describe_partition(partition: dgc.RegularPartition, check_full_graph: bool) -> CommandResult:
    """Describe `partition`, with its sample's verdicts if sampled and not `check_full_graph`."""
    json_fields = {
        "method": partition.method,
        "k": partition.k,
        "class_size": partition.class_size,
        "n_exceptional": partition.n_exceptional,
        "min_size": partition.min_size,
        "n_communities": partition.n_communities,
        "sample_size": partition.sample_size,
        "history": [step._asdict() for step in partition.history],
    }
    communities = format_count(partition.n_communities, "community", "communities")
    result = CommandResult(json_fields, [("Merged", f"the classes form {communities}")])
    if partition.sample is None:
        if size := partition.sample_size:
            result += CommandResult(rows=[("Sample", f"the search started from {size:,} vertices")])
        return _describe_verdicts(partition) + result
    errors, has_json_matrices = partition.standard_errors, partition.k <= MAX_JSON_BLOCKS
    assert errors is not None
    text = (
        f"{partition.sample_size:,} vertices; standard errors of densities up to {errors.max():.2g}"
    )
    json_fields = {"standard_errors": errors if has_json_matrices else None}
    result = CommandResult(json_fields, [("Sample", text)]) + result
    if check_full_graph:
        return _describe_verdicts(partition) + result
    sample_result = _describe_verdicts(partition.sample)
    json_fields = {
        "epsilon": partition.epsilon,
        "regular": None,
        "densities": partition.densities if has_json_matrices else None,
        "sample": sample_result.json_fields,
    }
    classes = f"{partition.k:,}, each of {format_vertex_count(partition.class_size)}"
    rows = [
        ("Classes", f"{classes}, and {partition.n_exceptional:,} exceptional"),
        ("Not checked", "For the whole graph, pass the labels to --check. In the sample:"),
        *((heading and f"  {heading}", line) for heading, line in sample_result.rows),
    ]
    return result + CommandResult(json_fields, rows)


def _describe_verdicts(partition: dgc.RegularPartition) -> CommandResult:
    result = describe_report(partition.report)
    if norm := partition.cut_norm:
        json_fields = {
            "regular": partition.regular,
            "cut_norm": {"lower": norm.lower, "upper": norm.upper},
        }
        conclusion = "weakly: no cut" if partition.regular else "no: a cut"
        rows = [
            *result.rows[:-1],
            ("Cut norm", f"between {norm.lower:.3g} and {norm.upper:.3g}"),
            ("Regular", f"{conclusion} beyond the tolerance was found"),
        ]
        result = CommandResult(result.json_fields | json_fields, rows)
    if not partition.regular and partition.sample is None:
        limit = f"at the smallest class size, {format_vertex_count(partition.min_size)}"
        result += CommandResult(rows=[("Stopped", f"{limit}. --min-size sets it.")])
    return result


def save_witnesses(path: str, report: dgc.RegularityReport, force: bool) -> CommandResult:
    """Write a table with one row per vertex of each witness, and return its description."""
    import numpy as np

    from dgc.io.table_writer import write_table

    def make_batch(r: int, s: int, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        ids, subset_names = np.concatenate([rows, columns]), np.array(["rows", "columns"])
        classes = (report.names[[index]].repeat(len(ids)) for index in (r, s))
        values = *classes, subset_names.repeat([len(rows), len(columns)]), ids
        return dict(zip(WITNESS_COLUMNS, values, strict=True))

    report_progress(f"writing {path}")
    pairs, no_ids = _rank_irregular_pairs(report), report.ids[:0]
    batches = (make_batch(r, s, *report.witness(r, s)) for r, s in pairs)
    write_table(path, batches if len(pairs) else [make_batch(0, 0, no_ids, no_ids)], force=force)
    return describe_output(path, "witnesses", "Witnesses")
