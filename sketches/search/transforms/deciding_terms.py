"""Set beside the columns the quantities that a class may be a band of."""

from collections.abc import Callable, Iterator

import numpy as np

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, call, negated, substitute
from sketchfill.engine.rules.thresholds import thresholds
from sketchfill.sketches.search.cases.around import class_rule
from sketchfill.sketches.search.cases.tests import MIN_GAIN, Tests, cut_gains
from sketchfill.sketches.search.limits import (
    FEW_TERMS,
    FEW_VALUES,
    FLAG_VALUES,
    MANY_COLUMNS,
    MIN_ROWS_TO_FIT,
    NEARLY_ALL,
    PROBE_ROWS,
    ROUGH,
    SOME_COLUMNS,
    SOME_TERMS,
    TOP_COLUMNS,
    TREND,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, crossed, joined, paired
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.tidy import weighted_sum
from sketchfill.sketches.search.solvers.classes import is_nearly_decided
from sketchfill.sketches.search.terms.across_rows import window_matrices
from sketchfill.sketches.search.terms.algebra import closest_fit, function_matrix
from sketchfill.sketches.search.terms.columns import rate_factors, related
from sketchfill.sketches.search.transforms.lead import Lead

# The weights that one column may have beside another in a sum that is tested.
WEIGHTS = [
    sign * w for sign in (1, -1) for w in (*np.arange(1, 21) / 20, 1.2, 1.25, 1.5, *range(2, 13))
]
# The parts of `a + b`, and of `a + w * b`.
PLAIN_COST, WEIGHTED_COST = 3.0, 5.0
# Other ways in which two columns make one quantity.
PAIR_FORMS: tuple[Callable[[Expr, Expr], Expr], ...] = (
    lambda a, b: a * b / (a + b),
    lambda a, b: a / b**2,
    lambda a, b: call("sqrt", a**2 + b**2),
    lambda a, b: (a - b) / a,
)


def deciding_terms(problem: SearchProblem) -> Iterator[Lead]:
    """For a flag or a class, the compound terms on which a threshold says most about it."""
    if not 1 < problem.distribution.count <= FEW_VALUES or problem.terms or not problem.numbers:
        return
    # A quantity can only set the classes if a smooth fit of their ranks comes near them.
    if (
        problem.is_amount
        and problem.distribution.count > FLAG_VALUES
        and closest_fit(problem).residual > TREND
    ):
        return
    # Where tests within the row give nearly every value, the rows around have little to add.
    across_rows = not is_nearly_decided(problem)
    terms = [term for part in (problem, *_parts(problem)) for term in _deciding(part, across_rows)]
    if terms:
        yield Lead(problem.with_terms(terms), ROUGH, final=True)


def _parts(problem: SearchProblem) -> Iterator[SearchProblem]:
    """Beside other tests, a term shows its worth best in the rows that those leave open."""
    rows, rule = problem.rows, class_rule(problem)
    if (
        rule
        and (tests := thresholds(problem.formula(rule)))
        and problem.hits(rule).mean() >= NEARLY_ALL
    ):
        for test in tests[:TOP_COLUMNS]:
            decided = rows.value(substitute(rule, test, negated(test))) != rows.value(rule)
            yield from [problem.on(problem.index[decided])] * (not decided.all())
    classes = np.unique(problem.y, return_inverse=True)[1]
    passes = rows.value(Tests(problem, ()).best(np.arange(len(classes)), classes).test)
    yield from (problem.on(problem.index[passes == side]) for side in (0, 1))


def _deciding(problem: SearchProblem, across_rows: bool) -> list[Expr]:
    if len(problem.pool) < MIN_ROWS_TO_FIT or np.ptp(problem.y) == 0:
        return []
    columns = related(problem, SOME_TERMS)
    plain = _gains(problem, problem.rows, FeatureMatrix.of(problem.rows, columns))
    # A compound term cuts better than the best column only where that column shows something.
    if plain.max() < MIN_GAIN * max(1, len(problem.y) / PROBE_ROWS):
        return []
    columns = [columns[place] for place in np.argsort(-plain, kind="stable")]
    contested = _boundary_first(problem, columns[0])
    matrix = _compounds(contested, columns, across_rows)
    worth = _gains(problem, contested.probe, matrix) - matrix.cost / 2
    finalists = [*map(matrix.term, np.argsort(-worth, kind="stable")[:MANY_COLUMNS].tolist())]
    matrix = FeatureMatrix.of(problem.rows, finalists)
    worth = _gains(problem, problem.rows, matrix) - matrix.cost / 2
    best = np.argsort(-worth, kind="stable")[:SOME_COLUMNS]
    return [finalists[place] for place in best[worth[best] > plain.max() + MIN_GAIN / 2]]


def _gains(problem: SearchProblem, rows: Evaluator, matrix: FeatureMatrix) -> Floats:
    """The bits that the best limit on each term saves."""
    classes = np.unique(rows.value(problem.target), return_inverse=True)[1]
    marks = np.eye(classes.max() + 1, dtype=np.int64)[classes]
    return np.asarray(cut_gains(matrix.values, marks)[0].max(axis=1))


def _boundary_first(problem: SearchProblem, column: Expr) -> SearchProblem:
    """With half of its probe where the class changes along the column: those rows tell the most."""
    order = np.argsort(problem.rows.value(column), kind="stable")
    changes = np.diff(problem.y[order]) != 0
    edge = np.zeros(len(order), dtype=bool)
    edge[order[1:][changes]] = edge[order[:-1][changes]] = True
    edge &= np.cumsum(edge) <= PROBE_ROWS // 2
    return problem.on(problem.index[np.argsort(~edge, kind="stable")])


def _compounds(problem: SearchProblem, columns: list[Expr], across_rows: bool) -> FeatureMatrix:
    """Quantities of two or three columns, which are given with the most telling first."""
    rows = problem.probe
    closest = FeatureMatrix.of(rows, columns[:FEW_TERMS])
    # Beside a column that nearly decides, the other may show nothing by itself.
    pairs = [(a, b) for a in columns[:2] for b in columns if a != b]
    values = [rows.value(a) + np.multiply.outer(WEIGHTS, rows.value(b)) for a, b in pairs]
    weighted = FeatureMatrix(
        np.reshape(values, (-1, rows.size)),
        np.tile([PLAIN_COST if abs(w) == 1 else WEIGHTED_COST for w in WEIGHTS], len(pairs)),
        lambda i: weighted_sum(pairs[i // len(WEIGHTS)], [0, 1, WEIGHTS[i % len(WEIGHTS)]]),
    )
    curved = [form(*way) for a, b in pairs for way in ((a, b), (b, a)) for form in PAIR_FORMS]
    rates = [f for x in related(problem, SOME_COLUMNS) for f in rate_factors(problem, x)]
    further = joined(closest, FeatureMatrix.of(rows, rates))
    return joined(
        function_matrix(problem),
        weighted,
        FeatureMatrix.of(rows, list(dict.fromkeys(curved))),
        *(crossed(f, paired("multiply", closest), further) for f in ("multiply", "divide", "add")),
        *(window_matrices(problem) if across_rows else ()),
    )
