"""Reading back JSON Lines and workbooks, in which each cell has a type of its own."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sketchfill.engine.data.arrays import count
from sketchfill.engine.execute.read_back.cells import compare_marks, replaceable
from sketchfill.engine.io.csv.file import CsvFile
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.csv.typed import typed
from sketchfill.engine.io.excel.sheet import SheetText
from sketchfill.engine.io.excel.workbook import read_grid, table_sheet
from sketchfill.engine.io.jsonl.file import BLANK, JsonLinesFile, is_row, row_lines, scan
from sketchfill.engine.io.jsonl.writer import written_lines
from sketchfill.engine.io.overlay import Audit, Overlay, mark_of
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import File, python_cells

Row = dict[str, Any]
Spelling = Callable[[Patch], Iterable[Any]]
decode = json.JSONDecoder(parse_float=Decimal).decode


def json_lines(written: Place, name: str, file: File, overlay: Overlay) -> Iterator[Audit]:
    if not file.rows:
        return iter(())
    if isinstance(file, JsonLinesFile):
        return _compare_lines(file, overlay, written_lines(written, file, name))
    after = scan(TextFile(written, "utf-8", name))
    return _compare(*typed(file, overlay), _objects(row_lines(after.text), after.keys))


def workbook(written: Place, name: str, file: File, overlay: Overlay) -> Iterator[Audit]:
    header, *rows = read_grid(written, table_sheet(written, None))
    # A sheet does not store the empty rows at its end.
    after = chain((dict(zip(header, row, strict=True)) for row in rows), repeat({}))
    if not (isinstance(file, CsvFile) and isinstance(file.text, SheetText)):
        return _compare(*typed(file, overlay), after)
    grid, data = file.text.grid(), np.concatenate([piece.data for piece in file.pieces()])
    places = {name: column.place for name, column in file.columns.items()}
    before = ({name: grid[at][place] for name, place in places.items()} for at in data.nonzero()[0])

    def spelled(patch: Patch) -> Iterable[Any]:
        """In a column of numbers that were typed as text, a fill is text too."""
        return python_cells(file.columns[patch.column].style.write(patch.values))

    return _compare(file, overlay, after, before, spelled)


def _objects(lines: Iterable[str], keys: Mapping[str, str]) -> Iterator[Row]:
    for found in (decode(line.strip(BLANK)) for line in lines):
        yield {name: found.get(key) for name, key in keys.items()}


def _compare_lines(file: JsonLinesFile, overlay: Overlay, afters: Iterator[str]) -> Iterator[Audit]:
    """A line with no hole that is the same as the input's is proved without being parsed."""
    keys = {name: file.keys.get(name, name) for name in overlay.schema(file.schema).names}
    for block, lines in file.lines():
        old = [*filter(is_row, lines)]
        new, patches = (
            [*islice(afters, len(old))],
            overlay.patches(block.start, block.start + len(old)),
        )
        differing = np.flatnonzero([*map(str.__ne__, old, new)])
        rows = np.unique(np.concatenate([differing, *(patch.rows for patch in patches)]))
        old, new = ([each[row] for row in rows] for each in (old, new))
        patches = [replace(patch, rows=np.searchsorted(rows, patch.rows)) for patch in patches]
        before, after = ([*_objects(each, keys)] for each in (old, new))
        yield from _compare_rows(
            file.table(old, file.schema.names), patches, overlay, after, before
        )


def _compare(
    file: File,
    overlay: Overlay,
    afters: Iterator[Row],
    befores: Iterator[Row] | None = None,
    spelled: Spelling | None = None,
) -> Iterator[Audit]:
    """`befores` are the input's own cells, where it has the output's format."""
    start = 0
    for table in file.read(file.schema.names, 0, file.rows):
        patches, after = overlay.patches(start, start + len(table)), [*islice(afters, len(table))]
        before = [*islice(befores, len(table))] if befores else None
        yield from _compare_rows(table, patches, overlay, after, before, spelled)
        start += len(table)


def _compare_rows(
    table: pa.Table,
    patches: Sequence[Patch],
    overlay: Overlay,
    after: Sequence[Row],
    before: Sequence[Row] | None,
    spelled: Spelling | None = None,
) -> Iterator[Audit]:
    for name in table.column_names:
        new = [row.get(name) for row in after]
        old = [row[name] for row in before] if before else _values(table[name])
        differs = ~np.array([*map(stands_for, new, old)], dtype=bool)
        own = [patch for patch in patches if patch.column == name]
        for patch in (patch for patch in own if patch.values is not None):
            found, holes = (
                [new[row] for row in patch.rows],
                replaceable(table[name], patch, overlay),
            )
            arrived = np.array([*map(stands_for, found, _values(patch.values))])
            if spelled and not arrived.all():
                arrived |= [*map(stands_for, found, spelled(patch))]
            differs[patch.rows] &= ~holes
            yield Audit(filled=count(holes & arrived))
        yield Audit(changed=count(differs))
        if overlay.mark and name in overlay.types:
            marks = pa.array([row.get(mark_of(name)) or "" for row in after], pa.string())
            yield compare_marks(marks, own)


def _values(cells: pa.Array) -> list[Any]:
    values = python_cells(cells)
    return [text and decode(text) for text in values] if cells.type == pa.json_() else values


def stands_for(cell: Any, value: Any) -> bool:
    """Whether a reader can get the value back from the cell, which may have spelled it as text.

    >>> stands_for("12345678901234567", 12345678901234567), stands_for(0.1, Decimal("0.11"))
    (True, False)
    """
    if (
        type(cell) is type(value)
        and isinstance(cell, str | float | int | Decimal)
        and cell == value
    ):
        return True
    if cell is None or value is None or cell != cell or value != value:
        # A sheet has no empty text.
        return (cell is None or cell != cell) and (value is None or value != value or value == "")
    try:
        return _parses_to(cell, value)
    except (ValueError, TypeError, ArithmeticError):
        return False


def _parses_to(cell: Any, value: Any) -> bool:
    match value:
        case bool():
            return cell is value
        case float():
            return float(cell) == value
        case int() | Decimal():
            return Decimal(str(cell)) == value
        case date():
            return bool(pd.Timestamp(cell) == pd.Timestamp(value))
        case time():
            return time.fromisoformat(str(cell)) == value
        case timedelta():
            return bool(pd.Timedelta(cell) == value)
        case bytes():
            return b64decode(cell) == value
        case dict():
            return [*cell] == [*map(str, value)] and _parses_to([*cell.values()], [*value.values()])
        case list() | tuple():
            return len(cell) == len(value) and all(map(stands_for, cell, value))
        case str() if isinstance(cell, int | float | Decimal | date | time):
            # In a column of mixed cells the values are texts, and a fill takes its own type again.
            return _parses_to(value, cell)
    return bool(cell == str(value))
