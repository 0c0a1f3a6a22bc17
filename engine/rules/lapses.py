"""Stretches of a table in which a rule stops holding, as when a rate changes partway."""

import numpy as np

from sketchfill.engine.arrays import Floats, Mask
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Call, Expr, Formula
from sketchfill.engine.rules.agreement import Agreement
from sketchfill.engine.rules.rule import Lapse, Rule

ENDLESS = 2**62


def find_lapses(whole: Evaluator, formula: Formula, agreement: Agreement) -> tuple[Lapse, ...]:
    """Runs of misses too long for chance, and any run at the end, where a change shows first.

    Rows that are zero whatever the rule do not interrupt a run.
    """
    telling = agreement.missed | (agreement.hit & (agreement.expected != 0))
    if not (missed := agreement.missed[telling]).any():
        return ()
    edges = np.flatnonzero(np.diff(missed, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    rate = min(0.5, len(starts) / max(1, (~missed).sum()))
    long = ends - starts >= max(3, np.log(0.01 / len(missed)) / np.log(rate))
    chosen = long | (ends == len(missed))
    bounds = np.concatenate([[-ENDLESS], whole.frame.rows[telling], [ENDLESS]])
    cases = _cases(whole, formula.expr)[telling]
    return tuple(
        Lapse(
            first=bounds[start] + 1,
            last=bounds[end + 1] - 1,
            misses=end - start,
            cases=tuple(np.unique(np.nan_to_num(cases[start:end])).astype(int).tolist()),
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
