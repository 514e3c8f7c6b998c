"""Notes for the read report about the parts of a file that are unused or merged."""

from collections.abc import Iterable, Sequence

from dgc.graph.read_report import format_names
from dgc.io.readers.delimited.line_blocks import quote_value

#: The maximum number of names that one note lists.
_MAX_LISTED_NAMES = 12


def make_unused_note(plural_noun: str, names: Iterable[str], flag: str = "") -> tuple[str, ...]:
    """Return one note that lists `names`, or no note if there are none.

    >>> make_unused_note("sheets", ["Nodes"], "--variable")
    ("unused sheets: 'Nodes' (see --variable)",)
    """
    listing, hint = _format_names(list(names)), f" (see {flag})" if flag else ""
    return (f"unused {plural_noun}: {listing}{hint}",) if listing else ()


def make_merged_note(plural_noun: str, names: Sequence[str]) -> tuple[str, ...]:
    """Return one note that lists `names`, or no note unless there are several."""
    return (f"the {plural_noun} {_format_names(names)} are merged",) if len(names) > 1 else ()


def _format_names(names: Sequence[str]) -> str:
    return format_names(list(map(quote_value, names)), _MAX_LISTED_NAMES)
