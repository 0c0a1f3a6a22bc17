"""Set the row before beside the columns."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.arrays import commonest
from sketchfill.engine.formula.tree import Over, call
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    CLOSE,
    FEW_COLUMNS,
    FEW_VALUES,
    NEARLY_ALL,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.structure.sequences import sequences
from sketchfill.sketches.search.terms.columns import related
from sketchfill.sketches.search.transforms.lead import UNTESTED, Lead


def previous_rows(problem: SearchProblem) -> Iterator[Lead]:
    """The row before as further columns, for rules with cases: a streak, a balance carried on."""
    if problem.is_transformed or problem.terms:
        return
    few = problem.distribution.count <= FEW_VALUES
    overs = [over for over in sequences(problem) if not over.reverse][:2] or [Over()] * few
    sources = [problem.target, *related(problem, FEW_COLUMNS), *problem.labels[: TOP_COLUMNS * few]]
    terms = [call("lag", x, over=over) for over in overs for x in sources]
    rows = problem.rows
    copied = (FeatureMatrix.of(rows, terms).values == problem.y) & (
        problem.y != commonest(problem.y)[0]
    )
    copies = bool(terms) and copied.mean(axis=1).max() > 1 - NEARLY_ALL
    # In a column with few values, a row often equals an earlier one by chance.
    copies = copies and not problem.distribution.repeats
    if copies or (terms and (few or _counts_on(problem, overs))):
        yield Lead(problem.with_terms(terms), CLOSE if copies else UNTESTED, final=True)


def _counts_on(problem: SearchProblem, overs: list[Over]) -> bool:
    """Whether a whole number is no noise, or often takes the same step from the row before."""
    if not problem.distribution.whole:
        return False
    for over in overs:
        steps = problem.y - problem.rows.value(call("lag", problem.target, over=over))
        moves = steps[np.abs(steps) > 0]
        if commonest(moves)[1] > CASE_SHARE * len(moves):
            return True
    return not is_noisy(problem)
