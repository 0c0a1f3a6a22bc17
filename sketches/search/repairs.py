"""Read the rows that a near miss gets wrong, and mend it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sketchfill.engine.arrays import Ints
from sketchfill.engine.formula.tree import (
    Call,
    Expr,
    Over,
    Ref,
    call,
    calls,
    rewrite,
    size,
    substitute,
    windows,
)
from sketchfill.sketches.search.bank import Bank, bank_of, crossed, joined
from sketchfill.sketches.search.branches import cover
from sketchfill.sketches.search.sparse import choose, settle
from sketchfill.sketches.search.splits import decide
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import plain_terms, zero_terms

PERIODS = (7, 12, 24, 60, 360, 1440, 86400)


def repairs(study: Study, expr: Expr, hit: Ints, missed: Ints) -> Iterator[Expr]:
    """Variations that might give the rows that were missed, or know to leave them alone."""
    yield from _early_rows(expr)
    yield from _zero_divisors(study, expr)
    if not len(missed):
        return
    yield from _regrouped(study, expr, hit, missed)
    if len(missed) < 2 or not study.numeric or calls(expr, "lookup"):
        return
    yield from _wrapped(study, expr, missed)
    both = np.concatenate([missed[:300], hit[: max(30, min(300, len(missed)) // 2)]])
    yield from _further_terms(study.on(np.random.default_rng(0).permutation(both)), expr)
    if len(missed) >= 4 and len(hit) > 20 * len(missed):
        mixed = study.on(np.concatenate([missed[:200], hit[:600]]))
        if len(branches := cover(mixed, [expr], thorough=False)) in (1, 2):
            tree = decide(mixed, branches).expr
            if (~mixed.hits(tree)).sum() <= len(missed[:200]) / 3:
                yield tree


def _zero_divisors(study: Study, expr: Expr) -> Iterator[Expr]:
    """A ratio that has a value where there is nothing to divide by was guarded."""
    for division in calls(expr, "divide"):
        above, below = division.args
        if len(there := study.y[study.rows.value(below) == 0]) >= 2:
            yield substitute(expr, division, above / call("max", below, 1))
            yield call("where", call("equal", below, 0), float(np.median(there)), expr)


def _early_rows(expr: Expr) -> Iterator[Expr]:
    """A window may have values before it is full."""

    def partial(node: Expr, mean: bool) -> Expr | None:
        if not isinstance(node, Call) or node.function not in ("rolling_sum", "rolling_mean"):
            return None
        if node.function == "rolling_sum":
            return replace(node, function="partial_sum")
        total = replace(node, function="partial_sum") / node.args[1]
        return replace(node, function="partial_mean") if mean else total

    if calls(expr, "rolling_sum", "rolling_mean"):
        yield rewrite(expr, lambda node: partial(node, True))
        yield rewrite(expr, lambda node: partial(node, False))


def _regrouped(study: Study, expr: Expr, hit: Ints, missed: Ints) -> Iterator[Expr]:
    """A window that fails just where a key changes belongs within that key."""
    if len(overs := {node.over for node in windows(expr)}) != 1:
        return
    over, frame = overs.pop() or Over(), study.whole.frame
    rows = study.whole.arranged(over)
    lagged = bool(calls(expr, "lag"))

    def changes(name: str, index: Ints) -> float:
        return float(np.mean(frame[name][index] != frame[name][rows.before(index, 1)]))

    keys = [key for key in study.usable(study.survey.keys) if study.survey.discrete(key)][:30]
    lift = {key: changes(key, missed[:300]) - changes(key, hit[:300]) for key in keys}
    for key in sorted(keys, key=lambda key: -lift[key])[:3]:
        if Ref(key) not in over.by and lift[key] > (0.3 if lagged else 0.01):
            yield with_over(expr, replace(over, by=(*over.by, Ref(key))))


def with_over(expr: Expr, over: Over) -> Expr:
    def moved(node: Expr) -> Expr | None:
        if not isinstance(node, Call) or node.over is None:
            return None
        return Call(node.function, tuple(rewrite(arg, moved) for arg in node.args), over)

    return rewrite(expr, moved)


def _wrapped(study: Study, expr: Expr, missed: Ints) -> Iterator[Expr]:
    """Misses by a whole day or turn show that the value wraps round."""
    rows = study.whole.at(missed[:300])
    errors = np.abs(rows.value(study.target - expr))
    for period in PERIODS:
        if np.mean(np.abs(errors - period) <= study.allowed(errors)) > 0.5:
            low, high = study.survey.span(study.name)
            shifts = [0.0] if low >= 0 else [period / 2 if high < period / 2 else period / 4]
            yield from ((expr + shift) % period - shift for shift in shifts)


def _further_terms(study: Study, expr: Expr) -> Iterator[Expr]:
    """A term that is zero in most rows: a toll, a late fee, a discount."""

    def extended(bank: Bank) -> Iterator[Expr]:
        return settle(study, choose(study, bank, 4, target=study.target - expr), beside=expr)

    amounts = [*plain_terms(study), *zero_terms(study)]
    yield from (e for e in extended(bank_of(study.probe, amounts)) if size(e) <= size(expr) + 6)
    bank = bank_of(study.probe, [*plain_terms(study, codes=True), *zero_terms(study)])
    bank = joined(bank, crossed("multiply", bank_of(study.probe, [expr]), bank))
    # Anything more elaborate has to explain nearly all of the misses, or it is a patch.
    for variant in (call("max", expr, 0), *extended(bank)):
        if study.hits(variant).mean() >= 0.85:
            yield variant
