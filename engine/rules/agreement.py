"""Where a formula agrees with the observed cells, given the rounding in its columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sketchfill.engine.arrays import Floats, Mask
from sketchfill.engine.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.tree import Formula, Ref

# Rounding that smears a result over more of the column's spread than this explains nothing.
WIDEST_BAND = 0.2


@dataclass(frozen=True, eq=False)
class Agreement:
    rounding: Rounding
    expected: Floats
    computed: Floats
    allowed: Floats
    checked: Mask
    """The rows that have both values."""
    hit: Mask

    @property
    def missed(self) -> Mask:
        return self.checked & ~self.hit

    @property
    def share(self) -> float:
        return float(self.hit.sum() / max(1, self.checked.sum()))


def close_match(computed: Floats, expected: Floats, tolerance: Floats) -> Mask:
    """The one test of whether a computed value is the true one."""
    return np.abs(computed - expected) <= tolerance


def compare(evaluator: Evaluator, formula: Formula, rounding: Rounding) -> Agreement:
    column, subject = evaluator.frame.columns[formula.column], Ref(formula.column)
    expected, computed = evaluator.value(subject), evaluator.value(formula.expr)
    allowed = evaluator.error(formula.expr, rounding) + evaluator.error(subject, rounding)
    if column.kind is not Kind.LABEL:
        allowed = allowed + column.precision.blur(expected)
    checked = np.isfinite(expected + computed + allowed)
    hit = checked & close_match(computed, expected, allowed)
    return Agreement(rounding, expected, computed, allowed, checked, hit)


def best_agreement(evaluator: Evaluator, formula: Formula, trim: bool = True) -> Agreement:
    """The agreement under the least rounding that explains as many rows as any does.

    A sum of cents is exact although every column is rounded, and a body-mass index is rounded
    although the weight is exact. Only the rows can tell which, and the answer sets every bound.
    """
    tried = []
    for rounding in _roundings(evaluator, formula):
        tried.append(agreement := compare(evaluator, formula, rounding))
        if not agreement.missed.any():
            break
    plausible = [
        a for a in tried if a.rounding.columns <= {formula.column} and a.rounding.units < 1
    ]
    plausible += [a for a in tried if a not in plausible and _narrow(a)]
    most = max(a.hit.sum() for a in plausible)
    enough = most - int(most / 400)
    best = next(a for a in tried if a in plausible and a.hit.sum() >= enough)
    for name in sorted(best.rounding.columns) if trim and len(best.rounding.columns) > 1 else ():
        fewer = Rounding(best.rounding.columns - {name}, best.rounding.units)
        if (agreement := compare(evaluator, formula, fewer)).hit.sum() >= best.hit.sum():
            best = agreement
    return best


def _roundings(evaluator: Evaluator, formula: Formula) -> Iterator[Rounding]:
    columns = {name: evaluator.frame.columns[name] for name in formula.names}
    subject = frozenset({formula.column})
    single = frozenset(name for name, column in columns.items() if column.precision.single)
    every = subject | {n for n, c in columns.items() if c.kind in (Kind.NUMBER, Kind.TIME)}
    fractional = subject | {name for name in every if not columns[name].precision.whole}
    ladder = [(single, 0.0), (subject | single, 0.5), (fractional, 0.5), (every, 0.5)]
    ladder += [(subject | single, 1.0), (fractional, 1.0)]
    yield Rounding()
    yield from (Rounding(names, units) for names, units in dict.fromkeys(ladder) if names)


def _narrow(agreement: Agreement) -> bool:
    if not (checked := agreement.checked).any():
        return True
    spread = agreement.expected[checked].std()
    return bool(np.median(agreement.allowed[checked]) <= WIDEST_BAND * spread)
