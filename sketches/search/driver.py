"""Run the solvers round by round, and last of all on transformed problems, best lead first."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from sketchfill.engine.data.arrays import commonest
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Call, Expr, Formula, Ref, calls, names, rewrite, windows
from sketchfill.engine.formula.typecheck import mixes_types
from sketchfill.engine.rules.agreement import Agreement, compare
from sketchfill.engine.rules.clocks import by_the_clock
from sketchfill.sketches.search.cases.around import cases_around
from sketchfill.sketches.search.cases.cover import MAX_BRANCH_BITS, MAX_BRANCHES, is_branch
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    DUST,
    FEW_VALUES,
    MIN_ROWS_TO_FIT,
    NEAR,
    NEARLY_ALL,
)
from sketchfill.sketches.search.problem import SearchProblem, Solution
from sketchfill.sketches.search.repairs import repaired
from sketchfill.sketches.search.score import formula_bits
from sketchfill.sketches.search.solvers import CLASSES, SOLVERS, Solver
from sketchfill.sketches.search.solvers.classes import is_nearly_decided
from sketchfill.sketches.search.structure.noise import is_noisy
from sketchfill.sketches.search.transforms import TRANSFORMS
from sketchfill.sketches.search.transforms.deciding_terms import deciding_terms
from sketchfill.sketches.search.transforms.further_terms import further_terms
from sketchfill.sketches.search.transforms.lead import Lead


@dataclass(frozen=True)
class Round:
    """When to stop looking. The longer the search has gone on, the less there is left to find."""

    bits: float
    """A description this short is taken at once. `a * b + c` has 15 bits."""
    noise_share: float
    """The share of the column's bits that may be put down to rounding, or to wrong cells."""


# The first takes a total of a dozen columns, and the last a rule with a few cases or wrong cells.
ROUNDS = (Round(90, 0.01), Round(110, 0.01), Round(140, 0.02), Round(170, 0.15))
# So many transformed problems are solved for one column, at most so many transforms deep.
MAX_LEADS, MAX_DEPTH = 10, 3
# A column that looks like noise gets only its best few leads.
NOISY_LEADS = 3
# Each transform adds this to the doubt of a lead, so that short stacks are tried first.
STEP_DOUBT = 0.1
# In each round, so many of a problem's near misses are tried as one case of a rule.
MAX_FOLLOW_UPS = 2
# Fewer misses than this cannot pay for another case.
MIN_MISSES_FOR_A_CASE = 4
# A rule on the row before has to give this share of the rows where the column moves. In a slow
# series with wrong cells, most of those are the wrong ones.
MIN_MOVING_SHARE = 0.04


@dataclass(frozen=True, eq=False)
class Finding:
    solution: Solution
    agreement: Agreement
    """On the rows of the solution's problem."""
    solver: str


def solvers_in(number: int) -> list[Solver]:
    return [solver for solver in SOLVERS if solver.round == number]


def explore(problem: SearchProblem, number: int, seen: set[Formula]) -> Iterator[list[Finding]]:
    """What one round finds, each formula with its variants. It skips and adds to those `seen`."""
    if number >= CLASSES.round and is_nearly_decided(problem):
        yield from _refine_classes(problem, number, seen)
        return
    yield from _solve(Lead(problem), solvers_in(number), seen)
    if number == len(ROUNDS) - 1:
        for lead in islice(_leads(problem), NOISY_LEADS if is_noisy(problem) else MAX_LEADS):
            yield from _solve(lead, _solvers_for(lead), seen)


def _refine_classes(
    problem: SearchProblem, number: int, seen: set[Formula]
) -> Iterator[list[Finding]]:
    """Only other tests, or a key with too many values to list, can mend a rule of classes."""
    solvers = [solver for solver in solvers_in(number) if solver.refines_classes]
    yield from _solve(Lead(problem), solvers, seen)
    for lead in deciding_terms(problem) if number == len(ROUNDS) - 1 else ():
        yield from _solve(lead, [CLASSES], seen)


def _solvers_for(lead: Lead) -> list[Solver]:
    """Where a smooth fit leaves only noise, no formula that is smooth can do better."""
    solvers = [solver for solver in SOLVERS if solver.stacks or lead.every_solver]
    if lead.only_smooth:
        return [solver for solver in solvers if solver.smooth and not is_noisy(lead.problem)]
    if lead.every_solver or not is_noisy(lead.problem):
        return solvers
    # What is left are rules with steps, which a transform's own test or a few values point to.
    stepped = lead.doubt <= NEAR + STEP_DOUBT or lead.problem.distribution.count <= MAX_BRANCHES
    return [solver for solver in solvers if not solver.smooth and (stepped or lead.problem.terms)]


def _leads(problem: SearchProblem) -> Iterator[Lead]:
    """A lead is transformed further only once it has been solved to no avail."""
    waiting: list[tuple[float, int, int, Lead]] = []
    order, depth, lead, met = itertools.count(), 0, Lead(problem), set()
    while True:
        # What still looks like noise after a transform can only be explained by other rows.
        transforms = (further_terms,) if depth and is_noisy(lead.problem) else TRANSFORMS
        for transform in transforms if depth < MAX_DEPTH and not lead.final else ():
            for further in transform(lead.problem):
                inner = further.problem
                key = (inner.target, frozenset(inner.terms), len(inner.pool))
                part_of_a_part = further.part_of and lead.part_of
                if len(inner.pool) >= MIN_ROWS_TO_FIT and key not in met and not part_of_a_part:
                    met.add(key)
                    doubt = lead.doubt + further.doubt + STEP_DOUBT
                    further = replace(further, doubt=doubt, part_of=further.part_of or lead.part_of)
                    heapq.heappush(waiting, (further.doubt, next(order), depth + 1, further))
        if not waiting:
            return
        _, _, depth, lead = heapq.heappop(waiting)
        yield lead


def _solve(lead: Lead, solvers: Sequence[Solver], seen: set[Formula]) -> Iterator[list[Finding]]:
    follow_ups = MAX_FOLLOW_UPS
    for solver in (s for s in solvers if s.choices or not lead.problem.distribution.is_choice):
        for found in solver.solve(lead.problem):
            solution = found if isinstance(found, Solution) else Solution(lead.problem, found)
            if (finding := _checked(solution, solver.name, seen)) is None:
                continue
            findings = [finding]
            if follow_ups and _is_one_case(finding):
                follow_ups -= 1
                findings += _with_cases(finding.solution, seen)
            best = max(findings, key=lambda each: each.agreement.hit.sum())
            if (whole := lead.part_of) and _holds_on_its_rows(best, whole):
                findings += _with_cases(whole.solution_in(best.solution.formula), seen)
            yield findings


def _holds_on_its_rows(finding: Finding, whole: SearchProblem) -> bool:
    solution, agreement = finding.solution, finding.agreement
    plain = formula_bits(solution.expr) <= MAX_BRANCH_BITS and not agreement.rounding.loose
    return plain and solution.problem.name == whole.name and agreement.share >= NEARLY_ALL


def _checked(solution: Solution, solver: str, seen: set[Formula]) -> Finding | None:
    """The solution once repaired, unless it is nothing new or cannot be a formula."""
    problem, formula = solution.problem, solution.formula
    if formula in seen or not (names(formula.expr) or windows(formula.expr)):
        return None
    seen.add(formula)
    if mixes_types(formula, problem.table.columns) or _only_repeats(solution):
        return None
    if problem.is_ordered and not solution.shape and _is_far_off(solution):
        return None
    expr, agreement = repaired(problem, _by_the_clock_if_better(solution))
    if expr != solution.expr and problem.formula(expr) in seen:
        return None
    seen.add((solution := replace(solution, expr=expr)).formula)
    return None if _only_repeats(solution) else Finding(solution, agreement, solver)


def _is_far_off(solution: Solution) -> bool:
    """Most fits miss even if every column was rounded, which one comparison shows."""
    problem, formula = solution.problem, solution.formula
    ordered = frozenset(n for n in formula.names if problem.table.columns[n].kind.is_ordered)
    agreement = compare(problem.rows, formula, Rounding(ordered, 1.0))
    if problem.distribution.count <= FEW_VALUES:
        # Almost anything gives the commonest of a few values, so only the others can tell.
        uncommon = problem.y != commonest(problem.y)[0]
        errors = np.abs(problem.rows.value(solution.expr) - problem.y)[uncommon]
        gap = np.diff(np.unique(problem.y)).min(initial=np.inf)
        if np.sum(errors > gap / 2) > (1 - CASE_SHARE) * len(errors):
            return True
    return bool(agreement.missed.mean() > 1 - CASE_SHARE)


def _is_one_case(finding: Finding) -> bool:
    problem, expr, agreement = finding.solution.problem, finding.solution.expr, finding.agreement
    plain = (
        problem.is_ordered
        and not (calls(expr, "where") or tables_in(expr))
        and not agreement.rounding.loose
    )
    return plain and agreement.missed.sum() >= MIN_MISSES_FOR_A_CASE and is_branch(problem, expr)


def _with_cases(solution: Solution, seen: set[Formula]) -> Iterator[Finding]:
    for expr in cases_around(solution.problem, solution.expr):
        if finding := _checked(Solution(solution.problem, expr), "cases", seen):
            yield finding
            complete = not calls(expr, "empty") and formula_bits(expr) <= ROUNDS[-1].bits
            if complete and finding.agreement.missed.sum() < MIN_MISSES_FOR_A_CASE:
                return


def _by_the_clock_if_better(solution: Solution) -> Expr:
    problem, expr = solution.problem, solution.expr
    local = (
        None if problem.is_transformed else by_the_clock(solution.formula, problem.table.columns)
    )
    return max(expr, local.expr, key=lambda way: problem.hits(way).sum()) if local else expr


def _only_repeats(solution: Solution) -> bool:
    """Whether it only carries an earlier row on, where a rule within the row would do."""
    rows, formula = solution.problem.rows, solution.formula
    column = Ref(formula.column)
    for lag in [lag for lag in calls(formula.expr, "lag") if lag.args[0] == column][:1]:
        if _is_differenced(rows, formula, lag):
            return True
        still, hits = rows.value(lag) == rows.value(column), solution.problem.hits(solution.expr)
        moved = ~still & np.isfinite(rows.value(formula.expr))
        if still.mean() > 1 - NEARLY_ALL and not calls(formula.expr, "empty"):
            return bool(hits[moved].sum() < max(2, MIN_MOVING_SHARE * moved.sum()))
    return False


def _is_differenced(rows: Evaluator, formula: Formula, lag: Call) -> bool:
    """Whether any row that repeated the one before would meet it: `y = lag(y) + x - lag(x)`."""
    alike = (each for each in calls(formula.expr, "lag") if each.args[1:] == lag.args[1:])
    present: dict[Expr, Expr] = {each: each.args[0] for each in alike}
    repeated = rewrite(formula.expr, present.get)
    y = rows.value(Ref(formula.column))
    return bool(np.isclose(rows.value(repeated), y, rtol=DUST, atol=0).all())
