"""Set aside the rows that look wrong."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.formula.tree import call
from sketchfill.sketches.search.limits import (
    CLOSE,
    FEW_VALUES,
    MANY_COLUMNS,
    MIN_ROWS_TO_FIT,
    ROUGH,
)
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.robust import (
    LeastSquares,
    inliers,
    quantile,
    trimmed_fit,
)
from sketchfill.sketches.search.regression.stepwise import TYPICAL_SHARE
from sketchfill.sketches.search.structure.sequences import sequences
from sketchfill.sketches.search.terms.algebra import closest_fit
from sketchfill.sketches.search.terms.columns import related
from sketchfill.sketches.search.transforms.lead import Lead

# This share of the rows, those least like their neighbours in rank, are set aside as suspect.
SUSPECT_SHARE = 0.2
# That is worth doing if this share of the rows are far off.
MIN_STRAY_SHARE = 0.01
# Ranks run from -1 to 1. A typical error below this shows that something decides the rest.
MAX_RANK_ERROR = 0.02


def likely_rows(problem: SearchProblem) -> Iterator[Lead]:
    """Without the rows whose target is far from where the other columns put it.

    Ranks decide that, since a wrong cell beside a huge input can drag any fit of the values.
    """
    if not problem.is_amount or problem.is_transformed or problem.terms or problem.parent:
        return
    if problem.distribution.count <= FEW_VALUES:
        # The rows that a fit leaves far off would be the rarer classes.
        return
    rows, table = problem.rows, problem.table
    before = [call("lag", problem.target, over=over) for over in sequences(problem)[:2]]
    terms = [*related(problem, MANY_COLUMNS), *before]
    ranks = [np.nan_to_num(table.of(x).rank(rows.value(x))) for x in terms]
    design, y = np.column_stack([np.ones(rows.size), *ranks]), problem.distribution.rank(problem.y)
    if rows.size < 2 * design.shape[1] + MIN_ROWS_TO_FIT:
        return

    def likely(fit: LeastSquares) -> Mask:
        return np.abs(fit.errors) <= quantile(np.abs(fit.errors), 1 - SUSPECT_SHARE)

    fit = trimmed_fit(design, y, np.ones(rows.size), np.ones(rows.size, dtype=bool), likely, 2)
    if (~inliers(fit.errors, np.isfinite(y), TYPICAL_SHARE, 0 * y)).mean() <= MIN_STRAY_SHARE:
        return
    rest = problem.on(problem.index[fit.kept]).afresh()
    # Measured data has far-off rows too, but the others are then no closer to a formula.
    if quantile(np.abs(fit.errors), 0.5) < MAX_RANK_ERROR or closest_fit(rest).residual < CLOSE:
        yield Lead(rest, ROUGH, every_solver=True, final=True)
