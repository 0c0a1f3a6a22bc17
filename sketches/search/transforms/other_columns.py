"""Turn the relation round."""

from collections.abc import Iterator

from sketchfill.engine.caching import cached
from sketchfill.engine.formula.tree import Expr, names
from sketchfill.sketches.search.limits import (
    CLOSE,
    FEW_COLUMNS,
    MANY_COLUMNS,
    NEAR,
    PERFECT,
    ROUGH,
    SOME_COLUMNS,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import choose, grown
from sketchfill.sketches.search.screening import screened
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.algebra import closest_fit, factor_matrix, pair_matrix
from sketchfill.sketches.search.terms.columns import inputs_of, related
from sketchfill.sketches.search.transforms.lead import Lead

# A fit that takes in the target has to leave less than this for another column to be its total.
MAX_TOTAL_RESIDUAL = 0.025


def other_columns(problem: SearchProblem) -> Iterator[Lead]:
    """A relation that is simple as a formula for another column, and can be solved for this one."""
    if not problem.is_amount or problem.is_transformed or problem.terms:
        return
    table, fit = problem.table, closest_fit(problem)
    near_enough = fit.residual <= (CLOSE if is_noisy(problem) else NEAR)
    # Any fit comes near a column that is mostly one value.
    varies = not problem.distribution.is_choice
    own = inputs_of(problem, fit.terms) if near_enough and varies else []
    subjects = dict.fromkeys(sorted(own, key=table.count, reverse=True), own)
    varied = [x for x in problem.usable(problem.numbers) if table.of(x).varied]
    # A small part of a large total resembles nothing, but the total's own fit takes it in.
    for total in problem.usable(
        sorted((x for x in table.numbers if table.of(x).varied), key=table.level)[-SOME_COLUMNS:]
    ):
        if problem.target in (parts := _parts_of(table, total.name)):
            subjects = {total: parts} | subjects
    near = [*related(problem, FEW_COLUMNS - 1), *problem.categories]
    for subject in problem.usable(x for x in subjects if x in varied)[:TOP_COLUMNS]:
        inputs = {problem.name}.union(*map(names, [*subjects[subject], *near]))
        yield Lead(
            problem.about(subject.name).within(inputs).afresh(),
            NEAR if fit.residual < CLOSE else ROUGH,
            only_smooth=True,
            final=True,
        )


@cached
def _parts_of(table: TableStatistics, name: str) -> list[Expr]:
    """The columns of a fit that comes very close to this one, if there is such a fit."""
    problem = screened(SearchProblem.of(table, name))
    fit = choose(problem, matrix := pair_matrix(problem, SOME_COLUMNS))
    if PERFECT < fit.residual < ROUGH:
        fit = choose(problem, grown(matrix, fit, factor_matrix(problem, MANY_COLUMNS)))
    return inputs_of(problem, fit.terms) if fit.residual < MAX_TOTAL_RESIDUAL else []
