"""Which rules are in force on this table, which have lapsed, and which wait for review."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sketchfill.engine.data.columns import Column
from sketchfill.engine.estimate.estimators import Estimators
from sketchfill.engine.plan.plan import Held, Plan, Status, solved
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.verify import Verdict

HELD_BACK: dict[Status, str] = {
    "lapsed": "its saved rule no longer holds",
    "rejected": "its rule was rejected in review",
    "waiting": "its rule waits for review",
}


@dataclass(frozen=True, eq=False)
class PlanUpdate:
    """The saved plan, the plan for this table, and this table's verdicts on their rules."""

    saved: Plan
    plan: Plan
    review: bool = False
    """Whether a rule needs approval before it fills cells."""
    verdicts: tuple[Verdict, ...] = ()
    """Of every rule that was checked on this table, in force or not."""

    @classmethod
    def of(cls, saved: Plan | None, columns: Mapping[str, Column], review: bool = False) -> Self:
        saved = saved or Plan(columns={})
        # A new column may be the input that every failed search lacked.
        searched = saved.searched if columns.keys() <= saved.columns.keys() else {}
        return cls(saved, saved, review or saved.reviewed).with_plan(
            columns=dict(columns),
            estimators=saved.estimators if saved.estimators.inputs <= {*columns} else Estimators(),
            searched={name: effort for name, effort in searched.items() if name in columns},
            unexplained={name: why for name, why in saved.unexplained.items() if name in columns},
        )

    def with_plan(self, **fields: Any) -> Self:
        return replace(self, plan=self.plan.model_copy(update=fields))

    @property
    def known(self) -> list[Rule]:
        """The saved rules to verify, with those held back, so that they are not found anew."""
        rules = (*self.saved.rules, *self.saved.holding("waiting"), *self.saved.holding("lapsed"))
        return [rule for rule in rules if rule.names <= self.plan.columns.keys()]

    def verdicts_of(self, rules: Iterable[Rule]) -> list[Verdict]:
        by_formula = {verdict.rule.formula: verdict for verdict in self.verdicts}
        return [by_formula[rule.formula] for rule in rules if rule.formula in by_formula]

    @property
    def in_force(self) -> list[Verdict]:
        return self.verdicts_of(self.plan.rules)

    @property
    def standing(self) -> list[Verdict]:
        """The verdicts of the rules that hold, whether or not they have been approved."""
        return self.verdicts_of((*self.plan.rules, *self.plan.holding("waiting")))

    def with_verdicts(self, verdicts: Sequence[Verdict]) -> Self:
        """Put each rule in force, or hold it back."""
        rejected = {rule.formula: rule for rule in self.plan.holding("rejected")}
        lapsed = {rule.formula for rule in self.saved.holding("lapsed")}
        trusted = lapsed | {rule.formula for rule in self.saved.rules}
        rules, held = list[Rule](), [Held(status="rejected", rule=r) for r in rejected.values()]
        for verdict in (v for v in verdicts if v.rule.formula not in rejected):
            rule, saved = verdict.rule, not verdict.given.new
            # A rule that has lapsed needs more than the absence of misses to come back.
            if not verdict.holds or (saved and rule.formula in lapsed and not verdict.confirmed):
                remembered = saved and rule.formula in trusted
                held += [Held(status="lapsed", rule=verdict.given)] * remembered
            elif self.review and not self.plan.approves(rule):
                held.append(Held(status="waiting", rule=rule))
            else:
                rules.append(rule)
        updated = replace(self, verdicts=tuple(verdicts))
        updated = replace(updated, plan=self.plan.with_rules(rules, held))
        if any(verdict.drift and verdict.given.formula not in lapsed for verdict in verdicts):
            # Estimators that were fitted while a rule held have learnt that rule.
            updated = updated.with_plan(estimators=Estimators())
        return updated.explained({})

    def explained(self, reasons: Mapping[str, str]) -> Self:
        """Say why each column that no rule in force can fill has none."""
        unexplained = {**self.plan.unexplained, **reasons}
        for status, reason in HELD_BACK.items():
            unexplained |= dict.fromkeys(solved(self.plan.holding(status)), reason)
        ruled = solved(self.plan.rules)
        return self.with_plan(
            unexplained={name: unexplained[name] for name in sorted(unexplained.keys() - ruled)}
        )
