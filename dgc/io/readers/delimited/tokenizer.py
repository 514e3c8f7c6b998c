"""Tokenize blocks of delimited text into records, and parse their fields as ids or numbers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import IdColumn
from dgc.io.readers.delimited import line_blocks
from dgc.io.readers.delimited.kernels import tokenizer as kernels
from dgc.io.readers.delimited.line_blocks import TextFile
from dgc.io.readers.delimited.number_parsing import NumberError, parse_numbers

if TYPE_CHECKING:
    import pyarrow as pa

_UNCLOSED_QUOTE_MESSAGE = "a quote opens here and is not closed"
#: The first character of a spreadsheet's error cell, which does not begin a comment.
_ERROR_CELL_PREFIX = re.compile(rb"#(?=(?:N/A|NAME\?|(?:DIV/0|REF|VALUE|NUM|NULL)!)[,;\t\r\n])")


@dataclass(frozen=True)
class Dialect:
    """The rules for splitting lines into fields."""

    #: A space matches any run of spaces and tabs.
    delimiter: str = " "
    #: The characters that begin a comment line.
    comments: str = "#%"
    #: Whether a line such as `#python,alice` is a record rather than a comment.
    allows_comment_prefixed_ids: bool = False

    @property
    def delimiter_byte(self) -> int:
        """The delimiter for kernels. A multibyte delimiter is replaced by a control character."""
        return ord(self.delimiter) if len(self.delimiter.encode()) == 1 else 0x1F

    @cached_property
    def comment_table(self) -> np.ndarray:
        table = np.zeros(256, np.uint8)
        value = kernels.MAYBE_COMMENT if self.allows_comment_prefixed_ids else kernels.COMMENT
        table[list(self.comments.encode())] = value
        return table

    def to_byte_array(self, block: bytes) -> np.ndarray:
        if len(delimiter := self.delimiter.encode()) > 1:
            block = block.replace(delimiter, b"\x1f".ljust(len(delimiter)))  # Preserves offsets.
        return np.frombuffer(block, np.uint8)


@dataclass(frozen=True)
class TokenizedBlock:
    """The records of the block at `offset` in `text`. Field i is `data[starts[i]:stops[i]]`."""

    text: TextFile
    offset: int
    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    #: The index of each record's first field, and each record's field count.
    first_fields: np.ndarray
    field_counts: np.ndarray

    @classmethod
    def from_bytes(cls, text: TextFile, offset: int, block: bytes, dialect: Dialect) -> Self:
        """Tokenize `block`, up to the first record with an unclosed quote."""
        data, delimiter = dialect.to_byte_array(block), dialect.delimiter_byte
        # The buffers have worst-case sizes, but unwritten pages use no physical memory.
        spans, indptr = np.empty((2, len(data) + 1), np.int32), np.empty(len(data) + 1, np.int32)
        masked_data = (
            dialect.to_byte_array(_ERROR_CELL_PREFIX.sub(b"_", block)) if b"#" in block else data
        )
        record_count, byte_count = kernels.split_fields(
            masked_data, delimiter, dialect.comment_table, spans, indptr
        )
        indptr = indptr[: record_count + 1]
        starts, stops = spans[:, : indptr[-1]]
        return cls(text, offset, data[:byte_count], starts, stops, indptr[:-1], np.diff(indptr))

    def __len__(self) -> int:
        return len(self.first_fields)

    def select_records(self, records: np.ndarray | slice) -> Self:
        first_fields, field_counts = self.first_fields[records], self.field_counts[records]
        return replace(self, first_fields=first_fields, field_counts=field_counts)

    def get_field_indices(self, skip: int = 0, step: int = 1) -> np.ndarray:
        """Return the index of every `step`-th field of each record, after its first `skip`."""
        counts = (self.field_counts - skip) // step
        bases = self.first_fields + skip - step * (np.cumsum(counts) - counts)
        return np.repeat(bases, counts) + step * np.arange(counts.sum())

    def get_file_offset(self, field: int) -> int:
        return self.offset + int(self.starts[field])

    def make_error(self, field: int, cause: str) -> InputError:
        return self.text.make_error(self.get_file_offset(field), cause)

    def raise_if_any(self, mask: np.ndarray, cause: str, fields: np.ndarray | None = None) -> None:
        """Raise for the first record that `mask` selects, or the first such element of `fields`."""
        if mask.any():
            fields = self.first_fields if fields is None else fields
            raise self.make_error(fields[mask.argmax()], cause)

    def get_row(self, record: int, max_fields: int | None = None) -> list[str]:
        """Return the fields of one record as strings. Intended for sampling, not bulk reads."""
        first_field, field_count = int(self.first_fields[record]), int(self.field_counts[record])
        span = slice(first_field, first_field + min(field_count, max_fields or field_count))
        cells, data = [], self.data.data
        for start, stop in zip(self.starts[span].tolist(), self.stops[span].tolist(), strict=True):
            cell = str(data[start:stop], "utf-8")
            is_quoted = start and data[start - 1] == kernels.QUOTE
            cells.append(cell.replace('""', '"') if is_quoted else cell)
        return cells

    def match_text(self, fields: np.ndarray, text: str, ignore_case: bool = False) -> np.ndarray:
        """Return a mask of the `fields` that equal `text`."""
        encoded_text, starts, case_bit = text.encode(), self.starts.take(fields), 0x20 * ignore_case
        candidates, mask = np.arange(len(fields)), np.zeros(len(fields), bool)
        for index, byte in enumerate(encoded_text):
            matches = self.data.take(starts + index, mode="clip") | case_bit == byte | case_bit
            candidates, starts = candidates[matches], starts[matches]
        mask[candidates] = self.stops[fields[candidates]] - starts == len(encoded_text)
        return mask

    def parse_integers(self, fields: np.ndarray) -> np.ndarray | None:
        """Return `fields` as int64, or None unless each field equals `str` of its value."""
        fields, values = fields.astype(np.int32, copy=False), np.empty(len(fields), np.int64)
        parsed_count = kernels.parse_integers(self.data, self.starts, self.stops, fields, values)
        return values if parsed_count == len(fields) else None

    def get_strings(self, fields: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
        """Return `fields` as Arrow strings, which are empty where the mask `present` is False."""
        import pyarrow as pa

        fields = fields if present is None else fields * present
        starts, stops = self.starts.take(fields), self.stops.take(fields)
        stops = stops if present is None else np.where(present, stops, starts)
        out = np.empty(int((stops - starts).sum()), np.uint8)
        offsets = np.empty(len(fields) + 1, np.int32)
        kernels.gather_text(self.data, starts, stops, out, offsets)
        return pa.StringArray.from_buffers(len(fields), pa.py_buffer(offsets), pa.py_buffer(out))

    def parse_ids(self, fields: np.ndarray) -> IdColumn:
        if (values := self.parse_integers(fields)) is not None:
            return values
        strings = self.get_strings(fields)
        offsets = np.frombuffer(strings.buffers()[1], np.int32)
        lengths, content = np.diff(offsets), strings.buffers()[2][: offsets[-1]].to_pybytes()
        self.raise_if_any(lengths == 0, "an id is empty", fields)
        self.raise_if_any(lengths > line_blocks.MAX_ID_BYTES, line_blocks.LONG_ID_MESSAGE, fields)
        # Otherwise the lines between two unmatched quotes would be read as one id.
        if (index := max(content.find(b"\n"), content.find(b"\r"))) >= 0:
            field = fields[np.searchsorted(offsets, index, "right") - 1]
            raise self.make_error(field, f"{_UNCLOSED_QUOTE_MESSAGE} on the same line")
        return strings

    def parse_vertex_indices(self, fields: np.ndarray, n: int) -> np.ndarray:
        """Return the zero-based indices of vertices that the file numbers from 1 to `n`."""
        integers = self.parse_integers(fields)
        values = self.parse_numbers(fields, ".") if integers is None else integers
        is_invalid = (values < 1) | (values > n)
        if integers is None:
            is_invalid |= values % 1 != 0
        self.raise_if_any(is_invalid, f"a vertex number must be an integer from 1 to {n:,}", fields)
        return values.astype(np.int64, copy=False) - 1

    def parse_numbers(
        self, fields: np.ndarray, decimal: str | None = None, allow_missing: bool = False
    ) -> np.ndarray:
        """Return `fields` as finite float64, with NaN for missing values if `allow_missing`."""
        if (values := self.parse_integers(fields)) is not None:
            return values.astype(np.float64)
        try:
            return parse_numbers(self.get_strings(fields), decimal, allow_missing)
        except NumberError as error:
            raise self.make_error(fields[error.index], str(error)) from None


class BlockTokenizer:
    """Tokenizes consecutive blocks. A record with an unclosed quote continues in the next block."""

    def __init__(self, text: TextFile, dialect: Dialect) -> None:
        self.text, self.dialect = text, dialect
        self.remainder, self.offset = b"", 0

    def tokenize_block(self, offset: int, block: bytes) -> TokenizedBlock:
        offset, block = offset - len(self.remainder), self.remainder + block
        records = TokenizedBlock.from_bytes(self.text, offset, block, self.dialect)
        self.remainder, self.offset = block[len(records.data) :], offset + len(records.data)
        if len(self.remainder) > line_blocks.MAX_LINE_BYTES:
            self.check_quotes_closed()
        return records

    def check_quotes_closed(self) -> None:
        if self.remainder:
            raise self.text.make_error(self.offset, _UNCLOSED_QUOTE_MESSAGE)


def tokenize_blocks(
    text: TextFile, blocks: Iterable[tuple[int, bytes]], dialect: Dialect
) -> Iterator[TokenizedBlock]:
    tokenizer = BlockTokenizer(text, dialect)
    yield from filter(len, (tokenizer.tokenize_block(*block) for block in blocks))
    tokenizer.check_quotes_closed()
