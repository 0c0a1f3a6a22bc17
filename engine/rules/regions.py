"""Explain a rule's misses: find the keys, ranges, periods and pairs of these that they gather in.

A region is accepted if telling it apart shortens the description of which rows missed, by more than
it takes to name the region. Lengths are in nats, so a gain of `g` is a chance of about `exp(-g)`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Ints, Mask, Texts, count
from sketchfill.engine.formula.tree import Expr, Value
from sketchfill.engine.rules.conditions import ENDLESS, Condition, Levels, Range, between
from sketchfill.engine.rules.rule import EXACT_SHARE
from sketchfill.engine.rules.sample import MAX_CATEGORIES

# Scattered errors look like a region, and so raise a false alarm, about once in a thousand tables.
MIN_GAIN = log(1000)
# A doubt costs only a few labels, so it is enough that the region is likelier than chance.
LIKELY_GAIN = 0.0
# A region's rows miss at least this many times as often as the others.
MIN_CONTRAST = 2
# Errors are never spread quite evenly. A lower rate than this counts only in a whole category, or
# in a range where it is so many times the others', as around a threshold that is only a trend.
MIN_RATE, STARK_CONTRAST = 0.1, 20
# The best few conditions are each tried with a second one.
MAX_FIRST_CONDITIONS = 3
# A plan lists each value, so beyond this many the misses count as scattered.
MAX_VALUES = 1000
# An edge is moved out until so long a run of hits would be this unlikely inside the region.
EDGE_CHANCE = 0.001
# A range is sought for a region where nearly all rows miss, and for one where a few times more do.
NEARLY_ALL, A_FEW_TIMES = 0.9, 5


@dataclass(frozen=True, eq=False)
class Feature:
    """Something about each row that its misses may depend on."""

    tested: Expr
    values: Floats
    discrete: bool
    ordered: bool
    texts: Callable[[Floats], Texts] | None = None
    """Turns codes into their text."""
    derived: bool = False
    """It restates other features, which are no harder to name for its being there."""

    @cached_property
    def levels(self) -> tuple[Floats, Ints]:
        """The distinct values in order, and each row's place among them. A hole's is the last."""
        places, distinct = pd.factorize(self.values, sort=True)
        return distinct, np.where(places < 0, len(distinct), places)

    def among(self, places: Ints) -> Levels:
        distinct = self.levels[0]
        known = distinct[places[places < len(distinct)]]
        values: list[Value | None] = [*(self.texts(known) if self.texts else known.tolist())]
        hole = [None] * (len(known) < len(places))
        return Levels(tested=self.tested, values=(*sorted(values, key=str), *hole))


class Counts(NamedTuple):
    misses: int
    rows: int


@dataclass(frozen=True, eq=False)
class Split:
    """Some of the rows in question, set apart by conditions."""

    features: tuple[Feature, ...]
    conditions: tuple[Condition, ...]
    counts: Counts
    cost: float
    """The length of naming the conditions."""
    chosen: Mask
    """The places among the last feature's levels that meet the last condition."""

    def among(self, index: Ints) -> Ints:
        """Those of these rows that meet the last condition."""
        return index[self.chosen[self.features[-1].levels[1][index]]]

    @property
    def is_category(self) -> bool:
        (first, *others), listed = self.features, isinstance(self.conditions[0], Levels)
        return listed and not others and first.discrete and len(first.levels[0]) <= MAX_CATEGORIES


@dataclass(frozen=True, eq=False)
class Explainer:
    features: Sequence[Feature]
    missed: Mask
    weights: Floats
    together: float = 1
    """How many rows one wrong cell makes miss, as in a window or a group."""
    least_gain: float = MIN_GAIN

    def clearest(self, index: Ints) -> tuple[Condition, ...] | None:
        """The conditions of the region that best explains the misses among these rows."""
        singles, total = self._best_splits(self.features, index), self._counts(index)
        plain, derived = ([s for s in singles if s.features[0].derived is d] for d in (False, True))
        pairs = (self._paired(s, index) for s in (*plain[:MAX_FIRST_CONDITIONS], *derived[:1]))
        for split in self._ranked([*singles, *filter(None, pairs)], total):
            if self._gain(split, total) < self.least_gain:
                break
            others = Counts(total.misses - split.counts.misses, total.rows - split.counts.rows)
            rate, usual = self._rate(split.counts), self._rate(others)
            ranged = any(isinstance(each, Range) for each in split.conditions)
            stark = split.is_category or (ranged and rate > STARK_CONTRAST * usual)
            if rate > max(1 - EXACT_SHARE if stark else MIN_RATE, MIN_CONTRAST * usual):
                return split.conditions
        return None

    def _paired(self, first: Split, index: Ints) -> Split | None:
        """The split with a second condition. The first is then fitted again, inside the second."""
        others = [feature for feature in self.features if feature not in first.features]
        seconds = self._best_splits(others, first.among(index))
        if not seconds or self._gain(seconds[0], first.counts) <= 0:
            return None
        second = seconds[0]
        refitted = self._best_splits(first.features, inside := second.among(index))
        first = refitted[0] if refitted else first
        conditions, counts = second.conditions + first.conditions, self._counts(first.among(inside))
        features, cost = second.features + first.features, first.cost + second.cost
        return Split(features, conditions, counts, cost, first.chosen)

    def _counts(self, index: Ints) -> Counts:
        return Counts(count(self.missed[index]), len(index))

    def _best_splits(self, features: Sequence[Feature], index: Ints) -> list[Split]:
        return self._ranked(self._splits(features, index), self._counts(index))

    def _ranked(self, splits: Iterable[Split], total: Counts) -> list[Split]:
        return sorted(splits, key=lambda split: -self._gain(split, total))

    def _gain(self, split: Split, total: Counts) -> float:
        return float(saving(*split.counts, *total)) / self.together - split.cost

    def _rate(self, counts: Counts) -> float:
        """The share of the table's rows that miss, among those that these stand for."""
        per_miss, per_hit = self._weights
        misses, hits = per_miss * counts.misses, per_hit * (counts.rows - counts.misses)
        return misses / ((misses + hits) or 1)

    @cached_property
    def _weights(self) -> tuple[float, float]:
        """How many rows a miss stands for, and a hit."""
        return float(self.weights[self.missed.argmax()]), float(self.weights[self.missed.argmin()])

    def _splits(self, features: Sequence[Feature], index: Ints) -> Iterator[Split]:
        """For each feature, its best set of values and its best range."""
        missing, plain = index[self.missed[index]], sum(not f.derived for f in self.features)
        if not 0 < len(missing) < len(index):
            return
        for feature in features:
            distinct, places = feature.levels
            naming = log(len(self.features) if feature.derived else plain)
            rows = np.bincount(places[index], minlength=len(distinct) + 1)
            misses = np.bincount(places[missing], minlength=len(rows))
            for condition, chosen, cost in _conditions(feature, rows, misses):
                counts = Counts(int(misses @ chosen), int(rows @ chosen))
                yield Split((feature,), (condition,), counts, naming + cost, chosen)


def _conditions(
    feature: Feature, rows: Ints, misses: Ints
) -> Iterator[tuple[Condition, Mask, float]]:
    """Each with the levels that meet it and the cost of naming it, from the counts by level."""
    distinct = feature.levels[0]
    if found := _best_values(feature, rows, misses):
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[found[0]] = True
        yield feature.among(found[0]), chosen, found[1]
    if feature.ordered and (ends := _best_range(rows[:-1], misses[:-1])):
        below, above, cost = ends
        low = distinct[below] if below >= 0 else -ENDLESS
        high = distinct[above] if above < len(distinct) else ENDLESS
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[below + 1 : above] = True
        yield between(feature.tested, low, high), chosen, cost


def miss_rate(index: Ints | Mask, missed: Mask, weights: Floats) -> float:
    weight = weights[index]
    return float(min(1, weight[missed[index]].sum() / (weight.sum() or 1)))


def saving(misses: Any, rows: Any, all_misses: int, all_rows: int) -> Any:
    """By how much shorter the misses are to describe if some rows that have more are set apart."""
    apart = _length(misses, rows) + _length(all_misses - misses, all_rows - rows)
    return np.where(misses * all_rows > all_misses * rows, _length(all_misses, all_rows) - apart, 0)


def _length(misses: Any, rows: Any) -> Any:
    """How many of the rows missed, and then which."""
    return np.log(rows + 1) + _log_choose(rows, misses)


def _log_choose(n: Any, k: Any) -> Any:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


def _log_factorial(n: Any) -> Any:
    """Gosper's form of Stirling's formula, which is good down to zero."""
    return n * np.log(np.maximum(n, 1)) - n + np.log(np.pi * (2 * n + 1 / 3)) / 2


def _best_values(feature: Feature, rows: Ints, misses: Ints) -> tuple[Ints, float] | None:
    """The set of values that saves most, and the cost of naming it. A hole is a value too."""
    first = 0 if feature.discrete else len(rows) - 1
    if not len(places := first + np.flatnonzero(misses[first:])):
        return None
    totals, present = (int(misses.sum()), int(rows.sum())), np.count_nonzero(rows[first:])
    alone = saving(misses[places], rows[places], *totals)
    places = places[np.argsort(-alone, kind="stable")[:MAX_VALUES]]
    costs = _log_choose(present, sizes := np.arange(1, len(places) + 1)) + np.log(sizes)
    savings = saving(misses[places].cumsum(), rows[places].cumsum(), *totals)
    best = int((savings - costs).argmax())
    return (places[: best + 1], float(costs[best])) if savings[best] > 0 else None


def _best_range(rows: Ints, misses: Ints) -> tuple[int, int, float] | None:
    """The places of the hits on either side of the best range, and the cost of naming it."""
    present, all_misses, all_rows = np.flatnonzero(rows), int(misses.sum()), int(rows.sum())
    if len(present) < 2 or not 0 < all_misses < all_rows:
        return None
    # Running totals before each value, and last of all the values.
    missed, seen = (np.append(0, counts[present].cumsum()) for counts in (misses, rows))
    usual, options = all_misses / all_rows, []
    for rate in (max(NEARLY_ALL, (1 + usual) / 2), min(A_FEW_TIMES * usual, (1 + usual) / 2)):
        odds = missed * log(rate / usual) + (seen - missed) * log((1 - rate) / (1 - usual))
        stop = int((odds - np.minimum.accumulate(odds)).argmax())
        start = int(odds[: stop + 1].argmin())
        edges = (start > 0) + (stop < len(present))
        cost = log(len(present)) + log(stop - start + 1) * (edges == 2)
        inside = missed[stop] - missed[start], seen[stop] - seen[start]
        options.append((float(saving(*inside, all_misses, all_rows)) - cost, start, stop, cost))
    _, start, stop, cost = max(options)
    if stop <= start:
        return None
    start, stop = _widened(missed, seen, start, stop)
    ends = np.concatenate([[-1], present, [len(rows)]])
    return int(ends[start]), int(ends[stop + 1]), cost


def _widened(missed: Ints, seen: Ints, start: int, stop: int) -> tuple[int, int]:
    """A range with those of its neighbours that may belong to it."""
    rate, last = (missed[stop] - missed[start]) / (seen[stop] - seen[start]), len(seen) - 1
    # A day on which a change began has both hits and misses.
    outside = (missed[-1] - missed[stop] + missed[start]) / max(
        1, seen[-1] - seen[stop] + seen[start]
    )

    def begun(place: int) -> bool:
        rows = seen[place + 1] - seen[place]
        return bool(missed[place + 1] - missed[place] > A_FEW_TIMES * outside * rows)

    start -= start > 0 and begun(start - 1)
    stop += stop < last and begun(stop)
    # Where some rows hit anyway, a few hits do not show that the range has ended.
    lucky = ceil(log(EDGE_CHANCE) / log(1 - rate)) - 1 if 0 < rate < 1 else 0
    start = int(np.searchsorted(seen, seen[start] - lucky))
    return start, int(np.searchsorted(seen, seen[stop] + lucky, "right")) - 1
