"""Different formulas for different rows: vendors, overtime, bands, caps and floors."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.tree import Expr, Over, Ref, call
from sketchfill.sketches.search.branches import LONGEST_BRANCH, constant, cover, hit_matrix
from sketchfill.sketches.search.kinds import by_kind, telling_categories
from sketchfill.sketches.search.sequence import sequences
from sketchfill.sketches.search.splits import decide
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.tidy import length


def cases(study: Study) -> Iterator[Expr]:
    if not study.numeric:
        return
    known = [expr for expr in study.notes.near_misses if holds_in_part(study, expr)]
    known.sort(key=lambda expr: length(expr) - study.hits(expr).sum())
    promising = study.notes.left < 0.5
    yield from _branched(study, known[:3], promising)
    smallest = sorted(study.categories, key=study.survey.count)
    if promising:
        for name in smallest[:5]:
            yield from by_kind(study, name)
    if overs := [over for over in sequences(study) if not over.reverse][:3]:
        yield from _along_rows(study, overs, [n for n in smallest if study.survey.count(n) <= 6])


def _along_rows(study: Study, overs: list[Over], kinds: list[str]) -> Iterator[Expr]:
    """A ledger whose kinds of line each follow from earlier lines in their own way."""
    sources = [study.target, *map(Ref, study.related(5))]
    extra = [call("lag", x, over=over) for over in overs for x in sources]
    extra += [call("lag", study.target, steps, over=Over()) for steps in (1, 2, 3)]
    cyclic = [name for name in kinds if _alternates(study, name)]
    for name in cyclic[:1]:
        yield from by_kind(study, name, extra=extra)


def _alternates(study: Study, name: str) -> bool:
    values = study.whole.frame[name][:500]
    return bool(np.mean(values[1:] == values[:-1]) < 0.5 / study.survey.count(name))


def holds_in_part(study: Study, expr: Expr) -> bool:
    """Whether a near miss is one branch of a rule, and not merely a curve near the values."""
    return length(expr) <= LONGEST_BRANCH and study.hits(expr).mean() >= 0.3


def cases_around(study: Study, known: Expr) -> Iterator[Expr]:
    """Cases that start from a formula which holds on some of the rows."""
    for name in telling_categories(study, study.hits(known)):
        yield from by_kind(study, name, known)
    yield from _branched(study, [known], thorough=False)


def _branched(study: Study, known: list[Expr], thorough: bool) -> Iterator[Expr]:
    branches = cover(study, known, thorough)
    if not all(map(constant, branches)) and hit_matrix(study, branches).any(axis=0).mean() >= 0.8:
        yield decide(study, branches).expr
