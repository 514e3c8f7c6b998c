"""Split lines into fields. `text` is a uint8 array that ends with a line terminator."""

import numpy as np

from dgc.io.readers.delimited.kernels.number_parsing import get_byte, parse_decimal, parse_integer
from dgc.jit.decorators import jit_inline, jit_kernel

TAB, NEWLINE, RETURN, SPACE, QUOTE, HASH, OPEN_BRACE, CLOSE_BRACE = b'\t\n\r "#{}'
#: The delimiter that matches any run of spaces and tabs.
WHITESPACE = SPACE
#: Classes of a line's first byte. `MAYBE_COMMENT` needs whitespace or a comment character next.
COMMENT, MAYBE_COMMENT = 1, 2


@jit_inline
def _is_line_end(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@jit_inline
def _is_whitespace(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@jit_inline
def _is_field_end(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | _is_line_end(byte) | ((byte == TAB) & (delimiter == WHITESPACE))


@jit_inline
def _skip_padding(text: np.ndarray, i: int, delimiter: int) -> int:
    while get_byte(text, i) == SPACE or (get_byte(text, i) == TAB and delimiter != TAB):
        i += 1
    return i


@jit_inline
def _trim_end(text: np.ndarray, start: int, stop: int) -> int:
    while stop > start and _is_whitespace(get_byte(text, stop - 1)):
        stop -= 1
    return stop


@jit_inline
def _find_line_end(text: np.ndarray, i: int) -> int:
    while not _is_line_end(get_byte(text, i)):
        i += 1
    return i


@jit_inline
def _skip_delimiter(text: np.ndarray, i: int, delimiter: int) -> int:
    """Return `i + 1` if `text[i]` is a delimiter, else -1."""
    if i < 0:
        return -1
    byte = get_byte(text, i)
    return i + 1 if byte == delimiter or (byte == TAB and delimiter == WHITESPACE) else -1


@jit_kernel
def scan_edges(
    text: np.ndarray, delimiter: int, allow_extra: bool, endpoints: np.ndarray, weights: np.ndarray
) -> int:
    """Parse lines of two integers, a decimal if `weights` is not empty, and optional extra fields.

    Return the line count, or -1 if `text` contains anything else, such as a quote or a comment.
    """
    i = line_count = 0
    while i < len(text):
        if _is_line_end(get_byte(text, i)):
            i += 1
            continue
        index = np.uint64(line_count)
        endpoints[0, index], i = parse_integer(text, i)
        i = _skip_delimiter(text, i, delimiter)
        if i < 0:
            return -1
        endpoints[1, index], i = parse_integer(text, i)
        if len(weights):
            i = _skip_delimiter(text, i, delimiter)
            if i < 0:
                return -1
            weights[index], i = parse_decimal(text, i)
        if i < 0:
            return -1
        if get_byte(text, i) != NEWLINE:
            if allow_extra and _skip_delimiter(text, i, delimiter) > 0:
                while not _is_line_end(get_byte(text, i)) and get_byte(text, i) != QUOTE:
                    i += 1
            i = _skip_padding(text, i, delimiter)
            if not _is_line_end(get_byte(text, i)):
                return -1
        i += 1
        line_count += 1
    return line_count


@jit_inline
def _find_closing_quote(text: np.ndarray, i: int) -> int:
    """Return the index of the quote that closes the one at `i`, or `len(text)`."""
    i += 1
    while i < len(text):
        if get_byte(text, i) == QUOTE:
            if get_byte(text, i + 1) != QUOTE:
                break
            i += 1
        i += 1
    return i


@jit_kernel
def split_fields(
    text: np.ndarray,
    delimiter: int,
    comment_table: np.ndarray,
    spans: np.ndarray,
    first_fields: np.ndarray,
) -> tuple[int, int]:
    """Find the fields of each record, omitting comments, empty rows and trailing empty fields.

    Fills `spans` with each field's start and stop, excluding quotes and padding, and `first_fields`
    with each record's first field, then the field count. `comment_table` classifies first bytes.
    Returns the record count and the bytes consumed, which stop before an unclosed quote's record.
    """
    i = record_count = field_count = 0
    first_fields[0] = 0
    has_inline_comments = delimiter == WHITESPACE and comment_table[HASH] != 0
    while i < len(text):
        line_start = i
        i = _skip_padding(text, i, delimiter)
        if _is_line_end(get_byte(text, i)):
            i += 1
            continue
        comment_type, next_byte = comment_table[get_byte(text, i)], get_byte(text, i + 1)
        is_confirmed = comment_type == COMMENT or next_byte <= SPACE
        if comment_type and (is_confirmed or comment_table[next_byte]):
            i = _find_line_end(text, i) + 1
            continue
        first_field = nonempty_count = field_count
        while True:
            start, stop, byte = i, -1, get_byte(text, i)
            if byte == QUOTE:
                quote_index = _find_closing_quote(text, i)
                if quote_index == len(text):
                    return record_count, line_start
                # Other text after the quote makes it part of the field: "Weird Al" Yankovic.
                end = quote_index + 1
                if delimiter != WHITESPACE:
                    end = _skip_padding(text, end, delimiter)
                if _is_field_end(get_byte(text, end), delimiter):
                    start, stop, i = i + 1, quote_index, end
            elif byte == OPEN_BRACE and field_count - first_field == 2:
                # NetworkX ends a line with a dict of attributes.
                end = _find_line_end(text, i)
                trimmed_end = _trim_end(text, start, end)
                if get_byte(text, trimmed_end - 1) == CLOSE_BRACE:
                    stop, i = trimmed_end, end
            elif byte == HASH and has_inline_comments and get_byte(text, i + 1) <= SPACE:
                i = _find_line_end(text, i)
                break
            if stop < 0:
                while not _is_field_end(get_byte(text, i), delimiter):
                    i += 1
                stop = _trim_end(text, start, i)
            spans[0, np.uint64(field_count)], spans[1, np.uint64(field_count)] = start, stop
            field_count += 1
            if stop > start:
                nonempty_count = field_count
            if _is_line_end(get_byte(text, i)):
                break
            i = _skip_padding(text, i + 1, delimiter)
        i += 1
        field_count = nonempty_count
        if field_count > first_field:
            record_count += 1
            first_fields[np.uint64(record_count)] = field_count
    return record_count, i


@jit_kernel
def parse_integers(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, fields: np.ndarray, out: np.ndarray
) -> int:
    """Parse `fields` into `out`, and return the number parsed before the first non-integer."""
    for i in range(len(fields)):
        field = np.uint64(fields[i])
        out[i], end = parse_integer(text, np.int64(starts[field]))
        if end != stops[field]:
            return i
    return len(fields)


@jit_kernel
def gather_text(
    text: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> None:
    """Fill the two buffers of an Arrow string array, unescaping doubled quotes."""
    byte_count = offsets[0] = np.int64(0)
    for field in range(len(starts)):
        i, stop = np.int64(starts[field]), np.int64(stops[field])
        if i == 0 or get_byte(text, i - 1) != QUOTE:
            for byte_offset in range(stop - i):
                out[np.uint64(byte_count + byte_offset)] = text[np.uint64(i + byte_offset)]
            byte_count, i = byte_count + stop - i, stop
        while i < stop:
            byte = get_byte(text, i)
            out[np.uint64(byte_count)] = byte
            byte_count += 1
            i += 2 if byte == QUOTE else 1
        offsets[field + 1] = byte_count
