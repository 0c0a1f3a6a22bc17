"""The ways in which one date follows from another."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.encoding import DAY
from sketchfill.engine.formula.durations import duration
from sketchfill.engine.formula.functions.calendars import PERIOD_MONTHS, start_of, working_days
from sketchfill.engine.formula.functions.times import month, month_number, weekday, year
from sketchfill.engine.formula.tree import Expr, Number, call
from sketchfill.sketches.search.features.inputs import columns_of, has_clock
from sketchfill.sketches.search.solvers.calendar.counts import FACTORS, FITTING_SHARE, Counts, usual

MONTH, WEEK, SATURDAY = 30.44 * DAY, 7 * DAY, 5
PERIODS = ("week", *PERIOD_MONTHS)
# Terms run to so many days before the period is taken, as in "60 days, end of month".
MAX_DELAY = 185
# The days that are added after whole months come to no more than so many months, as 90 days do.
MAX_ADDED_MONTHS = 3
# Dates avoid weekends if no more than this share fall on one.
MAX_WEEKEND_SHARE = 0.05
ZERO = Number(0.0)


def shifted(expr: Expr, seconds: float) -> Expr:
    if not seconds:
        return expr
    return expr - duration(-seconds) if seconds < 0 else expr + duration(seconds)


def _plus_days(counts: Counts, y: Floats, base: Expr, time: Expr) -> Iterator[Expr]:
    """The base, and so many days more: a constant, a column, a cut-off or a category's terms."""
    gaps = y - counts.rows.value(base)
    rest = usual(gaps % DAY)
    for days in counts.giving(gaps // DAY, time) if rest is not None else ():
        if isinstance(days, Number):
            yield shifted(base, days.value * DAY + (rest or 0))
        else:
            yield shifted(base + call("days", days), rest or 0)


def _with_offset(counts: Counts, y: Floats, expr: Expr) -> Iterator[Expr]:
    if (offset := usual(y - counts.rows.value(expr))) is not None:
        yield shifted(expr, offset)


def _day_of(counts: Counts, time: Expr) -> list[Expr]:
    return [time, call("start_of", time, "day")] if has_clock(counts.rows, time) else [time]


def days_later(counts: Counts, y: Floats, time: Expr) -> Iterator[Expr]:
    """From the time itself, or from the start or end of its period."""
    bases = [*_day_of(counts, time), call("start_of", time, "hour")]
    bases += [call(edge, time, period) for period in PERIODS for edge in ("end_of", "start_of")]
    for base in (*bases, call("end_of", time, "month", 1)):
        yield from _plus_days(counts, y, base, time)


def months_later(counts: Counts, y: Floats, time: Expr) -> Iterator[Expr]:
    for base in _day_of(counts, time):
        for months in _month_counts(counts, (y - counts.rows.value(base)) / MONTH):
            yield from _plus_days(counts, y, call("add_months", base, months), time)


def _month_counts(counts: Counts, gaps: Floats) -> list[Expr]:
    """The months that may be in these gaps. Days added afterwards look like further months."""
    found = [*counts.giving(np.rint(gaps))]
    if not np.isnan(gaps).all():
        spread = _spread(gaps)
        for x, factor in product(counts.numbers, FACTORS):
            if _spread(gaps - factor * counts.rows.value(x)) < spread / 2:
                found.append(-x if factor == -1 else factor * x)
        least = round(np.nanquantile(gaps, 1 - FITTING_SHARE))
        found += map(Number, np.arange(least + 1.0, least - MAX_ADDED_MONTHS - 1, -1).tolist())
    return [months for months in dict.fromkeys(found) if months != ZERO]


def _spread(values: Floats) -> float:
    """The interquartile range."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[3 * len(known) // 4] - known[len(known) // 4]) if len(known) else np.inf


def working_days_later(counts: Counts, y: Floats, time: Expr) -> Iterator[Expr]:
    if (weekday(y) >= SATURDAY).mean() <= MAX_WEEKEND_SHARE:
        for base in _day_of(counts, time):
            start = counts.rows.value(base)
            steps = np.where(y > start, working_days(start + DAY, y + DAY), working_days(start, y))
            for n in counts.giving(steps, time):
                yield from _with_offset(counts, y, call("add_working_days", base, n))


def on_a_fixed_day(counts: Counts, y: Floats, time: Expr) -> Iterator[Expr]:
    """Always on the 15th, a Friday or a month's last day, in this period or a later one."""
    start = counts.rows.value(time)
    for period in PERIODS:
        from_start, from_end = y - start_of(y, period), y - start_of(y, period, 1)
        if usual(from_start) is None and usual(from_end) is None:
            continue
        edge = "end_of" if usual(from_end) == -DAY or usual(from_start) is None else "start_of"
        for later in counts.giving(_number(y, period) - _number(start, period), time):
            yield from _with_offset(counts, y, call(edge, time, period, *[later] * (later != ZERO)))
        # The target is in the period of the delayed time, or so many days into the next.
        for back, last in ((0, edge), (-1, "end_of")):
            least, beyond = (start_of(y, period, back + n) - start for n in (0, 1))
            for delay in _delays(counts, least, beyond):
                yield from _with_offset(counts, y, call(last, time + call("days", delay), period))


def _number(time: Floats, period: str) -> Floats:
    """The periods since some origin."""
    if period == "week":
        return start_of(time, period) // WEEK
    return month_number(time) // PERIOD_MONTHS[period]


def _delays(counts: Counts, least: Floats, beyond: Floats) -> Iterator[Expr]:
    """The days that take each row's time into its target's period."""

    def fits(days: Floats) -> Floats:
        return np.asarray(((days * DAY >= least) & (days * DAY < beyond)).sum(axis=-1), dtype=float)

    enough, days = FITTING_SHARE * np.sum(~np.isnan(least)), np.arange(1.0, MAX_DELAY)
    if (fitting := fits(days[:, None])).max() >= enough:
        yield Number(float(days[fitting.argmax()]))
    yield from (x for x in counts.numbers if fits(counts.rows.value(x)) >= enough)


def from_parts(counts: Counts, y: Floats) -> Iterator[Expr]:
    """A date whose year, month and day are columns or constants. A month may go by its name."""
    rows, day = counts.rows, (y - start_of(y, "month")) // DAY + 1
    named = [
        call("month", call("parse_time", text, form))
        for text in columns_of(rows, counts.inputs, Kind.TEXT)
        for form in ("%B", "%b")
    ]
    years = next(counts.giving(year(y)), None)
    if years is None or isinstance(years, Number):
        years = next((x for x in counts.numbers if usual(rows.value(x) - year(y)) == 0), years)
    if years is None:
        return
    months = [x for x in named if usual(rows.value(x) - month(y)) == 0] or counts.giving(month(y))
    for months_of in months:
        first = call("make_date", years, months_of, 1)
        yield call("end_of", first, "month")
        yield from (call("make_date", years, months_of, days) for days in counts.giving(day))
