"""Infer the layout of a text table from its first lines: dialect, title lines and header."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dgc.graph.read_report import format_count
from dgc.io.readers.delimited import column_names, header_detection
from dgc.io.readers.delimited.delimiter_detection import detect_delimiter
from dgc.io.readers.delimited.endpoint_inference import is_time_column
from dgc.io.readers.delimited.header_detection import LeadingRows, TextRows
from dgc.io.readers.delimited.kernels.tokenizer import QUOTE
from dgc.io.readers.delimited.line_blocks import MAX_LINE_BYTES, TextFile, count_lines
from dgc.io.readers.delimited.number_parsing import detect_table_decimal_mark, is_number
from dgc.io.readers.delimited.tokenizer import (
    BlockTokenizer,
    Dialect,
    TokenizedBlock,
    tokenize_blocks,
)
from dgc.io.readers.options import ReadOptions

#: The number of rows, and of cells per row, from which the layout is inferred.
SAMPLE_ROWS, SAMPLE_CELLS = 200, 64


@dataclass(frozen=True)
class TableLayout:
    """The parameters for reading a table's body. It contains no rows, so its pickle is small."""

    text: TextFile
    dialect: Dialect
    #: The body is the lines that begin at or after this offset.
    body_offset: int
    column_count: int
    header: tuple[str, ...] | None = None
    decimal: str | None = None

    def iter_records(self) -> Iterator[TokenizedBlock]:
        """Yield all records of the body, in blocks."""
        blocks = self.text.iter_blocks(self.body_offset)
        return map(self.drop_non_data_rows, tokenize_blocks(self.text, blocks, self.dialect))

    def drop_non_data_rows(self, block: TokenizedBlock) -> TokenizedBlock:
        """Drop comments that the tokenizer kept as records, and headers of concatenated files."""
        if self.dialect.allows_comment_prefixed_ids:
            block = self._drop_comments(block)
        if not self.header or all(map(is_number, filter(None, self.header))):
            return block
        matches = np.flatnonzero(block.match_text(block.first_fields, self.header[0]))
        matches = matches[block.field_counts[matches] == len(self.header)]
        for index, name in enumerate(self.header[:SAMPLE_CELLS]):
            matches = matches[block.match_text(block.first_fields[matches] + index, name)]
            if not len(matches):
                return block
        return block.select_records(np.delete(np.arange(len(block)), matches))

    def _drop_comments(self, block: TokenizedBlock) -> TokenizedBlock:
        starts = block.starts.take(block.first_fields)
        is_prefixed = self.dialect.comment_table.take(block.data.take(starts)) > 0
        is_prefixed[is_prefixed] = block.data[starts[is_prefixed] - 1] != QUOTE
        if not is_prefixed.any():
            return block
        import pyarrow.compute as pc

        has_space = pc.match_substring(block.get_strings(block.first_fields[is_prefixed]), " ")
        is_comment = is_prefixed & (block.field_counts != self.column_count)
        is_comment[is_prefixed] |= has_space.to_numpy(False)
        if self.dialect.delimiter == " ":
            cause = (
                "the line may be a comment or may begin with an id. Pass --comments '#%' to skip "
                "such lines, or --comments '' to read them"
            )
            block.raise_if_any(is_prefixed & ~is_comment, cause)
        return block.select_records(~is_comment)


@dataclass(frozen=True)
class TableSample:
    layout: TableLayout
    #: The first rows of the body, truncated or padded to equal length.
    rows: TextRows
    #: Whether `rows` is the entire body.
    is_complete: bool
    #: The text before the body.
    preamble: str
    bytes_per_row: float
    #: Whether a quoted cell contains a line terminator, so the file cannot be split at any line.
    has_multiline_cells: bool
    notes: tuple[str, ...]
    #: The field count of each of the first rows of the body.
    field_counts: tuple[int, ...] = ()

    def truncate_rows(self) -> TableSample:
        """Return a copy with at most 20 rows, to limit the memory for thousands of files."""
        is_complete, preamble = self.is_complete and len(self.rows) <= 20, self.preamble[:1000]
        sample = replace(self, rows=self.rows[:20], field_counts=self.field_counts[:20])
        return replace(sample, is_complete=is_complete, preamble=preamble)


def sample_table(text: TextFile, options: ReadOptions, is_edge_list: bool = True) -> TableSample:
    """Return the inferred layout and the first rows of a table."""
    offset, head, is_complete = _read_head(text, options.skip_rows)
    dialect = Dialect(comments="#%" if options.comments is None else options.comments)
    if options.comments is None and not len(TokenizedBlock.from_bytes(text, offset, head, dialect)):
        dialect = replace(dialect, allows_comment_prefixed_ids=True)

    def split_rows(delimiter: str) -> TextRows:
        block = TokenizedBlock.from_bytes(text, offset, head, replace(dialect, delimiter=delimiter))
        return _get_rows(block, SAMPLE_ROWS // 2)

    delimiter = options.delimiter or detect_delimiter(head, split_rows, is_edge_list)
    dialect = replace(dialect, delimiter=delimiter)
    tokenizer = BlockTokenizer(text, dialect)
    block = tokenizer.tokenize_block(offset, head)
    if is_complete:
        tokenizer.check_quotes_closed()
    if not len(block):
        layout = TableLayout(text, dialect, 0, 0)
        return TableSample(layout, [], is_complete, head.decode(), 1, False, ())
    rows, first_fields = _get_rows(block), block.first_fields[:SAMPLE_ROWS]
    field_counts, starts = (
        block.field_counts[:SAMPLE_ROWS].tolist(),
        block.starts[first_fields].tolist(),
    )
    is_quoted = [head[start - 1] == QUOTE for start in starts]
    follows_gap = [
        count_lines(head[block.stops[i - 1] : block.starts[i]]) > 1 for i in first_fields
    ]
    header_row, first_data_row, omits_index_name = header_detection.find_header(
        LeadingRows(rows, field_counts, is_quoted, follows_gap, delimiter),
        options.header,
        is_edge_list,
    )
    body = rows[first_data_row:]
    column_count = header_detection.get_modal_width(field_counts[first_data_row:] or field_counts)
    if column_count == 2 and options.weight_name == "3":
        column_count = 3  # Most lines omit their weight.
    layout = TableLayout(text, dialect, 0, column_count, None, options.decimal)
    if header_row is None:
        start = line_start = _find_line_start(head, starts[first_data_row])
        if options.header is not False:
            header = _find_commented_header(layout, head[:start], body, is_edge_list)
            layout = replace(layout, header=header, column_count=len(header or ()) or column_count)
    else:
        names = [""] * omits_index_name + block.get_row(header_row)
        names += [""] * (column_count - len(names))
        layout = replace(layout, column_count=len(names), header=tuple(names))
        start = int(block.stops[first_fields[header_row] + field_counts[header_row] - 1]) + 1
        line_start = start - 1 + len(head[start - 1 :].splitlines(keepends=True)[0])
    if options.comments is None and not (body and all(is_number(row[0]) for row in body)):
        layout = replace(layout, dialect=replace(dialect, allows_comment_prefixed_ids=True))
        if layout.header is None:
            start = line_start = _find_body_start(layout, head[:start], body)
    if layout.dialect.allows_comment_prefixed_ids:
        body_block = TokenizedBlock.from_bytes(
            text, offset + line_start, head[line_start:], layout.dialect
        )
        body = _get_rows(layout.drop_non_data_rows(body_block), cell_count=layout.column_count)
    cell_count = min(layout.column_count, SAMPLE_CELLS)
    body = [(row + [""] * cell_count)[:cell_count] for row in body if tuple(row) != layout.header]
    title_count = first_data_row - (header_row is not None)
    notes = [f"skipped {format_count(title_count, 'title line')}"] * (title_count > 0)
    is_header_unknown = is_edge_list and layout.header is None and options.header is None
    if is_header_unknown and header_detection.is_possible_header(body):
        notes.append("the first row was read as an edge; if it names the columns, pass --header")
    return TableSample(
        # Offset 0 begins a line, but the offset after a byte-order mark does not.
        replace(layout, body_offset=offset + start if start or options.skip_rows else 0),
        body,
        is_complete and len(block) <= SAMPLE_ROWS,
        head[:start].decode(errors="replace"),
        (len(head) - start) / max(1, len(block) - first_data_row) or 1,
        b'"' in head and _has_multiline_cells(block, head),
        tuple(notes),
        tuple(field_counts[first_data_row:]),
    )


def resolve_decimal_mark(sample: TableSample, columns: list[int]) -> TableLayout:
    """Return the layout with its decimal mark, detected from `columns` unless the user set it."""
    layout, delimiter = sample.layout, sample.layout.dialect.delimiter
    cells = [row[c] for row in sample.rows for c in columns if c < len(row)]
    decimal = layout.decimal or detect_table_decimal_mark(cells, delimiter, layout.text.file.name)
    return replace(layout, decimal=decimal)


def _get_rows(
    block: TokenizedBlock, row_count: int = SAMPLE_ROWS, cell_count: int = SAMPLE_CELLS
) -> TextRows:
    cell_count = min(cell_count, SAMPLE_CELLS)
    return [block.get_row(i, cell_count) for i in range(min(len(block), row_count))]


def _read_head(text: TextFile, skip_rows: int) -> tuple[int, bytes, bool]:
    """Return the offset and bytes of the lines to sample, and whether they end the file."""
    head, head_offset, row_count = bytearray(), 0, 0
    for offset, block in text.iter_blocks(size=1 << 15):
        if skip_rows:
            lines = block.splitlines(keepends=True)
            skipped_bytes = sum(map(len, lines[:skip_rows]))
            offset, block = offset + skipped_bytes, block[skipped_bytes:]
            skip_rows = max(0, skip_rows - len(lines))
            if not block:
                continue
        if row_count >= SAMPLE_ROWS or (len(head) > MAX_LINE_BYTES // 16 and row_count > 3):
            return head_offset, bytes(head), False
        head_offset = head_offset if head else offset
        head += block
        row_count += len(re.findall(rb"[^\r\n]+", re.sub(rb"[#%] [^\r\n]*", b"", block)))
        if len(head) > 2 * MAX_LINE_BYTES:
            return head_offset, bytes(head), False
    return head_offset, bytes(head), True


def _find_line_start(head: bytes, offset: int) -> int:
    return max(head.rfind(b"\n", 0, offset), head.rfind(b"\r", 0, offset)) + 1


def _has_multiline_cells(block: TokenizedBlock, head: bytes) -> bool:
    line_ends = np.flatnonzero((block.data == ord("\n")) | (block.data == ord("\r")))
    is_multiline = np.searchsorted(line_ends, block.starts) != np.searchsorted(
        line_ends, block.stops
    )
    return bool(is_multiline.any()) or count_lines(head[len(block.data) :]) > 0


def _find_commented_header(
    layout: TableLayout, preamble: bytes, body: TextRows, is_edge_list: bool
) -> tuple[str, ...] | None:
    """Return the column names in a comment such as `# FromNodeId ToNodeId`, or None."""
    for line in reversed(preamble.splitlines()[-10:]):
        content = line.lstrip(layout.dialect.comments.encode() + b" ") + b"\n"
        for delimiter in dict.fromkeys((layout.dialect.delimiter, " ")):
            block = TokenizedBlock.from_bytes(layout.text, 0, content, Dialect(delimiter, ""))
            row = block.get_row(0) if len(block) else []
            # The lines may omit a weight that the comment names.
            has_weight = len(row) == 3 and 2 in column_names.find_weight_columns(row)
            required_field_count = len(row) - (is_edge_list and has_weight)
            # Without the name, weights in the range of Unix times would be unused.
            names_weight = is_edge_list and has_weight and layout.column_count == 3
            if layout.column_count in (len(row), required_field_count) and (
                header_detection.is_endpoint_header(row, body)
                or (names_weight and is_time_column([r[2] for r in body if len(r) > 2]))
                or (not is_edge_list and column_names.is_id_name(row[0]) and len(row) > 2)
            ):
                return tuple(row)
    return None


def _find_body_start(layout: TableLayout, preamble: bytes, body: TextRows) -> int:
    """Return the offset of the first record in `preamble` whose id has a comment prefix."""
    block = TokenizedBlock.from_bytes(layout.text, 0, preamble, dialect := layout.dialect)
    ids = {cell for row in body for cell in row[:2]}
    for record in np.flatnonzero(block.field_counts == layout.column_count).tolist():
        row = block.get_row(record, 2)
        is_edge = dialect.delimiter != " " or row[-1] in ids or row[-1].startswith(row[0][:1])
        if is_edge and row[0].startswith(tuple(dialect.comments)) and " " not in row[0]:
            return _find_line_start(preamble, int(block.starts[block.first_fields[record]]))
    return len(preamble)
