"""A rate for each key, times a product: a price list with a quantity, a discount and a bulk rate.

Between two rows of one key the rate cancels, so the rest can be fitted without knowing it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Expr, Number, call, calls, product
from sketchfill.engine.rules.simplest import simple_near
from sketchfill.sketches.search.cases.tests import opposite, threshold
from sketchfill.sketches.search.limits import (
    CLOSE,
    FEW_COLUMNS,
    GLANCE_ROWS,
    IMPROVEMENT,
    MIN_ROWS,
    SHORT_TABLE,
    SOME_TERMS,
    TREND,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, joined
from sketchfill.sketches.search.problem import SOLUTION, SearchProblem
from sketchfill.sketches.search.regression.robust import quantile
from sketchfill.sketches.search.regression.stepwise import Fit, Stepwise
from sketchfill.sketches.search.regression.tidy import monomial
from sketchfill.sketches.search.solvers.lookups import lookup_tables
from sketchfill.sketches.search.solvers.products import simple_powers
from sketchfill.sketches.search.structure.groups import GroupConstant, pairs_within
from sketchfill.sketches.search.terms.algebra import factored_fit, logged_factors
from sketchfill.sketches.search.terms.columns import indicators, log_size, related

# A factor that a test switches on is known to this share of itself, and stated as simply as that.
FACTOR_DOUBT = 0.002
# A few factors are told from the many that are tried by so many pairs of rows.
MIN_PAIRS = 30
# A limit on a column costs as much among the terms as a function of the column does.
LIMIT_COST = 3.0


def keyed_products(problem: SearchProblem) -> Iterator[Expr]:
    table = problem.table
    if not problem.is_amount or not problem.distribution.varied or len(problem.pool) < SHORT_TABLE:
        return
    keys = [x for x in problem.keys if table.is_discrete(x) and not table.is_time(x)]
    keys = [x for x in keys if MIN_ROWS * table.count(x) <= len(problem.index)]
    for key in keys[:FEW_COLUMNS]:
        first, second, _ = pairs_within(pd.factorize(problem.rows.value(key))[0], GLANCE_ROWS)
        if len(first) < MIN_PAIRS or not _are_missed_alike(problem, first, second):
            continue
        rows = problem.whole.at(problem.index[np.concatenate([first, second])])
        tests = [test for test in indicators(problem) if key not in calls(test)[0].args]
        matrix = joined(logged_factors(problem, rows), FeatureMatrix.of(rows, tests))
        fit = _fit_of_pairs(problem, rows, matrix)
        if not fit.rounded and fit.residual < TREND:
            fit = _fit_of_pairs(problem, rows, joined(matrix, _limits(problem, rows)))
        if fit.residual < CLOSE and (term := _product(problem, fit)):
            for expr in lookup_tables(problem, [GroupConstant((key,), term * SOLUTION, term)]):
                # With one rate for all, this is not the key.
                yield from [expr] * (tables_in(expr)[0].series.nunique() > 1)


def _are_missed_alike(problem: SearchProblem, first: Ints, second: Ints) -> bool:
    """Whether a product without the key errs more alike in these pairs of rows than in any."""
    fit, rows = factored_fit(problem), problem.rows
    fitted = fit.guess[1:] @ FeatureMatrix.of(rows, fit.terms).values
    errors = rows.value(log_size(problem.target)) - fitted
    within, anyhow = (
        quantile(np.abs(x), 0.5) for x in (errors[first] - errors[second], np.diff(errors))
    )
    return within < IMPROVEMENT * anyhow


def _fit_of_pairs(problem: SearchProblem, rows: Evaluator, matrix: FeatureMatrix) -> Fit:
    """The target's logarithm in the first half of the rows, less that in the second."""
    target, half = log_size(problem.target), rows.size // 2
    y = np.where(problem.at_bound(rows), np.nan, rows.value(target))
    if np.isfinite(gaps := y[:half] - y[half:]).sum() < MIN_PAIRS:
        return Fit()
    noise = np.nan_to_num(problem.noise(target, rows)).reshape(2, half).sum(axis=0)
    values = matrix.values[:, :half] - matrix.values[:, half:]
    weight = np.isfinite(gaps) * np.median(noise) / (noise + np.median(noise))
    differences = FeatureMatrix(values, matrix.cost, matrix.term)
    return Stepwise(differences, gaps, np.nan_to_num(weight), noise).choose(SOME_TERMS, 1)


def _limits(problem: SearchProblem, rows: Evaluator) -> FeatureMatrix:
    """A test of each related column at each of the values that it has in these rows."""
    matrices = []
    for x in related(problem, SOME_TERMS):
        values = rows.value(x)
        limits = np.unique(values[np.isfinite(values)])

        def test(place: int, x: Expr = x, limits: Floats = limits) -> Expr:
            return opposite(threshold(x, *limits[place : place + 2].tolist()))

        above = (values > limits[:-1, None]) + 0 * values
        matrices.append(FeatureMatrix(above, np.full(len(above), LIMIT_COST), test))
    return joined(*matrices)


def _product(problem: SearchProblem, fit: Fit) -> Expr | None:
    weights = dict(zip(fit.terms, fit.guess[1:].tolist(), strict=True))
    logs = {term: weight for term, weight in weights.items() if calls(term)[0].function == "log"}
    if not (powers := simple_powers(problem, logs)):
        return None
    rates = {test: float(np.exp(weight)) for test, weight in weights.items() if test not in logs}
    rates = {test: simple_near(rate, FACTOR_DOUBT * rate) for test, rate in rates.items()}
    switched = [call("where", test, rate, Number(1.0)) for test, rate in rates.items() if rate != 1]
    return product([monomial(1.0, powers), *switched])
