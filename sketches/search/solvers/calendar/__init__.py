"""A date or a clock time that follows from another by the calendar.

Among them are the end of the month plus 15 days, the next 15th with a cut-off, so many working days
later, terms read out of "Net 15", and any of these moved off a weekend.
"""

from collections.abc import Collection, Iterator

import numpy as np

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Expr, Ref, call, names, size
from sketchfill.sketches.search.features.inputs import columns_of, glance, local_time
from sketchfill.sketches.search.features.time_formats import all_times
from sketchfill.sketches.search.solvers.calendar import dates
from sketchfill.sketches.search.solvers.calendar.clocks import clock_texts, plus_durations
from sketchfill.sketches.search.solvers.calendar.counts import Counts

# A cut-off is dated on so many rows: about thirty for each day of the month.
FITTED_ROWS = 1000
# The times that lie nearest to the target are tried.
MAX_TIMES, MAX_PROPOSED = 3, 3
# A row that is missed counts as so many parts of a formula.
MISS_COST = 3
# A date that gives half of the rows may still be one case of a rule.
MIN_PROPOSED_SHARE = 0.5
TUESDAY, THURSDAY = 1, 3


def calendar(rows: Evaluator, target: str, inputs: Collection[str]) -> Iterator[Expr]:
    column = rows.frame.columns[target]
    if column.kind not in (Kind.TIME, Kind.TEXT):
        return
    rows = glance(rows, target, FITTED_ROWS)
    if column.kind is Kind.TEXT:
        times = [local_time(rows, time) for time in columns_of(rows, inputs, Kind.TIME)]
        found = list(clock_texts(Counts(rows, inputs), Ref(target), times[:MAX_TIMES]))
    else:
        local = local_time(rows, Ref(target))
        times = sorted(all_times(rows, inputs), key=lambda time: _distance(rows, time, local))
        times = times[:MAX_TIMES]
        found = [*_dates(rows, local, times, inputs), *_off_weekends(rows, local, times, inputs)]
        if local != Ref(target):
            found = [call("utc", expr, str(column.zone)) for expr in found]
    yield from _best(rows, Ref(target), found)


def _distance(rows: Evaluator, time: Expr, target: Expr) -> float:
    gaps = rows.value(target - time)
    gaps = gaps[~np.isnan(gaps)]
    return float(np.median(np.abs(gaps - np.median(gaps)))) if len(gaps) else np.inf


def _dates(rows: Evaluator, target: Expr, times: list[Expr], inputs: Collection[str]) -> list[Expr]:
    counts, y = Counts(rows, inputs), rows.value(target)
    found = list(dates.from_parts(counts, y))
    later = [call(extreme, *times[:2]) for extreme in ("max", "min")] if times[1:] else []
    for time in (*times, *later):
        for way in (
            dates.days_later,
            dates.months_later,
            dates.working_days_later,
            dates.on_a_fixed_day,
        ):
            found += way(counts, y, time)
        found += plus_durations(counts, y, time, round_the_clock=False)
    return found


def _off_weekends(
    rows: Evaluator, target: Expr, times: list[Expr], inputs: Collection[str]
) -> Iterator[Expr]:
    """The date before it was moved is found on the rows that cannot have been: those in midweek."""
    weekday = rows.value(call("weekday", target))
    midweek = rows.at(rows.places[(weekday >= TUESDAY) & (weekday <= THURSDAY)])
    if midweek.size and np.mean(weekday >= dates.SATURDAY) <= dates.MAX_WEEKEND_SHARE:
        for expr in _best(midweek, target, _dates(midweek, target, times, inputs)):
            yield call("add_working_days", expr, 0)
            yield call("add_working_days", expr + call("days", 1), -1)


def _best(rows: Evaluator, target: Expr, found: list[Expr]) -> list[Expr]:
    y = rows.value(target)
    hits = {expr: int(np.sum(rows.value(expr) == y)) for expr in found if names(expr)}

    def cost(expr: Expr) -> float:
        return size(expr) + sum(map(len, tables_in(expr))) - MISS_COST * hits[expr]

    def fits(expr: Expr) -> bool:
        return hits[expr] > MIN_PROPOSED_SHARE * int(np.sum(~np.isnan(rows.value(expr))))

    return sorted(filter(fits, hits), key=cost)[:MAX_PROPOSED]
