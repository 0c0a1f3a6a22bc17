"""A sheet as a table.

People lay out a sheet as they do a CSV file, with titles, totals and numbers typed as text. So its
cells are spelled out as CSV, and that text is read by the same code.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.csv.cell_kinds import DIGIT, MAX_VALUE_LENGTH
from sketchfill.engine.io.csv.dialect import Dialect
from sketchfill.engine.io.csv.digits import in_ascii
from sketchfill.engine.io.csv.file import CsvFile, own_settings, read_csv
from sketchfill.engine.io.csv.numbers import EXACT_DIGITS
from sketchfill.engine.io.csv.shapes import form_of
from sketchfill.engine.io.csv.styles import MARKS
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.csv.times import DATE, date_formats_of
from sketchfill.engine.io.excel.workbook import Grid, read_grid, table_sheet
from sketchfill.engine.io.place import Place
from sketchfill.engine.settings.csv import CsvSettings


@dataclass(frozen=True)
class SheetText(TextFile):
    """The text is made anew where it is needed, since a file that goes to workers holds no data."""

    sheet: str = ""
    stamp: str = ""
    decimal: str | None = None
    is_own = False

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[pa.NativeFile]:
        yield pa.BufferReader(pa.py_buffer(_spelled(self).text)[offset:])

    def grid(self) -> Grid:
        return read_grid(self.place, self.sheet)


def open_sheet(place: Place, settings: CsvSettings) -> CsvFile:
    return _opened(place, place.stamp(), own_settings(settings))


@lru_cache(maxsize=64)
def _opened(place: Place, stamp: str, settings: CsvSettings) -> CsvFile:
    try:
        sheet, decimal = table_sheet(place, settings.sheet), MARKS.get(settings.decimal or "")
        text = SheetText(place, "utf-8", "", sheet=sheet, stamp=stamp, decimal=decimal)
        file = read_csv(text, Dialect(), settings, _spelled(text).decimals)
    except InputError as error:
        raise InputError(f"Cannot read the workbook {place}. {error}") from error
    notes = (note for note in file.notes if "--delimiter" not in note)
    return replace(file, notes=(f"The sheet {sheet!r} is read (--sheet).", *notes))


class Spelled(NamedTuple):
    text: bytes
    decimals: dict[int, str]
    """The decimal mark of each column in which we wrote one."""


@lru_cache(maxsize=2)
def _spelled(source: SheetText) -> Spelled:
    columns, decimals = [], {}
    for place, cells in enumerate(zip(*source.grid(), strict=True)):
        typed = [in_ascii(cell.strip()) for cell in cells if isinstance(cell, str)]
        mark, date_format = source.decimal or _decimal_mark(typed), _date_format(cells, typed)
        columns.append([_text(cell, mark, date_format) for cell in cells])
        if any(isinstance(cell, float) and not cell.is_integer() for cell in cells):
            decimals[place] = mark
    csv.writer(text := io.StringIO()).writerows(zip(*columns, strict=True))
    return Spelled(text.getvalue().encode(), decimals)


def _decimal_mark(typed: Sequence[str]) -> str:
    """The mark of the numbers that were typed as text, so that the others can be written alike."""
    shapes = Counter(DIGIT.sub("9", text) for text in typed if len(text) < MAX_VALUE_LENGTH)
    return max(".,", key=lambda mark: sum(n for each, n in shapes.items() if form_of(each, mark)))


def _date_format(cells: Sequence[Any], typed: Sequence[str]) -> str:
    """That of the dates that were typed as text, if it is plain and loses nothing, or else ISO."""
    moments = [cell for cell in cells if isinstance(cell, datetime) and cell.time() != time()]
    if any(moment.microsecond for moment in moments):
        return "%Y-%m-%d %H:%M:%S.%f"
    if dates := [text for text in typed if DATE.fullmatch(text)]:
        fitting = [each for each in date_formats_of(pa.array(dates), [""]) if "%Y" in each]
        if len(fitting) == 1 and ("%S" in fitting[0] or not moments):
            return fitting[0]
    return "%Y-%m-%d %H:%M:%S" if moments else "%Y-%m-%d"


def _text(cell: Any, mark: str, date_format: str) -> str:
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < 10**EXACT_DIGITS
        return str(int(cell)) if whole else repr(cell).replace(".", mark)
    if isinstance(cell, date):
        return cell.strftime(date_format)
    return "" if cell is None else str(cell)
