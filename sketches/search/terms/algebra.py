"""Products, quotients and simple functions of the inputs, and the closest sum of these."""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import combinations, combinations_with_replacement

from sketchfill.engine.caching import cached
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Number, call, product
from sketchfill.sketches.search.limits import (
    FEW_COLUMNS,
    IMPROVEMENT,
    MANY_COLUMNS,
    MANY_TERMS,
    MOST_COLUMNS,
    SOME_COLUMNS,
    TOP_COLUMNS,
    TREND,
)
from sketchfill.sketches.search.matrix import (
    FeatureMatrix,
    crossed,
    defined,
    joined,
    mapped,
    paired,
)
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import choose, grown
from sketchfill.sketches.search.regression.stepwise import Fit
from sketchfill.sketches.search.terms.columns import (
    durations,
    factors,
    indicators,
    inputs_of,
    linear_fit,
    log_size,
    logarithms,
    plain_terms,
    power_fit,
    rate_factors,
    related,
)

# A fit's terms gain a further factor so many times, which reaches products of four columns.
GROWTH_STEPS = 2
# Five columns have 55 products of up to three, which the probe's rows can just fit all at once.
MAX_CUBED_COLUMNS = 5


def factor_matrix(problem: SearchProblem, most: int) -> FeatureMatrix:
    return FeatureMatrix.of(problem.probe, factors(problem, related(problem, most)))


def pair_matrix(problem: SearchProblem, most: int) -> FeatureMatrix:
    """Every number, and the products and quotients of the most related."""
    singles = FeatureMatrix.of(problem.probe, [*plain_terms(problem), *durations(problem)])
    parts = factor_matrix(problem, most)
    return joined(
        singles, paired("multiply", parts, same=True), paired("divide", parts, ordered=True)
    )


def function_matrix(problem: SearchProblem) -> FeatureMatrix:
    def matrix(terms: Iterable[Expr]) -> FeatureMatrix:
        return FeatureMatrix.of(problem.probe, list(terms))

    varied = [x for x in related(problem) if problem.table.of(x).varied]
    closest = varied[:SOME_COLUMNS]
    every, near = matrix(varied), matrix(closest)
    return joined(
        *(defined(mapped(name, every), every) for name in ("log", "log10", "sqrt", "abs")),
        defined(mapped("exp", near), near),
        defined(matrix(1 / x for x in closest), near),
        defined(matrix(call("log", 1 + x) for x in closest), near),
        matrix(call("max", x, 0) for x in closest),
        matrix(x * x**2 for x in closest[:TOP_COLUMNS]),
        paired("min", near),
        paired("max", near),
        mapped("abs", paired("subtract", near)),
        mapped("sqrt", paired("add", matrix(x**2 for x in closest[:FEW_COLUMNS]))),
    )


@cached
def _indicator_matrix(problem: SearchProblem) -> FeatureMatrix:
    return FeatureMatrix.of(problem.probe, indicators(problem))


@cached
def mixed_matrix(problem: SearchProblem) -> FeatureMatrix:
    near = FeatureMatrix.of(problem.probe, related(problem, FEW_COLUMNS))
    tests = _indicator_matrix(problem)
    pairs = pair_matrix(problem, MANY_COLUMNS)
    return joined(pairs, function_matrix(problem), tests, crossed("multiply", near, tests))


@cached
def _mixed_fit(problem: SearchProblem, preloaded: int) -> Fit:
    return choose(problem, mixed_matrix(problem), MANY_TERMS, preloaded=preloaded)


@cached
def _grown_fit(
    problem: SearchProblem, matrix: FeatureMatrix, fit: Fit
) -> tuple[FeatureMatrix, Fit]:
    growth = joined(factor_matrix(problem, MOST_COLUMNS), _indicator_matrix(problem))
    matrix = grown(matrix, fit, growth)
    return matrix, choose(problem, matrix, MANY_TERMS)


def mixed_fits(problem: SearchProblem) -> Iterator[Fit]:
    """Sums of products and functions, with ever longer products while these help."""
    yield (fit := _mixed_fit(problem, 0))
    yield (other := _mixed_fit(problem, len(plain_terms(problem)[:FEW_COLUMNS])))
    matrix, fit = mixed_matrix(problem), other if improves(other, fit) else fit
    for _ in range(GROWTH_STEPS if fit.residual <= TREND else 0):
        before, (matrix, fit) = fit, _grown_fit(problem, matrix, fit)
        yield fit
        if not improves(fit, before):
            return


def logged_factors(problem: SearchProblem, rows: Evaluator) -> FeatureMatrix:
    """The logarithms of columns, of their sums and gaps, and of rates."""
    near = FeatureMatrix.of(rows, related(problem, SOME_COLUMNS))
    rates = [f for x in related(problem, MANY_COLUMNS) for f in (1 + x, *rate_factors(problem, x))]
    triples = [a + b + c for a, b, c in combinations(related(problem, FEW_COLUMNS), TOP_COLUMNS)]
    matrix = FeatureMatrix.of(rows, [*factors(problem, related(problem)), *rates, *triples])
    return logarithms(joined(matrix, paired("add", near), paired("subtract", near)))


@cached
def factored_fit(problem: SearchProblem) -> Fit:
    """The target as a product of powers of those factors."""
    matrix = logged_factors(problem, problem.probe)
    return choose(problem, matrix, FEW_COLUMNS, target=log_size(problem.target))


def polynomial_fit(problem: SearchProblem, target: Expr) -> Fit:
    """All such terms at once, less the idle ones. Chosen one by one, look-alikes get in first."""
    used = [*inputs_of(problem, closest_fit(problem).terms), *related(problem)]
    columns = FeatureMatrix.of(problem.probe, list(dict.fromkeys(used))[:FEW_COLUMNS])
    one = FeatureMatrix.of(problem.probe, [Number(1.0)])
    matrix = joined(
        columns, paired("multiply", columns, same=True), crossed("divide", one, columns)
    )
    return choose(problem, matrix, len(matrix), target=target, preloaded=len(matrix))


def cubic_fit(problem: SearchProblem) -> Fit:
    """The same for all products of up to three of a few columns."""
    columns = related(problem, MAX_CUBED_COLUMNS)
    chosen = (each for n in (1, 2, 3) for each in combinations_with_replacement(columns, n))
    matrix = FeatureMatrix.of(problem.probe, [product([*each]) for each in chosen])
    return choose(problem, matrix, len(matrix), preloaded=len(matrix))


def improves(fit: Fit, other: Fit) -> bool:
    return fit.residual < IMPROVEMENT * other.residual


@cached
def closest_fit(problem: SearchProblem) -> Fit:
    """The closest smooth fit. More terms always come a little closer, which does not count."""
    if not problem.is_ordered:
        return Fit()
    fits = (linear_fit(problem), power_fit(problem), *mixed_fits(problem))
    return reduce(lambda best, fit: fit if improves(fit, best) else best, fits)
