"""Read a text file in blocks of complete lines, and create errors with line numbers."""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from dgc.errors import InputError
from dgc.io.readers.input_files import DECODE_ERRORS, InputFile

#: The bytes per read, chosen so that a block and its fields fit in the CPU cache.
BLOCK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 24
MAX_ID_BYTES = 1 << 16
MAX_NESTING = 100
LONG_LINE_MESSAGE = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
LONG_ID_MESSAGE = f"an id is longer than the limit of {MAX_ID_BYTES >> 10} KiB"
DEEP_NESTING_MESSAGE = f"the nesting is deeper than the limit of {MAX_NESTING} levels"


def make_line_error(name: str, line: int, cause: str) -> InputError:
    return InputError(f"{name}, line {line}: {cause}.")


def quote_value(text: str) -> str:
    """Return user text for a message: quoted, escaped and truncated to 60 characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


@dataclass(frozen=True)
class TextFile:
    """A text file. Offsets count bytes after conversion to UTF-8."""

    file: InputFile
    encoding: str = "utf-8"
    #: If True, decode errors do not suggest `--encoding`, which does not apply to this file.
    fixed_encoding: bool = False

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")

    @property
    def seekable(self) -> bool:
        return self.file.seekable and self.is_utf8

    def iter_blocks(
        self, start: int = 0, stop: int | None = None, size: int = BLOCK_BYTES
    ) -> Iterator[tuple[int, bytes]]:
        """Yield (offset, bytes) blocks of the complete lines that begin in [`start`, `stop`)."""
        seek_offset = max(start - 1, 0) if self.seekable else 0
        for offset, block in self._iter_complete_lines(seek_offset, size):
            slice_start = _find_next_line(block, start - offset - 1) if offset < start else 0
            if offset == slice_start == 0 and block.startswith(codecs.BOM_UTF8):
                slice_start = len(codecs.BOM_UTF8)
            slice_stop = len(block) if stop is None else _find_next_line(block, stop - offset - 1)
            if slice_start < slice_stop:
                yield (
                    offset + slice_start,
                    self.validate_text(offset + slice_start, block[slice_start:slice_stop]),
                )
            if stop is not None and offset + len(block) >= stop:
                return

    def _iter_complete_lines(self, offset: int, size: int) -> Iterator[tuple[int, bytes]]:
        remainder = bytearray()
        for chunk in self.iter_chunks(offset, size):
            # A carriage return at the end of a chunk may have its line feed in the next chunk.
            boundary = max(end := chunk.rfind(b"\n"), chunk.rfind(b"\r", end + 1, -1)) + 1
            line_bytes = len(remainder) + (_find_next_line(chunk, 0) if boundary else len(chunk))
            if line_bytes > MAX_LINE_BYTES:
                raise self.make_error(offset, LONG_LINE_MESSAGE)
            if boundary:
                block, remainder = b"".join((remainder, memoryview(chunk)[:boundary])), bytearray()
                yield offset, block
                offset += len(block)
            remainder += memoryview(chunk)[boundary:]
        if remainder:
            yield offset, b"".join((remainder, b"\n"))

    def iter_chunks(self, offset: int = 0, size: int = BLOCK_BYTES) -> Iterator[bytes]:
        """Yield the bytes from `offset`, in chunks that ignore line boundaries."""
        with self.file.open(2 * size) as stream:
            if offset:
                stream.seek(offset)
            read = self._make_reader(stream)
            try:
                while chunk := read(size):
                    yield chunk
            except UnicodeError as error:
                cause = self._format_decode_error(error)
            except DECODE_ERRORS as error:
                cause = f"the file is corrupt or truncated ({error})"
            else:
                return
        raise make_line_error(self.file.name, self._find_line_number(), cause)

    def _make_reader(self, stream: IO[bytes]) -> Callable[[int], bytes]:
        if self.is_utf8:
            return stream.read
        text = io.TextIOWrapper(stream, self.encoding, newline="")
        return lambda size: text.read(size).encode()

    def validate_text[Buffer: (bytes, bytearray)](self, offset: int, block: Buffer) -> Buffer:
        """Return `block` after checking that it is UTF-8 without NUL bytes."""
        try:
            if not block.isascii():
                block.decode()
        except UnicodeError as error:
            offset += getattr(error, "start", 0)
            raise self.make_error(offset, self._format_decode_error(error)) from None
        if (index := block.find(0)) >= 0:
            cause = self._format_decode_error("it contains a NUL byte")
            raise self.make_error(offset + index, cause)
        return block

    def _format_decode_error(self, error: object) -> str:
        cause = getattr(error, "reason", error)
        hint = "Save it as UTF-8"
        if not self.fixed_encoding:
            hint += ", or specify its encoding with --encoding, such as cp1252 or utf-16"
        return f"this is not {self.encoding} text ({cause}). {hint}"

    def make_error(self, offset: int | None, cause: str) -> InputError:
        """Return the error for the line at `offset`, or for the last line if it is None."""
        if offset is None:
            offset = sum(map(len, self.iter_chunks())) - 1
        return make_line_error(self.file.name, self._find_line_number(offset), cause)

    def get_line_numbers(self, offsets: np.ndarray) -> np.ndarray:
        """Return the line number of each offset. This reads the whole file into memory."""
        data = np.frombuffer(b"".join(self.iter_chunks()) + b" ", np.uint8)
        is_line_feed = data == ord("\n")
        is_line_end = is_line_feed[:-1] | ((data[:-1] == ord("\r")) & ~is_line_feed[1:])
        return np.searchsorted(np.flatnonzero(is_line_end), offsets) + 1

    def _find_line_number(self, stop: int | None = None) -> int:
        """Return the line number of the offset `stop`, or of the last readable line.

        Lines are counted only for errors, which keeps parts independent and reading fast.
        """
        line_number, offset, previous_byte = 1, 0, b""
        with self.file.open() as stream, suppress(UnicodeError, *DECODE_ERRORS):
            read, size = self._make_reader(stream), 256 if stop is None else BLOCK_BYTES
            while (stop is None or offset < stop) and (chunk := read(size)):
                chunk = chunk if stop is None else chunk[: stop - offset]
                line_number += count_lines(previous_byte + chunk) - count_lines(previous_byte)
                offset, previous_byte = offset + len(chunk), chunk[-1:]
        return line_number


def _find_next_line(block: bytes, index: int) -> int:
    """Return the offset after the first line terminator from `index`, or `len(block)`."""
    end = block.find(b"\n", index)
    end = len(block) - 1 if end < 0 else end
    return_index = block.find(b"\r", index, end)
    return (end if return_index < 0 else return_index) + 1
