"""What a solver is asked: the target, the rows to learn from, and the inputs to build with."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Self

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats, Ints, Mask, commonest
from sketchfill.engine.data.columns import Column
from sketchfill.engine.data.precision import MAX_FLOAT_UNITS
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import (
    Call,
    Expr,
    Formula,
    Ref,
    children,
    names,
    substitute,
    walk,
    windows,
)
from sketchfill.engine.rules.agreement import close_match
from sketchfill.engine.rules.sample import MAX_CATEGORIES
from sketchfill.sketches.search.limits import (
    CLOSE,
    DUST,
    FEW_VALUES,
    FITTED_ROWS,
    GLANCE_ROWS,
    NEARLY_ALL,
    PROBE_ROWS,
)
from sketchfill.sketches.search.regression.robust import densest
from sketchfill.sketches.search.statistics import Distribution, TableStatistics

SOLUTION = Call("solution")
"""In `SearchProblem.outer`, the place of the expression that is sought."""

# Of the fitted rows, so many more are set aside for the rare values of a sparse column.
RARE_ROWS = FITTED_ROWS // 5
# A wide table needs more probe rows than it has columns, to fit them all at once.
PROBE_ROWS_PER_COLUMN = 2.5
# The commonest value keeps so many probe rows, however rare the others are.
MIN_COMMON_ROWS = 10
# Fewer distinct values can all be multiples of a step by chance.
MIN_VALUES_FOR_A_STEP = 6
# Rounding moves a value by half a step. A fit's own constants add a little.
ROUNDING_NOISE = 0.55
# A floating-point result is off by this many times the error of storing it.
ARITHMETIC_BLUR = 4
# The relative change in a column from which a transform's slope is measured.
NUDGE = 1e-7
# A cap holds this share of the rows, and so many times as many as any value inside the range.
PILE_SHARE, PILE_HEIGHT = 0.04, 3
# It is among this share of the most extreme values, of which there have to be enough to tell.
PILE_DEPTH, MIN_VALUES_FOR_A_PILE = 0.033, 25
# A true formula has so many times more rows at zero error than just beside it.
PEAK_HEIGHT = 8


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """Find an expression equal to `target`. Put into `outer`, it is a formula for the column."""

    table: TableStatistics
    name: str
    target: Expr
    """The column itself, or what a transform has made of it."""
    inputs: frozenset[str]
    """The columns that a formula may read."""
    whole: Evaluator
    pool: Ints
    """The open rows that have the target, in random order."""
    outer: Expr = SOLUTION
    terms: tuple[Expr, ...] = ()
    """Expressions that count as further input columns."""
    parent: "SearchProblem | None" = None
    """The problem of which this is a part, with fewer rows or inputs."""

    @classmethod
    def of(cls, table: TableStatistics, name: str, without: Collection[str] = ()) -> Self:
        pool = table.shuffled[np.isfinite(table.sample.frame[name][table.shuffled])]
        inputs = frozenset(table.columns) - {name, *without}
        return cls(table, name, Ref(name), inputs, table.sample.evaluator(), pool)

    def about(self, name: str) -> "SearchProblem":
        """The problem of another column, which may be built from this one."""
        return self if name == self.name else self._about(name)

    @cached
    def _about(self, name: str) -> "SearchProblem":
        inputs = (self.inputs | {self.name}) - {name}
        return replace(self.of(self.table, name), inputs=inputs, whole=self.whole)

    def on(self, pool: Ints) -> Self:
        return replace(self, pool=pool, parent=self.parent or self)

    def within(self, inputs: Collection[str]) -> Self:
        allowed = {*inputs, self.name}
        terms = tuple(term for term in self.terms if names(term) <= allowed)
        parent = self.parent or self
        return replace(self, inputs=self.inputs & allowed, terms=terms, parent=parent)

    def without(self, term: Expr) -> Self:
        """The same, unable to use this term or, unless it was added, any of its columns."""
        if term in self.terms:
            return replace(self, terms=tuple(t for t in self.terms if t != term), parent=None)
        return replace(self, inputs=self.inputs - names(term), parent=None)

    def with_terms(self, terms: Iterable[Expr]) -> Self:
        return replace(self, terms=tuple(dict.fromkeys([*terms, *self.terms])), parent=None)

    def transformed(self, target: Expr, undo: Expr) -> Self:
        """The problem of another target. `undo` gives the present one from its `SOLUTION`."""
        pool = self.index[np.isfinite(self.rows.value(target))]
        outer = substitute(self.outer, SOLUTION, undo)
        return replace(self, target=target, outer=outer, pool=pool, parent=None)

    def afresh(self) -> Self:
        """The same, no longer taking the order of its inputs from a larger problem."""
        return replace(self, parent=None)

    def formula(self, solution: Expr) -> Formula:
        return Formula(self.name, substitute(self.outer, SOLUTION, solution))

    def solution_in(self, formula: Formula) -> "Solution":
        """The solution within a formula that was found for this problem, or for a part of it."""
        outer, expr = self.outer, formula.expr
        while outer != SOLUTION:
            pairs = zip(children(outer), children(expr), strict=True)
            outer, expr = next(pair for pair in pairs if SOLUTION in walk(pair[0]))
        return Solution(self, expr)

    # The target.

    @property
    def column(self) -> Column:
        return self.table.columns[self.name]

    @property
    def is_transformed(self) -> bool:
        return self.outer != SOLUTION

    @property
    def is_ordered(self) -> bool:
        """Whether the target is a number or a time."""
        return self.column.kind.is_ordered

    @property
    def is_time(self) -> bool:
        return self.table.is_time(self.target)

    @property
    def is_amount(self) -> bool:
        return self.is_ordered and not self.is_time

    @property
    def distribution(self) -> Distribution:
        return self.table.of(self.target)

    # The inputs.

    def usable(self, columns: Iterable[Expr]) -> list[Ref]:
        return [x for x in columns if isinstance(x, Ref) and x.name in self.inputs]

    @cached_property
    def numbers(self) -> list[Expr]:
        """The added terms, and then the columns of numbers, the most correlated first."""
        terms = [term for term in self.terms if not self.table.is_text(term)]
        columns = self.usable(self.parent.numbers if self.parent else self.table.numbers)
        if self.parent or not columns or not len(index := self.index[:GLANCE_ROWS]):
            return [*terms, *columns]
        y = self.y[: len(index)]
        own = self.distribution.rank(y) if self.is_ordered else 1.0 * (y == commonest(y)[0])
        ranks = np.array([own, *(self.table.ranks[x][index] for x in columns)])
        ranks = np.nan_to_num(ranks - np.nansum(ranks, axis=1, keepdims=True) / len(index))
        strength = np.abs(ranks[1:] @ ranks[0]) / (np.linalg.norm(ranks[1:], axis=1) + DUST)
        return [*terms, *(columns[place] for place in np.argsort(-strength, kind="stable"))]

    @cached_property
    def times(self) -> list[Expr]:
        return [*self.usable(self.table.times)]

    @cached_property
    def labels(self) -> list[Expr]:
        return [*filter(self.table.is_text, self.terms), *self.usable(self.table.labels)]

    @cached_property
    def keys(self) -> list[Expr]:
        """The inputs whose values repeat."""
        terms = [term for term in self.terms if self.table.of(term).repeats and not windows(term)]
        return [*terms, *self.usable(self.table.keys)]

    @cached_property
    def categories(self) -> list[Expr]:
        """The inputs that sort the rows into a few kinds, those with fewest first."""
        columns = self.usable(map(Ref, self.table.sample.categories))
        terms = [term for term in self.terms if self.table.is_discrete(term)]
        few = (x for x in (*columns, *terms) if 1 < self.table.count(x) <= MAX_CATEGORIES)
        return sorted(few, key=self.table.count)

    # The rows.

    @cached_property
    def _uncommon(self) -> Mask:
        """Which of the pool's rows differ from the column's commonest value."""
        values = self.whole.frame[self.name][self.pool]
        return np.asarray(values != commonest(values[:GLANCE_ROWS])[0])

    @cached_property
    def index(self) -> Ints:
        """The rows that constants are fitted to. They include a sparse column's rare values."""
        chosen = np.arange(len(self.pool)) < FITTED_ROWS
        if not chosen.all():
            chosen[np.flatnonzero(self._uncommon)[:RARE_ROWS]] = True
        return self.pool[chosen]

    @cached_property
    def rows(self) -> Evaluator:
        return self.whole.at(self.index)

    @cached_property
    def y(self) -> Floats:
        return self.rows.value(self.target)

    @cached_property
    def blanks(self) -> Mask:
        """For each of the `numbers`, the fitted rows that lack it."""
        lacking = [np.isnan(self.rows.value(x)) for x in self.numbers]
        return np.array(lacking, dtype=bool).reshape(len(lacking), len(self.index))

    @cached_property
    def probe(self) -> Evaluator:
        """The few rows on which thousands of terms are tried: full ones, and not all alike."""
        # The rows that have a mostly blank column may be of one special kind.
        usual = 2 * self.blanks.sum(axis=1) < len(self.index)
        index = self.index[np.argsort(self.blanks[usual].sum(axis=0), kind="stable")]
        wanted = int(np.clip(PROBE_ROWS_PER_COLUMN * len(self.numbers), PROBE_ROWS, 2 * PROBE_ROWS))
        common = ~np.isin(index, self.pool[self._uncommon])
        spare = common & (np.cumsum(common) > max(MIN_COMMON_ROWS, (~common).sum()))
        spare |= common & (np.cumsum(common) > max(wanted // 2, wanted - (~common).sum()))
        return self.whole.at(index[~spare][:wanted])

    @cached_property
    def probe_with_blanks(self) -> Evaluator:
        """As many rows, blanks and all: only those can show that a blank means zero."""
        return self.whole.at(self.index[: self.probe.size])

    # How closely the target is known.

    @cached_property
    def step(self) -> float:
        """The step between the target's values, such as 0.05 or 100; zero if there is none."""
        decimals, values = self.column.precision.decimals, np.unique(self.y)
        if decimals is None or not len(values):
            return 0.0
        unit = 10.0**-decimals
        gaps = np.diff(values) / unit
        off_grid = self.is_transformed and not np.allclose(gaps, np.rint(gaps), rtol=0, atol=CLOSE)
        if off_grid or gaps.sum() > MAX_FLOAT_UNITS:
            return 0.0
        if len(steps := np.rint(gaps[gaps > 0.5]).astype(np.int64)) < MIN_VALUES_FOR_A_STEP - 1:
            return unit
        # A few wrong cells may lie off the grid.
        usual = int(np.median(np.gcd(steps[1:], steps[:-1]))) or 1
        step = usual if (steps % usual == 0).mean() >= NEARLY_ALL else np.gcd.reduce(steps)
        return float(round(max(1, step) * unit, decimals))

    @cached
    def _gain(self, expr: Expr, rows: Evaluator) -> Floats | float:
        """How far an expression moves when the column's value in its own row moves by one."""
        column, nudge = Ref(self.name), NUDGE * self.column.precision.scale
        if expr == column:
            return 1.0
        nudged = rows.given({column: rows.value(column) + nudge}).value(expr)
        slope = np.abs(nudged - rows.value(expr)) / nudge
        return np.where(slope > 0, slope, 1.0)

    def _rounding(self, expr: Expr, rows: Evaluator, units: float) -> Floats:
        values, precision = rows.value(Ref(self.name)), self.column.precision
        # The change from the row before is rounded twice, unless it is a count.
        twice = not precision.whole and any(self.name in names(w) for w in windows(expr))
        rounding = units * (1 + twice) * precision.unit(values)
        return (rounding + ARITHMETIC_BLUR * precision.blur(values)) * self._gain(expr, rows)

    def noise(self, expr: Expr, rows: Evaluator) -> Floats:
        """What the column's rounding does to an expression in it, such as its logarithm."""
        step = ROUNDING_NOISE * self.step / self._gain(self.target, rows)
        coarser = np.maximum(step, self.column.epsilon or 0) * self._gain(expr, rows)
        return np.maximum(self._rounding(expr, rows, ROUNDING_NOISE), coarser)

    @cached_property
    def half_unit(self) -> Floats:
        """How far from the target a value may be and still give its last digit."""
        return self._rounding(self.target, self.rows, 0.5)

    @cached_property
    def is_unrounded(self) -> bool:
        """Whether the column has more digits than anyone measures, and so was surely computed."""
        precision = self.column.precision
        return precision.decimals is None or 10.0**-precision.decimals < DUST * precision.scale

    @cached_property
    def doubt(self) -> Floats:
        """How far two rows' targets may be from a value that they share."""
        return self.half_unit if self.is_transformed else np.zeros(len(self.y))

    @cached
    def allowed(self, rows: Evaluator) -> Floats:
        """How far from the target a value may be and still count as giving it."""
        column = self.column
        # Among a few whole numbers, any trend comes within a half of most rows.
        many = column.kind.is_amount and self.table.count(Ref(self.name)) > FEW_VALUES
        tolerance = column.tolerance(rows.value(Ref(self.name)))
        return (tolerance + 0.5 * (column.precision.whole and many)) * self._gain(self.target, rows)

    def hits(self, expr: Expr, rows: Evaluator | None = None) -> Mask:
        """The rows on which an expression gives the target."""
        rows = rows or self.rows
        return close_match(rows.value(expr), rows.value(self.target), self.allowed(rows))

    def peaked(self, expr: Expr, allowed: Floats | None = None) -> bool:
        """Whether the errors have a spike at zero, as a true formula's do where it holds.

        Those of a curve that merely runs near the values fall away gently on both sides.
        """
        allowed = self.allowed(self.rows) if allowed is None else allowed
        errors = self.y - self.rows.value(expr)
        shell = allowed + 2 * np.maximum(allowed, 2 * self.half_unit * self.is_ordered)
        beside = (np.sum((side > allowed) & (side <= shell)) for side in (errors, -errors))
        return bool(PEAK_HEIGHT * min(beside) <= np.sum(np.abs(errors) <= allowed))

    @cached_property
    def bounds(self) -> dict[str, float]:
        """A floor ("max") or a cap ("min") at which the values of a varied target pile up."""
        values = np.unique(self.y)
        if len(values) < MIN_VALUES_FOR_A_PILE:
            return {}
        depth = int(PILE_DEPTH * len(values))
        ends = {
            "max": self.y <= values[depth] + 2 * self.doubt,
            "min": self.y >= values[-1 - depth] - 2 * self.doubt,
        }
        inside = ~(ends["max"] | ends["min"])
        usual = densest(self.y[inside], self.doubt[inside])[1]
        piles = {function: densest(self.y[end], self.doubt[end]) for function, end in ends.items()}
        least = max(PILE_SHARE * len(self.y), PILE_HEIGHT * usual)
        return {function: value for function, (value, rows) in piles.items() if rows > least}

    def at_bound(self, rows: Evaluator, bounds: Iterable[float] | None = None) -> Mask:
        """The rows at a floor or a cap, where they say nothing of the formula inside it."""
        y, found = rows.value(self.target), np.zeros(rows.size, dtype=bool)
        for bound in self.bounds.values() if bounds is None else bounds:
            found |= close_match(y, np.asarray(bound), self.allowed(rows) * self.is_transformed)
        return found


def on_open_rows(
    find: Callable[[Evaluator, str, Collection[str]], Iterable[Expr]],
) -> Callable[[SearchProblem], Iterable[Expr]]:
    """As a feature or a solver, a function of just the rows, the column's name and the inputs'."""

    @wraps(find)
    def adapted(problem: SearchProblem) -> Iterable[Expr]:
        return find(problem.whole.at(problem.pool), problem.name, problem.inputs)

    return adapted


@dataclass(frozen=True)
class Known:
    """A shape of the catalogue, as it occurs in a solution."""

    name: str
    term: Expr


@dataclass(frozen=True, eq=False)
class Solution:
    """An expression with its problem, which may be that of another column of the relation."""

    problem: SearchProblem
    expr: Expr
    shape: Known | None = None

    @cached_property
    def formula(self) -> Formula:
        return self.problem.formula(self.expr)
