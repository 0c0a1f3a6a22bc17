"""How closely the rows pin down a threshold that was fitted to them."""

from typing import Self

import numpy as np
from pydantic import BaseModel, field_validator

from sketchfill.engine.data.arrays import Floats, Mask
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import (
    EMPTY,
    Call,
    Expr,
    Formula,
    Number,
    call,
    calls,
    names,
    negated,
    substitute,
    windows,
)
from sketchfill.engine.rules.conditions import ENDLESS, Range, Tested

ABOVE, BELOW = ("more", "at_least"), ("less", "at_most")
# Misses gather at a threshold if they lie this many times as thick there. The farthest that was
# seen is then seldom the farthest that there is.
MIN_CROWDING, BLUR_REACH = 10, 2


class Gap(BaseModel, frozen=True, extra="forbid"):
    """No row has shown on which side of a test the values between `low` and `high` fall."""

    test: Tested
    low: float = -ENDLESS
    high: float = ENDLESS

    @field_validator("test")
    @classmethod
    def _is_a_comparison(cls, test: Expr) -> Expr:
        if not isinstance(test, Call) or test.function not in ABOVE + BELOW:
            raise ValueError("it is not a comparison")
        return test

    def narrowed(self, formula: Formula, rows: Evaluator, hit: Mask) -> Self:
        assert isinstance(self.test, Call)
        values = np.where(hit, self._deciding(formula, rows), np.nan)
        above = rows.value(self.test) == (self.test.function in ABOVE)
        low = np.fmax.reduce(values[~above], initial=self.low)
        high = np.fmin.reduce(values[above], initial=self.high)
        return self.model_copy(update={"low": float(low), "high": float(high)})

    def covers(self, formula: Formula, rows: Evaluator) -> Mask:
        values = self._deciding(formula, rows)
        return (values > self.low) & (values < self.high)

    def blurred(self, formula: Formula, rows: Evaluator, missed: Mask, among: Mask) -> Range | None:
        """The values around the threshold, if misses gather there, as they do in a mere trend."""
        assert isinstance(self.test, Call)
        tested, limit = self.test.args[0], float(rows.value(self.test.args[1])[0])
        reach = blur_reach(np.abs(self._deciding(formula, rows) - limit), missed & among, among)
        if reach is None:
            return None
        return Range(tested=tested, low=limit - reach, high=limit + reach)

    def _deciding(self, formula: Formula, rows: Evaluator) -> Floats:
        """The tested value, in the rows whose result would differ on the other side."""
        assert isinstance(self.test, Call)
        flipped = rows.value(substitute(formula.expr, self.test, negated(self.test)))
        same = np.isclose(flipped, rows.value(formula.expr), rtol=1e-12, atol=0)
        return np.where(same, np.nan, rows.value(self.test.args[0]))


def blur_reach(distances: Floats, missed: Mask, among: Mask) -> float | None:
    """How far from an edge misses are to be expected, if these gather at it."""
    every, misses = (np.sort(distances[each & ~np.isnan(distances)]) for each in (among, missed))
    # Were the misses spread evenly, so many would be as near as each of them is.
    expected = len(misses) * np.searchsorted(every, misses, "right") / max(1, len(every))
    gathered = misses[np.arange(1, len(misses) + 1) >= MIN_CROWDING * expected]
    return float(BLUR_REACH * gathered[-1]) if len(gathered) else None


def thresholds(formula: Formula) -> list[Call]:
    """The formula's comparisons with a constant, such as a number or a date."""
    tests = calls(formula.expr, *ABOVE, *BELOW)
    return [test for test in tests if _is_constant(test.args[1]) and not tables_in(test)]


def compared_sides(expr: Expr) -> list[tuple[Expr, ...]]:
    """What it compares with each other. A comparison with a constant is a threshold instead."""
    tests = calls(expr, *ABOVE, *BELOW)
    return [test.args for test in tests if not _is_constant(test.args[1])]


def _is_constant(expr: Expr) -> bool:
    return not names(expr) and not windows(expr)


def tested_in_cases(expr: Expr) -> list[Expr]:
    """Each number that an inner case compares with a constant, in the rows that get that far.

    That the other cases have seen a value says nothing about what this one does with it.
    """
    found = dict[Expr, Expr]()

    def visit(node: Expr, reached: Expr | None) -> None:
        if not isinstance(node, Call) or node.function != "where":
            return
        test, then, otherwise = node.args
        for compared in calls(test, *ABOVE, *BELOW, "equal", "unequal", "among"):
            if isinstance(compared.args[1], Number) and not tables_in(test):
                value = compared.args[0]
                found.setdefault(value, call("where", reached, value, EMPTY) if reached else EMPTY)
        for branch, taken in ((then, test), (otherwise, negated(test))):
            visit(branch, call("both", reached, taken) if reached else taken)

    visit(expr, None)
    return [each for each in found.values() if each != EMPTY and not tables_in(each)]
