"""From a table to its plan. `fill`, the imputer, `evaluate` and the flows all come this way.

They differ only in where the rows are, and in what runs each stage: a call, or a Prefect task.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any, Protocol

from sketchfill.engine.execute.checking import Placeholders, all_placeholders, placeholders_in
from sketchfill.engine.execute.in_memory import Filled, TableInMemory
from sketchfill.engine.io.memory import InMemory
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.references.reference import open_references
from sketchfill.engine.report.summary import (
    Planned,
    SearchRecord,
    Summary,
    check_drift,
    check_unfilled,
    summarize,
)
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.rules.support import with_conditions
from sketchfill.engine.rules.verify import CheckedTable, Verdict, verify
from sketchfill.engine.sampling.profile import TableProfile, profile_table
from sketchfill.engine.settings import Settings
from sketchfill.sketches import attempt
from sketchfill.sketches.estimating import with_estimators
from sketchfill.sketches.filled_keys import with_filled_keys
from sketchfill.sketches.llm.session import Session
from sketchfill.sketches.new_rules import with_new_rules
from sketchfill.sketches.references import join_references


class ProfiledTable(CheckedTable, Protocol):
    """A table in memory or on disk."""

    @property
    def profile(self) -> TableProfile: ...

    @property
    def placeholders(self) -> Placeholders:
        """The values such as -999 that were found while its rows were checked."""


def open_session(settings: Settings, sample: Sample) -> AbstractContextManager[Session]:
    return closing(Session(settings, sample))


def _ignore(summary: Summary) -> None:
    pass


@dataclass(frozen=True)
class PipelineStages:
    """The stages that a caller may replace. A flow passes its tasks."""

    derive: attempt.Derive = attempt.derive
    """Makes attempts at one column's formula."""
    session: Callable[[Settings, Sample], AbstractContextManager[Session]] = open_session
    """Opens the session with a language model, which does nothing unless one is named."""
    announce: Callable[[Summary], None] = _ignore
    """Is given the summary of the rules, before review."""
    review: Callable[[PlanUpdate, TableProfile], PlanUpdate] | None = None
    estimators: Callable[[PlanUpdate, TableProfile, Settings, bool], PlanUpdate] = with_estimators


DIRECT_CALLS = PipelineStages()


def make_plan(
    table: ProfiledTable,
    settings: Settings,
    saved: Plan | None,
    learn: bool,
    stages: PipelineStages = DIRECT_CALLS,
) -> Planned:
    """Verify the saved rules, propose and verify the rest, review, and fit the estimators.

    Without `learn` the saved plan is only verified: nothing is searched for or fitted.
    """
    profile, record = table.profile, SearchRecord()
    update = PlanUpdate.of(saved, profile.columns, review=stages.review is not None)
    update = update.with_plan(header=tuple(profile.groups.source.table.schema.names))

    def verified(rules: Sequence[Rule]) -> Sequence[Verdict]:
        return verify(rules, table)

    known = [with_conditions(rule, profile.sample) for rule in update.known]
    update = update.with_verdicts(verified(known))
    if learn:
        with stages.session(settings, profile.sample) as model:
            update, record = with_new_rules(
                update, profile, settings, verified, stages.derive, model
            )
    placeholders = all_placeholders(
        [placeholders_in(profile.frame, profile.columns), table.placeholders]
    )
    summary = summarize(Planned(profile, update, record, placeholders))
    stages.announce(summary)
    check_drift(summary, settings)
    if stages.review:
        update = stages.review(update, profile)
    update = stages.estimators(update, profile, settings, learn)
    return Planned(profile, update, record, placeholders)


def clean_in_memory(
    source: InMemory,
    settings: Settings,
    saved: Plan | None,
    learn: bool,
    stages: PipelineStages = DIRECT_CALLS,
    references: Mapping[str, Any] | None = None,
) -> tuple[Planned, Filled, Summary]:
    """Plan and fill a table. `references` are related tables, besides those in the settings."""
    related, profile = open_references(settings, references), profile_table(source, settings, saved)
    table = TableInMemory(
        source, join_references(profile, related, settings, saved, learn), settings
    )
    planned = make_plan(table, settings, saved, learn, stages)
    table.profile = with_filled_keys(table.profile, planned.update, related)
    filled = table.fill(planned.update)
    summary = summarize(planned, filled.tallies)
    for warning in summary.without(settings.private).warnings:
        logging.getLogger("sketchfill").warning("%s", warning)
    check_unfilled(summary, settings)
    return planned, filled, summary
