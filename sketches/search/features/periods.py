"""Windows in time, such as each card's spending in the last seven days.

A few rows are looked back from, row by row. That gives every length of window at once, and only a
window that gives the target is computed for the whole table.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints, Mask, commonest
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.encoding import DAY
from sketchfill.engine.formula.durations import duration
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Number, Over, Ref, call, windows
from sketchfill.sketches.search.features.inputs import (
    columns_of,
    correlation,
    glance,
    has_clock,
    keys_of,
)

# So many rows are looked back from, over so many of the rows before each.
PROBE_ROWS, MAX_LOOK_BACK = 32, 512
# Each time and key costs a sort of the table, and each window that is offered a pass over it.
MAX_TIMES, MAX_KEYS, MAX_AMOUNTS, MAX_OFFERED = 2, 4, 10, 3
# A window is offered if it gives this share of those rows, and so many that neither the row alone
# nor all of the earlier rows give.
FITTING_SHARE, MIN_TELLING_ROWS = 0.7, 3
# The lengths that people choose, the commonest first, as the first of those that fit is taken.
USUAL_DAYS = (7, 30, 1, 14, 90, 28, 60, 365, 180, 45, 120)
DAYS = tuple(dict.fromkeys([*USUAL_DAYS, *range(2, 32), *(days + 1 for days in USUAL_DAYS)]))
MINUTES = (60, 5, 10, 15, 30, 120, 180, 240, 360, 480, 720)


def period_features(rows: Evaluator, target: str, inputs: Collection[str]) -> Iterator[Expr]:
    times = columns_of(rows, inputs, Kind.TIME)[:MAX_TIMES]
    if not times or not rows.frame.columns[target].kind.is_amount:
        return
    probe, found = glance(rows, target, PROBE_ROWS), dict[Expr, int]()
    amounts = columns_of(probe, inputs, Kind.NUMBER, Kind.BOOLEAN)
    amounts.sort(key=lambda x: -correlation(rows, x, Ref(target)))
    groups = [(), *((key,) for key in keys_of(rows.whole, inputs)[:MAX_KEYS])]
    for time, by, ties in product(times, groups, (0, 1)):
        past = _Past(probe, Ref(target), Over(by, (time,)), ties)
        if not ties or past.has_ties:
            found |= past.fitting([x for x in amounts if x not in by][:MAX_AMOUNTS])
    best = sorted(found, key=lambda window: -found[window])[:MAX_OFFERED]
    yield from (window for window in best if _follows_the_changes(rows, window, Ref(target)))


def _follows_the_changes(rows: Evaluator, window: Expr, target: Ref) -> bool:
    """Any window over a slow series matches where the series stands still."""
    y, values = rows.value(target), rows.value(window)
    before = rows.value(call("lag", target, over=windows(window)[0].over))
    moved = np.abs(y - before) + 0 * values > 0
    hit = np.abs(values - y) <= _tolerance(rows, target)
    return bool(hit[moved].sum() > FITTING_SHARE * moved.sum())


def _tolerance(rows: Evaluator, target: Ref) -> Floats:
    column, y = rows.frame.columns[target.name], rows.value(target)
    return np.maximum(column.tolerance(y), column.precision.unit(y) / 2)


@dataclass(frozen=True)
class _Past:
    """For each probe row, the rows of its group from the last of its window backwards."""

    probe: Evaluator
    target: Ref
    over: Over
    ties: int

    @cached_property
    def _peers(self) -> Ints:
        """How many later rows share each row's time."""
        rows, time = self.probe.arranged(self.over), self.over.order[0]
        later = rows.before(self.probe.places[:, None], -np.arange(1, MAX_LOOK_BACK))
        return np.asarray((self._at(later, time) == self.probe.value(time)[:, None]).sum(axis=1))

    @property
    def has_ties(self) -> bool:
        return bool(self._peers.any())

    @cached_property
    def _earlier(self) -> Ints:
        steps = np.arange(MAX_LOOK_BACK) - (self._peers[:, None] if self.ties else 0)
        earlier = self.probe.arranged(self.over).before(self.probe.places[:, None], steps)
        return earlier[:, : max(1, (earlier >= 0).sum(axis=1).max(initial=0))]

    def _at(self, places: Ints, expr: Expr) -> Floats:
        return np.where(places < 0, np.nan, self.probe.whole.value(expr)[places])

    @cached_property
    def _lengths(self) -> list[int]:
        lengths = [days * DAY for days in DAYS]
        if not has_clock(self.probe, self.over.order[0]):
            return lengths
        lengths += [minutes * 60 for minutes in MINUTES]
        # A second more takes in a row at the very edge.
        return [*lengths, *(length + 1 for length in lengths)]

    @cached_property
    def _counts(self) -> Ints:
        """For each row and length, the rows in the window."""
        time = self.over.order[0]
        ages = self.probe.value(time)[:, None] - self._at(self._earlier, time)
        counts = [np.searchsorted(row, self._lengths) for row in ages]
        return np.array(counts, dtype=np.int64).reshape(len(ages), len(self._lengths))

    def fitting(self, amounts: list[Ref]) -> dict[Expr, int]:
        """The windows that give the target, with the number of rows in which they do."""
        found = {}
        for function, x, values, own in self._aggregates(amounts):
            for less in (None, own) if own is not None else (None,):
                hit = self._matches(
                    values - (0 if less is None else self.probe.value(less)[:, None])
                )
                if (best := self._best_length(hit, ~np.isnan(values))) is not None:
                    window = self._window(function, x, self._lengths[best])
                    found[window if less is None else window - less] = int(hit[:, best].sum())
        return found

    def _aggregates(
        self, amounts: list[Ref]
    ) -> Iterator[tuple[str, Expr | None, Floats, Expr | None]]:
        """Each function and column, its value for each row and length, and the row's own part."""
        counts = np.where(self._counts > 0, self._counts, np.nan)
        yield "period_count", None, counts, Number(1.0)
        for x in amounts:
            cells, last = self._at(self._earlier, x), np.maximum(self._counts - 1, 0)
            sums, largest, smallest = (
                np.take_along_axis(running.accumulate(cells, axis=1), last, axis=1) + 0 * counts
                for running in (np.add, np.maximum, np.minimum)
            )
            yield from (("period_sum", x, sums, x), ("period_mean", x, sums / counts, None))
            yield from (("period_max", x, largest, None), ("period_min", x, smallest, None))

    def _matches(self, values: Floats) -> Mask:
        y = self.probe.value(self.target)[:, None]
        return np.asarray(np.abs(values - y) <= self._allowed)

    @cached_property
    def _allowed(self) -> Floats:
        return _tolerance(self.probe, self.target)[:, None]

    def _best_length(self, hit: Mask, known: Mask) -> int | None:
        best = int(hit.sum(axis=0).argmax())
        hit, known, counts = hit[:, best], known[:, best], self._counts[:, best]
        if hit.sum() < max(FITTING_SHARE * known.sum(), MIN_TELLING_ROWS):
            return None
        y = self.probe.value(self.target)
        telling = (
            (y != commonest(y)[0]) & (counts > 1) & (counts < (self._earlier >= 0).sum(axis=1))
        )
        shown = (hit & telling).sum() >= max(
            FITTING_SHARE * (known & telling).sum(), MIN_TELLING_ROWS
        )
        return best if shown else None

    def _window(self, function: str, x: Expr | None, seconds: int) -> Expr:
        length = duration(float(seconds - seconds % 60)) + seconds % 60
        return call(function, *[x] if x else [], length, *[1] * self.ties, over=self.over)
