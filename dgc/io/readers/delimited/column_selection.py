"""Select the source, target and weight columns of an edge table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeSource
from dgc.graph.read_report import format_names
from dgc.io.readers.delimited import column_names, endpoint_inference
from dgc.io.readers.delimited.endpoint_inference import TextColumns, is_time_column
from dgc.io.readers.delimited.line_blocks import quote_value
from dgc.io.readers.delimited.number_parsing import is_number, is_numeric_column
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note


@dataclass(frozen=True)
class EdgeColumns:
    """The indices of the columns to read, and the graph properties that the header implies."""

    source: int
    target: int
    weight: int | None
    names: tuple[str, ...]
    #: The index of Gephi's `Type` column, and whether its first value is "directed".
    edge_type: int | None = None
    directed: bool | None = None
    suggests_bipartite: bool = False
    notes: tuple[str, ...] = ()
    #: Whether a sampled id is both a source and a target.
    has_shared_ids: bool = False
    #: Whether the sample has weights, as opposed to no weight column or one of empty dicts.
    has_weights: bool = False

    @property
    def used_indices(self) -> tuple[int, ...]:
        return tuple(c for c in (self.source, self.target, self.weight) if c is not None)

    @property
    def mixed_edge_types_message(self) -> str:
        actual_type, first_type = (
            ("undirected", "directed") if self.directed else ("directed", "undirected")
        )
        return (
            f"this edge is {actual_type}, but the first is {first_type}. "
            "Pass --directed or --undirected"
        )

    @property
    def invalid_weight_hint(self) -> str:
        return (
            f"The weights are in {quote_value(self.names[-1])}. Pass --weight none to ignore them, "
            "or --skip-bad-rows to skip such rows"
        )

    def make_edge_source(
        self,
        table_name: str,
        options: ReadOptions,
        directed: bool | None = None,
        bipartite: bool | None = None,
        notes: tuple[str, ...] = (),
        **attributes: Any,
    ) -> EdgeSource:
        """Return the table's edge source. `directed` and `bipartite` are declared by the file."""
        overlap_error, is_undeclared = None, options.bipartite is None and bipartite is None
        if options.bipartite is not None:
            bipartite = options.bipartite
        elif self.suggests_bipartite and not bipartite:
            bipartite = not options.directed
            overlap_error = (
                f"{table_name}: the columns {' and '.join(map(quote_value, self.names[:2]))} "
                "suggest a bipartite graph, but some ids are in both. Pass --bipartite to treat "
                "them as distinct vertices, or --one-mode if equal ids are one vertex."
            )
        declared_direction = self.directed if directed is None else directed
        directed, reason = options.resolve_direction(declared_direction)
        is_one_mode = (
            self.has_shared_ids or directed or attributes.get("directed_if_unreciprocated")
        )
        return EdgeSource(
            columns=self.names,
            directed=directed,
            direction_reason=reason,
            bipartite=bool(bipartite),
            bipartite_if_disjoint=is_undeclared and not is_one_mode,
            sums_repeats=self.has_weights,
            overlap_error=overlap_error,
            notes=(*notes, *self.notes),
            **attributes,
        )


def select_edge_columns(
    header: Sequence[str] | None,
    rows: Sequence[Sequence[str]],
    options: ReadOptions,
    table_name: str,
) -> EdgeColumns:
    """Select the columns by `options`, else by `header`, else by the sampled `rows`."""
    column_count = len(header) if header is not None else len(rows[0])
    cells = [[row[column] for row in rows] for column in range(column_count)]
    names = [""] * column_count if header is None else list(header)
    display_names = [name or f"column {index + 1}" for index, name in enumerate(names)]
    source, target, weight = (
        None if column is None else find_column(column, header, column_count, table_name)
        for column in (options.source, options.target, options.weight_name)
    )
    if source is None or target is None:
        source, target = _find_endpoints(
            header, cells, options, (source, target, weight), table_name
        )
    if len({source, target, weight}) < 3:
        selection = ", ".join(display_names[c] for c in (source, target, weight) if c is not None)
        raise InputError(f"source, target and weight must be different columns, got {selection}.")
    remaining_columns = [c for c in range(column_count) if c not in (source, target)]
    notes: list[str] = []
    if weight is None and not options.unweighted:
        if header is None:
            candidates = [c for c in remaining_columns if c > min(source, target)]
            weight = _infer_weight(cells, candidates, options.weight is True, notes)
        else:
            weight = _find_named_weight(names, cells, remaining_columns, notes)
        if weight is None and options.weight is True:
            raise InputError(f"{table_name} has no column of weights. Name one with --weight.")
    edge_type = next(
        (c for c in remaining_columns if _is_edge_type_column(names[c], cells[c])), None
    )
    unused_columns = [
        c for c in remaining_columns if c not in (weight, edge_type) and (names[c] or any(cells[c]))
    ]
    notes += make_unused_note("columns", (display_names[c] for c in unused_columns))
    return EdgeColumns(
        source,
        target,
        weight,
        tuple(display_names[c] for c in (source, target, weight) if c is not None),
        edge_type if options.directed is None else None,
        None if edge_type is None else cells[edge_type][0].lower() == "directed",
        column_names.is_bipartite_name_pair(names[source], names[target]),
        tuple(notes),
        not set(cells[source]).isdisjoint(cells[target]),
        weight is not None and any(c[:1] != "{" or "weight" in c for c in cells[weight]),
    )


def find_column(
    column: str | int, header: Sequence[str] | None, column_count: int, table_name: str
) -> int:
    """Return the index of `column`, which is a case-insensitive name or a one-based number."""
    names, key = list(header or ()), str(column)
    folded_names = [name.casefold().lstrip("#% ") for name in names]
    if isinstance(column, str) and key in names:
        return names.index(key)
    if isinstance(column, str) and key.casefold() in folded_names:
        return folded_names.index(key.casefold())
    if key.isdecimal() and 1 <= int(key) <= column_count:
        return int(key) - 1
    listing = f"are {', '.join(map(quote_value, names[:30]))}" if names else "have no names"
    raise InputError(
        f"{table_name} has no column {column!r}. "
        f"Its columns {listing}; numbers run from 1 to {column_count}."
    )


def format_first_rows(header: Sequence[str] | None, rows: Sequence[Sequence[str]]) -> str:
    """Return the header and the first three rows as indented lines, for an error message."""
    lines = [header, *rows[:3]] if header else rows[:3]
    return "".join(f"\n  {format_names(list(map(quote_value, line)))}" for line in lines)


def _find_endpoints(
    header: Sequence[str] | None,
    cells: TextColumns,
    options: ReadOptions,
    selected_columns: tuple[int | None, int | None, int | None],
    table_name: str,
) -> tuple[int, int]:
    """Return the source and target columns. `selected_columns` is (source, target, weight)."""
    source, target, _ = selected_columns
    named_columns = endpoint_inference.find_named_endpoints(header or (), cells) or ()
    ranking = dict.fromkeys([*named_columns, *endpoint_inference.find_id_columns(header, cells)])
    candidates = [column for column in ranking if column not in selected_columns]
    is_inferred = not (named_columns or options.has_endpoint_column or options.format == "edges")
    if len(candidates) < (source is None) + (target is None):
        cause = "needs two columns of ids, and weights, times and row numbers are not ids"
    elif is_inferred and endpoint_inference.is_ambiguous(header, cells, candidates):
        cause = "does not show which columns are the endpoints of an edge"
    else:
        source = candidates.pop(0) if source is None else source
        return source, candidates.pop(0) if target is None else target
    first_rows = format_first_rows(header, list(zip(*cells, strict=True)))
    raise InputError(
        f"{table_name} {cause}. If two columns hold vertex ids, select them with --source and "
        f"--target, by name or by number from 1. The table begins:{first_rows}"
    )


def _find_named_weight(
    names: list[str], cells: TextColumns, candidates: list[int], notes: list[str]
) -> int | None:
    for i in column_names.find_weight_columns(names):
        is_explicit = column_names.split_words(names[i]) in (["weight"], ["sign"]) and any(cells[i])
        # A score that most rows lack, as in BioGRID, is an annotation.
        is_mostly_numeric = 2 * sum(map(is_number, cells[i])) >= len(cells[i])
        if i in candidates and (is_explicit or is_mostly_numeric):
            return i
    for i in candidates:
        name = names[i]
        is_id = "id" in column_names.split_words(name)
        if not (is_id or column_names.is_attribute_name(name)) and is_numeric_column(cells[i]):
            hint = f"to use {quote_value(name)}, name it with --weight"
            notes.append(f"no column is named as a weight; {hint}")
            break
    return None


def _infer_weight(
    cells: TextColumns, candidates: list[int], is_required: bool, notes: list[str]
) -> int | None:
    for i in candidates:
        if cells[i] and all(cell.startswith("{") for cell in cells[i]):
            return i
        if is_numeric_column(cells[i]):
            if (is_required and i == candidates[-1]) or not is_time_column(cells[i]):
                return i
            notes.append(f"column {i + 1} holds times, not weights; --weight {i + 1} would use it")
    return None


def _is_edge_type_column(name: str, column: list[str]) -> bool:
    values = {cell.lower() for cell in column}
    return name.lower() == "type" and bool(values) and values <= {"directed", "undirected"}
