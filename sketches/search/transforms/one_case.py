"""Keep to the rows of one case."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.arrays import commonest
from sketchfill.engine.formula.tree import calls
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    FEW_TERMS,
    FEW_VALUES,
    NEAR,
    ROUGH,
    SHORT_TABLE,
    TINY,
    TREND,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.stepwise import Fit
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.algebra import closest_fit
from sketchfill.sketches.search.terms.columns import inputs_of
from sketchfill.sketches.search.transforms.lead import Lead

# A category makes a case if its term in a fit has this share of the target's deviation.
MIN_CASE_PART = 0.02


def one_case(problem: SearchProblem) -> Iterator[Lead]:
    """The rows of one category, or on one side of a jump, where a plainer rule may hold."""
    if not problem.is_ordered or len(problem.pool) < 2 * SHORT_TABLE:
        return
    if problem.distribution.count <= FEW_VALUES:
        # The tests that choose among a few values include those that would set a case apart.
        return
    fit = Fit() if is_noisy(problem) else closest_fit(problem)
    # A fit that only follows a curve takes in categories too, but with slight weights.
    parts = np.abs(fit.guess[1:]) * np.nan_to_num(
        FeatureMatrix.of(problem.probe, fit.terms).values
    ).std(axis=1)
    weighty = (
        term
        for term, part in zip(fit.terms, parts, strict=True)
        if part > MIN_CASE_PART * problem.y.std()
    )
    tests = [node for term in weighty for node in calls(term, "equal")]
    for category in list(dict.fromkeys(test.args[0] for test in tests))[:2]:
        values = problem.whole.at(problem.pool).value(category)
        part = problem.on(problem.pool[values == commonest(values[np.isfinite(values)])[0]])
        yield Lead(part.without(category), ROUGH, part_of=problem, every_solver=problem.is_time)
    for x in inputs_of(problem, fit.terms)[:FEW_TERMS] if not fit.rounded else ():
        order = problem.index[np.argsort(problem.rows.value(x), kind="stable")]
        count = int(CASE_SHARE * len(order))
        for end in (order[:count], order[-count:]):
            # At one end of the column that makes the jump, that column has no further part.
            part = problem.on(problem.index[np.isin(problem.index, end)]).without(x)
            if (doubt := closest_fit(part).excess / (fit.excess + TINY)) < TREND:
                yield Lead(part, doubt + NEAR, part_of=problem)
