"""Products and sums with functions of other products inside: `m / sqrt(1 - v**2 / c**2)`.

Every small product of the columns is tried inside each of a few forms. In logarithms, whatever
product stands in front is fitted at the same time, and so need not be listed.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, call
from sketchfill.sketches.search.limits import (
    FEW_COLUMNS,
    FEW_TERMS,
    FLAG_VALUES,
    MANY_TERMS,
    PATIENCE,
    SOME_TERMS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, crossed, joined, mapped, paired
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import NEAR_PERFECT, choose, expressions
from sketchfill.sketches.search.regression.tidy import monomial, weighted_sum
from sketchfill.sketches.search.solvers.products import as_product
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.algebra import closest_fit
from sketchfill.sketches.search.terms.columns import (
    inputs_of,
    log_size,
    logarithms,
    power_fit,
    related,
)

# Tens of thousands of terms are tried, so on fewer rows than other terms are.
NESTED_PROBE_ROWS = 64
# In a table with no more numbers than this, the forms are not kept to those that a smooth fit uses.
NARROW_TABLE = 9
# A sum for an unrounded column may hold so many terms on its way to the true few.
MAX_TRIED_TERMS = 24
# The typical size of a product inside a form is below this, and above one over its square.
MAX_INNER_SIZE = 40
# A wave inside a form has a product of up to three columns in front, and a halved or doubled angle
# is one of up to two. Each column costs two, less one.
MAX_AMPLITUDE_COST, MAX_ANGLE_COST = 5, 3
# The powers that each column may have, in a product of one, two, ... columns.
POWERS = ((1, -1, 2, -2, 3, -3),) * 2 + ((1, -1, 2, -2), (1, -1), (1, -1))
# What a column is multiplied by to give an angle.
FREQUENCIES = (
    *range(2, 7),
    *(1 / n for n in (*range(2, 13), 15, 20, 24, 25, 30, 50, 60, 100)),
    0.3,
    1.5,
)
# The lengths of the usual cycles: a turn, a half turn, a week, a year in months, and so on.
PERIODS, FULL_TURN = (1, 2, 7, 12, 24, 52, 365), 360

Form = tuple[Callable[[Floats], Floats], Callable[[Expr], Expr]]
"""A function on values and on expressions."""
WAVES: tuple[Form, ...] = (
    (np.sin, lambda u: call("sin", u)),
    (np.cos, lambda u: call("cos", u)),
)
EXPONENTIAL: Form = (np.exp, lambda u: call("exp", u))
SQUARE: Form = (np.square, lambda u: u**2)
SHIFTS: tuple[Form, ...] = ((lambda u: 1 + u, lambda u: 1 + u), (lambda u: 1 - u, lambda u: 1 - u))
SCALINGS: tuple[Form, ...] = (
    (lambda u: u / 2, lambda u: u / 2),
    (lambda u: 2 * u, lambda u: 2 * u),
)
FORMS: tuple[Form, ...] = (
    *SHIFTS,
    EXPONENTIAL,
    (np.expm1, lambda u: call("exp", u) - 1),
    (lambda u: 1 + np.exp(u), lambda u: 1 + call("exp", u)),
    (lambda u: np.exp(u) + np.exp(-u), lambda u: call("exp", u) + call("exp", -u)),
    (np.tanh, lambda u: 1 - 2 / (call("exp", 2 * u) + 1)),
    (np.log, lambda u: call("log", u)),
    *WAVES,
)


def nested_forms(problem: SearchProblem) -> Iterator[Expr]:
    narrow = len(problem.numbers) <= NARROW_TABLE
    if not problem.is_amount or not problem.distribution.varied:
        return
    # Few rows lie close together in many columns, but an unrounded column was surely computed.
    unrounded = narrow and problem.is_unrounded
    if is_noisy(problem) and not unrounded:
        return
    fitted = inputs_of(problem, [*power_fit(problem).terms, *closest_fit(problem).terms])
    likely = [
        x
        for x in dict.fromkeys([*fitted, *related(problem)])
        if problem.table.count(x) > FLAG_VALUES
    ]
    if not (
        columns := likely[
            : FEW_COLUMNS + 1 if narrow else max(FEW_TERMS, min(len(fitted), FEW_COLUMNS))
        ]
    ):
        return
    rows = problem.whole.at(problem.probe.places[:NESTED_PROBE_ROWS])
    plain, monomials = FeatureMatrix.of(rows, columns), _monomials(rows, columns)
    gaps = paired("subtract", plain)
    angles = FeatureMatrix.of(rows, [angle for x in columns for angle in _angles(x)])
    waves, plain_waves = _waves(joined(plain, gaps, angles)), _waves(joined(plain, gaps))

    scaled = joined(gaps, crossed("multiply", gaps, plain), crossed("divide", gaps, plain))
    inner = _moderate(joined(monomials, scaled, _applied(SQUARE, scaled)))
    swings = _moderate(crossed("multiply", _smallest(monomials, MAX_AMPLITUDE_COST), _waves(plain)))
    bases = [plain, gaps, waves, _applied(EXPONENTIAL, plain)]
    bases += [_applied(form, inner) for form in FORMS]
    bases += [_applied(form, swings) for form in SHIFTS]
    bases += [_waves(_applied(form, _smallest(inner, MAX_ANGLE_COST))) for form in SCALINGS]
    target, matrix = log_size(problem.target), logarithms(joined(*bases))
    fit = choose(problem, matrix, FEW_TERMS, 1, target, rows, preloaded=len(plain))
    if fit.rounded or fit.residual < NEAR_PERFECT:
        yield from as_product(problem, fit)

    products = joined(plain, paired("multiply", plain), mapped("sqrt", paired("multiply", plain)))
    terms = [
        plain,
        monomials,
        waves,
        crossed("multiply", plain, waves),
        crossed("multiply", products, plain_waves),
    ]
    # Look-alikes get in first, and drop out again only once all the true terms are there.
    matrix, most = joined(*terms), MAX_TRIED_TERMS if unrounded else SOME_TERMS
    fit = choose(
        problem, matrix, most, most if unrounded else PATIENCE, None, rows, len(plain) * unrounded
    )
    if unrounded and not fit.rounded:
        # A wave may have a longer product in front, or a product inside.
        pairs = _waves(joined(paired("multiply", plain), paired("divide", plain, ordered=True)))
        every = joined(plain_waves, pairs, _applied(SQUARE, joined(_waves(plain), pairs)))
        longer = [
            crossed("multiply", _smallest(monomials, MAX_ANGLE_COST), every),
            crossed("multiply", _all_to_the_first(monomials, len(columns)), _waves(plain)),
        ]
        fit = choose(problem, joined(monomials, *longer), MANY_TERMS, PATIENCE, rows=rows)
    if fit.rounded and len(fit.terms) <= SOME_TERMS:
        yield from expressions(problem, fit)


def _all_to_the_first(monomials: FeatureMatrix, columns: int) -> FeatureMatrix:
    """The products in which no column is squared or cubed."""
    return monomials.take(np.flatnonzero(np.abs(_powers(columns)).max(axis=1) == 1))


def _waves(angles: FeatureMatrix) -> FeatureMatrix:
    return joined(*(_applied(wave, angles) for wave in WAVES))


def _smallest(matrix: FeatureMatrix, cost: float) -> FeatureMatrix:
    return matrix.take(np.flatnonzero(matrix.cost <= cost))


def _moderate(matrix: FeatureMatrix) -> FeatureMatrix:
    """Without the terms that are huge or tiny, which inside a form only imitate a plainer term."""
    typical = np.sort(np.abs(matrix.values), axis=1)[:, matrix.values.shape[1] // 2]
    return matrix.take(
        np.flatnonzero((typical < MAX_INNER_SIZE) & (typical * MAX_INNER_SIZE**2 > 1))
    )


def _monomials(rows: Evaluator, columns: Sequence[Expr]) -> FeatureMatrix:
    powers = _powers(len(columns))
    values = np.ones((len(powers), rows.size))
    highest = int(np.abs(powers).max())
    for x, power in zip(columns, powers.T, strict=True):
        values *= (rows.value(x) ** np.arange(-highest, highest + 1.0)[:, None])[power + highest]

    def term(place: int) -> Expr:
        return monomial(
            1.0, {x: p for x, p in zip(columns, powers[place].tolist(), strict=True) if p}
        )

    return FeatureMatrix(values, np.abs(powers).sum(axis=1) + (powers != 0).sum(axis=1) - 1.0, term)


@cache
def _powers(columns: int) -> Ints:
    """For each product that is tried, the power of each column."""
    found = []
    for count, allowed in enumerate(POWERS, 1):
        for places in combinations(range(columns), count):
            for powers in itertools.product(allowed, repeat=count):
                chosen = dict(zip(places, powers, strict=True))
                found.append([chosen.get(place, 0) for place in range(columns)])
    return np.array(found)


def _angles(x: Expr) -> Iterator[Expr]:
    yield from (weighted_sum([x], [0, frequency]) for frequency in FREQUENCIES)
    yield call("radians", x)
    yield from (call("radians", FULL_TURN * x / period) for period in PERIODS)


def _applied(form: Form, matrix: FeatureMatrix) -> FeatureMatrix:
    on_values, on_terms = form
    values = on_values(matrix.values)
    # A form that is undefined somewhere, or overflows, is not the true one.
    kept = np.flatnonzero((np.isfinite(values) == np.isfinite(matrix.values)).all(axis=1))
    applied = FeatureMatrix(values, matrix.cost + 2, lambda place: on_terms(matrix.term(place)))
    return applied.take(kept)
