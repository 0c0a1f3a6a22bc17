"""Set helpful features and windows beside the columns."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Call, Expr, Number, call
from sketchfill.sketches.search.features import offered_amounts
from sketchfill.sketches.search.limits import (
    FLAG_VALUES,
    MANY_TERMS,
    SOME_COLUMNS,
    TOP_COLUMNS,
    TREND,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, joined
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import choose
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.terms.across_rows import window_matrices
from sketchfill.sketches.search.terms.algebra import improves
from sketchfill.sketches.search.terms.columns import indicators, plain_terms
from sketchfill.sketches.search.transforms.lead import Lead

# A window under other operations is also tried with spans so far on each side of the best.
SPAN_DOUBT = 2


def further_terms(problem: SearchProblem) -> Iterator[Lead]:
    """The features and windows that help a fit, as further columns: a rate times a moving mean."""
    if not problem.is_ordered or problem.distribution.count <= FLAG_VALUES or problem.terms:
        return
    columns = [*plain_terms(problem)[:SOME_COLUMNS], *indicators(problem)[:SOME_COLUMNS]]
    plain = FeatureMatrix.of(problem.probe, columns)
    offered = FeatureMatrix.of(problem.probe, offered_amounts(problem))
    without = choose(problem, plain, MANY_TERMS)
    fit = choose(problem, joined(plain, offered, *window_matrices(problem)), MANY_TERMS)
    found = [term for term in fit.terms if term not in columns][:TOP_COLUMNS]
    if found and improves(fit, without) and fit.residual < TREND:
        lead = problem.with_terms([*found, *_other_spans(found[0])])
        # A neighbouring row helps to predict any smooth series, and leaves it as noisy as before.
        if not is_noisy(lead):
            yield Lead(lead, fit.residual / without.residual)


def _other_spans(term: Expr) -> Iterator[Expr]:
    """Under whatever is built on it, a window of five looks much like one of six."""
    match term:
        case Call("rolling_sum", (x, Number(n)), over):
            spans = range(max(2, int(n) - SPAN_DOUBT), int(n) + SPAN_DOUBT + 1)
            yield from (call("rolling_sum", x, span, over=over) for span in spans)
