"""Command output for the levels of a nested summary."""

from collections.abc import Iterator

import dgc
from dgc.cli.output_format import CommandResult, align_columns, format_vertex_count, make_rows
from dgc.graph.read_report import format_count

#: A tree of up to this many blocks is printed in full.
_MAX_TREE_BLOCKS = 30
#: In a larger tree, only this many siblings are printed, and only the largest with its children.
_MAX_SIBLINGS = 3


def describe_levels(summary: dgc.Summary, first_level: int = 0) -> CommandResult:
    """Return a table of the levels, numbered from `first_level`. A flat fit has no text rows."""
    records, table = [], [["level", "blocks", "smallest", "largest", "nats from this level up"]]
    for index, level in enumerate(summary.levels, first_level):
        length = level.fit.description_length
        records.append({"level": index, "k": level.k, "description_length": length})
        values = index, level.k, level.sizes.min(), level.sizes.max(), length
        table.append([f"{value:,.0f}" for value in values])
    rows = make_rows("Levels", align_columns(table, str.rjust)) if len(records) > 1 else []
    return CommandResult({"levels": records}, rows)


def describe_tree(summary: dgc.Summary, first_level: int = 0) -> CommandResult:
    """Return the blocks as an indented tree, from the coarsest level down. Empty for a flat fit."""
    import numpy as np

    levels = summary.levels
    prints_all_blocks = sum(level.k for level in levels) <= _MAX_TREE_BLOCKS

    def iter_lines(index: int, parent: int) -> Iterator[str]:
        level, indent = levels[index], "|  " * (len(levels) - 1 - index)
        blocks = np.flatnonzero(level.parents == parent)
        blocks = blocks[np.argsort(-level.sizes[blocks], kind="stable")]
        printed_count = (
            len(blocks) if prints_all_blocks or len(blocks) == _MAX_SIBLINGS + 1 else _MAX_SIBLINGS
        )
        for block in blocks[:printed_count]:
            text = format_vertex_count(level.sizes[block])
            if index:
                text += f" in {format_count((levels[index - 1].parents == block).sum(), 'block')}"
            yield f"{indent}level {first_level + index}, block {block}: {text}"
            if index and (prints_all_blocks or block == blocks[0]):
                yield from iter_lines(index - 1, block)
        if len(omitted_blocks := blocks[printed_count:]):
            size = format_vertex_count(level.sizes[omitted_blocks].sum())
            yield f"{indent}and {len(omitted_blocks):,} more, with {size}"

    lines = iter_lines(len(levels) - 1, 0) if len(levels) > 1 else ()
    return CommandResult(rows=make_rows("Tree", lines))
