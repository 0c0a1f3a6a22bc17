"""The ways in which a table's rows might follow one another."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sketchfill.engine.formula.tree import Over, Ref

if TYPE_CHECKING:
    from sketchfill.sketches.search.survey import Survey

MOST_KEYS, MOST_PAIRED_KEYS, MOST_ORDERS = 10, 4, 4


def candidate_orders(survey: "Survey") -> list[Over]:
    """The table's own order and each clock's, over the whole table and within each group."""
    rows = len(survey.sample.frame)
    keys = [key for key in survey.keys if survey.discrete(key) and survey.count(key) <= rows / 3]
    keys = keys[:MOST_KEYS]
    paired = [key for key in keys if key not in survey.times][:MOST_PAIRED_KEYS]
    groups = [(), *((key,) for key in keys)]
    groups += [(a, b) for place, a in enumerate(paired) for b in paired[place + 1 :]]
    overs = []
    for by, order in product(groups, [(), *_clocks(survey)[:MOST_ORDERS]]):
        # An order has to tell the rows of a group apart.
        enough = np.prod([float(survey.count(name)) for name in (*by, *order)]) >= 0.9 * rows
        if not order or (enough and not {*by} & {*order}):
            overs.append(Over(tuple(map(Ref, by)), tuple(map(Ref, order))))
    return overs


def _clocks(survey: "Survey") -> list[tuple[str, ...]]:
    """Times, counters and (year, period) pairs by which the table is not sorted already."""
    whole = [name for name in survey.numbers if survey.whole(name)]
    spans = {name: survey.span(name) for name in whole}
    dense = [name for name in whole if survey.count(name) >= 0.9 * (np.ptp(spans[name]) + 1)]
    years = [name for name in dense if 1500 < spans[name][0] < spans[name][1] < 2200]
    periods = [name for name in dense if spans[name] in ((1, 4), (1, 12), (1, 52), (1, 53))]
    counters = sorted((name for name in dense if survey.count(name) >= 6), key=survey.count)
    clocks: list[tuple[str, ...]] = [(time,) for time in survey.times]
    clocks += [*product(years, periods), *((name,) for name in reversed(counters))]
    return [clock for clock in clocks if not _sorted_by(survey, clock)]


def _sorted_by(survey: "Survey", clock: tuple[str, ...]) -> bool:
    steps = np.diff(sum(survey.sample.frame[n] * 100.0**-i for i, n in enumerate(clock)))
    return not ((steps < 0).any() and (steps > 0).any())
