"""Points for each test that a row passes: `2 * (age > 50) + 3 * (income < 30000) + member`."""

from collections.abc import Iterator, Sequence

import numpy as np

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.formula.tree import Expr, calls
from sketchfill.sketches.search.cases.tests import opposite, threshold
from sketchfill.sketches.search.limits import (
    CLOSE,
    FLAG_VALUES,
    IMPROVEMENT,
    MANY_COLUMNS,
    MANY_TERMS,
    PERFECT,
    SHORT_TABLE,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import choose, expressions
from sketchfill.sketches.search.terms.columns import indicators, related

# A dozen tests with a few points each add up to no more totals than this.
MAX_TOTALS = 64
# It gives up unless the last so many tests improve the fit, as four of a dozen equal ones do.
TRIAL_STEPS = 4


def points(problem: SearchProblem) -> Iterator[Expr]:
    count = problem.distribution.count
    if not problem.is_amount or not FLAG_VALUES <= count <= MAX_TOTALS:
        return
    if len(problem.pool) < SHORT_TABLE or not problem.numbers:
        return
    tests = _Scorecard(problem).tests()
    fit = choose(problem, FeatureMatrix.of(problem.probe, tests), len(tests), preloaded=len(tests))
    if fit.residual < CLOSE and len(fit.terms) > 1:
        # Points are given for passing a test, and not taken off for failing it.
        earned = zip(fit.terms, fit.guess[1:], strict=True)
        tests = [x if weight > 0 or calls(x, "equal") else opposite(x) for x, weight in earned]
        matrix = FeatureMatrix.of(problem.probe, tests)
        yield from expressions(problem, choose(problem, matrix, len(tests), preloaded=len(tests)))


class _Scorecard:
    """Adds the test that explains most of what is left, then sets the earlier limits afresh."""

    def __init__(self, problem: SearchProblem) -> None:
        self.rows, self.y = problem.rows, problem.y
        self.labels = FeatureMatrix.of(self.rows, indicators(problem))
        measures = [x for x in related(problem, MANY_COLUMNS) if problem.table.count(x) > 2]
        self.measures = FeatureMatrix.of(self.rows, measures)
        self.order = np.argsort(self.measures.values, axis=1)
        self.ordered = np.take_along_axis(self.measures.values, self.order, axis=1)

    def tests(self) -> list[Expr]:
        tests, errors = list[Expr](), [self._error([])]
        while len(tests) < MANY_TERMS and errors[-1] > PERFECT * errors[0]:
            tests += self._next(tests)
            for old in tests[:-1]:
                others = [test for test in tests if test != old]
                tests = min(tests, others + self._next(others), key=self._error)
            errors.append(self._error(tests))
            if len(errors) > TRIAL_STEPS and errors[-1] > IMPROVEMENT * errors[-1 - TRIAL_STEPS]:
                break
        return list(dict.fromkeys(tests))

    def _residuals(self, tests: Sequence[Expr]) -> Floats:
        design = np.nan_to_num([np.ones(len(self.y)), *map(self.rows.value, tests)])
        return np.asarray(self.y - np.linalg.lstsq(design @ design.T, design @ self.y)[0] @ design)

    def _error(self, tests: Sequence[Expr]) -> float:
        return float(np.square(self._residuals(tests)).sum())

    def _next(self, tests: Sequence[Expr]) -> list[Expr]:
        """The test whose two sides differ most in what these leave, if there is any test."""
        left, size = self._residuals(tests), len(self.y)
        found = dict[Expr, float]()
        if len(self.labels):
            passing = self.labels.values == 1
            counts = passing.sum(axis=1)
            gains = (passing @ left) ** 2 / np.maximum(counts * (size - counts), 1)
            found[self.labels.term(int(gains.argmax()))] = gains.max()
        if len(self.measures):
            counts = np.arange(1, size)
            gains = np.cumsum(left[self.order], axis=1)[:, :-1] ** 2 / (counts * (size - counts))
            gains[~(np.diff(self.ordered, axis=1) > 0)] = -1
            which, cut = divmod(int(gains.argmax()), size - 1)
            if gains[which, cut] >= 0:
                limits = self.ordered[which, cut : cut + 2].tolist()
                found[threshold(self.measures.term(which), *limits)] = gains[which, cut]
        return sorted(found, key=found.__getitem__)[-1:]
