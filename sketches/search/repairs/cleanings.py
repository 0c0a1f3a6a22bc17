"""A cleaning that changes few rows, and that a formula without it therefore nearly fits."""

from collections.abc import Iterator
from itertools import product

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.formula.tree import Expr, Ref, call, calls, names, substitute
from sketchfill.sketches.search.limits import FEW_VALUES, GLANCE_ROWS
from sketchfill.sketches.search.problem import SearchProblem

SPACINGS = ("trim", "squish")
LETTER_CASES = ("upper", "lower", "proper", "capitalize")
# The functions to apply in turn, the plainest first.
TEXT_CLEANINGS = (
    *((name,) for name in (*SPACINGS, *LETTER_CASES, "only_digits")),
    *product(SPACINGS, LETTER_CASES),
)
NUMBER_CLEANINGS = (("abs",),)


def forgotten_cleanings(
    problem: SearchProblem, expr: Expr, hit: Ints, missed: Ints
) -> Iterator[Expr]:
    """The result, or one input, trimmed, in another letter case or without its sign."""
    # A test that chooses a class has been learnt from the text as it is.
    if not len(missed) or (calls(expr, "where") and problem.distribution.count <= FEW_VALUES):
        return
    is_text = problem.table.is_text
    texts = [x for x in map(Ref, sorted(names(expr))) if is_text(x)]
    signed = problem.is_amount and (problem.rows.value(expr) < 0).any()
    ways = []
    for part in dict.fromkeys([expr, *texts] if signed or is_text(expr) else texts):
        for functions in TEXT_CLEANINGS if is_text(part) else NUMBER_CLEANINGS:
            cleaned = part
            for function in functions:
                cleaned = call(function, cleaned)
            ways.append(substitute(expr, part, cleaned))
    rows, matched = (problem.whole.at(index[:GLANCE_ROWS]) for index in (missed, hit))
    cured = {way: problem.hits(way, rows).sum() for way in ways}
    for way in sorted((way for way in ways if cured[way]), key=lambda way: -cured[way]):
        if problem.hits(way, matched).all():
            yield way
