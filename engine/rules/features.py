"""All that a rule's misses may depend on, from which its failing regions are described."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Expr, Ref, call, calls, windows
from sketchfill.engine.rules.conditions import POSITION, values_of
from sketchfill.engine.rules.regions import Feature
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.suspects import is_key
from sketchfill.engine.rules.thresholds import compared_sides

DAY = 86400
# The parts of a time that recur, each with the seconds after which it does.
CYCLES = {"hour": DAY, "weekday": 7 * DAY, "day": 31 * DAY, "month": 366 * DAY}


def features_of(rule: Rule, rows: Evaluator) -> Iterator[Feature]:
    """The other columns and their calendars, the formula's tests and value, and the position."""
    expr, columns, decode = rule.expression, rows.frame.columns, rows.frame.vocabulary.decode
    others = [c for c in columns.values() if c.name != rule.column and c.kind is not Kind.OPAQUE]
    for column in others:
        cell, texts = Ref(column.name), decode if column.kind is Kind.TEXT else None
        yield Feature(cell, rows.value(cell), is_key(column), column.kind.is_ordered, texts)
    for part in (part for each in others for part in _calendar(each, rows)):
        yield Feature(part, rows.value(part), discrete=True, ordered=True, derived=True)
    tests = [case.args[0] for case in calls(expr, "where")]
    tests += [tested for tested in rule.tested if windows(tested)]
    for test in dict.fromkeys(test for test in tests if not tables_in(test)):
        yield Feature(test, values_of(test, rows), discrete=True, ordered=False)
    for margin in (each for a, b in compared_sides(expr) for each in (a - b, a / b)):
        if not tables_in(margin):
            yield Feature(margin, rows.value(margin), discrete=False, ordered=True, derived=True)
    if columns[rule.column].kind.is_ordered and not (tables_in(expr) or windows(expr)):
        yield Feature(expr, rows.value(expr), discrete=False, ordered=True)
    yield Feature(POSITION, values_of(POSITION, rows), discrete=False, ordered=True)


def _calendar(column: Column, rows: Evaluator) -> Iterator[Expr]:
    """The parts of a column of times that come round again in these rows, as Sundays do."""
    if column.kind is not Kind.TIME:
        return
    time: Expr = Ref(column.name)
    times = rows.value(time)
    if not len(times := times[np.isfinite(times)]):
        return
    if column.zone not in (None, "UTC"):
        time = call("local", time, column.zone)
    for part, cycle in CYCLES.items():
        if np.ptp(times) > cycle and (part != "hour" or (times % DAY).any()):
            yield call(part, time)
