"""A lookup whose entries change on dates, such as a price list that is revised now and then."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Ints, commonest
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.encoding import DAY
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.functions.calendars import start_of
from sketchfill.engine.formula.rows import Rows
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Expr, Formula, Ref, Value, call
from sketchfill.engine.rules.lookups import fit_lookups
from sketchfill.sketches.search.features.inputs import columns_of, glance, has_clock, keys_of

# Each choice of a time and of one or two keys costs a sort of up to so many rows.
MAX_ROWS, MAX_TIMES, MAX_KEYS, MAX_PAIRED_KEYS = 100_000, 3, 8, 4
# In a long table, each choice is first tried on so many.
SCREENED_ROWS = 1500
# An entry lasts for so many rows on average. A value that changes more often is a series.
MIN_ROWS_PER_ENTRY = 6
# Rows that agree with neither neighbour are wrong cells, and may be this share of all.
MAX_STRAY_SHARE = 0.1
# Without the dates, a plain lookup has to miss more rows than the strays and this share.
MIN_GAIN = 0.02
# Entries that change in this share of the months or years have one for each, so that later tables
# can add theirs.
REGULAR_SHARE = 0.5
# Changes fall on the first of a month if chance would put them around one so seldom.
MAX_CHANCE = 0.001
# Keys change together if this share of the changes are shared by half of the keys, and by so many.
TOGETHER_SHARE, MIN_TOGETHER = 0.8, 3
MONTH = 30.44 * DAY
PERIODS = {"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d"}


def dated_lookup(rows: Evaluator, target: str, inputs: Collection[str]) -> Iterator[Expr]:
    """`rows` should be all of the open rows, since each change has to be dated."""
    times = columns_of(rows, inputs, Kind.TIME)[:MAX_TIMES]
    if not times or rows.frame.columns[target].kind is Kind.TIME:
        return
    rows = glance(rows, target, MAX_ROWS)
    if not 1 < len(pd.unique(rows.value(Ref(target)))) <= rows.size * (MAX_STRAY_SHARE + 1 / 4):
        return
    # With so few other values, no dates could gain enough over one value for all.
    if commonest(rows.value(Ref(target)))[1] >= (1 - MIN_GAIN) * rows.size:
        return
    keys = keys_of(rows, inputs)[:MAX_KEYS]
    choices = [(), *((key,) for key in keys), *combinations(keys[:MAX_PAIRED_KEYS], 2)]
    found = [
        _Runs(rows, Ref(target), by, time)
        for time in times
        for by in _steady(rows, Ref(target), choices, time)
    ]
    if not found:
        return
    # Of two times that serve alike, a list is more likely to go by the plain date.
    runs = min(found, key=lambda each: (each.cost, has_clock(rows, each.time)))
    if runs.are_dated:
        yield from runs.by_period()
        # Rows of one key and time that disagree make runs too, which no date can part.
        hit = rows.value(lookup := runs.lookup()) == rows.value(Ref(target))
        yield from [lookup] * bool(hit.mean() >= 1 - 2 * MAX_STRAY_SHARE)


def _steady(
    rows: Evaluator, target: Ref, choices: Sequence[tuple[Expr, ...]], time: Expr
) -> Sequence[tuple[Expr, ...]]:
    """The keys whose values last a while in a long table's first rows, which are quick to sort."""
    if rows.size <= 2 * SCREENED_ROWS:
        return choices
    first = rows.at(rows.places[np.argsort(rows.value(time), kind="stable")[:SCREENED_ROWS]])
    uncommon = first.size - commonest(first.value(target))[1]
    most = min(2 * MAX_STRAY_SHARE * first.size, max(uncommon / 2, MIN_GAIN * first.size))
    return [by for by in choices if _Runs(first, target, by, time).strays <= most]


class _Runs:
    """Each key's stretches of rows with one value, in the order of time."""

    def __init__(self, rows: Evaluator, target: Ref, keys: Sequence[Expr], time: Expr) -> None:
        self.rows, self.target, self.keys, self.time = rows, target, keys, time
        arranged = Rows(rows.size, [rows.value(key) for key in keys], [rows.value(time)])
        known = ~arranged.lost[arranged.index]
        index, group = arranged.index[known], arranged.group[known]
        y = rows.value(target)[index]
        starts = _starts(group, y)
        sizes = np.diff(starts, append=len(y))
        alone = np.bincount(group)[group[starts]] == 1 if len(y) else sizes > 0
        kept = np.repeat((sizes > 1) | alone, sizes)
        self.strays = rows.size - int(kept.sum())
        index, group, y = index[kept], group[kept], y[kept]
        starts = _starts(group, y)
        self.first, self.last = index[starts], index[np.append(starts, len(y))[1:] - 1]
        self.changes = np.flatnonzero(np.diff(group[starts]) == 0)
        """The runs that another of the same key follows."""
        self.key_count = len(self.first) - len(self.changes)
        self._group, self._y = group, y

    @property
    def cost(self) -> int:
        return len(self.first) + self.strays

    @property
    def are_dated(self) -> bool:
        size = self.rows.size
        if len(self.first) * MIN_ROWS_PER_ENTRY > size or self.strays > MAX_STRAY_SHARE * size:
            return False
        counts = pd.DataFrame({"key": self._group, "y": self._y}).value_counts()
        return bool(len(self._y) - counts.groupby("key").max().sum() > MIN_GAIN * size)

    def by_period(self) -> Iterator[Expr]:
        """A plain lookup with the period as a further key, if each period has its own entries."""
        for form in PERIODS.values():
            keys = (*self.keys, call("format_time", self.time, form))
            blank = Formula(self.target.name, call("lookup", Table(), *keys))
            expr = fit_lookups(self.rows, blank, Rounding()).expr
            periods = pd.DataFrame(dict(enumerate(map(self.rows.value, keys)))).drop_duplicates()
            hits = np.sum(self.rows.value(expr) == self.rows.value(self.target))
            if hits >= self.rows.size - 2 * self.strays:
                yield from [expr] * (len(self.first) >= REGULAR_SHARE * len(periods))
                return

    def lookup(self) -> Expr:
        times, values = self.rows.value(self.time), self.rows.literals(self.target)
        since = times[self.first]
        step = 1 if has_clock(self.rows, self.time) else DAY
        earliest, latest = times[self.last[self.changes]] + step, since[self.changes + 1]
        earliest, latest = _on_month_starts(*_shared(earliest, latest, self.key_count))
        since[self.changes + 1] = latest
        cells = [self.rows.literals(key)[self.first].tolist() for key in self.keys]
        unknown = dict(zip(self.changes.tolist(), earliest.tolist(), strict=True))
        entries: dict[tuple[Value, ...], Value | None] = {}
        for run, value in enumerate(values[self.first].tolist()):
            key = tuple(column[run] for column in cells)
            entries[*key, float(since[run])] = value
            if run in unknown and unknown[run] < since[run + 1]:
                entries[*key, unknown[run]] = None
        return call("dated_lookup", Table.of(entries), *self.keys, self.time)


def _starts(group: Ints, y: Floats) -> Ints:
    return np.flatnonzero((np.diff(group, prepend=-1) != 0) | (np.diff(y, prepend=np.nan) != 0))


def _shared(earliest: Floats, latest: Floats, keys: int) -> tuple[Floats, Floats]:
    """When each change can have been, narrowed to the other keys' if all change together."""
    low, high, shared = earliest.copy(), latest.copy(), 0
    left = earliest <= latest
    while left.any():
        together = left & (earliest <= (soonest := latest[left].min()))
        if together.sum() >= max(MIN_TOGETHER, keys / 2):
            low[together], high[together] = earliest[together].max(), soonest
            shared += together.sum()
        left &= ~together
    return (low, high) if shared >= TOGETHER_SHARE * len(low) else (earliest, latest)


def _on_month_starts(earliest: Floats, latest: Floats) -> tuple[Floats, Floats]:
    """The same, narrowed to the first days of months if every change can have been on one."""
    first, last = start_of(earliest - 1, "month", 1), start_of(latest, "month")
    spans = np.unique(np.column_stack([earliest, latest]), axis=0)
    chance = np.prod(np.minimum(1, (spans[:, 1] - spans[:, 0] + DAY) / MONTH))
    return (first, last) if (first <= last).all() and chance < MAX_CHANCE else (earliest, latest)
