"""Streaming readers of adjacency lists, SIF and hyperedge lists, which list ids on each line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource, IdColumn
from dgc.io.readers.delimited.line_blocks import TextFile
from dgc.io.readers.delimited.number_parsing import is_number
from dgc.io.readers.delimited.tokenizer import Dialect, TokenizedBlock, tokenize_blocks
from dgc.io.readers.input_files import get_shared_urls
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_merged_note
from dgc.io.readers.vertex_declarations import reject_column_options

#: The description of each format, and the index of the first target field of a line.
_FORMATS = {
    "adjlist": ("adjacency list", 1),
    "sif": ("SIF", 2),
    "hyperedges": ("hyperedge list", 0),
}
#: A source with its own separator: the colon in `ann: bo cy`, or a line's only tab.
_SOURCE_COLON = re.compile(rb"(?<![^\r\n])([^\r\n:]+):(?=\s)")
_SOURCE_TAB = re.compile(rb"(?<![^\r\n])([^\s,;]+)\t(?![^\r\n]*\t)")
_SEPARATORS_TO_SPACES = bytes.maketrans(b",;", b"  ")
_RELATION_HEADER = re.compile(r"interaction|relation|type|sign", re.I)


@dataclass(frozen=True)
class ListPart:
    """The edges of a whole file. A hyperedge's id is its 1-based record number."""

    text: TextFile
    dialect: Dialect
    first_target: int
    skip_rows: int = 0
    skip_bad_rows: bool = False
    source_pattern: re.Pattern[bytes] | None = None
    #: Whether commas and semicolons separate fields, in addition to whitespace.
    has_mixed_separators: bool = False

    def __call__(self) -> Iterator[EdgeBatch]:
        record_count = 0
        for block, skipped_count in self.iter_records():
            fields, record_indices = _locate_targets(block, self.first_target)
            if self.first_target:
                source = block.parse_ids(block.first_fields[record_indices])
                yield EdgeBatch(source, block.parse_ids(fields), None, skipped_count)
            else:
                yield EdgeBatch(block.parse_ids(fields), record_count + record_indices + 1)
            record_count += len(block)

    def iter_records(self) -> Iterator[tuple[TokenizedBlock, int]]:
        """Yield the valid records in blocks, each with its number of skipped records."""
        for block in tokenize_blocks(self.text, self.iter_blocks(), self.dialect):
            first_fields = block.first_fields
            lacks_source = block.stops[first_fields] == block.starts[first_fields]
            lacks_source &= self.first_target > 0
            lacks_target = (block.field_counts == 2) & (self.first_target == 2)
            if not self.skip_bad_rows:
                hint = "To skip such lines, pass --skip-bad-rows"
                block.raise_if_any(lacks_source, f"an id is empty. {hint}")
                block.raise_if_any(lacks_target, f"the relation has no target. {hint}")
            is_invalid = lacks_source | lacks_target
            yield block.select_records(~is_invalid), int(is_invalid.sum())

    def iter_blocks(self) -> Iterator[tuple[int, bytes]]:
        """Yield the lines after `skip_rows`. Separators are normalized without changing offsets."""
        remaining_row_count, delimiter = self.skip_rows, bytes([self.dialect.delimiter_byte])
        for offset, data in self.text.iter_blocks():
            if remaining_row_count:
                lines = data.splitlines(keepends=True)[:remaining_row_count]
                skipped_bytes, remaining_row_count = (
                    sum(map(len, lines)),
                    remaining_row_count - len(lines),
                )
                offset, data = offset + skipped_bytes, data[skipped_bytes:]
            if delimiter == b" ":
                data = data.replace("\N{NO-BREAK SPACE}".encode(), b"  ")
            if self.source_pattern:
                data = self.source_pattern.sub(lambda match: match[1] + delimiter, data)
            if data:
                is_mixed = self.has_mixed_separators
                yield offset, data.translate(_SEPARATORS_TO_SPACES) if is_mixed else data


def _locate_targets(block: TokenizedBlock, first_target: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nonempty target fields, and the record index of each."""
    field_counts = np.maximum(block.field_counts, first_target)
    fields = replace(block, field_counts=field_counts).get_field_indices(first_target)
    record_indices = np.repeat(np.arange(len(block)), field_counts - first_target)
    is_nonempty = block.stops[fields] > block.starts[fields]
    return fields[is_nonempty], record_indices[is_nonempty]


def read_lists(texts: Sequence[TextFile], options: ReadOptions, format_name: str) -> EdgeSource:
    name, (description, first_target) = texts[0].file.name, _FORMATS[format_name]
    reject_column_options(options, name)
    parts = [_detect_layout(text, options, first_target) for text in texts]
    edge_count, relations = 0, set()
    isolated_ids: list[int | str] = []
    for block, _ in chain.from_iterable(part.iter_records() for part in parts):
        record_indices = _locate_targets(block, first_target)[1]
        edge_count += len(record_indices)
        if first_target:
            isolated_ids += block.parse_ids(np.delete(block.first_fields, record_indices)).tolist()
            options.reserve_bytes(name, 32 * len(isolated_ids))
        if format_name == "sif":
            fields = block.first_fields[block.field_counts > 2] + 1
            relations.update(block.get_strings(fields).unique().to_pylist())
    if not (edge_count or isolated_ids):
        raise InputError(f"{name} contains no edges.")
    is_hypergraph, bipartite = format_name == "hyperedges", bool(options.bipartite)
    if is_hypergraph and options.bipartite is False:
        raise InputError(f"{name} is a hyperedge list, which cannot be read with --one-mode.")
    notes = make_merged_note("relations", sorted(relations))
    if is_hypergraph:
        notes = ("the second side has one vertex per hyperedge, numbered from 1",)
    ids = _make_id_column(isolated_ids)
    directed, reason = options.resolve_direction(None)
    return EdgeSource(
        parts,
        description,
        directed=directed,
        direction_reason=reason,
        bipartite=is_hypergraph or bipartite,
        vertices=(ids, np.empty(0, np.int64))[: 1 + bipartite] if isolated_ids else (),
        bipartite_if_disjoint=options.bipartite is None and not (directed or isolated_ids),
        expected_records=edge_count,
        files=get_shared_urls([text.file for text in texts]),
        notes=notes,
    )


def _make_id_column(ids: list[int | str]) -> IdColumn:
    if all(isinstance(value, int) for value in ids):
        return np.array(ids, np.int64)
    import pyarrow as pa

    return pa.array(list(map(str, ids)))


def _detect_layout(text: TextFile, options: ReadOptions, first_target: int) -> ListPart:
    comments = "#%" if options.comments is None else options.comments
    skip_rows = options.skip_rows + bool(options.header)
    part = ListPart(text, Dialect(" ", comments), first_target, skip_rows, options.skip_bad_rows)
    lines = (line.strip() for _, data in part.iter_blocks() for line in data.splitlines())
    prefixes = tuple(character.encode() for character in comments)
    head = list(islice((line for line in lines if line and not line.startswith(prefixes)), 200))
    if first_target == 1 and all(_SOURCE_COLON.match(line + b"\n") for line in head):
        part = replace(part, source_pattern=_SOURCE_COLON)
    if options.delimiter:
        return replace(part, dialect=Dialect(options.delimiter, comments))
    if all(re.fullmatch(rb"[\d\s,;:]+", line) for line in head):
        return replace(part, has_mixed_separators=True)
    list_lines = [line for line in head if re.search(rb"[\s,;]", line)]
    if first_target == 1 and not part.source_pattern and all(map(_SOURCE_TAB.match, list_lines)):
        part = replace(part, source_pattern=_SOURCE_TAB)
    if part.source_pattern:
        head = [part.source_pattern.sub(b"", line + b"\n").strip() for line in head]
    # Separators inside quotes are part of an id, and a line with one id has no separator.
    head = [re.sub(rb'"[^"]*"', b"x", line) for line in head]
    head = [line for line in head if re.search(rb"[\s,;]", line)]
    line_counts = {
        separator: sum(separator.encode() in line for line in head) for separator in "\t;,"
    }
    candidates = (separator for separator, count in line_counts.items() if 2 * count > len(head))
    # SIF is delimited by tabs if it contains any.
    delimiter = "\t" if first_target == 2 and line_counts["\t"] else next(candidates, " ")
    if delimiter in " ," and any(re.match(rb"\([^()]*, ", line) for line in head):
        raise InputError(
            f"{text.file.name} has ids such as (0, 1), which contain its delimiter. Write it with "
            "tabs between the ids."
        )
    return replace(part, dialect=Dialect(delimiter, comments))


def is_edge_table(head: str, format_name: str) -> bool:
    """Return whether a file that is named like a list format is an edge list instead.

    An edge list has a weight column or, if `format_name` is "sif", a header or no relations.
    """
    lines = [line for line in head.split("\n")[:200] if line.strip()[:1] not in "#%"]
    separator = "\t" if any("\t" in line for line in lines) else r"[\s,;]+"
    # The last line may be truncated.
    if not (rows := [re.split(separator, line.strip()) for line in lines[:-1] or lines]):
        return False
    field_counts = set(map(len, rows))
    if format_name == "sif":
        relations = [row[1] for row in rows if len(row) > 2]
        if not relations:
            return 2 in field_counts
        is_unique = len(relations) > 1 and relations.count(relations[0]) == 1
        if is_unique and _RELATION_HEADER.search(relations[0]):
            return True
    if field_counts != {_FORMATS[format_name][1] + 2} or not all(
        is_number(row[-1]) for row in rows
    ):
        return False
    has_integer_ids = all(row[0].isdecimal() for row in rows)
    return not (has_integer_ids and all(row[-1].isdecimal() for row in rows))
