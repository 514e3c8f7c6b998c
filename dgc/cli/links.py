"""Command output for predicted links and their evaluation."""

from dataclasses import asdict

import dgc
from dgc.cli.output_format import CommandResult, align_columns, make_rows
from dgc.execution.progress import report_progress
from dgc.graph.read_report import format_count

#: The key columns of a link table. Without "probability", --force could overwrite an edge list.
LINK_COLUMNS = ("source", "target", "probability")


def describe_links(links: dgc.Links) -> CommandResult:
    columns = {name: column.tolist() for name, column in links.columns().items()}
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    cells = [
        [f"{value:.4g}" if isinstance(value, float) else str(value) for value in record.values()]
        for record in records
    ]
    lines = align_columns([list(columns), *cells], str.ljust) if records else ["none"]
    return CommandResult({"n_links": len(links), "links": records}, make_rows("Links", lines))


def save_links(links: dgc.Links, path: str, *, force: bool) -> CommandResult:
    from dgc.io.table_writer import write_table

    report_progress(f"writing {path}")
    escaped_count = write_table(
        path, [links.columns()], force=force, key_column_count=len(LINK_COLUMNS)
    )
    json_fields = {"n_links": len(links), "output": path, "ids_marked_as_text": escaped_count}
    return CommandResult(json_fields, [("Links", f"{format_count(len(links), 'pair')} in {path}")])


def describe_evaluation(evaluation: dgc.LinkEvaluation) -> CommandResult:
    held_out_text = f"{format_count(evaluation.n_pairs, 'pair')} ({evaluation.hidden:.2%})"
    held_out_text += f", {evaluation.n_edges:,} of them edges"
    prevalence = evaluation.n_edges / evaluation.n_pairs
    rows = [
        ("Held out", held_out_text + "; non-edges were sampled" * evaluation.sampled),
        ("AUC", f"{evaluation.auc:.3f} (baseline 0.5)"),
        ("Precision", f"{evaluation.average_precision:.3g} on average (baseline {prevalence:.3g})"),
    ]
    if evaluation.weight_error is not None:
        errors = f"{evaluation.weight_error:.4g} (constant baseline {evaluation.weight_spread:.4g})"
        rows.append(("Weights", f"root mean square error {errors}"))
    rows.append(("Calibration", f"{'probability':<16}{'predicted':>10}{'observed':>10} edges"))
    for lower_bound, upper_bound, predicted_count, observed_count in evaluation.calibration:
        interval = f"{lower_bound:g} to {upper_bound:g}"
        rows.append(("", f"{interval:<16}{predicted_count:>10,.1f}{observed_count:>10,}"))
    calibration = [calibration_bin._asdict() for calibration_bin in evaluation.calibration]
    return CommandResult({"evaluation": asdict(evaluation) | {"calibration": calibration}}, rows)
