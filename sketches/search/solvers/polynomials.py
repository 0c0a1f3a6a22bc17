"""Sums of a few columns' squares, products and reciprocals, which resemble each other closely."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import expressions
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.algebra import cubic_fit, polynomial_fit


def polynomials(problem: SearchProblem) -> Iterator[Expr]:
    if problem.is_amount and not is_noisy(problem):
        yield from expressions(problem, polynomial_fit(problem, problem.target))
    # So many terms would imitate any smooth column to a few digits, though not to all of them.
    if problem.is_amount and problem.is_unrounded and (fit := cubic_fit(problem)).rounded:
        yield from expressions(problem, fit)
