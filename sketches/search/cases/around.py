"""Cases that start from a formula which holds on some of the rows."""

from collections.abc import Iterator, Sequence

from sketchfill.engine.caching import cached
from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.cases.categories import by_category, telling_categories
from sketchfill.sketches.search.cases.cover import constant_branches, cover, hit_matrix, is_constant
from sketchfill.sketches.search.cases.tree import decide
from sketchfill.sketches.search.limits import MAJORITY
from sketchfill.sketches.search.problem import SearchProblem


def cases_around(problem: SearchProblem, known: Expr) -> Iterator[Expr]:
    for category in telling_categories(problem, problem.hits(known)):
        yield from by_category(problem, category, known)
    yield from branched(problem, [known], thorough=problem.hits(known).mean() < MAJORITY)


def branched(problem: SearchProblem, known: Sequence[Expr], thorough: bool) -> Iterator[Expr]:
    """The rule with cases, if a few formulas cover nearly all of the rows."""
    branches = cover(problem, known, thorough)
    covered = hit_matrix(problem, branches).any(axis=0).mean()
    if not all(map(is_constant, branches)) and covered >= (MAJORITY + 1) / 2:
        yield branches[0] if len(branches) == 1 else decide(problem, branches)


@cached
def class_rule(problem: SearchProblem) -> Expr | None:
    """The tests that choose among the target's values, if it has only a few."""
    branches = constant_branches(problem)
    return decide(problem, branches) if len(branches) > 1 else None
