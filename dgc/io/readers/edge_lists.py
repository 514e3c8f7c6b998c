"""Edge lists in delimited text files, split into parts that workers read independently."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.read_report import format_count
from dgc.io.readers.delimited import dialect_detection, edge_list_checks
from dgc.io.readers.delimited.column_selection import EdgeColumns, select_edge_columns
from dgc.io.readers.delimited.dialect_detection import TableLayout, TableSample
from dgc.io.readers.delimited.kernels.tokenizer import OPEN_BRACE, TAB, scan_edges
from dgc.io.readers.delimited.number_parsing import (
    NumberError,
    find_invalid_numbers,
    is_number,
    parse_numbers,
)
from dgc.io.readers.delimited.tokenizer import BlockTokenizer, TokenizedBlock
from dgc.io.readers.input_files import get_shared_urls
from dgc.io.readers.options import ReadOptions

#: Files are split at multiples of this size, so that the parts depend only on the file.
PART_BYTES = 1 << 25
KONECT_BANNER = re.compile(r"\A\s*%\s*(?P<structure>sym|asym|bip)\s+(?P<weights>[\w-]+)")
_SNAP_BANNER = re.compile(r"^#\s*(?P<undirected>un)?directed\s+(graph|network)", re.I | re.M)
_DICT_WEIGHT_PATTERN = r"""['"]weight['"]: (?:np\.\w+\()?(?P<weight>[^,})]*)"""
_DELIMITER_NAMES = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons"}


@dataclass(frozen=True)
class TextPart:
    """The edges on the lines that begin at byte offsets in [start, stop)."""

    layout: TableLayout
    columns: EdgeColumns
    start: int
    stop: int | None
    allow_extra_fields: bool
    #: Whether a line may end before its weight, which is then 1.
    allow_omitted_weights: bool
    skip_bad_rows: bool
    #: Whether the sampled lines vary in length, so that an irregular line is not an error.
    is_ragged: bool

    def __call__(self) -> Iterator[EdgeBatch]:
        layout = self.layout
        tokenizer = BlockTokenizer(layout.text, layout.dialect)
        for offset, data in layout.text.iter_blocks(self.start, self.stop):
            if not tokenizer.remainder and (batch := self._scan_integer_edges(data)):
                yield batch
            elif len(block := layout.drop_non_data_rows(tokenizer.tokenize_block(offset, data))):
                yield self._parse_edges(block)
        tokenizer.check_quotes_closed()

    def _scan_integer_edges(self, data: bytes) -> EdgeBatch | None:
        """Parse lines that begin with two integers. Return None if this fast path fails."""
        dialect, indices = self.layout.dialect, self.columns.used_indices
        has_numeric_marks = re.search(r"[\d.-]", dialect.comments + dialect.delimiter)
        if indices != (0, 1, 2)[: len(indices)] or self.columns.edge_type or has_numeric_marks:
            return None
        is_weighted = self.columns.weight is not None
        if is_weighted and self.layout.decimal == "," and b"." in data:
            return None
        # The buffers have worst-case size, but unwritten pages use no physical memory.
        ids = np.empty((2, len(data) // 4 + 1), np.int64)
        weights = np.empty(ids.shape[1] if is_weighted else 0)
        text = dialect.to_byte_array(data)
        edge_count = scan_edges(text, dialect.delimiter_byte, self.allow_extra_fields, ids, weights)
        if edge_count <= 0:
            return None
        return EdgeBatch(
            ids[0, :edge_count], ids[1, :edge_count], weights[:edge_count] if is_weighted else None
        )

    def _parse_edges(self, block: TokenizedBlock) -> EdgeBatch:
        columns, row_count = self.columns, len(block)
        if self.skip_bad_rows:
            block = self._drop_bad_rows(block)
        else:
            self._check_rows(block)
        if columns.edge_type is not None:
            typed_block = block.select_records(block.field_counts > columns.edge_type)
            type_fields = typed_block.first_fields + columns.edge_type
            conflicting_type = "undirected" if columns.directed else "directed"
            has_conflicting_type = typed_block.match_text(
                type_fields, conflicting_type, ignore_case=True
            )
            typed_block.raise_if_any(has_conflicting_type, columns.mixed_edge_types_message)
        source = block.parse_ids(block.first_fields + columns.source)
        target = block.parse_ids(block.first_fields + columns.target)
        edges = EdgeBatch(source, target, skipped_count=row_count - len(block))
        if columns.weight is None or not len(block):
            return edges
        has_weight, weight = block.field_counts > columns.weight, np.ones(len(block))
        if has_weight.any():
            fields = block.first_fields[has_weight] + columns.weight
            weight[has_weight] = self._parse_weights(block, fields)
        return edges._replace(weight=weight, default_weight_count=int((~has_weight).sum()))

    def _parse_weights(self, block: TokenizedBlock, fields: np.ndarray) -> np.ndarray:
        if block.data[block.starts[fields[0]]] == OPEN_BRACE:
            return _parse_dict_weights(block, fields)
        try:
            return block.parse_numbers(fields, self.layout.decimal)
        except InputError as error:
            if "--decimal" in error.message:
                raise
            raise InputError(f"{error.message} {self.columns.invalid_weight_hint}.") from None

    def _find_malformed_rows(self, block: TokenizedBlock) -> np.ndarray:
        """Return a mask of the records with too few or too many fields, or with an empty id."""
        columns, counts = self.columns, block.field_counts
        is_malformed = counts <= max(columns.used_indices)
        if self.allow_omitted_weights:
            # A tab after the last field means an empty cell, which is a missing value.
            has_empty_cell = block.data[block.stops[block.first_fields + counts - 1]] == TAB
            is_malformed &= (counts != columns.weight) | has_empty_cell
        if not self.allow_extra_fields:
            is_malformed |= counts > self.layout.column_count
        for column in (columns.source, columns.target):
            fields = block.first_fields + np.minimum(column, counts - 1)
            is_malformed |= block.starts.take(fields) == block.stops.take(fields)
        return is_malformed

    def _drop_bad_rows(self, block: TokenizedBlock) -> TokenizedBlock:
        block = block.select_records(~self._find_malformed_rows(block))
        if (column := self.columns.weight) is None or not len(block):
            return block
        has_weight = block.field_counts > column
        fields = block.first_fields + column * has_weight
        is_invalid = find_invalid_numbers(block.get_strings(fields), self.layout.decimal)
        is_dict = block.data[block.starts[fields]] == OPEN_BRACE
        return block.select_records(~(has_weight & is_invalid & ~is_dict))

    def _check_rows(self, block: TokenizedBlock) -> None:
        if not (is_malformed := self._find_malformed_rows(block)).any():
            return
        layout, columns, record = self.layout, self.columns, int(is_malformed.argmax())
        row, hint = block.get_row(record), "To skip such lines, pass --skip-bad-rows"
        cause = f"the line has {format_count(len(row), 'field')}, but "
        if len(row) > layout.column_count and not self.allow_extra_fields:
            cause += f"other lines have {layout.column_count}"
            hint = f"Put ids that contain the delimiter in double quotes. {hint}"
        elif len(row) <= max(columns.source, columns.target):
            cause += "an edge needs two ids"
        elif row[columns.source] and row[columns.target]:
            cause, hint = cause + "its weight is missing", columns.invalid_weight_hint
        else:
            cause = "an id is empty"
        if self.is_ragged:
            hint = edge_list_checks.LIST_FORMATS_HINT
        elif record == 0 and not layout.header and block.offset <= layout.body_offset + 3:
            hint += ". If only the first lines are not edges, skip them with --skip-rows"
        has_optional_weight = {len(row), layout.column_count} == {2, 3}
        has_optional_weight &= all(map(is_number, row[2:]))
        if layout.dialect.delimiter in " \t" and not layout.header and has_optional_weight:
            hint = f"If the third field is a weight that defaults to 1, pass --weight 3. {hint}"
        raise block.make_error(block.first_fields[record], f"{cause}. {hint}")


def _parse_dict_weights(block: TokenizedBlock, fields: np.ndarray) -> np.ndarray:
    """Parse NetworkX attribute dicts such as `{'weight': 2}`. The default weight is 1."""
    if (block.stops[fields] - block.starts[fields] == len("{}")).all():
        return np.ones(len(fields))
    import pyarrow.compute as pc

    matches = pc.extract_regex(block.get_strings(fields), _DICT_WEIGHT_PATTERN)
    try:
        return parse_numbers(pc.struct_field(matches, "weight").fill_null("1"), ".")
    except NumberError as error:
        raise block.make_error(fields[error.index], str(error)) from None


def read_edge_lists(samples: Sequence[TableSample], options: ReadOptions) -> EdgeSource:
    """Return the edges of one or more files that have the same columns."""
    if not any(sample.rows for sample in samples):
        raise InputError(f"{samples[0].layout.text.file.name} contains no edges.")
    samples = [sample for sample in samples if sample.rows]
    reference = next((sample for sample in samples if sample.layout.header), samples[0])
    layout, snap_match = reference.layout, _SNAP_BANNER.search(reference.preamble)
    directed = False if snap_match and snap_match["undirected"] else None
    delimiter = layout.dialect.delimiter
    format_name = f"edge list separated by {_DELIMITER_NAMES.get(delimiter, repr(delimiter))}"
    if konect_match := KONECT_BANNER.match(reference.preamble):
        format_name, directed = "KONECT", konect_match["structure"] == "asym"
        # In a dynamic network, the third column adds (+1) or removes (-1) an edge.
        has_weights = (
            re.search("weighted|dynamic", konect_match["weights"]) and layout.column_count > 2
        )
        if options.weight is None and konect_match["weights"] == "unweighted":
            options = replace(options, weight=False)
        elif options.weight is None and has_weights:
            options = replace(options, weight=3)
        options = replace(options, format="edges")
    elif layout.header is None:
        if not (options.format or options.has_endpoint_column):
            edge_list_checks.check_edge_rows(reference)
        if options.header is None:
            edge_list_checks.check_count_line(reference, options.skip_rows)
    columns = _select_columns(reference, options)
    return columns.make_edge_source(
        layout.text.file.name,
        options,
        directed=directed,
        bipartite=konect_match["structure"] == "bip" if konect_match else None,
        directed_if_unreciprocated=bool(snap_match),
        notes=reference.notes,
        parts=[part for s in samples for part in _split_file(s, reference, columns, options)],
        format=f"{format_name}, {len(samples)} files" if len(samples) > 1 else format_name,
        expected_records=sum(map(_estimate_record_count, samples)),
        files=get_shared_urls([sample.layout.text.file for sample in samples]),
    )


def _select_columns(sample: TableSample, options: ReadOptions) -> EdgeColumns:
    layout, rows = sample.layout, sample.rows
    if layout.column_count < 2:
        block = next(layout.iter_records())
        cause = "the line has 1 field, but an edge needs two ids. Set --delimiter"
        raise block.make_error(block.first_fields[0], cause)
    if layout.column_count > len(rows[0]) and layout.header:
        block, padding = next(layout.iter_records()), [""] * layout.column_count
        rows = [block.get_row(record) + padding for record in range(min(len(block), 20))]
    return select_edge_columns(layout.header, rows, options, layout.text.file.name)


def _split_file(
    sample: TableSample, reference: TableSample, expected: EdgeColumns, options: ReadOptions
) -> list[TextPart]:
    """Split a file into parts. A file without a header uses the `expected` columns."""
    layout = sample.layout
    uses_file_header = layout.header and sample is not reference
    columns = _select_columns(sample, options) if uses_file_header else expected
    names_match = list(map(str.lower, columns.names)) == list(map(str.lower, expected.names))
    if not (
        names_match and (layout.header or layout.column_count == reference.layout.column_count)
    ):
        raise InputError(
            f"The files have different columns: {_format_columns(reference.layout)}, but "
            f"{_format_columns(layout)}. Select the edge files with a glob such as 'part-*.csv'."
        )
    layout = dialect_detection.resolve_decimal_mark(sample, list(columns.used_indices[2:]))
    # Extra fields may be the rest of an unquoted id, unless an unused column precedes them.
    is_explicit = options.unweighted or None not in (options.source, options.target)
    allow_extra_fields = is_explicit or max(columns.used_indices) < layout.column_count - 1
    is_splittable = layout.text.seekable and not sample.has_multiline_cells
    offsets = range(PART_BYTES, layout.text.file.size, PART_BYTES) if is_splittable else ()
    starts = [layout.body_offset, *(offset for offset in offsets if offset > layout.body_offset)]
    spans = zip_longest(starts, starts[1:])
    is_weight_named = bool(options.weight_name or layout.header)
    is_weight_last = columns.weight == max(columns.used_indices)
    allow_omitted_weights = is_weight_named and is_weight_last and layout.dialect.delimiter in " \t"
    flags = allow_extra_fields, allow_omitted_weights, options.skip_bad_rows
    is_ragged = edge_list_checks.is_ragged(sample)
    return [TextPart(layout, columns, start, stop, *flags, is_ragged) for start, stop in spans]


def _format_columns(layout: TableLayout) -> str:
    columns = ", ".join(layout.header) if layout.header else f"{layout.column_count} columns"
    return f"{layout.text.file.name} has {columns}"


def _estimate_record_count(sample: TableSample) -> int:
    if sample.is_complete:
        return len(sample.rows)
    return int(1.1 * sample.layout.text.file.estimated_size / sample.bytes_per_row) + 1000
