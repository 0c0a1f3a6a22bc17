"""Take off what is added to a price list times a quantity: a fee, or a surcharge for each shop."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.formula.tree import Expr, Number, names
from sketchfill.engine.rules.simplest import simple_near
from sketchfill.sketches.search.limits import (
    CLOSE,
    FEW_VALUES,
    GLANCE_ROWS,
    MIN_ROWS,
    NEARLY_ALL,
    SOME_COLUMNS,
    SOME_TERMS,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SOLUTION, SearchProblem
from sketchfill.sketches.search.regression.robust import LeastSquares, inliers, trimmed_fit
from sketchfill.sketches.search.regression.tidy import weighted_sum
from sketchfill.sketches.search.terms.columns import indicators, related
from sketchfill.sketches.search.transforms.lead import Lead

# Every rate is a constant of one fit, so a key may have only so many values.
MAX_RATES = 60
# Wrong cells are set aside so many times.
TRIMS = 3
# What is added is stated as simply as so many standard errors allow.
STANDARD_ERRORS = 4


def beside_rates(problem: SearchProblem) -> Iterator[Lead]:
    """A key with few values needs no such step, since a plain fit has a term for each."""
    table = problem.table
    if not problem.is_amount or not problem.distribution.varied or problem.terms:
        return
    keys = [x for x in problem.labels if FEW_VALUES < table.count(x) <= MAX_RATES]
    for key, quantity in itertools.product(keys[:2], related(problem, TOP_COLUMNS)):
        if (added := _added(problem, key, quantity)) and not isinstance(added, Number):
            yield Lead(
                problem.transformed(problem.target - added, SOLUTION + added), CLOSE, final=True
            )
            return


def _added(problem: SearchProblem, key: Expr, quantity: Expr) -> Expr | None:
    """The rest of a fit with a rate for each key, if that gives the target to its last digit."""
    rows = problem.whole.at(problem.index[:GLANCE_ROWS])
    tests = [test for test in indicators(problem) if names(test) != names(key)][:SOME_COLUMNS]
    terms = [*(x for x in related(problem, SOME_TERMS) if x != quantity), *tests]
    rates = pd.get_dummies(rows.value(key)).to_numpy().T * rows.value(quantity)
    design = np.vstack([np.ones(rows.size), FeatureMatrix.of(rows, terms).values, rates]).T
    known = np.isfinite(design).all(axis=1)
    if known.sum() < MIN_ROWS * design.shape[1]:
        return None
    design, y = design[known], rows.value(problem.target)[known]
    noise, every = problem.noise(problem.target, rows)[known], np.ones(len(y), dtype=bool)

    def near(fit: LeastSquares) -> Mask:
        return inliers(fit.errors, every, 0.5, noise)

    fit = trimmed_fit(design, y, np.ones(len(y)), every, near, TRIMS)
    if np.mean(np.abs(fit.errors) <= 2 * noise) < NEARLY_ALL:
        return None
    doubts = STANDARD_ERRORS * np.median(noise) * np.linalg.norm(fit.inverse, axis=1)
    constants = map(simple_near, fit.coefficients[: len(terms) + 1].tolist(), doubts.tolist())
    return weighted_sum(terms, constants)
