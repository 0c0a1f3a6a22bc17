"""A CSV file as a table of typed columns."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, islice
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.csv.counts import NULLS, CellCounts
from sketchfill.engine.io.csv.dialect import Dialect
from sketchfill.engine.io.csv.layout import Layout, nameless
from sketchfill.engine.io.csv.numbers import NumberStyle
from sketchfill.engine.io.csv.records import Records
from sketchfill.engine.io.csv.roles import DataRows, Roles, RowRole
from sketchfill.engine.io.csv.scan import Block, listed, notes, scan
from sketchfill.engine.io.csv.styles import Style, TextStyle, styles_of
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.missing import Missing, as_texts, is_missing
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import BATCH_ROWS, NUMBERS_AS_TEXT
from sketchfill.engine.settings.csv import CsvSettings

Reading = Callable[[DataRows, str], pa.Array]
# What stands for a blank cell that does not apply: no hole, and of no use to a formula.
NOT_APPLICABLE = {pa.float64(): math.inf, pa.string(): ""}
# The years 1990 to 2049, as a spreadsheet counts days.
SERIAL_DATES = (32874, 54789)


@dataclass(frozen=True, eq=False)
class CsvColumn:
    place: int
    style: Style
    marks: tuple[str, ...]
    """The texts that are holes."""
    holes: int

    @classmethod
    def of(cls, place: int, style: Style, counts: CellCounts, missing: Sequence[str]) -> Self:
        marks, holes = ("", *as_texts(missing)), counts.blank
        if not isinstance(style, TextStyle):
            marks, holes = marks + NULLS, holes + counts.nulls
        if style.type not in NOT_APPLICABLE:
            holes += counts.inapplicable
        return cls(place, style, marks, holes)

    def field(self, name: str) -> pa.Field:
        worded = self.style.type == pa.string() and not isinstance(self.style, TextStyle)
        return pa.field(name, self.style.type, metadata=NUMBERS_AS_TEXT if worded else None)

    def is_hole(self, texts: pa.Array) -> pa.Array:
        return pc.is_in(texts, pa.array(self.marks))

    def values(self, texts: pa.Array) -> pa.Array:
        return self.style.read(pc.if_else(self.is_hole(texts), None, texts))


class BlockText(NamedTuple):
    """The text of one block."""

    text: bytes
    roles: Roles
    start: int
    """The position in the table of its first row."""
    first: bool

    @property
    def data(self) -> Mask:
        """Which of its records are rows of the table."""
        return self.roles < RowRole.NOTE


@dataclass(frozen=True, eq=False)
class CsvFile:
    text: TextFile
    dialect: Dialect
    layout: Layout
    columns: Mapping[str, CsvColumn]
    blocks: tuple[Block, ...]
    notes: tuple[str, ...]
    """What a user should know of how it was read."""

    @property
    def place(self) -> Place:
        return self.text.place

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(column.field(name) for name, column in self.columns.items())

    @cached_property
    def _starts(self) -> tuple[int, ...]:
        return tuple(accumulate((block.rows for block in self.blocks), initial=0))

    @property
    def rows(self) -> int:
        return self._starts[-1]

    @property
    def edges(self) -> Sequence[int]:
        return self._starts if self.text.seekable else (0, self.rows)

    def holes(self) -> dict[str, int]:
        return {name: column.holes for name, column in self.columns.items() if column.holes}

    def pieces(self, first: int = 0) -> Iterator[BlockText]:
        """The blocks from this one on."""
        with self.text.open(sum(block.size for block in self.blocks[:first])) as stream:
            for number, block in enumerate(self.blocks[first:], first):
                text = stream.read(block.size)
                yield BlockText(text, block.roles(), self._starts[number], first=number == 0)

    def between(self, start: int, stop: int) -> Iterator[DataRows]:
        """The rows from `start` up to `stop`, a block at a time."""
        if start >= stop:
            return
        for piece in self.pieces(bisect_right(self._starts, start) - 1):
            rows = DataRows(Records.of(piece.text, self.dialect), piece.roles, self.layout)[
                piece.data
            ]
            yield rows[max(start - piece.start, 0) : stop - piece.start]
            if piece.start + len(rows) >= stop:
                return

    def non_data(self) -> Iterator[tuple[int, list[str]]]:
        """The header, titles, totals and notes: each row's number in the file, and its cells."""
        before = 0
        for block, piece in zip(self.blocks, self.pieces(), strict=True):
            if len(at := np.flatnonzero(~piece.data)):
                rows = zip(
                    at.tolist(), Records.of(piece.text, self.dialect)[at].rows(), strict=True
                )
                yield from ((before + number + 1, row) for number, row in rows if any(row))
            before += block.records

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        return self.tables(self.cells, names, start, stop, size)

    def cells(self, rows: DataRows, name: str) -> pa.Array:
        column = self.columns[name]
        texts = rows.texts(column.place)
        values, inapplicable = column.values(texts), NOT_APPLICABLE.get(column.style.type)
        if inapplicable is None or not texts.null_count:
            return values
        return pc.if_else(texts.is_null(), inapplicable, values)

    def tables(
        self, cells: Reading, names: Sequence[str], start: int, stop: int, size: int
    ) -> Iterator[pa.Table]:
        for rows in self.between(start, stop):
            table = pa.table({name: cells(rows, name) for name in names})
            yield from (table[at : at + size] for at in range(0, len(table), size))


def open_csv(place: Place, settings: CsvSettings) -> CsvFile:
    return _opened(place, place.stamp(), own_settings(settings))


def own_settings(settings: CsvSettings) -> CsvSettings:
    """Only those that bear on reading, so that an opened file can be cached by them."""
    return CsvSettings(**{name: getattr(settings, name) for name in CsvSettings.model_fields})


# A command opens its input twice: to refuse a wrong one early, and in the flow.
@lru_cache(maxsize=64)
def _opened(place: Place, stamp: str, settings: CsvSettings) -> CsvFile:
    try:
        text = TextFile.of(place, settings.encoding)
        return read_csv(text, Dialect.of(text, settings), settings, {})
    except InputError as error:
        raise InputError(f"Cannot read {place} as CSV. {error}") from error


def read_csv(
    text: TextFile, dialect: Dialect, settings: CsvSettings, decimals: Mapping[int, str]
) -> CsvFile:
    """`decimals` has the decimal mark of each column, by its place, for which it is known."""
    found = scan(text, dialect, settings)
    styles = styles_of(found.counts_by_column, dialect.delimiter, settings, decimals)
    missing = Missing.of(settings.missing, found.layout.names)
    columns = {
        name: CsvColumn.of(index, styles[name], counts, missing[name])
        for index, (name, counts) in enumerate(found.counts_by_column.items())
        # A delimiter at the end of each row makes no column.
        if counts.cells or counts.nulls or name != nameless(index)
    }
    file = _with_missing(CsvFile(text, dialect, found.layout, columns, found.blocks, ()), missing)
    return replace(file, notes=(*notes(text, found, styles), *_serial_dates(file)))


def _serial_dates(file: CsvFile) -> Iterator[str]:
    """Nothing tells a date that has lost its format from an amount, so it stays a number."""
    alike = [name for name, column in file.columns.items() if _has_five_digits(column.style)]
    first, last = SERIAL_DATES
    for table in islice(file.read(alike, 0, file.rows if alike else 0), 1):
        ranges = {name: pc.min_max(table[name]).as_py() for name in alike}
        if names := [n for n, r in ranges.items() if first <= (r["min"] or 0) <= r["max"] <= last]:
            yield (
                f"The numbers of {listed(names)} are read as numbers. If they are a spreadsheet's "
                "serial dates (45292 for 2024-01-01), save them with a date format."
            )


def _has_five_digits(style: Style) -> bool:
    if not isinstance(style, NumberStyle) or style.unread or style.unit:
        return False
    return {form.whole for form in style.forms.values()} == {"99999"}


def _with_missing(file: CsvFile, missing: Missing) -> CsvFile:
    """Make holes of the cells that spell a declared value in the file's style, as (999.00) does."""
    typed = {
        name: column
        for name, column in file.columns.items()
        if not isinstance(column.style, TextStyle) and any(map(_is_value, missing[name]))
    }
    found = defaultdict[str, Counter[str]](Counter)
    for rows in file.between(0, file.rows if typed else 0):
        for name, column in typed.items():
            texts = rows.texts(column.place)
            found[name].update(
                texts.filter(is_missing(column.values(texts), missing[name])).to_pylist()
            )
    marked = {
        name: replace(own, marks=(*own.marks, *found[name]), holes=own.holes + found[name].total())
        for name, own in typed.items()
    }
    return replace(file, columns={**file.columns, **marked})


def _is_value(text: str) -> bool:
    """Whether the text could be a number, a date or a boolean."""
    return any(map(str.isdigit, text)) or text.lower().lstrip("+-") in ("inf", "true", "false")
