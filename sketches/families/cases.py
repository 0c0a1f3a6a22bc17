"""Different formulas for different rows: vendors, overtime, bands, caps and floors."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.branches import constant, cover, hit_matrix
from sketchfill.sketches.search.kinds import by_kind, telling_categories
from sketchfill.sketches.search.splits import decide
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.tidy import length

LONGEST_BRANCH = 30


def cases(study: Study) -> Iterator[Expr]:
    if not study.numeric:
        return
    known = [expr for expr in study.notes.near_misses if holds_in_part(study, expr)]
    known.sort(key=lambda expr: length(expr) - study.hits(expr).sum())
    promising = min(study.notes.closeness) < 0.5
    yield from _branched(study, known[:3], promising)
    if promising:
        for name in sorted(study.categories, key=study.survey.count)[:5]:
            yield from by_kind(study, name)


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
