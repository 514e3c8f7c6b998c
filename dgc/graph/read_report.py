"""The summary of the input from which a graph was built."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadReport:
    """The format and record counts of an input, with `records == edges + merged + zeros`.

    The field names are keys in graph stores and in `--json` output.
    """

    format: str = "matrix"
    columns: tuple[str, ...] = ()
    #: "directed" or "undirected", followed by the reason.
    direction: str = ""
    records: int = 0
    edges: int = 0
    merged: int = 0
    zeros: int = 0
    loops: int = 0
    isolated: int = 0
    notes: tuple[str, ...] = ()

    def format_rows(self) -> list[tuple[str, str]]:
        """Return the report as (heading, text) pairs.

        >>> print(ReadReport("edge list", (), "undirected, as asked", 3, 2, 1))
        Format: edge list
        Direction: undirected, as asked
        Read: 3 records = 2 edges kept + 1 repeat merged; 0 loops, 0 isolated vertices
        """
        columns = f"; columns: {', '.join(self.columns)}" if self.columns else ""
        zeros = f" + {self.zeros:,} of weight zero dropped" if self.zeros else ""
        counts = (
            f"{format_count(self.records, 'record')} = {format_count(self.edges, 'edge')} kept + "
            f"{format_count(self.merged, 'repeat')} merged{zeros}; "
            f"{format_count(self.loops, 'loop')}, "
            f"{format_count(self.isolated, 'isolated vertex', 'isolated vertices')}"
        )
        rows = [("Format", self.format + columns), ("Direction", self.direction), ("Read", counts)]
        return [row for row in rows if row[1]] + [("Note", note) for note in self.notes]

    def __str__(self) -> str:
        return "\n".join(f"{heading}: {text}" for heading, text in self.format_rows())


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, such as "1 edge" or "1,024 edges"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_names(names: Sequence[str], limit: int = 20) -> str:
    """Return the first `limit` names, separated by commas, and the count of the others."""
    suffix = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + suffix
