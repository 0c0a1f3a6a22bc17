"""What a run found and did, for people and for the program that started it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, Self

from pydantic import BaseModel, Field

from sketchfill.engine.errors import SketchFillError
from sketchfill.engine.execute.tally import Tally
from sketchfill.engine.formula.show import quote, show
from sketchfill.engine.io.patches import Method
from sketchfill.engine.plan.drift import Drift, drifts
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.report.formula_layout import FormulaLayout, layout
from sketchfill.engine.report.model_use import ModelUse
from sketchfill.engine.report.privacy import WITHHELD, SummaryRedactor
from sketchfill.engine.rules.rule import Evidence, Rule
from sketchfill.engine.rules.verify import Verdict
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.settings import Settings
from sketchfill.engine.wording import counted

Status = Literal["new", "unchanged", "unchecked", "waiting", "rejected", "lapsed"]
IN_FORCE: tuple[Status, ...] = ("new", "unchanged", "unchecked")
STANDING: dict[Status, str] = {
    "new": "new",
    "unchanged": "from the plan",
    "unchecked": "from the plan, but no row of this table can check it",
    "waiting": "waits for review, and fills nothing until then",
    "rejected": "rejected in review, and fills nothing",
    "lapsed": "no longer holds, and fills nothing",
}


class TooManyUnfilledError(SketchFillError):
    """More holes stayed empty than the user allows."""


class DriftError(SketchFillError):
    """A saved rule has stopped holding, and the user allows no such run."""


@dataclass(frozen=True)
class SearchRecord:
    searched: tuple[str, ...] = ()
    refused: Mapping[str, str] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    model: ModelUse | None = None


@dataclass(frozen=True, eq=False)
class Planned:
    """What a run knows before it fills anything."""

    profile: TableProfile
    update: PlanUpdate
    search: SearchRecord
    placeholders: Mapping[str, tuple[str, ...]]


class RuleSummary(BaseModel, frozen=True):
    column: str
    formula: str
    reads: tuple[str, ...]
    status: Status
    approved: bool
    exact: bool
    evidence: Evidence
    """On every row of this table that has the rule's cells."""
    proposer: str
    fails_where: tuple[str, ...] = ()
    """The parts of this table in which its misses gather."""
    filled: dict[str, int] = {}
    """How many cells of each column it filled."""
    forms: tuple[str, ...] = ()
    """It solved for each of its columns, as the record of cells names it."""
    layout: FormulaLayout

    @property
    def standing(self) -> str:
        return STANDING[self.status] + (", approved" if self.approved else "")

    @property
    def in_force(self) -> bool:
        return self.status in IN_FORCE

    @property
    def proof(self) -> str:
        if self.status == "lapsed":
            return str(self.evidence).capitalize()
        return f"{'Exact' if self.exact else 'Approximate'}: {self.evidence}"

    @property
    def withheld(self) -> bool:
        return self.formula == WITHHELD

    def without(self, private: Collection[str]) -> Self:
        hidden, safe = not {*self.reads}.isdisjoint(private), SummaryRedactor(private)
        shown: dict[str, object] = {
            "reads": (),
            "fails_where": () if hidden else tuple(dict.fromkeys(map(safe, self.fails_where))),
            "filled": {name: cells for name, cells in self.filled.items() if name not in private},
        }
        if hidden:
            shown |= {"formula": WITHHELD, "forms": (), "layout": FormulaLayout(formula=WITHHELD)}
        return self.model_copy(update=shown)


class Change(BaseModel, frozen=True):
    """A saved rule that stopped holding, and what was found in its place."""

    column: str
    old: str
    new: str | None
    why: str = ""


class ColumnSummary(BaseModel, frozen=True):
    """A column's holes, and how many of them got each label."""

    name: str
    holes: int
    formula: int
    approximate: int
    estimate: int
    unfilled: int
    details: tuple[Tally, ...]

    @classmethod
    def of(cls, name: str, tallies: Sequence[Tally]) -> Self:
        counts = {m.value: sum(t.cells for t in tallies if t.method is m) for m in Method}
        return cls(name=name, holes=sum(counts.values()), details=tuple(tallies), **counts)


class Summary(BaseModel, frozen=True):
    format: int = 1
    warnings: tuple[str, ...] = ()
    """What someone has to act on: drift, rules that wait, and faults."""
    source: str | None = None
    output: str | None = None
    side_folder: str | None = None
    plan: str | None = None
    rows: int
    reading: tuple[str, ...] = ()
    """What was decided in reading a CSV file, each with the option that decides otherwise."""
    rules: tuple[RuleSummary, ...] = ()
    changes: tuple[Change, ...] = ()
    unexplained: dict[str, str] = {}
    refused: dict[str, str] = {}
    """Why each of these formulas of the user's failed, with rows where it did."""
    searched: tuple[str, ...] = ()
    """The columns for which this run sought a formula. Empty where the plan sufficed."""
    model: ModelUse | None = None
    columns: tuple[ColumnSummary, ...] = ()
    violations: int = 0
    """How many times an observed cell breaks a rule in force."""
    placeholders: dict[str, tuple[str, ...]] = {}
    """For each column, values such as -999 or ERROR that were kept, and never computed with."""
    faults: dict[str, str] = {}
    """The error in which the search for each of these columns ended."""
    validation: dict[str, bool] = {}
    redacted: bool = Field(default=False, exclude=True)
    """Whether private columns have been left out."""

    @property
    def holes(self) -> int:
        return sum(column.holes for column in self.columns)

    def cells(self, method: str) -> int:
        """How many holes got this label: formula, approximate, estimate or unfilled."""
        return sum(getattr(column, Method(method).value) for column in self.columns)

    def without(self, private: Collection[str]) -> Self:
        """The summary with nothing in it that could tell a value of these columns."""
        safe = SummaryRedactor(private)
        columns = tuple(
            column.model_copy(update={"details": safe.each(column.details, "reason", "rule")})
            for column in self.columns
            if column.name not in private
        )
        rules = tuple(rule.without(private) for rule in self.rules if rule.column not in private)
        unexplained = {n: safe(why) for n, why in self.unexplained.items() if n not in private}
        refused = {text: why for text, why in self.refused.items() if safe.allows(f"{text} {why}")}
        return self.model_copy(
            update={
                "columns": columns,
                "reading": tuple(filter(safe.allows, self.reading)),
                "rules": rules,
                "changes": safe.each(self.changes, "old", "new", "why"),
                "unexplained": unexplained,
                "refused": refused,
                "warnings": tuple(dict.fromkeys(map(safe, self.warnings))),
                "placeholders": {n: v for n, v in self.placeholders.items() if n not in private},
                "faults": {n: fault for n, fault in self.faults.items() if n not in private},
                "redacted": bool(private),
            }
        )


def summarize(
    planned: Planned, tallies: Sequence[Tally] = (), validation: Mapping[str, bool] | None = None
) -> Summary:
    update, search, names = planned.update, planned.search, planned.profile.names
    plan, changes = update.plan, tuple(map(_change, drifts(update)))
    rules = [summarize_rule(update, v.rule, _status(update, v), tallies) for v in update.in_force]
    rules += [summarize_rule(update, held.rule, held.status) for held in plan.held]
    by_column = groupby(tallies, lambda tally: tally.column)
    return Summary(
        warnings=tuple(_warnings(changes, rules, search.faults)),
        rows=planned.profile.rows,
        rules=tuple(rules),
        changes=changes,
        unexplained={name: why for name, why in plan.unexplained.items() if name in names},
        refused=dict(search.refused),
        searched=search.searched,
        model=search.model,
        columns=tuple(ColumnSummary.of(name, list(alike)) for name, alike in by_column),
        violations=sum(verdict.evidence.misses for verdict in update.in_force),
        placeholders=dict(planned.placeholders),
        faults=dict(search.faults),
        validation=dict(validation or {}),
    )


def summarize_rule(
    update: PlanUpdate, rule: Rule, status: Status, tallies: Sequence[Tally] = ()
) -> RuleSummary:
    verdict = next(iter(update.verdicts_of([rule])), None)
    failing = verdict.failing if verdict else ()
    forms = tuple(show(rule.solved(each), brief=True) for each in rule.derivations)
    filled = Counter[str]()
    for tally in tallies:
        if tally.rule in forms:
            filled[tally.column] += tally.cells
    return RuleSummary(
        column=rule.column,
        formula=rule.brief,
        reads=tuple(sorted(rule.names)),
        status=status,
        approved=status in IN_FORCE and update.plan.approves(rule),
        exact=rule.exact,
        evidence=verdict.evidence if verdict else rule.evidence,
        proposer=rule.proposer,
        fails_where=tuple(region.words(update.plan.columns, rule.expression) for region in failing),
        filled=dict(filled),
        forms=forms,
        layout=layout(rule.tree),
    )


def _change(drift: Drift) -> Change:
    old, new = drift.old, drift.new
    hedge = " (only approximately)" if new and old.exact and not new.exact else ""
    return Change(column=old.column, old=old.brief, new=new and new.brief + hedge, why=drift.why)


def _status(update: PlanUpdate, verdict: Verdict) -> Status:
    if not verdict.checked:
        return "unchecked"
    saved = any(rule.formula == verdict.rule.formula for rule in update.saved.rules)
    return "unchanged" if saved and not verdict.given.new else "new"


def _warnings(
    changes: Sequence[Change], rules: Sequence[RuleSummary], faults: Mapping[str, str]
) -> Iterator[str]:
    for change in changes:
        replaced = " A new rule was found." if change.new else ""
        yield f"The saved rule for {quote(change.column)} has drifted: {change.why}.{replaced}"
    changed = {change.column for change in changes}
    for rule in rules:
        if rule.status == "lapsed" and rule.column not in changed:
            yield f"The saved rule for {quote(rule.column)} still does not hold, and fills nothing."
    if waiting := sum(rule.status == "waiting" for rule in rules):
        yield f"{counted(waiting, 'rule is', 'rules are')} waiting for review, and not yet in use."
    for name, fault in faults.items():
        yield f"The search for a formula for {quote(name)} ended in an error ({fault})."


def check_drift(summary: Summary, settings: Settings) -> None:
    broken = summary.changes or any(rule.status == "lapsed" for rule in summary.rules)
    if settings.fail_on_drift and broken:
        first = summary.without(settings.private).warnings[0]
        raise DriftError(f"{first} Nothing was published, and the plan is unchanged.")


def check_unfilled(summary: Summary, settings: Settings) -> None:
    unfilled, limit = summary.cells(Method.UNFILLED), settings.max_unfilled
    if limit is not None and unfilled > limit * summary.holes:
        worst = max(summary.columns, key=lambda column: column.unfilled)
        raise TooManyUnfilledError(
            f"{unfilled:,} of {summary.holes:,} holes stayed empty, which is over the limit of "
            f"{limit * 100:g}%. The column with the most is {worst.name!r} ({worst.unfilled:,})."
        )
