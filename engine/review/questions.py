"""What a reviewer is shown of each waiting rule, and what their verdicts do to the plan."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from sketchfill.engine.plan.drift import drifts
from sketchfill.engine.plan.plan import Approval, Held, Plan, fingerprint
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.report.privacy import SummaryRedactor
from sketchfill.engine.report.summary import RuleSummary, summarize_rule
from sketchfill.engine.review.preview import Preview, preview
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.wording import counted


@dataclass(frozen=True)
class Question:
    rule: Rule
    summary: RuleSummary
    """The rule on the table at hand."""
    replaces: Rule | None
    preview: Preview
    drift: str = ""
    """How the rule that it replaces has stopped holding."""

    @property
    def key(self) -> str:
        return fingerprint(self.rule)

    @property
    def effect(self) -> str:
        """What accepting it would do to this table."""
        seen = self.preview
        cells = Counter(seen.exact) + Counter(seen.approximate)
        where = "It" if seen.complete else "In a sample of the table it"
        if not cells:
            return f"{where} would fill no further cell of this table."
        order = sorted(cells, key=lambda name: (name != self.rule.column, -cells[name], name))
        *others, last = (f"{counted(cells[name], 'cell')} of {name}" for name in order)
        fills = f"{', '.join(others)} and {last}" if others else last
        rough = sum(seen.approximate.values())
        caveat = f" Of those, {rough:,} would be approximate." if rough else ""
        return f"{where} would fill {fills}.{caveat}"

    def without(self, private: Collection[str]) -> Self:
        summary, seen, old = self.summary.without(private), self.preview, self.replaces

        def public(cells: Mapping[str, int]) -> dict[str, int]:
            hidden = sum(count for name, count in cells.items() if name in private)
            shown = {name: count for name, count in cells.items() if name not in private}
            return shown | ({"private columns": hidden} if hidden else {})

        seen = Preview(public(seen.exact), public(seen.approximate), seen.examples, seen.complete)
        shown = old and old.names.isdisjoint(private)
        return replace(
            self,
            summary=summary,
            replaces=old if shown else None,
            drift=SummaryRedactor(private)(self.drift) if shown else "",
            preview=replace(seen, examples=()) if summary.withheld else seen,
        )


Verdicts = Mapping[str, bool]
"""Whether each rule is accepted, by its question's key. A rule that is left out goes on waiting."""
Reviewer = Callable[[Sequence[Question]], Verdicts]


def questions(
    update: PlanUpdate, profile: TableProfile, asked: Collection[str] = ()
) -> list[Question]:
    """One for each waiting rule, unless its key is among those `asked` already."""
    known = {rule.formula: rule for rule in update.known}
    why = {drift.old.formula: drift.why for drift in drifts(update)}
    return [
        Question(
            verdict.rule,
            summarize_rule(update, verdict.rule, "waiting"),
            known.get(verdict.rule.replaces or ""),
            preview(profile, update.in_force, verdict),
            why.get(verdict.rule.replaces or "", ""),
        )
        for verdict in update.verdicts_of(update.plan.holding("waiting"))
        if fingerprint(verdict.rule) not in asked
    ]


def judged(update: PlanUpdate, verdicts: Verdicts) -> PlanUpdate:
    """Put the accepted rules in force, and remember the rejected ones."""
    plan, waiting = update.plan, update.plan.holding("waiting")
    accepted = [rule for rule in waiting if verdicts.get(fingerprint(rule)) is True]
    rejected = [rule for rule in waiting if verdicts.get(fingerprint(rule)) is False]
    approvals = (Approval(formula=rule.formula, fingerprint=fingerprint(rule)) for rule in accepted)
    held = [held for held in plan.held if held.rule not in (*accepted, *rejected)]
    held += [Held(status="rejected", rule=rule) for rule in rejected]
    update = replace(update, plan=plan.with_rules([*plan.rules, *accepted], held))
    return update.with_plan(approvals=(*plan.approvals, *approvals)).explained({})


def unrecorded(plan: Plan, verdicts: Verdicts) -> dict[str, str]:
    """Each of these verdicts that the plan does not hold, and why."""
    recorded = {approval.fingerprint: True for approval in plan.approvals}
    recorded |= {fingerprint(rule): False for rule in plan.holding("rejected")}
    why = {
        True: "was accepted in another run while this one waited",
        False: "was rejected in another run while this one waited",
        None: "no longer waits for review, since the table or the plan has changed",
    }
    return {key: why[recorded.get(key)] for key in verdicts if recorded.get(key) != verdicts[key]}
