"""Detect the delimiter of a text table from its first rows."""

from collections import Counter
from collections.abc import Callable

from dgc.io.readers.delimited.header_detection import TextRows, has_endpoint_names
from dgc.io.readers.delimited.number_parsing import is_number

_DELIMITERS = ("\t", ";", ",", "::", "|")


def detect_delimiter(head: bytes, split_rows: Callable[[str], TextRows], is_edge_list: bool) -> str:
    """Return the delimiter for which `split_rows` is most consistent. The fallback is a space."""
    candidates = [d for d in _DELIMITERS if d.encode() in head]
    if not candidates and is_edge_list:
        return " "
    tables = {d: rows for d in candidates if _score_split(rows := split_rows(d))[0] >= 0.5}
    space_rows = split_rows(" ")
    spaces_are_consistent = _score_split(space_rows) == (1, 1)
    if not (tables or is_edge_list):
        # Two columns, of which the second is mostly empty.
        lines = head.splitlines()
        for delimiter in candidates:
            if 2 * sum(line.endswith(delimiter.encode()) for line in lines) > len(lines):
                return delimiter
    if not tables:
        return " " if is_edge_list or spaces_are_consistent else "\t"
    header_delimiters = [d for d, rows in tables.items() if any(map(has_endpoint_names, rows[:10]))]
    best_delimiter = max(header_delimiters or tables, key=lambda d: _score_split(tables[d]))
    rows = tables[best_delimiter]
    if (
        best_delimiter == ";"
        and not header_delimiters
        and _score_split(tables.get(",", [])) == _score_split(rows)
    ):
        # Semicolons may delimit a list within a later column, as in 1,2,red;blue.
        return best_delimiter if any(";" in "".join(row[:2]) for row in tables[","]) else ","
    if not spaces_are_consistent or header_delimiters or best_delimiter == ";":
        return best_delimiter
    if best_delimiter == "\t":
        # Numbers may be separated by a mixture of spaces and tabs.
        pairs = [p for p in zip(space_rows[::-1], rows[::-1], strict=False) if is_number(p[0][0])]
        is_numeric = all(all(map(is_number, a)) for a, _ in pairs)
        is_uniform = is_numeric and len({len(a) for a, _ in pairs}) == 1
        return " " if is_uniform and any(a != b for a, b in pairs) else best_delimiter
    tail_rows = space_rows[len(space_rows) // 2 :]
    ids = [cell for row in tail_rows for cell in row[:2]]
    if best_delimiter == ",":
        # Commas may occur only within weights or attribute dicts.
        in_values = all(
            is_number(c) or c[0] == "{" for row in tail_rows for c in row[2:] if "," in c
        )
        return " " if in_values and not any("," in cell for cell in ids) else best_delimiter
    # Vertical bars and colons also occur within ids, as in sp|P04637|P53_HUMAN.
    return (
        " " if all(best_delimiter in cell.strip(best_delimiter) for cell in ids) else best_delimiter
    )


def _score_split(rows: TextRows) -> tuple[float, float]:
    """Return the fractions of rows with several fields, and with the modal field count.

    Only the second half of `rows` is scored, to skip titles. Splitting within quotes is a failure.
    """
    tail_rows = rows[len(rows) // 2 :] if len(rows) > 2 else rows
    balanced_rows = (
        row for row in tail_rows if not (row[0].startswith('"') and row[0].count('"') % 2)
    )
    if not (field_count_frequencies := Counter(len(row) for row in balanced_rows if len(row) > 1)):
        return 0, 0
    return field_count_frequencies.total() / len(tail_rows), max(
        field_count_frequencies.values()
    ) / len(tail_rows)
