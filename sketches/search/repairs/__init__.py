"""Read the rows that a near miss gets wrong, and apply each repair that helps more than luck."""

from collections.abc import Callable, Iterator

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.tree import Expr, Number, Over, calls, size, substitute
from sketchfill.engine.rules.agreement import Agreement, best_agreement, compare
from sketchfill.sketches.search.limits import NEAR_MISS_SHARE, NEARLY_ALL
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.repairs.cleanings import forgotten_cleanings
from sketchfill.sketches.search.repairs.terms import (
    forgotten_columns,
    forgotten_factors,
    rare_bounds,
    rare_terms,
    wrapped,
    zero_divisors,
)
from sketchfill.sketches.search.repairs.windows import early_rows, kept_apart, regrouped
from sketchfill.sketches.search.terms.windows import with_over

Repair = Callable[[SearchProblem, Expr, Ints, Ints], Iterator[Expr]]
"""From an expression and the places of its hits and its misses, variations to try."""

REPAIRS: tuple[Repair, ...] = (
    early_rows,
    zero_divisors,
    regrouped,
    wrapped,
    forgotten_cleanings,
    forgotten_factors,
    forgotten_columns,
    rare_bounds,
    rare_terms,
)
# A formula is repaired so many times at most, on so many rows, to see the rare misses too.
MAX_REPAIRS, MAX_ROWS_READ = 6, 12_000
# A row that a repair spoils weighs as much as so many that it cures.
SPOILED_WEIGHT = 3
# Regrouping a window may lose five right rows for each wrong one, and has to cure a quarter.
LOST_ROW_WEIGHT, MIN_CURED_SHARE = 0.2, 0.25


def repaired(problem: SearchProblem, found: Expr) -> tuple[Expr, Agreement]:
    """The expression once repaired, and how its formula agrees with the problem's rows."""
    agreement = best_agreement(problem.rows, problem.formula(found), trim=False)
    if agreement.share < NEAR_MISS_SHARE or agreement.rounding.loose:
        return found, agreement
    allowed = None if problem.is_transformed else agreement.allowed
    if agreement.share < NEARLY_ALL and not (problem.is_ordered and problem.peaked(found, allowed)):
        return found, agreement
    more = len(problem.pool) > len(problem.index)
    rows = problem.whole.at(problem.pool[:MAX_ROWS_READ]) if more else problem.rows
    expr, current = found, compare(rows, problem.formula(found), agreement.rounding)
    if problem.column.precision.whole and problem.name in agreement.rounding.columns:
        # Where nearly all counts are hit exactly, coming within a half of the rest is a miss.
        unrounded = Rounding(agreement.rounding.columns - {problem.name})
        exact = compare(rows, problem.formula(found), unrounded)
        current = exact if exact.share >= NEARLY_ALL else current
    for _ in range(MAX_REPAIRS):
        if (better := _better(problem, rows, expr, current)) is None:
            break
        expr, current = better
    expr = kept_apart(problem, _unguarded(problem, rows, expr, current), rows.places[current.hit])
    if expr != found:
        agreement = best_agreement(problem.rows, problem.formula(expr), trim=False)
    return expr, agreement


def _better(
    problem: SearchProblem, rows: Evaluator, expr: Expr, old: Agreement
) -> tuple[Expr, Agreement] | None:
    hit, missed = rows.places[old.hit], rows.places[old.missed]
    for variant in (each for repair in REPAIRS for each in repair(problem, expr, hit, missed)):
        new = compare(rows, problem.formula(variant), old.rounding)
        gain = (new.hit & ~old.hit).sum() - SPOILED_WEIGHT * (new.missed & ~old.missed).sum()
        price = max(0, size(variant) - size(expr)) / 2
        if with_over(variant, Over()) == with_over(expr, Over()):
            # A window that keeps within its group has no value where it used to have a wrong one.
            gain += (old.missed & ~new.checked).sum()
            lost = (old.hit & ~new.checked).sum()
            price = max(LOST_ROW_WEIGHT * lost, MIN_CURED_SHARE * old.missed.sum())
        if gain > price:
            return variant, new
    return None


def _unguarded(problem: SearchProblem, rows: Evaluator, expr: Expr, agreement: Agreement) -> Expr:
    """Without each `max(x, 1)` and `abs(x)` that no row needs."""
    for guard in calls(expr, "max", "abs"):
        if guard.args[1:] == (Number(1),) or guard.function == "abs":
            bare = substitute(expr, guard, guard.args[0])
            hits = compare(rows, problem.formula(bare), agreement.rounding).hit.sum()
            expr = bare if hits >= agreement.hit.sum() else expr
    return expr
