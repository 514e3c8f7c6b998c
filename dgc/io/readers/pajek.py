"""Reader of Pajek files: a vertex section, then sections of edges, arcs, lists or a matrix.

Infomap's sections *Links, *Bipartite, *Intra and *Multilayer are also read.
"""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.validation import MAX_VERTICES
from dgc.io.readers.delimited.line_blocks import TextFile, quote_value
from dgc.io.readers.delimited.tokenizer import Dialect, TokenizedBlock, tokenize_blocks
from dgc.io.readers.matrices import parse_ids
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_merged_note, make_unused_note
from dgc.io.readers.vertex_declarations import DeclaredGraph, select_ids

#: The source and target fields of each section with one edge per line. The weight follows them.
_ENDPOINT_FIELDS = dict.fromkeys(("*edges", "*arcs", "*links", "*bipartite"), (0, 1)) | {
    "*intra": (1, 2),
    "*multilayer": (1, 3),
    "*multiplex": (1, 3),
}
_EDGE_SECTIONS = (*_ENDPOINT_FIELDS, "*edgeslist", "*arcslist", "*matrix")
#: The record types. Infomap's links declare no direction.
_EDGE, _ARC, _MATRIX_ENTRY, _LINK = range(4)
#: The sections that follow the network in a project file. Each has its own *Vertices line.
_TRAILER_SECTIONS = ("*partition", "*vector", "*permutation", "*cluster", "*hierarchy")


def read_pajek(text: TextFile, options: ReadOptions) -> EdgeSource:
    parser = _PajekParser(text, options)
    options.reserve_bytes(text.file.name, 6 * text.file.estimated_size)
    for block in tokenize_blocks(text, text.iter_blocks(), Dialect(" ", "%#")):
        header_indices = np.flatnonzero(
            block.data[block.starts[block.first_fields]] == ord("*")
        ).tolist()
        for header_index, stop in pairwise([-1, *header_indices, len(block)]):
            if header_index >= 0:
                parser.start_section(block.select_records(slice(header_index, header_index + 1)))
            if header_index + 1 < stop and not parser.in_trailer:
                parser.parse_records(block.select_records(slice(header_index + 1, stop)))
    source = parser.build_graph().to_edge_source(options)
    # A matrix is directed unless it is symmetric.
    return replace(source, directed_if_unreciprocated=_LINK not in parser.record_types)


class _PajekParser:
    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self.text, self.options, self.name = text, options, text.file.name
        self.section, self.in_trailer = "", False
        self.n = self.n_left = self.matrix_entry_count = self.record_count = 0
        self.labels: dict[int, str] = {}
        #: The source, target, weight and direction arrays of each batch.
        self.batches: list[tuple[np.ndarray, ...]] = []
        self.record_types: set[int] = set()
        self.record_type, self.has_weights = _LINK, False
        #: The relations, the unused sections and the notes, as ordered sets.
        self.relations: dict[str, None] = {}
        self.unused_sections: dict[str, None] = {}
        self.notes: dict[str, None] = {}

    def start_section(self, line: TokenizedBlock) -> None:
        field = line.first_fields[0]
        self._finish_matrix(line.get_file_offset(field))
        keyword, *arguments = line.get_row(0, 3)
        section = self.section = keyword.lower()
        self.in_trailer |= section in _TRAILER_SECTIONS and self.n > 0
        if self.n and (section == "*network" or (section == "*vertices" and not self.in_trailer)):
            raise line.make_error(field, "the file contains more than one network")
        if self.in_trailer and section in _EDGE_SECTIONS:
            raise line.make_error(field, "the edges must precede the partitions and vectors")
        if section in (*_TRAILER_SECTIONS, "*inter") and self.n:
            self.unused_sections[" ".join([keyword, *arguments])] = None
            return
        if self.in_trailer or section == "*network":
            return
        if section == "*states":
            cause = "Infomap's state networks are not supported. Export the physical network"
            raise line.make_error(field, cause)
        if section == "*vertices":
            counts = [int(word) for word in arguments if re.fullmatch("[0-9]{1,10}", word)]
            if not counts or not 0 < counts[0] <= MAX_VERTICES or counts[-1] > counts[0]:
                raise line.make_error(field, f"*Vertices needs a count from 1 to {MAX_VERTICES:,}")
            self.n, self.n_left = counts[0], counts[1] % counts[0] if counts[1:] else 0
            description = f"{self.name}, which declares {self.n:,} vertices,"
            self.options.reserve_bytes(description, 200 * self.n)
        elif section not in _EDGE_SECTIONS:
            raise line.make_error(field, f"{quote_value(keyword)} is not a Pajek section")
        elif not self.n:
            raise line.make_error(field, "*Vertices must precede the edges")
        else:
            self._start_edge_section(line, arguments)

    def _start_edge_section(self, line: TokenizedBlock, arguments: list[str]) -> None:
        kind = self.section.removesuffix("list")
        self.record_type = {"*edges": _EDGE, "*arcs": _ARC, "*matrix": _MATRIX_ENTRY}.get(
            kind, _LINK
        )
        if arguments and arguments[0].startswith(":"):
            self.relations[arguments[-1]] = None
        if kind == "*bipartite":
            if not (
                re.fullmatch("[0-9]{1,10}", start := "".join(arguments))
                and 1 < int(start) <= self.n
            ):
                cause = f"*Bipartite needs the second side's first vertex, from 2 to {self.n:,}"
                raise line.make_error(line.first_fields[0], cause)
            self.n_left = int(start) - 1

    def parse_records(self, block: TokenizedBlock) -> None:
        first_fields, field_counts, n = block.first_fields, block.field_counts, self.n
        match self.section:
            case "*vertices":
                indices = block.parse_vertex_indices(first_fields, n)[field_counts > 1].tolist()
                labels = block.parse_ids(first_fields[field_counts > 1] + 1).tolist()
                self.labels.update(zip(indices, map(str, labels), strict=True))
                if (field_counts > 2).any():
                    self.notes["the fields after the vertex labels are unused"] = None
            case section if section in _ENDPOINT_FIELDS:
                self._parse_edges(block, *_ENDPOINT_FIELDS[section])
            case "*edgeslist" | "*arcslist":
                source = np.repeat(block.parse_vertex_indices(first_fields, n), field_counts - 1)
                fields = block.get_field_indices(1)
                # Pajek ignores the sign of a vertex in a list.
                block.starts[fields] += block.data[block.starts[fields]] == ord("-")
                self._add_edges(source, block.parse_vertex_indices(fields, n), np.ones(len(source)))
            case "*inter":
                pass
            case "*matrix":
                self._parse_matrix(block)
            case _:
                raise block.make_error(first_fields[0], "a Pajek file must begin with *Vertices")

    def _parse_edges(self, block: TokenizedBlock, source_field: int, target_field: int) -> None:
        first_fields, weight_field = block.first_fields, target_field + 1
        block.raise_if_any(block.field_counts < weight_field, "an edge needs two vertices")
        weight, has_weight = _parse_weights(block, weight_field)
        self.has_weights |= bool(has_weight.any())
        if (block.field_counts > weight_field + has_weight).any():
            self.notes["the fields after the edge weights are unused"] = None
        source = block.parse_vertex_indices(first_fields + source_field, self.n)
        target = block.parse_vertex_indices(first_fields + target_field, self.n)
        if source_field:
            self.notes["the layers are merged"] = None
        if target_field == 3:
            # Merging the layers would convert an interlayer link of one vertex to a self-loop.
            layers = [block.parse_numbers(first_fields + index, ".") for index in (0, 2)]
            weight[(source == target) & (layers[0] != layers[1])] = 0
        self._add_edges(source, target, weight)

    @property
    def _matrix_size(self) -> int:
        return (self.n_left or self.n) * (self.n - self.n_left)

    def _parse_matrix(self, block: TokenizedBlock) -> None:
        fields, start, size = block.get_field_indices(), self.matrix_entry_count, self._matrix_size
        is_excess = start + np.arange(len(fields)) >= size
        block.raise_if_any(is_excess, f"the matrix has more than {size:,} entries", fields)
        values = block.parse_numbers(fields)
        source, target = np.divmod(start + np.flatnonzero(values), self.n - self.n_left)
        self.matrix_entry_count += len(fields)
        self.has_weights |= bool((values[values != 0] != 1).any())
        self._add_edges(source, target + self.n_left, values[values != 0])

    def _finish_matrix(self, offset: int | None) -> None:
        entry_count, size = self.matrix_entry_count, self._matrix_size
        if self.section == "*matrix" and not self.in_trailer and entry_count < size:
            cause = f"the matrix ends after {entry_count:,} of its {size:,} entries"
            raise self.text.make_error(offset, cause)
        self.matrix_entry_count = 0

    def _add_edges(self, source: np.ndarray, target: np.ndarray, weight: np.ndarray) -> None:
        is_arc = np.full(len(source), self.record_type in (_ARC, _MATRIX_ENTRY))
        self.batches.append((source, target, weight, is_arc))
        self.record_types.update([self.record_type] if len(source) else [])
        self.record_count += len(source)
        self.options.reserve_bytes(self.name, 25 * self.record_count)

    def build_graph(self) -> DeclaredGraph:
        self._finish_matrix(None)
        if not self.n:
            raise InputError(f"{self.name} has no *Vertices line, which Pajek requires.")
        if self.options.weight_name:
            raise InputError("A Pajek file has no attributes to select with --weight.")
        batches = self.batches or [(np.empty(0, np.int64),) * 4]
        source, target, weight, is_arc = map(np.concatenate, zip(*batches, strict=True))
        attributes = {"id": [str(index + 1) for index in range(self.n)]}
        if self.labels:
            attributes["label"] = [self.labels.get(index, "") for index in range(self.n)]
        labels, notes = select_ids(attributes, ["label"], self.options, self.name)
        notes += make_merged_note("relations", list(self.relations)) + tuple(self.notes)
        notes += make_unused_note("sections", self.unused_sections)
        directed: bool | np.ndarray | None = is_arc if len(is_arc) else self.record_type == _ARC
        if (self.record_types or {self.record_type}) <= {_MATRIX_ENTRY, _LINK}:
            directed = None
        sides = np.arange(self.n) >= self.n_left if self.n_left else None
        is_weighted = self.has_weights or not weight.all()
        edges = EdgeBatch(source, target, weight.astype(float, copy=False) if is_weighted else None)
        ids = parse_ids(labels)
        return DeclaredGraph(self.name, "Pajek", ids, edges, directed, None, sides, notes)


def _parse_weights(block: TokenizedBlock, index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each record's field `index`, and the mask of the records in which it is a weight.

    The weight is 1 if the field is absent, a drawing attribute or a time interval.
    """
    has_weight = block.field_counts > index
    fields = block.first_fields[has_weight] + index
    is_nonfinite = block.match_text(fields, "nan", True) | block.match_text(fields, "inf", True)
    has_weight[has_weight] = (block.data[block.starts[fields]] < ord("A")) | is_nonfinite
    weight = np.ones(len(block))
    weight[has_weight] = block.parse_numbers(block.first_fields[has_weight] + index)
    return weight, has_weight
