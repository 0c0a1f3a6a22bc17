"""A formula that the search has found, scored on the rows that the search may see."""

from dataclasses import dataclass, replace

import numpy as np

from sketchfill.engine.data.arrays import Ints, commonest, thinned
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator, reaches
from sketchfill.engine.formula.solve import solutions
from sketchfill.engine.formula.solve_labels import label_solutions
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Expr, Formula, Ref, call, calls, names, windows
from sketchfill.engine.rules.agreement import Agreement
from sketchfill.engine.rules.thresholds import thresholds
from sketchfill.engine.rules.undefined import undefined
from sketchfill.sketches.search.limits import FEW_VALUES, FITTED_ROWS, MAJORITY
from sketchfill.sketches.search.problem import SearchProblem, Solution
from sketchfill.sketches.search.regression.robust import quantile
from sketchfill.sketches.search.score import (
    ROOT_BITS,
    ROOT_TUNING_WEIGHT,
    SCORED_ROWS,
    Score,
    score,
)

# A window that has a value in this share of the rows is not blamed for the rest: holes nearby and
# a group's first rows are no fault of the formula.
FULL_WINDOW_SHARE = 0.75
# Values that a formula never gives are no typing errors once they make up this share of a column's
# less common cells, and so many.
MAX_UNGIVEN_SHARE, MIN_UNGIVEN_ROWS = 0.05, 10
# This share of the rows, the nearest, count as lying beside a limit.
BESIDE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Candidate:
    formula: Formula
    origin: str
    """Where it was found, in words."""
    share: float
    """Of the rows that it computes, those that it matches."""
    score: Score
    blurred: bool
    """Whether it errs just beside its limits, as a test of nearly the right quantity does."""


def scored(
    solution: Solution, agreement: Agreement, solver: str, asked: SearchProblem, wanted: Ints
) -> Candidate | None:
    """The candidate, unless it would neither fill nor account for any of the wanted holes."""
    formula = solution.formula
    ways = solutions(formula, asked.name)
    if asked.column.kind is Kind.TEXT and formula.column != asked.name:
        ways = label_solutions(asked.whole, formula, asked.name)
    holes = asked.whole.at(thinned(wanted, SCORED_ROWS))
    fills = any(np.isfinite(holes.value(way)).any() for way in ways)
    if ways and len(wanted) and not fills and not _explains(holes, formula, asked.name):
        return None
    if not ways and (windows(formula.expr) or tables_in(formula.expr)):
        return None
    # Only the catalogue is trusted where the errors are more than rounding.
    if agreement.rounding.loose and not solution.shape:
        return None
    if _is_habit(solution.problem, agreement):
        return None
    subject, shape = solution.problem, solution.shape
    found = score(solution, agreement, _reach(subject, formula.expr, asked.name))
    origin = f"A known shape: {shape.name}." if shape else f"Found among {solver}."
    if not ways:
        found = replace(
            found, formula=found.formula + ROOT_BITS, constants=found.constants * ROOT_TUNING_WEIGHT
        )
    return Candidate(formula, origin, agreement.share, found, _is_blurred(solution, agreement))


def _is_habit(problem: SearchProblem, agreement: Agreement) -> bool:
    """Whether a column of mostly one value has rarer ones that the formula never gives.

    Two codes that usually go together agree on nearly every row, though neither decides the other.
    """
    if not problem.distribution.is_choice:
        return False
    expected = agreement.expected[agreement.checked]
    never = np.sum(~np.isin(expected, agreement.expected[agreement.hit]))
    uncommon = len(expected) - commonest(expected)[1]
    return bool(never >= max(MIN_UNGIVEN_ROWS, MAX_UNGIVEN_SHARE * uncommon))


def _is_blurred(solution: Solution, agreement: Agreement) -> bool:
    problem, missed = solution.problem, agreement.missed
    if problem.distribution.count > FEW_VALUES or not missed.any():
        return False
    beside = np.zeros(len(missed), dtype=bool)
    for test in thresholds(solution.formula):
        distance = np.abs(problem.rows.value(test.args[0] - test.args[1]))
        beside |= distance <= quantile(distance, BESIDE_SHARE)
    return bool(beside[missed].mean() > MAJORITY > beside.mean())


def _explains(holes: Evaluator, formula: Formula, name: str) -> bool:
    """Whether the formula shows that some of the holes have no value to restore."""
    return any(blank.any() for blank, _ in undefined(holes, formula, name))


def _reach(problem: SearchProblem, expr: Expr, wanted: str) -> float:
    """Of the rows that have the formula's inputs, the share that it gives a value."""
    if windows(expr):
        computed = np.isfinite(problem.rows.value(expr))
        if "group" in reaches(expr) and computed.any() and not calls(expr, "empty", "group_pick"):
            # One hole empties a whole group's total, which says nothing against the formula.
            sizes = call("group_count", over=windows(expr)[0].over)
            computed = np.isfinite(problem.rows.value(sizes))
        return float(min(1.0, computed.mean() / FULL_WINDOW_SHARE))
    # A lookup has every key of the rows that it was made from, so other rows must tell.
    others = thinned(problem.table.sample.masked, FITTED_ROWS)
    rows = problem.whole.at(others) if tables_in(expr) else problem.rows
    inputs = sum((rows.value(Ref(name)) for name in names(expr)), np.zeros(rows.size))
    observed = np.isfinite(rows.value(problem.target) + rows.value(Ref(wanted)))
    # Some holes in the inputs are no fault of the formula, but inputs that are mostly blank are.
    asked = max(1, (observed & np.isfinite(inputs)).sum(), observed.sum() / 2)
    return min(1.0, float(np.isfinite(rows.value(expr))[observed].sum() / asked))
