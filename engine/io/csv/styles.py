"""What each column of a file holds, and how it is written.

If one column's decimal mark or order of day and month is ambiguous, the other columns' is used.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias
from unicodedata import normalize

import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.date_formats import order_of
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.csv.counts import CellCounts
from sketchfill.engine.io.csv.dialect import escape_formulas
from sketchfill.engine.io.csv.numbers import NumberStyle, readable
from sketchfill.engine.io.csv.shapes import Form
from sketchfill.engine.io.csv.times import ORDERS, TimeStyle
from sketchfill.engine.settings.csv import CsvSettings

MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class TextStyle:
    type = pa.string()
    lossless = False

    def read(self, texts: pa.Array) -> pa.Array:
        """One label is one label, however its accents are stored."""
        if not pc.string_is_ascii(texts).false_count:
            return texts
        # Older releases of Arrow decompose when `utf8_normalize` is asked to compose.
        coded = texts.dictionary_encode()
        labels = [normalize("NFC", label) for label in coded.dictionary.to_pylist()]
        return pa.array(labels, texts.type).take(coded.indices)

    def write(self, values: pa.Array) -> pa.Array:
        return escape_formulas(values.cast(pa.string()))


@dataclass(frozen=True)
class BooleanStyle:
    true: str
    false: str
    type = pa.bool_()
    lossless = True

    def read(self, texts: pa.Array) -> pa.Array:
        return texts.cast(self.type)

    def write(self, values: pa.Array) -> pa.Array:
        return pc.if_else(values, self.true, self.false)


@dataclass(frozen=True)
class EmptyStyle:
    """A column without values, which only a saved rule can fill."""

    decimal: str
    type = pa.null()
    lossless = True

    def read(self, texts: pa.Array) -> pa.Array:
        return pa.nulls(len(texts))

    def write(self, values: pa.Array) -> pa.Array:
        numeric = pa.types.is_floating(values.type)
        return (NumberStyle({}, self.decimal, {}) if numeric else TextStyle()).write(values)


Style: TypeAlias = NumberStyle | TimeStyle | BooleanStyle | TextStyle | EmptyStyle


def styles_of(
    counts_by_column: Mapping[str, CellCounts],
    delimiter: str,
    settings: CsvSettings,
    known: Mapping[int, str],
) -> dict[str, Style]:
    shown = {
        name: known.get(place) or _decimal_shown(counts, delimiter)
        for place, (name, counts) in enumerate(counts_by_column.items())
    }
    marks = {MARKS[settings.decimal]} if settings.decimal else {*shown.values()} - {None}
    decimal = marks.pop() if len(marks) == 1 else None
    order = settings.date_order or _order_shown(counts_by_column.values())

    def style(name: str, counts: CellCounts) -> Style:
        if not counts.cells:
            return TextStyle() if counts.nulls else EmptyStyle(decimal or ".")
        if counts.date_formats:
            return _time_style(name, counts, order, day_first=decimal == ",")
        if flags := _boolean_style(counts):
            return flags
        mark = decimal if settings.decimal else shown[name] or decimal
        mark = mark or _decimal_unshown(name, counts, delimiter)
        return NumberStyle.of(counts, mark) if readable(counts, mark) else TextStyle()

    return {name: style(name, counts) for name, counts in counts_by_column.items()}


def _decimal_shown(counts: CellCounts, delimiter: str) -> str | None:
    """The decimal mark, if the column's own numbers settle it."""
    forms = {mark: readable(counts, mark) for mark in MARKS.values()}
    point, comma = (sum(counts.numbers[shape] for shape in each) for each in forms.values())
    if point != comma:
        return "." if point > comma else ","
    for mark, each in forms.items():
        grouped = [form for form in each.values() if form.group in MARKS.values()]
        if grouped and not _is_usual(grouped[0], delimiter):
            # Money has no three decimals, and a column with three has no 987 among them.
            small = any(shape != "0" and not form.group for shape, form in each.items())
            if small or grouped[0].currency:
                return mark
    return None


def _is_usual(grouped: Form, delimiter: str) -> bool:
    """1.234 is a little over one, unless semicolons hint at a country that groups with points."""
    return grouped.group == "." and delimiter != ";"


def _decimal_unshown(name: str, counts: CellCounts, delimiter: str) -> str:
    for mark in MARKS.values():
        for form in readable(counts, mark).values():
            if form.group in MARKS.values() and not _is_usual(form, delimiter):
                raise InputError(
                    f"The numbers of {name!r} are written like 1{form.group}234, which may be over "
                    "a thousand or a little over one. Say which mark begins the decimals, with "
                    "--decimal point or --decimal comma."
                )
    return "."


def _order_shown(counts_by_column: Iterable[CellCounts]) -> str | None:
    """Whether day or month comes first, if the columns that settle it agree."""
    shown = {orders[0] for orders in map(_orders, counts_by_column) if len(orders) == 1} - {"ymd"}
    return shown.pop() if len(shown) == 1 else None


def _orders(counts: CellCounts) -> list[str]:
    """The orders that fit. A short year comes first only if it must, or the user says so."""
    fitting = {*map(order_of, counts.date_formats or ())}
    return [order for order in ORDERS if order in (fitting - {"ymd"} or fitting)]


def _time_style(name: str, counts: CellCounts, order: str | None, day_first: bool) -> TimeStyle:
    # In May a month's short name is its whole name.
    date_formats = {order_of(each): each for each in sorted(counts.date_formats or ())}
    orders = [order] if order in date_formats else _orders(counts)
    if len(orders) > 1 and (day_first or "." in date_formats["dmy"]):
        orders = ["dmy"]
    if len(orders) > 1 and counts.blank + counts.nulls:
        raise InputError(
            f"The dates of {name!r} are written like 01/02/2024, which may be in January or in "
            "February. Say which with --date-order mdy or --date-order dmy."
        )
    shapes = counts.mixed + counts.numbers
    return TimeStyle.of(date_formats[orders[0]], shapes, certain=len(orders) == 1)


def _boolean_style(counts: CellCounts) -> BooleanStyle | None:
    words = Counter({w: n for w, n in counts.words.items() if w.lower() in ("true", "false")})
    if words.total() < counts.cells:
        return None
    usual = words.most_common(1)[0][0]
    case = str.upper if usual.isupper() else str.lower if usual.islower() else str.title
    return BooleanStyle(case("true"), case("false"))
