"""A formula of its own for each value of a category."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.arrays import Mask
from sketchfill.engine.formula.tree import EMPTY, Expr, Formula, Ref, call, windows
from sketchfill.sketches.search.bank import bank_of
from sketchfill.sketches.search.branches import constant, fitted
from sketchfill.sketches.search.candidate import mended
from sketchfill.sketches.search.sparse import choose, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import plain_terms

FEWEST_ROWS, HOLDS = 8, 0.93


def telling_categories(study: Study, hits: Mask) -> list[str]:
    """The categories that say most about where a formula misses."""
    strength = {}
    for name in study.categories:
        kind = pd.factorize(study.rows.value(Ref(name)), use_na_sentinel=False)[0]
        count, matched = np.bincount(kind), np.bincount(kind, hits)
        strength[name] = np.sum((matched - count * hits.mean()) ** 2 / count) / (hits.var() + 1e-9)
    telling = [name for name in strength if strength[name] > 15 + 2 * study.survey.count(name)]
    return sorted(telling, key=lambda name: -strength[name] / study.survey.count(name))[:4]


def by_kind(study: Study, name: str, known: Expr | None = None) -> Iterator[Expr]:
    """Kinds that have no formula get None. It gives up if the largest kinds have none."""
    values = study.whole.frame[name][study.pool]
    kinds, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    branches: dict[Expr, list[Expr]] = {}
    failed = 0
    for place in np.argsort(-counts, kind="stable"):
        part = study.on(study.pool[values == kinds[place]])
        branch = _branch(part, [*branches, *filter(None, [known])])
        failed += counts[place] * (branch == EMPTY)
        if failed > (0.6 if known else 0.1) * counts.sum():
            return
        branches.setdefault(branch, []).append(study.survey.literal(float(kinds[place])))
    if all(constant(branch) or branch == EMPTY for branch in branches):
        return
    expr, *others = sorted(branches, key=lambda branch: branch != EMPTY)
    for branch in reversed(others):
        listed = sorted(branches[branch], key=repr)
        test = call("equal" if len(listed) == 1 else "among", Ref(name), *listed)
        expr = call("where", test, branch, expr)
    yield expr


def _branch(part: Study, known: list[Expr]) -> Expr:
    best, most = EMPTY, HOLDS
    for expr in _tried(part, known):
        if (
            share := part.hits(expr).sum() / max(1, np.isfinite(part.rows.value(expr)).sum())
        ) > most:
            best, most = expr, share + 0.004
        if most > 0.995:
            break
    return best


def _tried(part: Study, known: list[Expr]) -> Iterator[Expr]:
    yield from known
    yield part.survey.literal(float(part.y[0]))
    if len(part.pool) < FEWEST_ROWS or not part.numeric:
        return
    extra = [window for expr in known for window in windows(expr)]
    fit = choose(part, bank_of(part.probe, [*plain_terms(part), *extra]), 16, patience=4)
    yield from (mended(part, Formula(part.name, expr))[0].expr for expr in settle(part, fit))
    yield from fitted(part, extra)
