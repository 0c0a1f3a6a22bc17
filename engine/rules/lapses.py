"""Stretches of a table in which a rule stops holding, as when a rate changes partway."""

import math
from collections.abc import Callable

import numpy as np

from sketchfill.engine.arrays import Floats, Ints, Mask
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Call, Expr, Formula
from sketchfill.engine.rules.agreement import Agreement, compare
from sketchfill.engine.rules.rule import Lapse, Rule

ENDLESS = 2**62
# In a table too large to be checked whole, one row in this many is a witness to the rules.
WITNESS_STRIDE = 31


def find_lapses(whole: Evaluator, formula: Formula, agreement: Agreement) -> tuple[Lapse, ...]:
    """Runs of misses too long for chance, and any run at the end, where a change shows first."""

    def telling(starts: Ints, ends: Ints, rows: int) -> Mask:
        rate = min(0.5, len(starts) / max(1, rows - (ends - starts).sum()))
        shortest = max(3, math.log(0.01 / rows) / math.log(rate))
        return np.asarray((ends - starts >= shortest) | (ends == rows))

    return _runs(whole, formula, agreement, telling)


def witnessed(rule: Rule, witnesses: Evaluator) -> Rule:
    """The rule with the further lapses that a chunk's witnesses show: those the sample missed."""
    if (
        rule.seen_whole
        or not rule.exact
        or rule.across_rows
        or not rule.names <= witnesses.frame.values.keys()
    ):
        return rule

    def telling(starts: Ints, ends: Ints, rows: int) -> Mask:
        # A run at the chunk's edge may go on in the next one.
        return ends - starts >= np.where((starts == 0) | (ends == rows), 2, 4)

    found = _runs(witnesses, rule.tree, compare(witnesses, rule.tree, rule.rounding), telling)
    return rule.model_copy(update={"lapses": (*rule.lapses, *found)}) if found else rule


def _runs(
    rows: Evaluator,
    formula: Formula,
    agreement: Agreement,
    telling: Callable[[Ints, Ints, int], Mask],
) -> tuple[Lapse, ...]:
    """Rows that are zero whatever the rule do not interrupt a run."""
    counted = agreement.missed | (agreement.hit & (agreement.expected != 0))
    if not (missed := agreement.missed[counted]).any():
        return ()
    edges = np.flatnonzero(np.diff(missed, prepend=False, append=False))
    chosen = telling(starts := edges[::2], ends := edges[1::2], len(missed))
    bounds = np.concatenate([[-ENDLESS], rows.frame.rows[rows.index][counted], [ENDLESS]])
    cases = np.nan_to_num(_cases(rows, formula.expr)[counted]).astype(int)
    return tuple(
        Lapse(
            first=bounds[start] + 1,
            last=bounds[end + 1] - 1,
            misses=end - start,
            cases=tuple(np.unique(cases[start:end]).tolist()),
        )
        for start, end in zip(starts[chosen].tolist(), ends[chosen].tolist(), strict=True)
    )


def lapsed(rule: Rule, rows: Evaluator) -> Mask:
    """Which rows lie in a lapse, and are of a case that fails there or may be."""
    inside = np.zeros(rows.size, dtype=bool)
    if rule.lapses:
        places, cases = rows.frame.rows[rows.index], _cases(rows, rule.expression)
        for lapse in rule.lapses:
            failing = np.isnan(cases) | np.isin(cases, lapse.cases)
            inside |= failing & (places >= lapse.first) & (places <= lapse.last)
    return inside


def _cases(rows: Evaluator, expr: Expr) -> Floats:
    """Which side of its outermost condition each row is on."""
    match expr:
        case Call("where", (test, _, _)):
            return rows.value(test)
    return np.zeros(rows.size)
