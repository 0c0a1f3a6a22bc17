"""One pass over a whole file: which rows are data, and what their cells look like."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.date_formats import order_of
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.csv.counts import CellCounts
from sketchfill.engine.io.csv.dialect import Dialect
from sketchfill.engine.io.csv.header import ADVICE
from sketchfill.engine.io.csv.layout import Layout
from sketchfill.engine.io.csv.numbers import NumberStyle
from sketchfill.engine.io.csv.records import Records, blocks
from sketchfill.engine.io.csv.roles import DataRows, Roles, RowRole, roles_of
from sketchfill.engine.io.csv.shapes import DASHES
from sketchfill.engine.io.csv.spans import cut
from sketchfill.engine.io.csv.styles import Style
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.csv.times import TimeStyle
from sketchfill.engine.io.limits import check_width
from sketchfill.engine.io.missing import Missing, as_texts
from sketchfill.engine.io.threads import ahead
from sketchfill.engine.settings.csv import CsvSettings

# The first rows are read cell by cell, so a wide table gives fewer.
TOP_ROWS, MIN_TOP_ROWS, TOP_CELLS = 1000, 40, 50_000
# A note names this many columns, and counts the rest.
MAX_NAMES = 5


@dataclass(frozen=True)
class Block:
    """Whole rows of the file's text."""

    size: int
    records: int
    rows: int
    """How many of the records are data."""
    notes: int
    packed_roles: bytes

    @classmethod
    def of(cls, records: Records, roles: Roles) -> Self:
        rows, notes = int((roles < RowRole.NOTE).sum()), int((roles == RowRole.NOTE).sum())
        return cls(len(records.data), len(records), rows, notes, zlib.compress(roles.tobytes()))

    def roles(self) -> Roles:
        return np.frombuffer(zlib.decompress(self.packed_roles), np.uint8)


class Scan(NamedTuple):
    layout: Layout
    blocks: tuple[Block, ...]
    counts_by_column: dict[str, CellCounts]


def scan(text: TextFile, dialect: Dialect, settings: CsvSettings) -> Scan:
    numbered = _numbered(blocks(text, dialect))
    first = next(numbered, None)
    layout = _layout(first[1] if first else Records.of(b"", dialect), settings)
    missing = Missing.of(settings.missing, layout.names)
    marks = [pa.array(as_texts(missing[name]), pa.string()) for name in layout.names]

    def count(block: tuple[int, Records, bool]) -> tuple[Block, list[CellCounts]]:
        before, records, last = block
        below = max(layout.header.stop - before, 0)
        roles = np.full(len(records), RowRole.HEADER, dtype=np.uint8)
        roles[below:] = roles_of(records[below:], layout, settings.footer_rows, not before, last)
        _check_widths(records, roles < RowRole.NOTE, len(layout.names), before)
        rows = DataRows(records, roles, layout)[roles < RowRole.NOTE]
        columns = map(rows.texts, range(len(layout.names)))
        return Block.of(records, roles), [*map(CellCounts.of, columns, marks)]

    found, totals = [], [CellCounts() for _ in layout.names]
    for block, counts_by_column in ahead(count, chain([first] if first else [], numbered)):
        found.append(block)
        totals = [total + counts for total, counts in zip(totals, counts_by_column, strict=True)]
    return Scan(layout, tuple(found), dict(zip(layout.names, totals, strict=True)))


def _numbered(pieces: Iterator[tuple[Records, bool]]) -> Iterator[tuple[int, Records, bool]]:
    before = 0
    for records, last in pieces:
        yield before, records, last
        before += len(records)


def _layout(records: Records, settings: CsvSettings) -> Layout:
    width = int(records.widths[:TOP_ROWS].max(initial=1))
    check_width(width)
    count = min(max(TOP_CELLS // width, MIN_TOP_ROWS), TOP_ROWS)
    rows = records[: count + (settings.header_row or 0)].rows()
    if not any(map(any, rows)):
        raise InputError("It is empty, with not even a header.")
    if rows[0][0].startswith(("<?xml", "<!", "<html", "{", "[{")) or [*rows[0]] == ["["]:
        raise InputError("It holds XML, HTML or JSON, which is not supported.")
    return Layout.of(rows, settings.header_row)


def _check_widths(records: Records, data: Mask, width: int, before: int) -> None:
    """A cell beyond the last column means that those before it may have been shifted."""
    wide = np.flatnonzero(data & (records.widths > width))
    rows = records[wide]
    beyond = cut(records.data, rows.spans(width)[0], rows.spans(rows.widths)[1])
    beyond = pc.ascii_trim(beyond, f' "{records.dialect.delimiter}')
    if len(texts := np.flatnonzero(pc.not_equal(beyond, ""))):
        at = wide[texts[0]]
        raise InputError(
            f"Row {before + at + 1:,} has {records.widths[at]} cells, and the header {width}. Put "
            f"a cell with {records.dialect.delimiter!r} in it in quotes, or name another "
            f"--delimiter. {ADVICE}"
        )


def notes(text: TextFile, found: Scan, styles: Mapping[str, Style]) -> Iterator[str]:
    """What was decided, with the option that decides otherwise. No cell is quoted."""
    yield from text.notes()
    if len(styles) == 1:
        yield "It is read as a single column (--delimiter)."
    if not (header := found.layout.header):
        yield "The first row is read as data, with no header (--header-row)."
    elif header != range(1):
        rows = (
            f"row {header.stop}" if len(header) == 1 else f"rows {header.start + 1}-{header.stop}"
        )
        yield f"The header is {rows} (--header-row)."
    if non_data := sum(block.notes for block in found.blocks):
        yield f"Rows that are totals or notes, and not data: {non_data:,} (--footer-rows)."
    numbers = {name: style for name, style in styles.items() if isinstance(style, NumberStyle)}
    if worded := [name for name, style in numbers.items() if style.unread]:
        yield (
            f"Texts among the numbers of {listed(worded)} are kept, and no formula reads them "
            "(--missing makes one a hole)."
        )
    if dashed := [name for name, style in numbers.items() if style.words.keys() & {*DASHES}]:
        yield f"A dash is read as zero in {listed(dashed)} (--missing makes it a hole)."
    for name, style in styles.items():
        if isinstance(style, TimeStyle) and not style.lossless:
            yield f"The dates of {name!r} are read as {order_of(style.date_format)} (--date-order)."


def listed(names: list[str]) -> str:
    more = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(map(repr, names[:MAX_NAMES])) + more
