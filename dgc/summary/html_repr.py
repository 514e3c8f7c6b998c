"""HTML representations of results for notebooks. All user text is escaped."""

from base64 import b64encode
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np

_MAX_ROWS = 8
_MAX_CELL_LENGTH = 120


def render_result_html(result: Any) -> str:
    """Return the HTML of a labeled result: its largest blocks or verdict counts, and a heatmap."""
    from dgc.plotting.matrices import render_thumbnail

    report = getattr(result, "report", result)
    if hasattr(report, "verdicts"):
        counts, shares = report.counts, report.shares
        columns: dict[str, Any] = {
            "verdict": list(counts),
            "pairs": list(counts.values()),
            "share": [f"{shares[verdict]:.1%}" for verdict in counts],
        }
        return render_table_html(result, columns, render_thumbnail(report))
    if not hasattr(result, "sums_sparse"):
        names, sizes = np.unique(result.labels, return_counts=True)
        order = np.argsort(-sizes, kind="stable")
        return render_table_html(result, {"label": names[order], "vertices": sizes[order]})
    sizes, order = result.sizes, np.argsort(-result.sizes, kind="stable")
    columns = {"block": order}
    if result.names is not None:
        columns["label"] = result.names[order]
    heading = "mean weight inside" if result.weighted else "density inside"
    columns |= {"vertices": sizes[order], heading: result.get_means(order, order)}
    return render_table_html(result, columns, render_thumbnail(result))


def render_table_html(result: Any, columns: Mapping[str, Any], png: bytes = b"") -> str:
    """Return HTML with `repr(result)` as its heading, the first rows of `columns`, and `png`."""
    title, _, details = repr(result).partition("\n")[0].strip("<>").partition(": ")
    row_count = max(map(len, columns.values()))
    rows = zip(*(column[:_MAX_ROWS] for column in columns.values()), strict=True)
    lines = ["".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in columns)]
    lines += ["".join(f"<td>{escape(format_cell(value))}</td>" for value in row) for row in rows]
    if row_count > _MAX_ROWS:
        lines.append(f'<td colspan="{len(columns)}">and {row_count - _MAX_ROWS:,} more</td>')
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    image = png and (
        '<img alt="heatmap of the block pairs" width="200" height="200" '
        'style="image-rendering:pixelated;border:1px solid #888" '
        f'src="data:image/png;base64,{b64encode(png).decode()}"/>'
    )
    heading = f"<p><b>{escape(title)}</b>: {escape(details)}</p>"
    # The CSS classes prevent MathJax from parsing an id such as $x$ as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore">{heading}'
        '<div style="display:flex;gap:2em;align-items:flex-start">'
        f"{image or ''}<table>{table}</table></div></div>"
    )


def format_cell(value: Any) -> str:
    """Return `value` as a short string for a table cell."""
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1000 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    text = str(value)
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 3] + "..."
