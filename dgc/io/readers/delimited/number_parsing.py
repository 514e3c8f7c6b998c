"""Parse numbers with a decimal point or decimal comma, and optional digit group separators."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from dgc.errors import InputError
from dgc.io.readers.delimited.line_blocks import quote_value

if TYPE_CHECKING:
    import pyarrow as pa

#: The cells that denote a missing value, in lower case.
MISSING_VALUE_TOKENS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", ".")
_DECIMAL_HINT = "Write numbers without digit groups, or pass --decimal ',' or --decimal '.'"
_MINUS = "\N{MINUS SIGN}"
_COMMON_SEPARATORS = " '_\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
#: The digit group separators that are valid with each decimal mark.
_SEPARATORS = {".": _COMMON_SEPARATORS + ",", ",": _COMMON_SEPARATORS + "."}


def _make_pattern(decimal: str) -> str:
    integer = f"([0-9]+|[1-9][0-9]{{0,2}}([{_SEPARATORS[decimal]}][0-9]{{3}})+)"
    digits = f"({integer}([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"^[-+{_MINUS}]?{digits}([eE][-+]?[0-9]+)?$"


_PATTERNS = {decimal: re.compile(_make_pattern(decimal)) for decimal in ".,"}


class NumberError(ValueError):
    """The cell at `index` is not a finite number."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def is_number(cell: str) -> bool:
    """Return whether `cell` has the syntax of a number, including NaN and infinity."""
    if cell.isascii() and cell.isdigit():
        return True
    is_special = cell.lower().lstrip("+-") in ("nan", "inf", "infinity")
    return is_special or any(pattern.match(cell) for pattern in _PATTERNS.values())


def is_numeric_column(column: list[str]) -> bool:
    """Return whether at least half of the non-missing cells are numbers."""
    values = [c for c in column if c.lower() not in MISSING_VALUE_TOKENS or is_number(c)]
    return bool(values) and 2 * sum(map(is_number, values)) >= len(values)


def find_invalid_numbers(cells: pa.Array, decimal: str | None) -> np.ndarray:
    """Return a mask of the string `cells` that are not finite numbers."""
    import pyarrow.compute as pc

    pattern = "|".join(map(_make_pattern, decimal or ".,"))
    matches = pc.match_substring_regex(pc.utf8_trim_whitespace(cells), pattern)
    return to_numpy(matches.cast("uint8"), np.uint8) == 0


def detect_decimal_mark(cells: Iterable[str], delimiter: str = "") -> str | None:
    """Return the decimal mark of `cells`, or None if it is ambiguous, as in `1,234`."""
    has_comma = False
    for cell in cells:
        marks = [mark for mark, pattern in _PATTERNS.items() if pattern.match(cell)]
        if len(marks) == 1:
            return marks[0]
        has_comma |= "," in cell
    # Spreadsheets delimit by semicolons only in locales with a decimal comma.
    return "," if has_comma and delimiter == ";" else None


def detect_table_decimal_mark(cells: list[str], delimiter: str, table_name: str) -> str | None:
    """Call `detect_decimal_mark`, but reject `1.250` beside integers in a semicolon table."""
    mark = detect_decimal_mark(cells, delimiter)
    cell = next((cell for cell in cells if "." in cell and is_number(cell)), None)
    if cell and mark is None and delimiter == ";" and any(map(str.isdecimal, cells)):
        cause = f"the point in {quote_value(cell)} may mark decimals or thousands"
        raise InputError(f"{table_name}: {cause}. {_DECIMAL_HINT}.")
    return mark


def parse_numbers(
    cells: pa.Array, decimal: str | None = None, allow_missing: bool = False
) -> np.ndarray:
    """Return finite float64 values, with NaN for missing values if `allow_missing`."""
    import pyarrow as pa

    try:
        values = (
            cells.cast(pa.float64()) if decimal != "," else _parse_localized_numbers(cells, decimal)
        )
    except pa.ArrowInvalid:
        values = _parse_localized_numbers(cells, decimal)
    numbers = to_numpy(values)
    is_invalid = np.isinf(numbers) if allow_missing else ~np.isfinite(numbers)
    if is_invalid.any():
        index = int(is_invalid.argmax())
        if cell := cells[index].as_py():
            raise NumberError(index, f"{quote_value(str(cell))} is not a finite number")
        raise NumberError(index, "a number is missing")
    return numbers


def to_numpy(values: pa.Array, dtype: type = np.float64) -> np.ndarray:
    """Return a copy of an Arrow array of type `dtype`, with NaN for nulls."""
    if values.null_count or not len(values):
        return values.to_numpy(zero_copy_only=False, writable=True)
    # Arrow's conversion imports pandas, which dominates the run time of a small input.
    return np.frombuffer(values.buffers()[1], dtype)[values.offset :][: len(values)].copy()


def _parse_localized_numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(MISSING_VALUE_TOKENS, cells.type))
    cells = pc.if_else(is_missing, None, cells)
    if decimal is None:
        has_comma = pc.match_substring(cells, ",")
        punctuated_cells = cells.filter(pc.or_(has_comma, pc.match_substring(cells, ".")))
        decimal = detect_decimal_mark(cell.as_py() for cell in punctuated_cells)
        if decimal is None and (index := pc.index(has_comma, True).as_py()) >= 0:
            cell = cells[index].as_py()
            if is_number(cell):
                cause = f"the comma in {quote_value(cell)} may mark decimals or thousands"
                raise NumberError(index, f"{cause}. {_DECIMAL_HINT}")
    decimal = decimal or "."
    index = pc.index(pc.match_substring_regex(cells, _make_pattern(decimal)), False).as_py()
    if index >= 0:
        cell = cells[index].as_py()
        mark = f" with the decimal mark '{decimal}'" if any(c in cell for c in ".,") else ""
        raise NumberError(index, f"{quote_value(cell)} is not a finite number{mark}")
    cells = pc.replace_substring_regex(cells, f"[{_SEPARATORS[decimal]}]", "")
    return pc.replace_substring(pc.replace_substring(cells, ",", "."), _MINUS, "-").cast("float64")
