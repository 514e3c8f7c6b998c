"""Streaming reader of DIMACS graphs, including PACE's variant without line prefixes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.graph.validation import MAX_VERTICES
from dgc.io.readers.delimited.line_blocks import TextFile
from dgc.io.readers.delimited.tokenizer import Dialect, TokenizedBlock, tokenize_blocks
from dgc.io.readers.input_files import get_shared_urls
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note
from dgc.io.readers.vertex_declarations import reject_column_options

_PROBLEM_LINE = re.compile(r"p (\w+) ([0-9]{1,10}) ([0-9]{1,18})")
#: The prefixes of the lines that describe vertices or generator parameters.
_OTHER_PREFIXES = b"nvdx"
_NON_EDGE_PREFIXES = list(b"p" + _OTHER_PREFIXES)


@dataclass(frozen=True)
class DimacsPart:
    text: TextFile
    n: int
    #: The index of the weight among the numbers of an edge line, or None if there is no weight.
    weight_index: int | None

    def __call__(self) -> Iterator[EdgeBatch]:
        for block in _iter_records(self.text):
            block = block.select_records(~np.isin(_get_prefixes(block), _NON_EDGE_PREFIXES))
            has_prefix = np.isin(_get_prefixes(block), list(b"ea"))
            fields, counts = block.first_fields + has_prefix, block.field_counts - has_prefix
            block.raise_if_any(counts < 2, "an edge needs two vertices")
            source, target = (block.parse_vertex_indices(fields + i, self.n) + 1 for i in (0, 1))
            weight = None
            if self.weight_index is not None:
                weight, has_weight = np.ones(len(block)), counts > self.weight_index
                weight[has_weight] = block.parse_numbers(
                    fields[has_weight] + self.weight_index, "."
                )
            yield EdgeBatch(source, target, weight)


def _iter_records(text: TextFile) -> Iterator[TokenizedBlock]:
    return tokenize_blocks(text, text.iter_blocks(), Dialect(" ", "c#%"))


def _get_prefixes(block: TokenizedBlock) -> np.ndarray:
    return block.data[block.starts[block.first_fields]]


def read_dimacs(text: TextFile, options: ReadOptions) -> EdgeSource:
    name, first_block = text.file.name, next(_iter_records(text), None)
    reject_column_options(options, name)
    if options.bipartite:
        raise InputError(f"{name} is a DIMACS file, which cannot be read with --bipartite.")
    problem = _PROBLEM_LINE.fullmatch(" ".join(first_block.get_row(0, 4) if first_block else []))
    if not problem or problem[1].endswith("cnf") or not 0 < int(problem[2]) <= MAX_VERTICES:
        raise InputError(f"{name} must begin with a DIMACS graph's line 'p edge VERTICES EDGES'.")
    n, declared_count = int(problem[2]), int(problem[3])
    options.reserve_bytes(f"{name}, which declares {n:,} vertices,", 48 * n)
    # An arc of a minimum-cost flow problem has a lower bound, a capacity and a cost.
    weight_index, has_weights = 3 if problem[1] == "min" else 2, False
    prefix_counts = np.zeros(256, np.int64)
    for block in _iter_records(text):
        prefixes = _get_prefixes(block)
        prefix_counts += np.bincount(prefixes, minlength=256)
        number_counts = block.field_counts[np.isin(prefixes, list(b"ea"))] - 1
        has_weights |= bool((number_counts > weight_index).any())
    if prefix_counts[ord("p")] > 1 or prefix_counts[list(b"ea")].all():
        raise InputError(f"{name} contains more than one DIMACS graph.")
    edge_count = int(prefix_counts.sum() - prefix_counts[_NON_EDGE_PREFIXES].sum())
    # Some writers count both directions of an edge that they list once.
    if edge_count < declared_count != 2 * edge_count:
        cause = f"the file is truncated: it has {edge_count:,} of its {declared_count:,} edges"
        raise text.make_error(None, cause)
    notes = make_unused_note("line types", (chr(p) for p in _OTHER_PREFIXES if prefix_counts[p]))
    if problem[1] == "min":
        notes += ("weights are the capacities; lower bounds and costs are unused",)
    directed, reason = options.resolve_direction(None if prefix_counts[ord("a")] else False)
    is_weighted = has_weights and not options.unweighted
    return EdgeSource(
        [DimacsPart(text, n, weight_index if is_weighted else None)],
        "DIMACS",
        directed=directed,
        direction_reason=reason,
        vertices=(np.arange(1, n + 1),),
        sums_repeats=is_weighted,
        expected_records=edge_count,
        files=get_shared_urls([text.file]),
        notes=notes,
        directed_if_unreciprocated=True,
    )
