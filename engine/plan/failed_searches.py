"""A plan remembers the searches that found nothing, so that they are not repeated every night."""

from collections.abc import Collection, Mapping

from sketchfill.engine.plan.drift import drifts
from sketchfill.engine.plan.plan import Effort, solved
from sketchfill.engine.plan.update import PlanUpdate

# A search that failed on this many rows would fail on more.
AMPLE_ROWS = 500
# A failed search on fewer rows is repeated once there are this many times as many.
GROWTH = 4


def columns_to_skip(update: PlanUpdate, efforts: Mapping[str, Effort]) -> set[str]:
    """The columns whose last search failed, and for which these efforts would do no better."""
    drifted = _drifted_columns(update)

    def worth_retrying(name: str, last: Effort, now: Effort) -> bool:
        if name in drifted or not {*now.proposers} <= {*last.proposers}:
            return True
        grown = last.rows < AMPLE_ROWS and now.rows >= GROWTH * last.rows
        return now.sample != last.sample and (grown or last.again)

    searched = update.plan.searched
    return {name for name in searched if not worth_retrying(name, searched[name], efforts[name])}


def with_failed_searches(
    update: PlanUpdate, efforts: Mapping[str, Effort], still_failing: Collection[str]
) -> PlanUpdate:
    """Record each of these searches that found no rule, or none better than one that fails.

    `still_failing` are the columns whose saved rule fails in part, and was not replaced.
    """
    plan, drifted = update.plan, _drifted_columns(update)
    found = {verdict.rule.column for verdict in update.standing} - {*still_failing}
    broken = solved(plan.holding("lapsed")) | {*still_failing}
    # One bad night is no reason to give up. A second, with ample rows, is.
    failed = {
        name: effort.model_copy(
            update={"again": name in broken and (name in drifted or effort.rows < AMPLE_ROWS)}
        )
        for name, effort in efforts.items()
        if name not in found
    }
    given_up = {name for name, effort in failed.items() if not effort.again}
    held = [h for h in plan.held if h.status != "lapsed" or h.rule.column not in given_up]
    kept = {name: effort for name, effort in plan.searched.items() if name not in efforts}
    return update.with_plan(held=tuple(held), searched=dict(sorted((kept | failed).items())))


def _drifted_columns(update: PlanUpdate) -> set[str]:
    return solved(drift.old for drift in drifts(update))
