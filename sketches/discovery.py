"""Find the rules for a table's columns: the saved ones, the user's, and then new ones."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from sketchfill.engine.arrays import Ints, Mask
from sketchfill.engine.columns import Kind
from sketchfill.engine.formula.tree import EMPTY, Call, Expr, Ref, calls, negated
from sketchfill.engine.rules.chain import Chain
from sketchfill.engine.rules.lapses import lapsed
from sketchfill.engine.rules.outcomes import open_holes
from sketchfill.engine.rules.proof import recheck
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.settings import Settings
from sketchfill.sketches import attempt
from sketchfill.sketches.attempt import Accepted, Derive, Inquiry, Proposer
from sketchfill.sketches.catalogue import read_catalogue
from sketchfill.sketches.search.proposer import Search
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.survey import Survey
from sketchfill.sketches.stated import stated_rules

MOST_FURTHER_RULES, MOST_BLOCKERS = 2, 4
# Gives the proposer for a column that the search left, from the search that failed on it, if any.
Consult = Callable[[str, Search | None], Proposer | None]


@dataclass(frozen=True)
class Findings:
    rules: tuple[Rule, ...] = ()
    unexplained: dict[str, str] = field(default_factory=dict)
    """Why each of these columns has no formula."""
    broken: tuple[Rule, ...] = ()
    """Known rules that have stopped holding."""
    unchecked: tuple[Rule, ...] = ()
    """Known rules, among `rules` too, that this table has no row to check."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of these formulas of the user's failed, with rows where it did."""


def discover(
    sample: Sample,
    names: Sequence[str],
    settings: Settings,
    known: Iterable[Rule] = (),
    settled: Collection[str] = (),
    derive: Derive = attempt.derive,
    declined: Collection[str] = (),
    consult: Consult | None = None,
) -> Findings:
    """Explain these columns. `settled` ones are not searched, nor `declined` formulas proposed."""
    present = sample.frame.columns.keys()
    checked = [(rule, recheck(sample, rule) if rule.names <= present else None) for rule in known]
    holding = [rule for _, rule in checked if rule is not None]
    stated, refused = stated_rules(sample, settings.formulas, {rule.formula for rule in holding})
    discovery = _Discovery(sample, settings, derive, consult, frozenset(declined))
    for rule in [*stated, *holding]:
        discovery.adopt(rule)
    covered = {name for name in names if discovery.explains(name)}
    sought = sorted({*names} - {*settled} - covered, key=discovery.turn)
    for name in sought:
        discovery.explain(name)
    for name in sorted({*names} - {*settled}, key=discovery.turn):
        if name in sought or discovery.outgrown(name):
            discovery.reinforce(name)
    return Findings(
        rules=tuple(discovery.rules),
        unexplained={n: why for n, why in discovery.reasons.items() if not discovery.gives(n)},
        broken=tuple(rule for rule, now in checked if now is None),
        unchecked=tuple(rule for rule in holding if not rule.checked),
        refused=refused,
    )


class _Discovery:
    def __init__(
        self,
        sample: Sample,
        settings: Settings,
        derive: Derive,
        consult: Consult | None,
        declined: frozenset[str],
    ) -> None:
        shapes = tuple(shape for path in settings.catalogue for shape in read_catalogue(path))
        self.sample, self.survey, self.settings = sample, Survey(sample, shapes), settings
        self.derive, self.consult, self.declined = derive, consult, declined
        self.chain = Chain(sample.frame)
        self.rules: list[Rule] = []
        self.reasons: dict[str, str] = {}
        self.asked: set[str] = set()

    def turn(self, name: str) -> tuple[float, str]:
        """Large columns go first: a relation reads best as a formula for its total."""
        return -self.survey.level(name), name

    def adopt(self, rule: Rule) -> None:
        self.rules.append(rule)
        self.chain.follow([rule])

    def gives(self, name: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.gives(name)]

    def explains(self, name: str) -> bool:
        """Whether a rule was made for the column, or gives it as well as a search could."""
        ways = (d for rule in self.rules for d in rule.derivations if d.column == name)
        zeros = (zero.args[0] for rule in self.rules for zero in calls(rule.expression, "coalesce"))
        own = (
            name in self.asked
            or Ref(name) in zeros
            or any(rule.column == name for rule in self.rules)
        )
        return own or any(way.exact and way.sure_share >= 0.95 for way in ways)

    def outgrown(self, name: str) -> bool:
        """Whether a saved lookup meets keys that it does not have."""
        lookups = (rule for rule in self.gives(name) if calls(rule.expression, "lookup"))
        index = self._wanted(name)
        return any(len(index[~self._lacking(rule, name, index).any(axis=0)]) for rule in lookups)

    def explain(self, name: str) -> None:
        if self.explains(name):
            return
        self.asked.add(name)
        if self.sample.frame.columns[name].kind is Kind.OPAQUE:
            self.reasons[name] = "it holds nested or binary values"
        elif len(self.sample.distinct[name]) < 2:
            lone = len(self.sample.distinct[name])
            self.reasons[name] = "it has only one value" if lone else "it has no values"
        else:
            self._seek(name)

    def reinforce(self, name: str) -> None:
        """Look for a way to fill the holes that the column's rules do not reach."""
        without: frozenset[str] = frozenset()
        for _ in range(MOST_FURTHER_RULES):
            for blocker in self._blockers(name)[:MOST_BLOCKERS]:
                self.explain(blocker)
                self._free(blocker, name)
            if not self.gives(name) or not len(index := self._wanted(name)):
                return
            without |= frozenset(self._blockers(name)[:1])
            if self._seek(name, index, without) is None:
                return

    def _free(self, blocker: str, name: str) -> None:
        """Where two columns each wait for the other, the smaller may have a rule of its own."""
        rules = self.gives(blocker)
        waits = rules and all(name in rule.names and rule.column != blocker for rule in rules)
        stuck = np.intersect1d(self._wanted(name), self.chain.left(blocker)) if waits else []
        if len(stuck) and blocker not in self.asked:
            self.asked.add(blocker)
            self._seek(blocker, np.asarray(stuck), frozenset({name}))

    def _wanted(self, name: str) -> Ints:
        """The holes still empty that have a value, and enough of their row to get it from."""
        index = open_holes(self.chain, self.rules, name)[0]
        observed = np.flatnonzero(~self.sample.frame.holes(name))[::7]
        hopeful = np.zeros(len(index), dtype=bool)
        for rule in self.gives(name):
            # Blanks that come only together leave nothing in the row to go on.
            narrow = self._lacking(rule, name, observed).any(axis=0).sum() > 0.4 * len(observed)
            few = self._lacking(rule, name, index).sum(axis=0) <= 1
            hopeful |= (few | narrow) & ~lapsed(rule, self.chain.evaluator().at(index))
        return index[hopeful]

    def _lacking(self, rule: Rule, name: str, index: Ints) -> Mask:
        frame, inputs = self.chain.frame, sorted(rule.tree.names - {name})
        lacking = [np.isnan(frame[other][index]) for other in inputs]
        return np.array(lacking, dtype=bool).reshape(len(inputs), len(index))

    def _blockers(self, name: str) -> list[str]:
        """The inputs whose own holes stand in the way, the worst first."""
        index, frame = self._wanted(name), self.chain.frame
        inputs = sorted({other for rule in self.gives(name) for other in rule.tree.names} - {name})
        counts = {other: int(np.isnan(frame[other][index]).sum()) for other in inputs}
        return sorted((other for other in inputs if counts[other]), key=lambda n: -counts[n])

    def _uncovered(self, name: str, wanted: Ints) -> Expr | None:
        """The condition under which the column's one rule has nothing to say about these holes."""
        match [d.expression for rule in self.rules for d in rule.derivations if d.column == name]:
            case [Call("where", (test, then, otherwise))] if EMPTY in (then, otherwise):
                scope = test if then == EMPTY else negated(test)
                return scope if (self.survey.evaluator.at(wanted).value(scope) == 1).any() else None
        return None

    def _seek(
        self, name: str, wanted: Ints | None = None, without: frozenset[str] = frozenset()
    ) -> Rule | None:
        further = wanted is not None
        if wanted is None:
            wanted = np.flatnonzero(self.sample.frame.holes(name))
        for proposer, retries in self._proposers(name, wanted, without, further):
            inquiry = Inquiry(self.sample, name, proposer, wanted, retry_limit=retries)
            outcome = self.derive(inquiry, retries)
            if not isinstance(outcome, Accepted):
                self.reasons[name] = f"no formula was found: {outcome.reason}"
            elif not outcome.rule.gives(name):
                self.reasons[name] = f"{outcome.rule.brief} holds, but cannot be solved for it"
            elif outcome.rule.formula in self.declined:
                self.reasons[name] = "its formula was rejected in review"
            else:
                self.adopt(outcome.rule)
                return outcome.rule
        self.reasons.setdefault(name, "no formula was sought")
        return None

    def _proposers(
        self, name: str, wanted: Ints, without: frozenset[str], further: bool
    ) -> Iterator[tuple[Proposer, int]]:
        frame, limit, search = self.chain.frame, self.settings.retry_limit, None
        if self.settings.proposer in ("auto", "search"):
            absent = {n for n in frame.columns if len(wanted) and frame.holes(n)[wanted].all()}
            study = Study.of(self.survey, name, without | absent)
            scope = self._uncovered(name, wanted) if further and not without else None
            if scope:
                study = study.on(study.pool[study.whole.at(study.pool).value(scope) == 1])
            known = self.declined | {rule.formula for rule in self.rules}
            search = Search(study, known=known, scope=scope, picky=bool(without))
            # A second rule that only steps round another hole is worth only the quick rounds.
            yield search, min(limit, 2) if without else limit
        consulted = self.consult and not further and self.settings.proposer in ("auto", "model")
        if consulted and self.consult and (proposer := self.consult(name, search)):
            yield proposer, limit
