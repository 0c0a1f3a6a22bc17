"""Saved rules that have stopped holding, and the new rules that replace them."""

from collections.abc import Sequence
from typing import NamedTuple

from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.rules.rule import Rule


class Drift(NamedTuple):
    """A saved rule that has stopped holding, in all of the table or in part."""

    old: Rule
    new: Rule | None
    why: str


def drifts(update: PlanUpdate) -> list[Drift]:
    """Each rule that this table is the first to break, or that a new one replaces."""
    successors = {v.given.replaces: v.rule for v in update.standing if v.given.new}
    verdicts = {v.rule.formula: v for v in update.verdicts if not v.given.new}
    found = []
    for old in (*update.saved.rules, *update.saved.holding("lapsed")):
        verdict, new = verdicts.get(old.formula), successors.get(old.formula)
        why = verdict.drift if verdict else None
        if new or (why and old in update.saved.rules):
            found.append(Drift(old, new, why or "it failed on an earlier table"))
    return found


def as_successor(rule: Rule, failed: Sequence[Rule]) -> Rule:
    """The new rule, marked to replace the failed one that it has most in common with."""
    related = [old for old in failed if old.column in rule.names or old.formula == rule.formula]
    old = max(
        related, key=lambda r: (r.column == rule.column, len(r.names & rule.names)), default=None
    )
    return rule.model_copy(update={"replaces": old.formula}) if old else rule
