"""The windows and shares that other operations are most often built on."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Over, call
from sketchfill.sketches.search.limits import FEW_COLUMNS, FEW_TERMS, SHORT_TABLE, SOME_TERMS
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.structure.sequences import sequences
from sketchfill.sketches.search.terms.columns import related
from sketchfill.sketches.search.terms.windows import SPANS, Past

# Windows under other operations are tried up to this span.
MAX_STACKED_SPAN = 20


def window_matrices(problem: SearchProblem) -> Iterator[FeatureMatrix]:
    if len(problem.pool) < SHORT_TABLE:
        return
    sources = [x for x in related(problem, SOME_TERMS) if problem.table.of(x).varied]
    index, spans = problem.probe.places, SPANS[SPANS <= MAX_STACKED_SPAN]
    for over in dict.fromkeys([*sequences(problem)[:2], Over()]):
        past = Past(problem.whole, sources, index, over, spans)
        yield from (past.changes(), past.sums())
    for key in [*filter(problem.table.is_discrete, problem.keys)][:FEW_COLUMNS]:
        over, parts = Over((key,)), [x for x in sources[:FEW_TERMS] if x != key]
        shares = [x / call("group_sum", x, over=over) for x in parts]
        yield FeatureMatrix.of(problem.table.evaluator.at(index), shares)
        yield Past(problem.whole, sources, index, over, SPANS[:1]).changes()
