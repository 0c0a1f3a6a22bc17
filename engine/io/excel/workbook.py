"""The cells of a workbook's sheet, as python-calamine reads them."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sketchfill.engine.errors import InputError, unknown
from sketchfill.engine.io.extras import require
from sketchfill.engine.io.place import Place

Grid = list[list[Any]]
"""Rows of one length, from the sheet's first. An empty cell is None."""
# A sheet is judged by this many rows. A cover page has fewer than two with several cells.
TOP_ROWS, MIN_TABLE_ROWS = 1000, 2


def table_sheet(place: Place, wanted: str | None) -> str:
    """The sheet that is named, or else the only visible one that holds a table."""
    with _opened(place) as book:
        sheets = [each for each in book.sheets_metadata if each.typ == type(each.typ).WorkSheet]
        if wanted is not None:
            # Excel itself ignores the case of a sheet's name.
            names = {each.name.casefold(): str(each.name) for each in sheets}
            if wanted.casefold() not in names:
                raise InputError(
                    f"{unknown('sheet', wanted, names.values())} It has {_listed(sheets)}."
                )
            return names[wanted.casefold()]
        sheets = [each for each in sheets if each.visible == type(each.visible).Visible]
        if len(sheets) > 1:
            sizes = [
                _size(book.get_sheet_by_name(each.name, load_merged_cells=False)) for each in sheets
            ]
            sheets = [each for each, size in zip(sheets, sizes, strict=True) if size == max(sizes)]
    if not sheets:
        raise InputError("It has no visible sheet. Name one with --sheet.")
    if len(sheets) > 1:
        raise InputError(f"It has the sheets {_listed(sheets)}. Name the table's with --sheet.")
    return str(sheets[0].name)


def read_grid(place: Place, name: str) -> Grid:
    """A formula is its last result, and an error its text, such as `#DIV/0!`."""
    with _opened(place) as book:
        # Calamine reads merged cells from Excel's formats alone.
        merging, error = not place.name.lower().endswith(".ods"), _calamine().CellError
        sheet = book.get_sheet_by_name(name, load_merged_cells=merging)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        merged = sheet.merged_cell_ranges if merging else []
    # A cell that is merged downwards is stored in its first row alone, but stands for all.
    for (top, left), (bottom, _) in merged:
        if top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    margin = sheet.start[1] if sheet.start else 0
    return [[c.value if isinstance(c, error) else c for c in row[margin:]] for row in rows]


def _size(sheet: Any) -> tuple[bool, bool]:
    """Whether the sheet holds a table, and whether it holds anything."""
    widths = [sum(cell != "" for cell in row) for row in sheet.to_python(nrows=TOP_ROWS)]
    return sum(width > 1 for width in widths) >= MIN_TABLE_ROWS, any(widths)


def _listed(sheets: list[Any]) -> str:
    return ", ".join(repr(each.name) for each in sheets)


def _calamine() -> Any:
    return require("python_calamine", "excel", "Reading a workbook")


@contextmanager
def _opened(place: Place) -> Iterator[Any]:
    calamine = _calamine()
    try:
        if not (data := place.read_bytes()):
            raise InputError("It is empty.")
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            yield book
    except (calamine.CalamineError, OSError) as error:
        raise InputError(
            f"It is damaged, locked with a password, or of another format ({error})."
        ) from error
