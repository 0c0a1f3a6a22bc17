"""Turn what an expression computes into cells that fit their column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from sketchfill.engine.data.arrays import Floats, Fractions, Mask
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.frame import fractions
from sketchfill.engine.data.precision import Precision
from sketchfill.engine.data.rounding import is_tie, round_as
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.exact import exactly, needs_fractions
from sketchfill.engine.formula.tree import Formula, Ref

# A float has nearly sixteen digits, and a few operations spoil the last of them.
FREE_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Restored:
    values: Floats
    error: Floats
    """The furthest that rounding can have put each value from the true cell."""
    sure: Mask
    """Where that is within the column's tolerance."""
    exact: Fractions | None = None
    """The values with all their digits, if floats cannot hold those."""

    def take(self, rows: Mask) -> "Restored":
        exact = None if self.exact is None else self.exact[rows]
        return Restored(self.values[rows], self.error[rows], self.sure[rows], exact)


def stored_precision(column: Column, free: bool) -> Precision:
    """How a column's fills are rounded. If `free`, only floating-point error is rounded off."""
    if column.kind is Kind.TEXT:
        return Precision()
    return Precision(digits=FREE_DIGITS) if free else column.precision


def usable(values: Floats, within: tuple[float, float] | None) -> Mask:
    low, high = within or (-np.inf, np.inf)
    return np.asarray((values > low) & (values < high))


def rounded_decimals(column: Column, rounding: Rounding) -> int | None:
    """The decimals of a column that differs from its formula only by its own rounding."""
    precision, own = column.precision, rounding.columns == {column.name} and not rounding.loose
    plain = precision.digits is None and not precision.single and column.epsilon is None
    return precision.decimals if own and plain and column.kind.is_ordered else None


def _computed(evaluator: Evaluator, formula: Formula) -> tuple[Fractions | None, Floats]:
    """The formula's values. Those of a wide column come as their leading digits and the rest."""
    column = evaluator.frame.columns[formula.column]
    if column.kind is Kind.TEXT or not needs_fractions(evaluator, formula.names):
        return None, evaluator.value(formula.expr)
    exact = exactly(evaluator, formula.expr)
    if not column.precision.wide:
        return None, exact.astype(float)
    # An even number of units, towards zero, so that the rest rounds as the whole would.
    step = Fraction(2, 10 ** (column.precision.decimals or 0))
    leading = np.array([x if x != x else math.trunc(x / step) * step for x in exact], dtype=object)
    return leading, (exact - leading).astype(float)


def last_digits(evaluator: Evaluator, formula: Formula) -> tuple[Floats, Floats]:
    """The computed and the stored values, less any leading digits that a float has no room for."""
    leading, computed = _computed(evaluator, formula)
    if leading is None:
        return computed, evaluator.value(Ref(formula.column))
    return computed, (exactly(evaluator, Ref(formula.column)) - leading).astype(float)


def restore(
    evaluator: Evaluator,
    formula: Formula,
    rounding: Rounding,
    free: bool = False,
    modes: Sequence[str] | None = None,
) -> Restored:
    """`modes` are given for a rule's own column: the ways of rounding that its values show."""
    column = evaluator.frame.columns[formula.column]
    (leading, computed), doubt = (
        _computed(evaluator, formula),
        evaluator.error(formula.expr, rounding),
    )
    if column.kind is Kind.TEXT:
        return Restored(computed, np.zeros(len(computed)), np.isfinite(computed) & (doubt == 0))
    decimals = None if modes is None else rounded_decimals(column, rounding)
    values, error, sure = _on_the_grid(column, computed, doubt, rounding, free)
    if decimals is not None:
        # The inputs decide these cells, so nothing short of the last digit is exact.
        candidates = [round_as(computed, decimals, mode) for mode in modes or ()]
        undecided = is_tie(computed, decimals) | (rounding.units >= 1)
        if candidates:
            values, undecided = candidates[0], np.any(candidates != candidates[0], axis=0)
        unit, noisy = 10.0**-decimals, doubt > column.precision.exact_blur(computed)
        error = np.where(noisy, np.maximum(error, unit * undecided), unit * undecided)
        sure = ~undecided & np.where(noisy, sure, np.isfinite(values))
    if leading is None:
        return Restored(values, error, sure)
    exact = leading + fractions(values)
    return Restored(exact.astype(float), error, sure, exact)


def _on_the_grid(
    column: Column, computed: Floats, doubt: Floats, rounding: Rounding, free: bool
) -> tuple[Floats, Floats, Mask]:
    if column.name in rounding.columns:
        doubt = doubt + column.noise(computed, rounding.units)
    precision, blur = stored_precision(column, free), column.precision.exact_blur(computed)
    values, unit = precision.round(computed), precision.unit(computed)
    moved = np.abs(values - computed)
    # The true cell is on the column's grid too, so it is a whole number of units away.
    with np.errstate(all="ignore"):
        error = np.where(unit > blur, np.floor((doubt + moved + blur) / unit) * unit, doubt)
    on_grid = moved <= doubt + blur
    error = np.where(on_grid, error, moved + doubt)
    return values, error, on_grid & (error <= column.tolerance(values))
