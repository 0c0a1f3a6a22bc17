"""Undo a function around the whole formula."""

from collections.abc import Callable, Iterator

import numpy as np

from sketchfill.engine.formula.tree import EMPTY, Expr, call
from sketchfill.sketches.search.limits import (
    MANY_TERMS,
    MOST_TERMS,
    NEAR,
    NEARLY_ALL,
    PATIENCE,
    ROUGH,
    SOME_COLUMNS,
    SOME_TERMS,
    TINY,
)
from sketchfill.sketches.search.problem import SOLUTION, SearchProblem
from sketchfill.sketches.search.regression.sparse import choose
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.algebra import (
    closest_fit,
    factor_matrix,
    mixed_matrix,
    polynomial_fit,
)
from sketchfill.sketches.search.terms.columns import log_size, logarithms
from sketchfill.sketches.search.transforms.lead import UNTESTED, Lead

# Each function's inverse, and the function.
OUTER_FUNCTIONS: tuple[tuple[Callable[[Expr], Expr], Callable[[Expr], Expr]], ...] = (
    (lambda y: y**2, lambda x: call("sqrt", x)),
    (lambda y: 1 / y, lambda x: 1 / x),
    (lambda y: call("log", y), lambda x: call("exp", x)),
    (lambda y: call("exp", y), lambda x: call("log", x)),
    (
        lambda y: call("where", call("at_most", call("abs", y), np.pi / 2), call("sin", y), EMPTY),
        lambda x: call("asin", x),
    ),
    (
        lambda y: call("where", call("less", call("abs", y), np.pi / 2), call("tan", y), EMPTY),
        lambda x: call("atan", x),
    ),
    (lambda y: call("log", y / (1 - y)), lambda x: 1 / (1 + call("exp", -x))),
)


def outer_functions(problem: SearchProblem) -> Iterator[Lead]:
    """What is inside a root, a reciprocal, an exponential or a logarithm."""
    if not problem.is_amount or not problem.distribution.varied or is_noisy(problem):
        return
    for inverse, function in OUTER_FUNCTIONS:
        target = inverse(problem.target)
        if np.isfinite(problem.probe.value(target)).mean() >= NEARLY_ALL:
            mixed = choose(problem, mixed_matrix(problem), MANY_TERMS, target=target)
            logs = logarithms(factor_matrix(problem, SOME_COLUMNS))
            fit = min(
                mixed,
                choose(problem, logs, SOME_TERMS, PATIENCE, log_size(target)),
                polynomial_fit(problem, target),
                key=lambda f: (not f.rounded, len(f.terms) * f.rounded, f.excess),
            )
            closest = closest_fit(problem)
            shorter = fit.rounded and len(fit.terms) < len(closest.terms)
            if (doubt := fit.excess / (closest.excess + TINY)) < ROUGH or shorter:
                # A short fit to within rounding is as good as the answer.
                doubt = len(fit.terms) / MOST_TERMS if fit.rounded else doubt + NEAR
                yield Lead(problem.transformed(target, function(SOLUTION)), doubt)
            elif problem.is_unrounded and not problem.is_transformed:
                # An unrounded column was surely computed, if not in a way that a sum can follow.
                yield Lead(problem.transformed(target, function(SOLUTION)), UNTESTED, final=True)
