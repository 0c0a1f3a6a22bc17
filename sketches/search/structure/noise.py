"""Tell a target that a smooth fit merely fails to follow from one that is noisy.

If the inputs decide the target, rows with like inputs are missed alike. If they do not, each row's
error is its own, and the costly solvers and transforms have nothing to find.
"""

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.sketches.search.limits import (
    FEW_COLUMNS,
    MANY_COLUMNS,
    SHORT_TABLE,
    SOME_COLUMNS,
    TINY,
    TOP_COLUMNS,
    TREND,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.robust import least_squares
from sketchfill.sketches.search.regression.sparse import row_weights
from sketchfill.sketches.search.terms.algebra import closest_fit, mixed_fits
from sketchfill.sketches.search.terms.columns import inputs_of, related

# Errors are alike if their ranks correlate this much between neighbours along one input, or
# between the nearest rows by all of the fit's inputs. Measured data seldom reaches either.
ALIKE_ALONG_ONE, ALIKE_BY_ALL = 0.3, 0.5
# A fit with a smaller residual is closer than measured data comes.
TIGHT = 0.015
# So many rows are compared with their nearest, which measures a correlation to within 0.05.
COMPARED_ROWS = 400


@cached
def is_noisy(problem: SearchProblem) -> bool:
    if not problem.is_ordered:
        return False
    # Nothing is left to explain but rounding, or too few rows lie close together to tell.
    if (closest := closest_fit(problem)).residual < TIGHT or len(problem.pool) < SHORT_TABLE:
        return closest.residual > TREND
    rows, fit = problem.rows, min(mixed_fits(problem), key=lambda each: each.residual)
    design = np.vstack([np.ones(rows.size), FeatureMatrix.of(rows, fit.terms).values]).T
    if (known := np.isfinite(design).all(axis=1) & ~problem.at_bound(rows)).sum() < SHORT_TABLE:
        return False
    y = problem.y[known]
    errors = _ranks(
        least_squares(design[known], y, row_weights(y), np.ones(len(y), dtype=bool)).errors
    )
    inputs = [*related(problem, MANY_COLUMNS), *problem.labels[:SOME_COLUMNS], *problem.times]
    along = errors[
        np.argsort(FeatureMatrix.of(rows, inputs).values[:, known], axis=1, kind="stable")
    ]
    if (along[:, 1:] * along[:, :-1]).mean(axis=1).max(initial=0) > ALIKE_ALONG_ONE:
        return False
    columns = inputs_of(problem, [*closest.terms, *fit.terms])
    for count in {min(len(columns), most) for most in (2, TOP_COLUMNS, FEW_COLUMNS - 1)} - {0, 1}:
        points = np.column_stack([_ranks(rows.value(x)[known]) for x in columns[:count]])
        if np.mean(errors[:COMPARED_ROWS] * errors[_nearest(points)]) > ALIKE_BY_ALL:
            return False
    return True


def _nearest(points: Floats) -> Ints:
    """For each of the first points, the nearest other one."""
    points = points.astype(np.float32)
    distances = points[:COMPARED_ROWS] @ (-2 * points.T)
    distances += (points * points).sum(axis=1)
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances.argmin(axis=1))


def _ranks(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1."""
    ranks = np.searchsorted(np.sort(values), values)
    return np.asarray((ranks - ranks.mean()) / (ranks.std() + TINY))
