"""Conversion of one sheet of an Excel or OpenDocument workbook to CSV."""

import csv
import io
from functools import partial
from typing import IO, Any

from dgc.errors import InputError
from dgc.io.readers.variables import Variable

_EDGE_SHEET_NAMES = ("edges", "edge list", "edgelist", "links", "connections")


def list_sheets(stream: IO[bytes]) -> dict[str, Variable]:
    """Return the nonempty sheets, which are read as CSV bytes. This runs in a subprocess."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    workbook = CalamineWorkbook.from_filelike(stream)
    names = [
        sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet
    ]
    return {
        sheet.name: Variable(
            (sheet.height, sheet.width),
            100 * sheet.height * sheet.width,
            partial(_format_sheet, sheet),
        )
        for sheet in map(workbook.get_sheet_by_name, names)
        if sheet.height
    }


def _format_sheet(sheet: Any) -> bytes:
    """Return the sheet as CSV. Empty leading rows are kept, so line numbers are row numbers."""
    text = io.StringIO()
    text.write("\n" * sheet.start[0])
    csv.writer(text).writerows(map(_format_cell, row) for row in sheet.to_python())
    return text.getvalue().encode()


def _format_cell(value: Any) -> Any:
    # A workbook stores the id 7 as the float 7.0.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def select_sheet(names: list[str], requested: str | None, file_name: str, is_graph: bool) -> str:
    """Return `requested`, else a graph's sheet with a conventional name, else the only sheet."""
    listing = ", ".join(map(repr, names))
    if not names:
        raise InputError(f"{file_name} contains no cells.")
    if requested not in (None, *names):
        raise InputError(f"{file_name} has no sheet {requested!r}. Available: {listing}.")
    candidates = [name for name in names if is_graph and name.lower() in _EDGE_SHEET_NAMES] or names
    if requested is None and len(candidates) > 1:
        hint = "Select one with --variable" if is_graph else "Save the table as a separate file"
        raise InputError(f"{file_name} has several sheets: {listing}. {hint}.")
    return requested or candidates[0]
