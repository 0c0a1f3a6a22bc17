"""The search as a proposer: each attempt is one of the driver's rounds."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.errors import FormulaError
from sketchfill.engine.formula.durations import with_durations
from sketchfill.engine.formula.tree import EMPTY, Expr, Formula, call
from sketchfill.engine.rules.agreement import best_agreement
from sketchfill.engine.rules.row_order import needs_row_order
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.trial import EXACT, AcceptanceCriteria, evaluate, execute
from sketchfill.sketches.attempt import AttemptState, Rejection, Sketch
from sketchfill.sketches.search.candidate import Candidate, scored
from sketchfill.sketches.search.driver import ROUNDS, Finding, explore, solvers_in
from sketchfill.sketches.search.limits import FITTED_ROWS, MIN_ROWS, NEAR_MISS_SHARE
from sketchfill.sketches.search.problem import SearchProblem, Solution
from sketchfill.sketches.search.structure.orders import with_stated_order

# On the last attempt, so many of the best candidates are rehearsed for an approximate rule.
MAX_REHEARSALS = 6
# A model is shown so many formulas that came close.
NEAR_MISSES_SHOWN = 3
# A rehearsal has at least so many rows, so that it reaches beyond those that were fitted.
REHEARSED_ROWS = 2 * FITTED_ROWS


@dataclass(eq=False)
class Search:
    problem: SearchProblem
    admits: Callable[[Formula], bool]
    """Whether a formula may be proposed. One that is in the plan already, or declined, may not."""
    scope: Expr | None = None
    """The condition on the rows that the formula is for, where another rule has the rest."""
    picky: bool = False
    """Only an exact formula will do, as when the column has a rule already."""
    name: str = "search"
    _candidates: list[Candidate] = field(default_factory=list)
    """The best first."""
    _seen: set[Formula] = field(default_factory=set)
    _rounds_done: int = 0
    _rehearsed: dict[tuple[Formula, AcceptanceCriteria], bool] = field(default_factory=dict)

    def sketch(self, state: AttemptState) -> Sketch:
        number = len(state.rejections)
        with np.errstate(all="ignore"):
            best = self._best(state, number) if self._has_rows else None
        return Sketch(best.origin, best.formula) if best else Sketch(f"Tried {_listed(number)}.")

    def code(self, state: AttemptState, sketch: Sketch) -> Formula:
        if not self._has_rows:
            raise FormulaError("it has too few values to search on")
        if sketch.formula is None:
            raise FormulaError("nothing that was tried fits its values")
        return sketch.formula

    def reflect(self, state: AttemptState, rejection: Rejection) -> str:
        following = len(state.rejections) + 1
        done = state.last_chance or following >= len(ROUNDS)
        return "Nothing is left to try." if done else f"Next: {_listed(following)}."

    def summarize(self, state: AttemptState, rule: Rule) -> str:
        others = sorted({derivation.column for derivation in rule.derivations} - {rule.column})
        return f"Rearranged, it also gives {', '.join(others)}." if others else ""

    def near_misses(self, most: int = NEAR_MISSES_SHOWN) -> list[Candidate]:
        """The formulas that came closest, best first."""
        return self._candidates[:most]

    @property
    def _has_rows(self) -> bool:
        """Two rows can show a formula of text, since a string seldom matches by chance."""
        return len(self.problem.pool) >= (2 if self.problem.column.kind is Kind.TEXT else MIN_ROWS)

    def _best(self, state: AttemptState, number: int) -> Candidate | None:
        """The best candidate as soon as it is short enough, or else once the attempts are spent."""
        limit = ROUNDS[min(number, len(ROUNDS) - 1)]
        wanted = np.arange(0) if state.wanted is None else state.wanted
        criteria = EXACT if self.picky else state.criteria
        tried = {rejection.sketch.formula for rejection in state.rejections}
        for findings in chain([[]], self._findings(number)):
            self._candidates += filter(None, (self._scored(each, wanted) for each in findings))
            self._candidates.sort(key=lambda candidate: candidate.score.bits)
            untried = (c for c in self._candidates if c.formula not in tried and not c.blurred)
            short = (c for c in untried if c.score.is_below(limit.bits, limit.noise_share))
            if best := self._first_to_pass(short, criteria):
                return self._exact_instead(best, tried)
        if state.last_chance and not self.picky:
            # A formula that the masked rows refused as exact may yet pass as approximate.
            best = self._first_to_pass(self._candidates, criteria)
            return best and self._exact_instead(best, tried)
        return None

    def _findings(self, number: int) -> Iterator[list[Finding]]:
        """Those of this round, and of any that was cut short for a formula that then failed."""
        while self._rounds_done <= min(number, len(ROUNDS) - 1):
            yield from explore(self.problem, self._rounds_done, self._seen)
            self._rounds_done += 1

    def _exact_instead(self, best: Candidate, tried: Collection[Formula | None]) -> Candidate:
        """Only an exact rule gives exact fills, so it is worth any length if it errs far less."""
        errors = best.score.imprecision + best.score.exceptions
        closer = (
            c for c in self._candidates if 2 * (c.score.imprecision + c.score.exceptions) < errors
        )
        if best.share >= EXACT.matched:
            return best
        return self._first_to_pass((c for c in closer if c.formula not in tried), EXACT) or best

    def _scored(self, finding: Finding, wanted: Ints) -> Candidate | None:
        solution, asked = finding.solution, self.problem
        formula = solution.formula
        if finding.agreement.share < NEAR_MISS_SHARE or asked.name not in formula.names:
            return None
        if self.scope:
            if formula.column != asked.name:
                return None
            formula = Formula(formula.column, call("where", self.scope, formula.expr, EMPTY))
        formula = with_stated_order(asked.table, with_durations(formula, asked.table.columns))
        if not self.admits(formula) or (
            needs_row_order(formula.expr) and not asked.whole.frame.ordered
        ):
            return None
        # Each candidate is scored on all the rows of its column, whichever it was found on.
        subject = asked.about(formula.column)
        same = solution.problem.rows is subject.rows
        agreement = finding.agreement if same else best_agreement(subject.rows, formula, trim=False)
        whole = Solution(subject, formula.expr, solution.shape)
        return scored(whole, agreement, finding.solver, asked, wanted)

    def _first_to_pass(
        self, candidates: Iterable[Candidate], criteria: AcceptanceCriteria
    ) -> Candidate | None:
        genuine = (candidate for candidate in candidates if not candidate.score.is_imitation)
        return next(
            (c for c in islice(genuine, MAX_REHEARSALS) if self._passes(c.formula, criteria)), None
        )

    def _passes(self, formula: Formula, criteria: AcceptanceCriteria) -> bool:
        """A rehearsal on open rows, so that few candidates ever meet the masked ones."""
        if (key := (formula, criteria)) not in self._rehearsed:
            problem = self.problem
            # Rare values count in their true share, as they will in the masked rows.
            reach = np.flatnonzero(np.isin(problem.pool, problem.index))[-1] + 1
            index = np.sort(problem.pool[: max(reach, REHEARSED_ROWS)])
            trial = execute(problem.table.sample, formula, criteria, index, problem.whole)
            self._rehearsed[key] = not evaluate(trial)
        return self._rehearsed[key]


def _listed(number: int) -> str:
    return ", ".join(solver.name for solver in solvers_in(number)) or "nothing new"
