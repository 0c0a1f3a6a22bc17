"""Numbers and times, written in the formats that people use."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.durations import duration
from sketchfill.engine.formula.tree import Expr, call
from sketchfill.sketches.search.features.inputs import has_clock
from sketchfill.sketches.search.solvers.text.pieces import Examples, Piece

# Choosing a format, and changing a value before it is written.
FORMAT_BITS, CHANGE_BITS = 2, 6
DECIMALS = (".0f", ".1f", ".2f", ".3f", ".4f")
SEPARATED = (",.0f", ",.1f", ",.2f", "+.0f", "+.1f", "+.2f", ".0%", ".1%", ".2%")
PADDED = (*(f"0{width}.0f" for width in range(2, 13)), "05.2f", "06.2f", "04.1f")
# Bands and round numbers go in these steps, and amounts are shown in these units.
STEPS, SCALES = (0.5, 5, 10, 25, 50, 100, 1000), (100, 1000, 1_000_000)
# Where both agree, as they do from October to December, the padded field is the likelier.
DATE_FIELDS = ("%Y", "%m", "%d", "%b", "%B", "%a", "%A", "%y", "%-m", "%-d", "%V", "%-V", "%j")
CLOCK_FIELDS = ("%H", "%M", "%S", "%p", "%-I", "%I", "%-H")
# Each later place in such a list costs just enough to break a tie.
ORDER_BITS = 0.05
# Times are grouped by the quarter, the half and the whole hour.
TIME_SLOTS = (900, 1800, 3600)
# Fiscal years start in April, July or October, and in retail in February.
FIRST_MONTHS = (4, 7, 10, 2)


def numbers_written(number: Expr, bits: float, examples: Examples) -> Iterator[Piece]:
    values = examples.rows.value(number)
    yield examples.piece(call("format_number", number), bits)
    for form in (*DECIMALS, *PADDED, *SEPARATED):
        yield examples.piece(_written(number, form), bits + FORMAT_BITS)
    changed: list[Expr] = [call("abs", number)] if (values < 0).any() else []
    largest = np.fmax.reduce(np.abs(values), initial=0)
    changed += [number / scale for scale in SCALES if scale < largest] + [number * 100]
    for each in changed:
        for form in ("", *DECIMALS[:3], ",.0f", ",.2f"):
            yield examples.piece(
                _written(each, form), bits + CHANGE_BITS + FORMAT_BITS * bool(form)
            )
    for step in (step for step in (1, *STEPS) if step < largest):
        low, high = call("floor", number, step), call("ceil", number, step)
        ends = (low, high, call("nearest", number, step), low + step, low + (step - 1))
        for rank, each in enumerate((*ends, high - (step - 1))):
            yield examples.piece(_written(each, ""), bits + CHANGE_BITS + ORDER_BITS * rank)


def times_written(time: Expr, bits: float, examples: Examples) -> Iterator[Piece]:
    timed = has_clock(examples.rows, time)
    for rank, field in enumerate(DATE_FIELDS + CLOCK_FIELDS * timed):
        yield examples.piece(call("format_time", time, field), bits + ORDER_BITS * rank)
    yield examples.piece(_written(call("quarter", time), ""), bits + FORMAT_BITS)
    yield examples.piece(call("format_time", time, "%G"), bits + FORMAT_BITS)
    for first in FIRST_MONTHS:
        year, fiscal = call("fiscal_year", time, first), bits + CHANGE_BITS
        yield examples.piece(_written(call("fiscal_quarter", time, first), ""), fiscal)
        yield examples.piece(_written(call("fiscal_month", time, first), "02.0f"), fiscal)
        for each in (year, year - 1):
            yield examples.piece(_written(each, ""), fiscal)
            yield examples.piece(_written(each % 100, "02.0f"), fiscal + FORMAT_BITS)
    for slot in TIME_SLOTS * timed:
        start = call("floor", time, slot)
        for each in (start, start + duration(slot), call("nearest", time, slot)):
            for field in CLOCK_FIELDS:
                yield examples.piece(call("format_time", each, field), bits + CHANGE_BITS)


def durations_written(length: Expr, bits: float, examples: Examples) -> Iterator[Piece]:
    for form in ("%H:%M", "%-H:%M", "%H:%M:%S", "%-H:%M:%S", "%M:%S", "%-M:%S", "%-Hh %-Mm"):
        yield examples.piece(call("format_duration", length, form), bits + FORMAT_BITS)


def _written(number: Expr, form: str) -> Expr:
    return call("format_number", number, *[form] * bool(form))
