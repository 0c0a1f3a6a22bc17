"""Seek rules for a sample's columns: first one for each, and then any that reach further holes."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.errors import SketchFillError
from sketchfill.engine.formula.tree import Formula, Ref, calls
from sketchfill.engine.plan.plan import solved
from sketchfill.engine.rules.agreement import best_agreement
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule, formula_text
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.rules.verify import FrameRows, Verdict, verify
from sketchfill.sketches import attempt
from sketchfill.sketches.attempt import Accepted, AttemptState, Derive, Proposer
from sketchfill.sketches.catalogue import Shape
from sketchfill.sketches.coverage import Coverage
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.proposer import Search
from sketchfill.sketches.search.screening import screened
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.terms.columns import often_blank

# Each further rule, and each input that is sought for it, costs a search and reaches fewer holes.
MAX_FURTHER_RULES, MAX_BLOCKERS = 2, 4
# A second rule that only steps round another hole is worth only the quicker rounds.
FURTHER_RETRIES = 2
# Lookups are sought among repeated rows if fewer than this share of the rows are distinct. They
# are found in the second attempt.
MAX_DISTINCT_SHARE, LOOKUP_RETRIES = 0.7, 1
# A rule replaces one that fails in part if it has half its misses, on nearly as many rows.
FEWER_MISSES, AS_MANY_ROWS = 0.5, 0.9
# Two ways to compute one number differ by less than this, relatively.
SAME_VALUE = 1e-9
# Gives the proposer for a column that the search left, from the search that failed on it, if any.
Consult = Callable[[str, Search | None], Proposer | None]


@dataclass(frozen=True)
class Findings:
    verdicts: tuple[Verdict, ...] = ()
    """Of the new rules, on the rows that they were found in."""
    unexplained: dict[str, str] = field(default_factory=dict)
    """Why each of these columns has no formula."""
    faults: dict[str, str] = field(default_factory=dict)
    """The error in which the search for each of these columns ended."""


@dataclass(frozen=True)
class Discovery:
    """The proposers to ask for formulas, and their limits."""

    retry_limit: int
    searching: bool = True
    shapes: tuple[Shape, ...] = ()
    consult: Consult | None = None
    """Gives a model's proposer for a column. None if no model is to be asked."""
    derive: Derive = attempt.derive
    declined: tuple[Formula, ...] = ()
    """The formulas that were rejected in review."""

    def discover(
        self,
        sample: Sample,
        names: Collection[str],
        known: Sequence[Verdict] = (),
        settled: Collection[str] = (),
        lapsed: Sequence[Rule] = (),
    ) -> Findings:
        """Explain the columns that the known rules do not. `settled` ones are not sought."""
        search = _SampleSearch(self, sample, settled)
        for verdict in known:
            search.coverage.adopt(verdict)
        wanted = (name for name in {*names} - {*settled} if not search.coverage.explains(name))
        sought = sorted(wanted, key=search.priority)
        for name in sought:
            search.explain(name)
        for rule in lapsed:
            search.replace(rule)
        # A formula that the user has just stated may leave holes for a further rule to reach.
        stated = solved(verdict.rule for verdict in known if verdict.given.new)
        for name in sorted({*sought} | (stated & {*names} - {*settled}), key=search.priority):
            search.reach_more_holes(name)
        rules_for = search.coverage.rules_for
        unexplained = {name: why for name, why in search.reasons.items() if not rules_for(name)}
        return Findings(tuple(search.coverage.verdicts[len(known) :]), unexplained, search.faults)

    def improve(self, sample: Sample, failing: Verdict) -> Verdict | None:
        """A rule for the same column that also holds where this one fails, if there is one."""
        search, rule = _SampleSearch(self, sample, (), avoided={failing.rule.formula}), failing.rule
        if not (self.searching and search.seek(rule.column, np.arange(0))):
            return None
        (new,), (old,) = search.coverage.verdicts, verify([rule], FrameRows(sample.evaluator()))
        fewer = new.evidence.misses < FEWER_MISSES * old.evidence.misses
        as_many = new.evidence.rows >= AS_MANY_ROWS * old.evidence.rows
        return new if new.rule.exact and fewer and as_many else None


class _SampleSearch:
    """One sample's search, with the rules that it has so far."""

    def __init__(
        self,
        discovery: Discovery,
        sample: Sample,
        settled: Collection[str],
        avoided: Collection[str] = (),
    ) -> None:
        self.discovery, self.sample = discovery, sample
        self.table = TableStatistics(sample, discovery.shapes)
        self.settled, self.avoided = settled, {*map(formula_text, discovery.declined), *avoided}
        self.coverage = Coverage(sample.frame)
        self.reasons: dict[str, str] = {}
        self.faults: dict[str, str] = {}
        self.asked: set[str] = set()

    def priority(self, name: str) -> tuple[float, str]:
        """Large columns go first: a relation reads best as a formula for its total."""
        return -self.table.level(Ref(name)), name

    def explain(self, name: str) -> None:
        """Seek a column's first rule, or note why it can have none."""
        if name in self.asked or self.coverage.explains(name):
            return
        self.asked.add(name)
        if self.sample.frame.columns[name].kind is Kind.OPAQUE:
            self.reasons[name] = "it holds nested or binary values"
        elif (count := self.table.count(Ref(name))) < 2:
            self.reasons[name] = "it has only one value" if count else "it has no values"
        else:
            self.seek(name, np.flatnonzero(self.sample.frame.holes(name)), first=True)

    def replace(self, lapsed: Rule) -> None:
        """Seek a lapsed rule's column, even if other rules can be solved for it."""
        name, rules = lapsed.column, self.coverage.rules_for(lapsed.column)
        if name not in self.asked and not any(rule.column == name for rule in rules):
            self.asked.add(name)
            others = frozenset(rule.column for rule in rules) - lapsed.names
            self.seek(name, np.arange(0), others, first=True)

    def reach_more_holes(self, name: str) -> None:
        """Look for a way to fill the holes that the column's rules do not reach."""
        coverage, without = self.coverage, frozenset[str]()
        for _ in range(MAX_FURTHER_RULES):
            for blocker in coverage.blockers(name)[:MAX_BLOCKERS]:
                self.explain(blocker)
                if blocker not in self.asked and len(stuck := coverage.deadlocked(blocker, name)):
                    self.asked.add(blocker)
                    self.seek(blocker, stuck, frozenset({name}))
            wanted = coverage.reachable_holes(name)
            without |= frozenset(coverage.blockers(name)[:1])
            if not len(wanted) or not self.seek(name, wanted, without):
                return

    def seek(
        self, name: str, wanted: Ints, without: frozenset[str] = frozenset(), first: bool = False
    ) -> bool:
        """Whether a rule was found. A fault in the search costs only this column."""
        if name in self.settled:
            return False
        try:
            return self._ask_in_turn(name, wanted, without, first)
        except SketchFillError:
            raise
        except Exception as error:
            logging.getLogger("sketchfill").debug("The search failed.", exc_info=True)
            self.faults[name] = type(error).__name__
            self.reasons[name] = f"the search for it ended in an error ({self.faults[name]})"
            return False

    def _ask_in_turn(self, name: str, wanted: Ints, without: frozenset[str], first: bool) -> bool:
        """The model is asked only for a column's first rule."""
        retries, consult, search = self.discovery.retry_limit, self.discovery.consult, None
        if self.discovery.searching:
            # A column's first rule is the plain one, even if its inputs are blank along with it.
            reaching = np.arange(0) if first and self.coverage.absent(wanted) - {name} else wanted
            search = self._search(name, reaching, without)
            most = min(retries, FURTHER_RETRIES) if without else retries
            if self._ask(AttemptState(self.sample, name, search, reaching, retry_limit=most)):
                return True
            if first and self._ask_for_lookup(name, wanted):
                return True
        self.reasons.setdefault(name, "the search is turned off")
        model = consult(name, search) if consult and first else None
        return model is not None and self._ask(
            AttemptState(self.sample, name, model, wanted, retry_limit=retries)
        )

    def _search(self, name: str, wanted: Ints, without: frozenset[str]) -> Search:
        problem = SearchProblem.of(self.table, name, without)
        if absent := self.coverage.absent(wanted) & problem.inputs:
            # A column that is often blank may count as zero, and so is of use even where it is.
            zeros = {column.name for column in often_blank(problem)}
            problem = problem.within(problem.inputs - (absent - zeros))
        if scope := None if without else self.coverage.uncovered(name, wanted):
            problem = problem.on(problem.pool[problem.whole.at(problem.pool).value(scope) == 1])
        return Search(screened(problem.afresh()), self._is_new, scope, picky=bool(without))

    def _ask_for_lookup(self, name: str, wanted: Ints) -> bool:
        """In a table of keys and their values, a key that recurs makes a row that repeats."""
        few_repeats = self.sample.first.mean() > MAX_DISTINCT_SHARE
        if few_repeats or self.discovery.retry_limit < LOOKUP_RETRIES:
            return False

        def is_new_lookup(formula: Formula) -> bool:
            return formula.expr in calls(formula.expr, "lookup") and self._is_new(formula)

        search = Search(SearchProblem.of(self._with_repeats, name), is_new_lookup)
        sample = self._with_repeats.sample
        return self._ask(AttemptState(sample, name, search, wanted, retry_limit=LOOKUP_RETRIES))

    @cached_property
    def _with_repeats(self) -> TableStatistics:
        return TableStatistics(self.sample.with_repeats)

    def _is_new(self, formula: Formula) -> bool:
        known = self.avoided | {rule.formula for rule in self.coverage.rules}
        return formula_text(formula) not in known and not self._restates_declined(formula)

    def _restates_declined(self, formula: Formula) -> bool:
        """Whether a declined formula relates the same columns, and matches as many rows."""

        def matched(one: Formula) -> int:
            return int(best_agreement(self.sample.evaluator(), one, trim=False).hit.sum())

        return any(
            other.names == formula.names
            # Any lookup on the same keys is the same, whatever its entries.
            and (
                bool(calls(other.expr, "lookup"))
                or matched(other) >= EXACT_SHARE * matched(formula)
            )
            for other in self.discovery.declined
        )

    def _gives_declined_values(self, rule: Rule, name: str) -> bool:
        """Whether the rule gives this column just what a declined formula does, from any inputs."""
        rows, forms = self.sample.evaluator(), [rule.tree, *map(rule.solved, rule.derivations)]
        for form, other in product(forms, self.discovery.declined):
            if form.column == other.column in (name, rule.column) and rows.can_read(other.expr):
                own, theirs = rows.value(form.expr), rows.value(other.expr)
                both = np.isfinite(own) & np.isfinite(theirs)
                if both.any() and np.allclose(own[both], theirs[both], rtol=SAME_VALUE, atol=0):
                    return True
        return False

    def _ask(self, state: AttemptState) -> bool:
        name, outcome = state.column, self.discovery.derive(state, state.retry_limit)
        wanted = np.arange(0) if state.wanted is None else state.wanted
        if not isinstance(outcome, Accepted):
            self.reasons[name] = outcome.reason
            return False
        (verdict,) = verify([rule := outcome.rule], FrameRows(self.sample.evaluator()))
        if not rule.gives(name):
            self.reasons[name] = f"{rule.brief} holds, but cannot be solved for this column"
        elif self._gives_declined_values(rule, name):
            self.reasons[name] = "its formula was rejected in review"
        elif not (verdict.holds and self.coverage.adds(verdict.rule, name, wanted)):
            self.reasons[name] = "the best candidate does not hold on rows like those with holes"
        else:
            self.coverage.adopt(verdict)
            return True
        return False
