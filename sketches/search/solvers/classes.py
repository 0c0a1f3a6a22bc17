"""A few values, chosen by tests: grades, classes, flags and flat fees."""

from collections.abc import Iterator

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import commonest
from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.cases.around import class_rule
from sketchfill.sketches.search.limits import NEARLY_ALL, SHORT_TABLE
from sketchfill.sketches.search.problem import SearchProblem


def classes(problem: SearchProblem) -> Iterator[Expr]:
    if rule := class_rule(problem):
        yield rule


@cached
def is_nearly_decided(problem: SearchProblem) -> bool:
    """Whether tests give nearly all of a choice's rarer values, on too many rows to be chance.

    The column is then a class, or a code that goes with another, and arithmetic will not do better.
    """
    uncommon = problem.y != commonest(problem.y)[0]
    if not problem.distribution.is_choice or uncommon.sum() < SHORT_TABLE:
        return False
    rule = class_rule(problem)
    return rule is not None and bool(problem.hits(rule)[uncommon].mean() >= NEARLY_ALL)
