"""Gather what the report shows. The template escapes all of it."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.report.findings import answer, by_column
from sketchfill.engine.report.plot import HEIGHT, MARGIN, WIDTH, Plot, plot, unit_of
from sketchfill.engine.report.privacy import SummaryRedactor
from sketchfill.engine.report.summary import ColumnSummary, Planned, RuleSummary, Summary
from sketchfill.engine.report.templates import page
from sketchfill.engine.rules.agreement import compare
from sketchfill.engine.rules.rule import Rule

MAX_SUSPECTS = 50


@dataclass(frozen=True)
class Suspect:
    """An observed cell that breaks a rule."""

    row: int
    observed: str
    computed: str

    def __str__(self) -> str:
        return f"Row {self.row} has {self.observed}, and the rule gives {self.computed}."


@dataclass(frozen=True)
class RuleCard:
    number: int
    summary: RuleSummary
    notes: list[str] = field(default_factory=list)
    """How it was found."""
    plot: Plot | None = None
    suspects: list[Suspect] = field(default_factory=list)

    @property
    def home(self) -> str:
        """The column under which it is shown: its own, unless it filled only others."""
        own, filled = self.summary.column, self.summary.filled
        return own if own in filled or not filled else max(filled, key=filled.__getitem__)


@dataclass(frozen=True)
class Section:
    name: str
    counts: ColumnSummary | None
    unexplained: str | None
    text: bool
    unit: str


def report_page(planned: Planned, summary: Summary, private: Collection[str] = ()) -> str:
    plan, frame, shown = planned.update.plan, planned.profile.frame, summary.without(private)
    known = (*(held.rule for held in plan.held), *plan.rules)
    rules = {rule.brief: rule for rule in known if rule.names <= frame.columns.keys()}
    evaluator, safe = Evaluator(frame), SummaryRedactor(private)
    cards = [
        _card(number, each, rules.get(each.formula), evaluator, safe)
        for number, each in enumerate(shown.rules, 1)
    ]
    ruled = {name for card in cards for name in (card.home, *card.summary.filled)}
    names = sorted({*ruled, *(c.name for c in shown.columns)}, key=lambda n: (n not in ruled, n))
    return page(
        __package__,
        "report.html",
        summary=shown,
        answer=answer(shown),
        sections=[_section(name, frame.columns.get(name), shown) for name in names],
        cards=cards,
        card_of={form: c for c in cards if c.summary.in_force for form in c.summary.forms},
        by_column=by_column,
        sampled=len(frame) < summary.rows,
        width=WIDTH,
        height=HEIGHT,
        margin=MARGIN,
    )


def _section(name: str, column: Column | None, summary: Summary) -> Section:
    counts = next((each for each in summary.columns if each.name == name), None)
    why = summary.unexplained.get(name)
    said = counts is not None and any(tally.reason == why for tally in counts.details)
    text = column is not None and column.kind is Kind.TEXT
    return Section(name, counts, None if said else why, text, unit_of(column) if column else "")


def _card(
    number: int,
    summary: RuleSummary,
    rule: Rule | None,
    evaluator: Evaluator,
    safe: SummaryRedactor,
) -> RuleCard:
    if rule is None:
        return RuleCard(number, summary)
    frame, name = evaluator.frame, rule.column
    agreement = compare(evaluator, rule.tree, rule.rounding)
    suspects = [
        Suspect(
            int(frame.rows[at]),
            spelled(frame, name, agreement.expected[at]),
            spelled(frame, name, agreement.computed[at]),
        )
        for at in np.flatnonzero(agreement.missed)[:MAX_SUSPECTS]
    ]
    notes = [
        line for text in (rule.explanation, rule.sketch) for line in safe(text).splitlines() if line
    ]
    return RuleCard(number, summary, notes, plot(agreement, frame.columns[name]), suspects)


def spelled(frame: Frame, name: str, value: float) -> str:
    column = frame.columns[name]
    return frame.vocabulary.text(value) if column.kind is Kind.TEXT else column.spell(value)
