"""Formatting of a command's result on stdout, as text or JSON."""

import json
import math
import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import click

from dgc.graph.read_report import format_count

#: (heading, text). An empty heading continues the previous row.
type TextRow = tuple[str, str]
type CommandFunction = Callable[..., CommandResult]


@dataclass(frozen=True)
class CommandResult:
    """The output of a command. `+` concatenates results, so commands can share sections.

    Attributes
    ----------
    json_fields : the object that `--json` prints; values may be NumPy arrays and scalars
    rows : the text output
    """

    json_fields: dict[str, Any] = field(default_factory=dict)
    rows: list[TextRow] = field(default_factory=list)

    def __add__(self, other: CommandResult) -> CommandResult:
        return CommandResult(self.json_fields | other.json_fields, self.rows + other.rows)


def print_result(result: CommandResult, *, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(_convert_to_json_types(result.json_fields), allow_nan=False))
        return
    indent = max((len(heading) for heading, _ in result.rows), default=0) + 2
    wrapper = textwrap.TextWrapper(
        max(shutil.get_terminal_size((100, 0)).columns, 60),
        initial_indent=" " * indent,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    for heading, text in result.rows:
        body = wrapper.fill(escape_control_characters(text))[indent:]
        click.echo(click.style(escape_control_characters(heading).ljust(indent), bold=True) + body)


def escape_control_characters(text: str, keep: str = "") -> str:
    """Escape non-printable characters not in `keep`, to prevent terminal escape injection."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def format_vertex_count(count: int) -> str:
    return format_count(count, "vertex", "vertices")


def format_size_range(min_size: int, max_size: int) -> str:
    return f"{min_size:,} to " * (min_size < max_size) + format_vertex_count(max_size)


def align_columns(table: Sequence[Sequence[str]], justify: Callable[[str, int], str]) -> list[str]:
    """Return one line per row of `table`, with each cell padded to the width of its column."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(justify, row, widths, strict=True)) for row in table]


def make_rows(heading: str, lines: Iterable[str]) -> list[TextRow]:
    """Return one row per line, with `heading` on the first."""
    return [("" if index else heading, line) for index, line in enumerate(lines)]


def _convert_to_json_types(value: Any) -> Any:
    """Convert `value` recursively to built-in types. NaN and infinity become None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json_types(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
