"""Find the vertex attributes that are enriched in each block."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.id_lookup import UNKNOWN_ID, find_ids
from dgc.io.readers.delimited.multirow_header import check_single_header_row
from dgc.io.readers.delimited.number_parsing import MISSING_VALUE_TOKENS, is_number
from dgc.io.readers.delimited.small_tables import Table, read_table
from dgc.io.readers.labels import ID_HEADERS
from dgc.summary.html_repr import format_cell
from dgc.summary.label_alignment import VertexIndex, make_vertex_index, match_vertices
from dgc.summary.summary import Summary

#: The threshold on -log(p) before Bonferroni correction: a family-wise error rate of e^-3 = 5%.
_MIN_NEG_LOG_P = 3.0

type _Enrichments = Iterator[tuple[int, Enrichment]]


class Enrichment(NamedTuple):
    """An attribute in which a block differs significantly from the other vertices."""

    attribute: str
    #: The over-represented value, or None if the attribute is numeric and its median is shifted.
    value: Any
    #: The frequency of `value`, or else the median: in the block, and among all vertices.
    inside: float
    overall: float
    #: -log(p) in nats.
    surprise: float

    def __str__(self) -> str:
        if self.value is not None:
            return f"{self.attribute} = {self.value} ({self.inside:.0%} against {self.overall:.0%})"
        medians = f"median {format_cell(self.inside)} against {format_cell(self.overall)}"
        return f"{self.attribute} {'high' if self.inside > self.overall else 'low'} ({medians})"


def find_enrichments(summary: Summary, attributes: Any, top: int, encoding: str) -> list[Any]:
    """Return a tuple per block with its `top` enrichments, at most one per attribute."""
    table, id_column, vertices = _read_attributes(summary, attributes, encoding)
    rows = match_vertices(make_vertex_index(summary), vertices, "rows of attributes")
    if (rows < 0).all():
        table_id, vertex_id = (np.asarray(ids).item(0) for ids in (vertices.ids, summary.ids))
        raise InputError(
            f"No id in {table.name} matches a vertex: its first id is {table_id!r}, and the "
            f"graph's is {vertex_id!r}. Use the same format for both, in a column named `id`."
        )
    labels, rows = summary.labels[rows >= 0], rows[rows >= 0]
    side_column = None if vertices.is_second_side is None else table.find_named_column("side")
    enrichments_by_block: list[list[Enrichment]] = [[] for _ in range(summary.k)]
    for column in (i for i in range(table.column_count) if i not in (id_column, side_column)):
        tests = sorted(_test_column(table, column, rows, labels), key=lambda test: test[1].surprise)
        for block, enrichment in dict(tests).items():
            enrichments_by_block[block].append(enrichment)
    return [
        tuple(sorted(items, key=lambda item: -item.surprise)[:top])
        for items in enrichments_by_block
    ]


def describe_attributes(summary: Summary, attributes: Any, encoding: str = "utf-8") -> str:
    """Return the columns that `find_enrichments` uses as ids and as attributes."""
    table, id_column, _ = _read_attributes(summary, attributes, encoding)
    columns = [index for index in range(table.column_count) if index != id_column]
    report = table.describe_columns(id_column, "attributes", columns)
    for column in filter(table.is_numeric, columns):
        cells = table.get_strings(column)[np.isnan(_parse_numbers(table, column))].tolist()
        if ignored_count := sum(cell.lower() not in MISSING_VALUE_TOKENS for cell in cells):
            report += (
                f"; non-numeric cells ignored in {table.get_column_name(column)}: {ignored_count:,}"
            )
    return report


def _read_attributes(
    summary: Summary, attributes: Any, encoding: str
) -> tuple[Table, int | None, VertexIndex]:
    """Return the table, the index of its id column or None, and the vertices of its rows."""
    if hasattr(attributes, "to_frame"):
        attributes = attributes.to_frame()
    if not isinstance(attributes, str | PathLike | Mapping) and not hasattr(attributes, "columns"):
        type_name = type(attributes).__name__
        raise InputError(f"attributes must be a path, a table or a dict, got {type_name}.")
    options: dict[str, Any] = {
        "encoding": encoding,
        "reserve_memory": MemoryBudget().reserve_memory,
    }
    table = read_table(attributes, **options)
    if table.header is None and table.column_count > 1:
        # If all columns are text, a header is detectable only by a first cell that is not an id.
        first_cell = str(table.get_strings(0)[0])
        if not first_cell.isdecimal() and find_ids(summary.ids, [first_cell])[0] == UNKNOWN_ID:
            table = read_table(attributes, header=True, **options)
    may_use_index = hasattr(attributes, "iloc") and table.find_named_column("id") is None
    if may_use_index and (vertices := VertexIndex.from_pandas(attributes)).ids is not None:
        return table, None, vertices
    id_column = table.find_named_column(*ID_HEADERS[:-1])
    if id_column is None and table.column_count > 1:
        # Without a named id column, infer whether the first column has the ids.
        cells, is_file = table.get_strings(0), isinstance(attributes, str | PathLike)
        is_unique = len(np.unique(cells)) == len(table)
        has_known_ids = is_unique and (find_ids(summary.ids, cells) != UNKNOWN_ID).mean() > 0.5
        if has_known_ids or (is_file and (is_unique or len(table) != summary.n_vertices)):
            id_column = 0
    check_single_header_row(table, id_column, summary.ids)
    return table, id_column, VertexIndex.from_table(table, id_column)


def _test_column(table: Table, column: int, rows: np.ndarray, labels: np.ndarray) -> _Enrichments:
    """Yield (block, enrichment) pairs. Integers are tested both as categories and as numbers."""
    name = table.header[column] if table.header else f"column {column + 1}"
    if not table.is_numeric(column):
        categories = table.get_categories(column)[rows]
        is_present = ~np.isin(categories, ["", "NA", "N/A", "NaN", "nan", "null", "?"])
        yield from _test_categories(name, categories[is_present], labels[is_present])
        return
    values = _parse_numbers(table, column)[rows]
    values, labels = values[~np.isnan(values)], labels[~np.isnan(values)]
    is_integer = not (values % 1).any() and (np.abs(values) <= 2**53).all()
    if is_integer:
        yield from _test_categories(name, values.astype(np.int64), labels)
    if not is_integer or len(np.unique(values)) > 2:
        yield from _test_ranks(name, values, labels)


def _parse_numbers(table: Table, column: int) -> np.ndarray:
    """Return a numeric column as floats, with NaN for each cell that is not a number."""
    import pyarrow as pa

    try:
        return table.get_numbers(column, allow_missing=True)
    except InputError:
        cells = [text if is_number(text) else "" for text in table.get_strings(column).tolist()]
        table = replace(table, columns=[pa.array(cells, pa.large_string())])
        return table.get_numbers(0, allow_missing=True)


def _test_categories(name: str, values: np.ndarray, labels: np.ndarray) -> _Enrichments:
    """Yield the values that are over-represented in a block, by Fisher's exact test."""
    from scipy.special import betaln

    if not len(values):
        return
    categories, codes = np.unique(values, return_inverse=True)
    cells, counts = np.unique(labels.astype(np.int64) * len(categories) + codes, return_counts=True)
    blocks, cell_codes = np.divmod(cells, len(categories))
    n, sizes, totals = len(values), np.bincount(labels)[blocks], np.bincount(codes)[cell_codes]

    def compute_log_binomial(m: Any, k: np.ndarray) -> np.ndarray:
        return -np.log1p(m) - betaln(m - k + 1, k + 1)

    log_pmf = compute_log_binomial(totals, counts)
    log_pmf += compute_log_binomial(n - totals, sizes - counts)
    log_pmf -= compute_log_binomial(n, sizes)
    # A geometric series with this ratio bounds the tail of the hypergeometric distribution.
    ratio = (totals - counts) * (sizes - counts)
    ratio = ratio / ((counts + 1.0) * (n - totals - sizes + counts + 1))
    scores = np.log1p(-ratio.clip(max=1 - 1e-12)) - log_pmf
    threshold = _MIN_NEG_LOG_P + np.log(len(cells))
    for i in np.flatnonzero((scores > threshold) & (counts * n > sizes * totals)):
        frequencies = float(counts[i] / sizes[i]), float(totals[i] / n)
        value = categories.item(cell_codes[i])
        yield int(blocks[i]), Enrichment(name, value, *frequencies, float(scores[i]))


def _test_ranks(name: str, values: np.ndarray, labels: np.ndarray) -> _Enrichments:
    """Yield the blocks whose values are significantly high or low, by the rank-sum test."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return
    n, sizes, ranks = len(values), np.bincount(labels), (np.cumsum(counts) - counts / 2)[codes]
    variances = ranks.var() * sizes * (n - sizes) / (n - 1)
    scores = np.bincount(labels, ranks - ranks.mean()) ** 2 / (2 * variances.clip(1e-9))
    block_values = np.split(values[np.argsort(labels, kind="stable")], np.cumsum(sizes)[:-1])
    overall_median = float(np.median(values))
    for block in np.flatnonzero(scores > _MIN_NEG_LOG_P + np.log(len(sizes))).tolist():
        if (median := float(np.median(block_values[block]))) != overall_median:
            yield block, Enrichment(name, None, median, overall_median, float(scores[block]))
