"""What the search knows about a table's columns before it looks at any one target."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats, Ints, thinned
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Ref, call, lift
from sketchfill.engine.formula.typecheck import is_text
from sketchfill.engine.rules.sample import Sample
from sketchfill.sketches.catalogue import Shape, built_in
from sketchfill.sketches.search.limits import FEW_VALUES, FITTED_ROWS, MAJORITY

# A column with more distinct values, none of them a majority, tells one curve from another.
VARIED_VALUES = 7
# Whole numbers with no more values, one of them a majority, are a code and not an amount.
CODE_VALUES = 8
# Ranks are read off so many of a column's values, which is finer than any correlation needs.
RANK_STEPS = 4096


@dataclass(frozen=True, eq=False)
class Distribution:
    """The values of a column, or of a term."""

    ordered: Floats
    count: int
    """How many are distinct."""
    whole: bool

    @property
    def low(self) -> float:
        return float(self.ordered[0]) if self.count else np.nan

    @property
    def high(self) -> float:
        return float(self.ordered[-1]) if self.count else np.nan

    @cached_property
    def median(self) -> float:
        return float(self.ordered[len(self.ordered) // 2]) if self.count else np.nan

    @cached_property
    def flat(self) -> bool:
        """Whether a clear majority of the rows have the same value."""
        ends = np.searchsorted(self.ordered, [self.median, np.nextafter(self.median, np.inf)])
        return bool(ends[1] - ends[0] >= MAJORITY * len(self.ordered))

    @property
    def varied(self) -> bool:
        return self.count > VARIED_VALUES and not self.flat

    @property
    def is_choice(self) -> bool:
        """Whether it has one usual value and a few others, so that no curve runs through it."""
        return self.count <= FEW_VALUES and self.flat

    @property
    def is_code(self) -> bool:
        return self.whole and self.count <= CODE_VALUES and self.median != 0 and self.flat

    @property
    def repeats(self) -> bool:
        """Whether its values recur often enough for it to be a key."""
        return self.count <= MAJORITY * len(self.ordered)

    def rank(self, values: Floats) -> Floats:
        """Each value's place among these, between -1 and 1, which no outlier can distort."""
        steps = thinned(self.ordered, RANK_STEPS)
        places = 2 * np.searchsorted(steps, values) / max(1, len(steps)) - 1
        return np.where(np.isfinite(values), places, np.nan)


@dataclass(frozen=True, eq=False)
class TableStatistics:
    """Computed on demand, and shared by the searches for all of a sample's columns."""

    sample: Sample
    own_shapes: tuple[Shape, ...] = ()

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return (*self.own_shapes, *built_in())

    @property
    def columns(self) -> Mapping[str, Column]:
        return self.sample.frame.columns

    @cached_property
    def evaluator(self) -> Evaluator:
        """For expressions that every column's search asks for."""
        return self.sample.evaluator()

    @cached_property
    def shuffled(self) -> Ints:
        """The open rows in an order that is random, and the same on every run."""
        return np.random.default_rng(0).permutation(self.sample.open)

    @cached
    def of(self, term: Expr) -> Distribution:
        if isinstance(term, Ref):
            known, distinct = self.sample.known(term.name), self.sample.distinct[term.name]
            return Distribution(known, len(distinct), self.columns[term.name].precision.whole)
        values = self.sample.evaluator().at(self.shuffled[:FITTED_ROWS]).value(term)
        known = np.sort(values[np.isfinite(values)])
        return Distribution(known, len(np.unique(known)), bool((known % 1 == 0).all()))

    def count(self, term: Expr) -> int:
        return self.of(term).count

    def level(self, term: Expr) -> float:
        """How large a number typically is. Zero for a time or a text."""
        amount = self.count(term) and not (self.is_time(term) or self.is_text(term))
        return abs(self.of(term).median) if amount else 0.0

    def is_time(self, term: Expr) -> bool:
        return isinstance(term, Ref) and self.columns[term.name].kind is Kind.TIME

    def is_text(self, term: Expr) -> bool:
        return is_text(term, self.columns)

    def is_discrete(self, term: Expr) -> bool:
        """Whether the term could name a group, which an amount with decimals does not."""
        return self.is_time(term) or self.is_text(term) or self.of(term).whole

    def _varying(self, *kinds: Kind) -> list[Expr]:
        columns = (Ref(name) for name, column in self.columns.items() if column.kind in kinds)
        return [column for column in columns if self.count(column) > 1]

    @cached_property
    def numbers(self) -> list[Expr]:
        return self._varying(Kind.NUMBER, Kind.DURATION, Kind.BOOLEAN)

    @cached_property
    def times(self) -> list[Expr]:
        return self._varying(Kind.TIME)

    @cached_property
    def labels(self) -> list[Expr]:
        return self._varying(Kind.TEXT)

    @cached_property
    def keys(self) -> list[Expr]:
        """The columns whose values repeat, those that look most like keys first."""
        numbers = sorted(self.numbers, key=lambda x: (not self.of(x).whole, self.count(x)))
        return [x for x in (*self.labels, *self.times, *numbers) if self.of(x).repeats]

    @cached_property
    def ranks(self) -> dict[Expr, Floats]:
        """Each number and time as its rank."""
        columns = (*self.numbers, *self.times)
        return {x: self.of(x).rank(self.evaluator.value(x)) for x in columns}

    def local(self, time: Expr) -> Expr:
        """The time as clocks in its own zone showed it."""
        zone = self.columns[time.name].zone if isinstance(time, Ref) else None
        return time if zone in (None, "UTC") else call("local", time, zone or "")

    def literal(self, term: Expr, value: float) -> Expr:
        """One of the term's values, as a formula would state it."""
        return lift(self.sample.frame.vocabulary.text(value) if self.is_text(term) else value)
