"""A formula that the search has found, judged on the rows that the search may see."""

from dataclasses import dataclass

import numpy as np

from sketchfill.engine.arrays import Ints
from sketchfill.engine.formula.solve import solutions
from sketchfill.engine.formula.tree import Formula, Over, calls, size, windows
from sketchfill.engine.rules.agreement import Agreement, best_agreement, close_match, compare
from sketchfill.engine.rules.restoring import restore
from sketchfill.sketches.search.repairs import repairs, with_over
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.tidy import length

NEAR, MOST_REPAIRS, MOST_ROWS_READ, SHORT = 0.45, 6, 12_000, 24


@dataclass(frozen=True, eq=False)
class Candidate:
    formula: Formula
    family: str
    share: float
    """Of the rows that it computes, those that it matches."""
    worth: float
    """Of the column's cells, those that it would restore."""
    whole: bool
    """It has a value for nearly every row that has its inputs."""

    @property
    def convincing(self) -> bool:
        """Whether to stop looking. A long formula with exceptions may be a patchwork."""
        return self.whole and self.share >= (0.985 if self.length <= SHORT else 0.995)

    @property
    def plausible(self) -> bool:
        """Whether it is worth proposing if nothing better turns up."""
        return self.share >= 0.97 or (self.length <= SHORT and self.worth >= 0.6)

    @property
    def cost(self) -> float:
        """Lower is better: each part of a formula has to earn its place in cells restored."""
        return self.length / 2000 - self.worth

    @property
    def length(self) -> float:
        return length(self.formula.expr)


def mended(study: Study, formula: Formula) -> tuple[Formula, Agreement]:
    """The formula after every repair that helps, and how it agrees with the study's rows."""
    agreement = best_agreement(study.rows, formula, trim=False)
    if agreement.share < NEAR:
        return formula, agreement
    index = study.pool[:MOST_ROWS_READ]
    rows, found = study.whole.at(index), formula
    current = compare(rows, formula, agreement.rounding)
    for _ in range(MOST_REPAIRS):
        for expr in repairs(study, formula.expr, index[current.hit], index[current.missed]):
            variant = Formula(formula.column, expr)
            if _better(
                tried := compare(rows, variant, agreement.rounding), current, variant, formula
            ):
                formula, current = variant, tried
                break
        else:
            break
    return formula, agreement if formula == found else best_agreement(study.rows, formula, False)


def _better(new: Agreement, old: Agreement, variant: Formula, formula: Formula) -> bool:
    """Whether a repair gains more rows than its length could gain by luck."""
    gain = (new.hit & ~old.hit).sum() - 3 * (new.missed & ~old.missed).sum()
    if with_over(variant.expr, Over()) == with_over(formula.expr, Over()):
        # A window that keeps within its group has no value where it used to have a wrong one.
        return bool(gain + (old.missed & ~new.checked).sum() > (old.hit & ~new.checked).sum() / 5)
    return bool(gain > max(0, size(variant.expr) - size(formula.expr)) / 2)


def judged(
    study: Study, formula: Formula, agreement: Agreement, family: str, wanted: Ints
) -> Candidate:
    # A lookup matches the rows that it was made from, so the holes tell how far it reaches.
    ways = [Formula(study.name, expr) for expr in solutions(formula, study.name)]
    right = np.zeros(study.rows.size, dtype=bool)
    for way in ways:
        restored = restore(study.rows, way, agreement.rounding).values
        right |= close_match(restored, study.y, study.column.tolerance(study.y))
    reach = _reach(study, ways, wanted) if ways else 1.0
    # A rule about another column is judged by that one: this may be only a part of it.
    own = formula.column == study.name
    worth = right.mean() if own else agreement.hit.mean() * bool(right.any() or not ways)
    worth *= reach if calls(formula.expr, "lookup") or not reach else 1
    whole = reach >= 0.95 if own else not calls(formula.expr, "empty")
    return Candidate(formula, family, agreement.share, float(worth), whole)


def _reach(study: Study, ways: list[Formula], wanted: Ints) -> float:
    """The share of the wanted holes that get a value, of those that have the inputs."""
    index = wanted if len(wanted) else study.survey.sample.masked
    rows = study.whole.at(index[:: len(index) // 500 + 1])
    reached = np.any([np.isfinite(rows.value(way.expr)) for way in ways], axis=0)
    if any(windows(way.expr) for way in ways):
        return float(reached.any())
    inputs = (rows.frame[name][rows.index] for name in ways[0].names - {study.name})
    return float(reached.sum() / max(1, np.isfinite(sum(inputs, np.zeros(rows.size))).sum()))
