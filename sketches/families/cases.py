"""Different formulas for different rows: vendors, overtime, bands, caps and floors."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.tree import Expr, Over, Ref, call
from sketchfill.sketches.search.branches import LONGEST_BRANCH, constant, cover, hit_matrix
from sketchfill.sketches.search.kinds import by_kind, telling_categories
from sketchfill.sketches.search.sequence import sequences
from sketchfill.sketches.search.splits import decide
from sketchfill.sketches.search.study import FEW_VALUES, Study
from sketchfill.sketches.search.tidy import length

# With more of its spread than this left by every smooth fit, a column's cases must be plain to see.
PROMISING = 0.55


def cases(study: Study) -> Iterator[Expr]:
    if study.numeric:
        known = [expr for expr in study.notes.near_misses if holds_in_part(study, expr)]
        known.sort(key=lambda expr: length(expr) - study.hits(expr).sum())
        yield from _branched(study, known[:3], thorough=study.notes.left < PROMISING)


def cases_by_kind(study: Study) -> Iterator[Expr]:
    if not study.numeric:
        return
    smallest = sorted(study.categories, key=study.terrain.count)
    if study.notes.left < PROMISING and study.terrain.count(study.name) > FEW_VALUES:
        for name in sorted(smallest, key=lambda name: name not in study.notes.leads)[:4]:
            yield from by_kind(study, name)
    cyclic = [name for name in smallest if _alternates(study, name)]
    if cyclic and (overs := [over for over in sequences(study) if not over.reverse][:3]):
        yield from by_kind(study, cyclic[0], extra=_earlier_lines(study, overs))


def _earlier_lines(study: Study, overs: list[Over]) -> list[Expr]:
    """In a ledger, each kind of line may follow from earlier lines in its own way."""
    sources = [study.target, *map(Ref, study.related(5))]
    lines: list[Expr] = [call("lag", x, over=over) for over in overs for x in sources]
    return lines + [call("lag", study.target, steps, over=Over()) for steps in (1, 2, 3)]


def _alternates(study: Study, name: str) -> bool:
    values, count = study.whole.frame[name][:500], study.terrain.count(name)
    return bool(count <= 6 and np.mean(values[1:] == values[:-1]) < 0.3 / count)


def holds_in_part(study: Study, expr: Expr) -> bool:
    """Whether a near miss is one branch of a rule, and not merely a curve near the values."""
    return length(expr) <= LONGEST_BRANCH and study.hits(expr).mean() >= 0.3 and study.peaked(expr)


def cases_around(study: Study, known: Expr) -> Iterator[Expr]:
    """Cases that start from a formula which holds on some of the rows."""
    for name in telling_categories(study, study.hits(known)):
        yield from by_kind(study, name, known)
    yield from _branched(study, [known], thorough=False)


def _branched(study: Study, known: list[Expr], thorough: bool) -> Iterator[Expr]:
    branches = cover(study, known, thorough)
    if not all(map(constant, branches)) and hit_matrix(study, branches).any(axis=0).mean() >= 0.8:
        yield decide(study, branches).expr
