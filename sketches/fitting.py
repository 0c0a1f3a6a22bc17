"""Fit the constants that a formula leaves open, each written `fit(guess)`."""

from collections.abc import Callable

import numpy as np
import scipy

from sketchfill.engine.data.arrays import Floats, thinned
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.solve import ROUNDERS
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Call, Expr, Formula, Number, Ref, calls, rewrite
from sketchfill.engine.rules.agreement import best_agreement
from sketchfill.engine.rules.lookups import fit_lookups
from sketchfill.engine.rules.sample import Sample
from sketchfill.sketches.search.regression.constants import refine
from sketchfill.sketches.search.regression.robust import quantile

# A few constants are pinned down by so many rows, and each step evaluates the formula on them.
MAX_ROWS = 400
# From a poor guess, the fit starts again so many times, from guesses scattered by this factor.
RESTARTS, SCATTER = 12, 4.5
# Each pass judges strays by the errors that the pass before has left, and takes so many steps.
PASSES, MAX_STEPS = 3, 25
# A row on which the formula has no value counts as this many typical errors off.
UNDEFINED_ERROR = 100
# The relative step by which a constant's slope is measured.
SLOPE_STEP = 1e-5
# A fit is judged on its best rows, since the others may be errors in the table.
TRUSTED_SHARE = 0.7
Model = Callable[[Floats], Floats]


@np.errstate(all="ignore")
def fit_constants(sample: Sample, formula: Formula, restarts: int = RESTARTS) -> Formula:
    """The formula with a simple number for each open constant, from the open rows alone.

    Calls of `fit` that are written alike are one constant, so give different ones different
    guesses. An empty lookup table is filled in too.
    """
    whole = sample.evaluator()
    index = sample.open[np.isfinite(sample.frame[formula.column][sample.open])]
    if any(lookup.args[0] == Table() for lookup in calls(formula.expr, "lookup")):
        return fit_lookups(whole.at(index), formula, Rounding(frozenset({formula.column})))
    if not (slots := calls(formula.expr, "fit")):
        return formula
    index = thinned(index, MAX_ROWS)

    def filled(expr: Expr, constants: Floats) -> Expr:
        numbers: dict[Expr, Expr] = dict(zip(slots, map(Number, constants.tolist()), strict=True))
        return rewrite(expr, numbers.get)

    def rows() -> Evaluator:
        return sample.evaluator().at(index)

    smooth, y = _without_steps(formula.expr), rows().value(Ref(formula.column))
    guess = np.array([np.nan_to_num(whole.at(index[:1]).value(s.args[0])).sum() for s in slots])
    tolerance = sample.frame.columns[formula.column].tolerance(y)
    ways = _solve(lambda c: rows().value(filled(smooth, c)), y, tolerance, guess, restarts)
    formulas = [Formula(formula.column, filled(formula.expr, constants)) for constants in ways]
    return max(formulas, key=lambda way: best_agreement(rows(), way, trim=False).hit.sum())


def _without_steps(expr: Expr) -> Expr:
    """Rounding has no slope to follow."""

    def smoothed(node: Expr) -> Expr | None:
        if isinstance(node, Call) and node.function in ROUNDERS and calls(node, "fit"):
            return _without_steps(node.args[0])
        return None

    return rewrite(expr, smoothed)


def _solve(
    model: Model, y: Floats, tolerance: Floats, guess: Floats, restarts: int
) -> list[Floats]:
    """Constants that fit, simplest first, from the guess or else from starts scattered round it."""
    rng, best, least = np.random.default_rng(0), guess, np.inf
    for start in range(restarts + 1):
        scatter = SCATTER ** rng.normal(size=len(guess)) * rng.choice([1, 1, -1], len(guess))
        constants = _descend(model, y, np.where(guess, guess, 1) * scatter if start else guess)
        if (error := _typical_error(model, y, constants)) < least:
            best, least = constants, error
        if (np.abs(model(constants) - y) <= tolerance).sum() >= TRUSTED_SHARE * len(y):
            break
    steps = SLOPE_STEP * np.where(best, np.abs(best), SLOPE_STEP)
    slopes = scipy.optimize.approx_fprime(best, model, steps).reshape(len(y), len(best))
    errors = y - model(best)
    if (known := np.isfinite(errors + slopes.sum(axis=1))).sum() <= len(best):
        return [best]
    # Near the answer the model is linear in its constants, so they snap as a sum's do.
    design = np.column_stack([np.zeros(len(y)), slopes])[known]
    linear = errors[known] + slopes[known] @ best
    fit = refine(design, linear, np.ones(len(design)), np.r_[0, best], tolerance[known])
    return [*(snapped[1:] for snapped in (fit.simplifications() if fit else ())), best]


def _typical_error(model: Model, y: Floats, constants: Floats) -> float:
    errors = np.abs(model(constants) - y)
    return (
        quantile(errors[np.isfinite(errors)], TRUSTED_SHARE)
        if np.isfinite(errors).any()
        else np.inf
    )


def _descend(model: Model, y: Floats, constants: Floats) -> Floats:
    """The nearest constants that fit, with little weight on the rows that are far off."""
    known = np.isfinite(model(constants) - y)

    def errors(tried: Floats, scale: float) -> Floats:
        scaled = (model(tried) - y)[known] / scale
        return np.where(np.isfinite(scaled), scaled, UNDEFINED_ERROR)

    for _ in range(PASSES if known.sum() >= len(constants) else 0):
        if not 0 < (scale := _typical_error(model, y, constants)) < np.inf:
            break
        found = scipy.optimize.least_squares(
            errors, constants, loss="cauchy", x_scale="jac", max_nfev=MAX_STEPS, args=(2 * scale,)
        )
        constants = found.x
    return constants
