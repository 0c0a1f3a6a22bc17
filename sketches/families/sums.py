"""Totals, differences, unit conversions and weighted marks."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Expr, Formula, Ref
from sketchfill.sketches.search.bank import bank_of
from sketchfill.sketches.search.sparse import choose, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import durations, plain_terms, zero_terms
from sketchfill.sketches.search.tidy import signed_columns, weighted_sum

MOST_TERMS = 48


def sums(study: Study) -> Iterator[Formula]:
    if not study.numeric:
        return
    terms = [*plain_terms(study), *durations(study)]
    # Any one part of a long sum, or of a close difference, looks like chance. So keep going.
    fit = choose(study, bank_of(study.probe, terms), MOST_TERMS, patience=min(len(terms), 14))
    yield from (_as_total(study, expr) for expr in settle(study, fit))
    if zeros := zero_terms(study):
        rows = study.spread_probe
        fit = choose(study, bank_of(rows, [*terms, *zeros]), MOST_TERMS // 2, 3, rows=rows)
        yield from (_as_total(study, expr) for expr in settle(study, fit))


def _as_total(study: Study, expr: Expr) -> Formula:
    """`tip = total - fare` is `total = fare + tip`, which is also where its exceptions belong."""
    formula, signs = Formula(study.name, expr), signed_columns(expr)
    added = [name for name, sign in signs.items() if sign == 1]
    taken = [name for name, sign in signs.items() if sign == -1]
    total = max([study.name, *added], key=study.survey.level)
    if total == study.name or len(taken) < max(len(added), 2):
        return formula
    return Formula(total, weighted_sum([study.target, expr, Ref(total)], [0, 1, -1, 1]))
