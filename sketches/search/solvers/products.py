"""Products, quotients and power laws, which are sums of logarithms."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.tree import Call, Expr, Number, call, children
from sketchfill.sketches.search.limits import (
    ROUGH,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.constants import CONFIDENT, regress
from sketchfill.sketches.search.regression.robust import quantile
from sketchfill.sketches.search.regression.sparse import expressions
from sketchfill.sketches.search.regression.stepwise import Fit
from sketchfill.sketches.search.regression.tidy import Powers, monomial, weighted_sum
from sketchfill.sketches.search.terms.algebra import factored_fit
from sketchfill.sketches.search.terms.columns import (
    inputs_of,
    log_size,
    power_fit,
)

# A power this close to a whole or a half one is taken for it.
POWER_MARGIN = 0.12


def products(problem: SearchProblem) -> Iterator[Expr]:
    if not problem.is_amount:
        return
    yield from as_product(problem, power_fit(problem))
    yield from as_product(problem, factored_fit(problem))


def as_product(problem: SearchProblem, fit: Fit) -> Iterator[Expr]:
    """A fit of the target's logarithm, from terms that are logarithms, as a product of powers."""
    if not fit.terms or fit.residual > ROUGH:
        return
    weights = dict(zip(fit.terms, fit.guess[1:].tolist(), strict=True))
    yield from _scaled(problem, simple_powers(problem, weights))
    curved = all(problem.table.of(x).varied for x in inputs_of(problem, fit.terms))
    if (
        (len(fit.terms) <= TOP_COLUMNS or fit.rounded)
        and curved
        and (law := regress(problem, fit, log_size(problem.target)))
    ):
        powers = law.snapped(CONFIDENT, free_intercept=True)[1:].tolist()
        yield from _scaled(problem, _bases(problem, dict(zip(fit.terms, powers, strict=True))))


def simple_powers(problem: SearchProblem, logs: Powers) -> Powers:
    """What these weighted logarithms are of, each with its whole or half power, if all have one."""
    simple = {term: round(2 * weight) / 2 for term, weight in logs.items()}
    near = all(abs(simple[term] - logs[term]) < POWER_MARGIN for term in logs)
    return _bases(problem, simple) if near else {}


def _bases(problem: SearchProblem, logs: Powers) -> Powers:
    bases = (_positive(problem, children(children(term)[0])[0]) for term in logs)
    return dict(_raised(base, p) for base, p in zip(bases, logs.values(), strict=True) if p)


def _scaled(problem: SearchProblem, powers: Powers) -> Iterator[Expr]:
    term = monomial(1.0, powers)
    ratios = problem.probe.value(problem.target / term)
    if not isinstance(term, Number) and len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
        yield from expressions(problem, Fit.of_term(term, quantile(ratios, 0.5)))


def _raised(base: Expr, power: float) -> tuple[Expr, float]:
    """A power of an exponential belongs in its exponent."""
    if isinstance(base, Call) and base.function == "exp":
        return call("exp", weighted_sum(base.args, [0, power])), 1.0
    return base, power


def _positive(problem: SearchProblem, base: Expr) -> Expr:
    """A difference the way round in which it is mostly positive."""
    match base:
        case Call("subtract", (a, b)) if np.nansum(np.sign(problem.probe.value(base))) < 0:
            return b - a
    return base
