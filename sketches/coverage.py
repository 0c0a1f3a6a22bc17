"""How far the rules found so far reach, and what stands in the way of the holes that are left."""

import numpy as np

from sketchfill.engine.data.arrays import Ints, Mask, thinned
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.tree import EMPTY, Call, Expr, Ref, calls, negated
from sketchfill.engine.rules.chain import Chain
from sketchfill.engine.rules.constant_choices import chooses_constants
from sketchfill.engine.rules.outcomes import open_holes
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.steps import Step
from sketchfill.engine.rules.verify import Verdict

# A rule that lacks inputs in more of a column's observed rows than this is for a special kind.
NARROW = 0.4
# That share is read off so many rows.
ROWS_READ = 2000
# A solved form that is sure of this share of its cells gives a column as well as any rule could.
SURE_SHARE = 0.95


class Coverage:
    """The rules that a search has accepted, applied to its sample's holes."""

    def __init__(self, frame: Frame) -> None:
        self.chain = Chain(frame)

    @property
    def verdicts(self) -> list[Verdict]:
        return self.chain.verdicts

    @property
    def rules(self) -> list[Rule]:
        return [verdict.rule for verdict in self.verdicts]

    def adopt(self, verdict: Verdict) -> None:
        self.chain.follow([verdict])

    def adds(self, rule: Rule, name: str, wanted: Ints) -> bool:
        """Whether to keep a rule. A second must be exact, and a choice of constants fill a hole."""
        if self.rules_for(name) and not rule.exact:
            return False
        if not len(wanted) or not chooses_constants(rule.expression):
            return True
        rows = self.chain.evaluator().at(wanted)
        return any(np.isfinite(rows.value(rule.solved(way).expr)).any() for way in rule.derivations)

    def rules_for(self, name: str) -> list[Rule]:
        """Those that can be solved for this column."""
        return [rule for rule in self.rules if rule.gives(name)]

    def _steps(self, name: str) -> list[Step]:
        ways = (Step(v, way) for v in self.verdicts for way in v.rule.derivations)
        return [way for way in ways if way.column == name]

    def explains(self, name: str) -> bool:
        """Whether a rule is about the column or its blanks, or gives it as well as any could."""
        zeros = (zero.args[0] for rule in self.rules for zero in calls(rule.expression, "coalesce"))
        if Ref(name) in zeros or any(rule.column == name for rule in self.rules):
            return True
        return any(
            way.exact and way.derivation.sure_share >= SURE_SHARE for way in self._steps(name)
        )

    def reachable_holes(self, name: str) -> Ints:
        """The holes that a further rule might fill, since enough of their row is known."""
        index = open_holes(self.chain, name)[0]
        observed = thinned(np.flatnonzero(~self.chain.observed.holes(name)), ROWS_READ)
        reachable = np.zeros(len(index), dtype=bool)
        for rule in self.rules_for(name):
            narrow = self._lacking(rule, name, observed).any(axis=0).sum() > NARROW * len(observed)
            # Blanks that come all together leave nothing in the row to go on.
            few = self._lacking(rule, name, index).sum(axis=0) <= 1
            reachable |= few | narrow
        # Where no rule has filled a single hole, one without the absent columns is worth seeking.
        untouched = len(index) == self.chain.observed.holes(name).sum() and self.rules_for(name)
        return index if untouched and self.absent(index) - {name} else index[reachable]

    def _lacking(self, rule: Rule, name: str, index: Ints) -> Mask:
        frame, inputs = self.chain.frame, sorted(rule.tree.names - {name})
        lacking = [np.isnan(frame[other][index]) for other in inputs]
        return np.array(lacking, dtype=bool).reshape(len(inputs), len(index))

    def absent(self, index: Ints) -> frozenset[str]:
        """The columns that are empty in every one of these rows."""
        frame = self.chain.frame
        empty = (name for name in frame.columns if np.isnan(frame[name][index]).all())
        return frozenset(empty if len(index) else ())

    def blockers(self, name: str) -> list[str]:
        """The inputs whose own holes stand in the way, the worst first."""
        index, frame = self.reachable_holes(name), self.chain.frame
        inputs = sorted(
            {other for rule in self.rules_for(name) for other in rule.tree.names} - {name}
        )
        counts = {other: int(np.isnan(frame[other][index]).sum()) for other in inputs}
        return sorted((other for other in inputs if counts[other]), key=lambda n: -counts[n])

    def deadlocked(self, blocker: str, name: str) -> Ints:
        """The rows where an input can be had only from the column that waits for it."""
        rules = self.rules_for(blocker)
        if rules and all(name in rule.names and rule.column != blocker for rule in rules):
            return np.intersect1d(self.reachable_holes(name), self.chain.left(blocker))
        return np.zeros(0, dtype=np.int64)

    def uncovered(self, name: str, index: Ints) -> Expr | None:
        """The condition under which the column's one rule has nothing to say about these holes."""
        match [way.formula.expr for way in self._steps(name)]:
            case [Call("where", (test, then, otherwise))] if EMPTY in (then, otherwise):
                scope = test if then == EMPTY else negated(test)
                return scope if (self.chain.evaluator().at(index).value(scope) == 1).any() else None
        return None
