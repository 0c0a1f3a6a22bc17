"""What became of each hole, in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints, Mask
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.io.patches import Method
from sketchfill.engine.rules.chain import NO_STEP, Chain, Doubt
from sketchfill.engine.rules.steps import Step
from sketchfill.engine.rules.undefined import undefined

REASONS = {
    Doubt.NONE: "computed by a proven rule",
    Doubt.COARSE: "its inputs are rounded, so the last digits are uncertain",
    Doubt.INEXACT: "the rule has too many exceptions to be sure",
    Doubt.FED: "computed from an approximate value",
    Doubt.UNSUPPORTED: "the row has values outside those on which the rule was proven",
    Doubt.SUSPECT: "rows like this one break the rule",
    Doubt.UNCHECKED: "computed by your formula, which no observed cell can confirm",
    Doubt.BREAKS: "this row, or another that the formula reads, breaks a rule",
    Doubt.ESTIMATED: "computed by a rule from an estimate",
}
METHODS = {Doubt.NONE: Method.FORMULA, Doubt.ESTIMATED: Method.ESTIMATE}
# For these nothing but the column's own range bounds the error.
UNBOUNDED = (Doubt.UNSUPPORTED, Doubt.SUSPECT, Doubt.BREAKS)
UNREACHED = "the rule needs a cell that is empty too, or does not cover this row"
UNUSABLE = "the rule needs a cell that holds a placeholder"
NEGATIVE = "the rule gives a negative value, which this column never has"


@dataclass(frozen=True, eq=False)
class Outcome:
    index: Ints
    """Places in the frame."""
    method: Method
    reason: str
    rule: str | None = None
    least_error: Floats | float = 0.0
    """What the error bound is at least, whatever rounding alone would give."""


def derived(chain: Chain, name: str) -> Iterator[Outcome]:
    """The holes that rules have filled."""
    holes = chain.holes_of(name)
    ways = holes.step * len(Doubt) + holes.doubt
    for way in np.flatnonzero(np.bincount(ways[holes.step != NO_STEP])).tolist():
        step, doubt = chain.steps[way // len(Doubt)], Doubt(way % len(Doubt))
        index, method = holes.index[ways == way], METHODS.get(doubt, Method.APPROXIMATE)
        yield Outcome(index, method, REASONS[doubt], step.brief, _error(chain, step, doubt, index))


def _error(chain: Chain, step: Step, doubt: Doubt, index: Ints) -> Floats | float:
    if doubt is Doubt.UNCHECKED:
        return np.nan
    column, values = chain.observed.columns[step.column], chain.frame[step.column][index]
    if doubt is Doubt.ESTIMATED:
        return np.maximum(
            step.slack, np.maximum(column.precision.unit(values), column.tolerance(values))
        )
    if doubt not in UNBOUNDED:
        return 0.0 if doubt is Doubt.NONE else step.slack
    low, high = column.bounds or (values, values)
    return np.asarray(np.maximum(step.derivation.span, np.maximum(values - low, high - values)))


def open_holes(chain: Chain, name: str) -> tuple[Ints, list[Outcome]]:
    """The empty holes that may be estimated, and why each of the others is to stay empty."""
    index = chain.left(name)
    if not len(index) or not chain.verdicts:
        return index, []
    rows = chain.evaluator().at(index)
    return _by_reason(index, [*_undefined(chain, rows, name), *refusals(chain, rows, name)])


def refused_holes(chain: Chain, name: str) -> dict[str, Ints]:
    """The holes that are empty only because an exact rule fails there, by that reason."""
    rows = chain.evaluator().at(index := chain.left(name))
    if not len(index) or not (failing := [*refusals(chain, rows, name)]):
        return {}
    _, outcomes = _by_reason(index, [*_undefined(chain, rows, name), *failing])
    return {each.reason: each.index for each in outcomes[-len(failing) :] if len(each.index)}


def _undefined(chain: Chain, rows: Evaluator, name: str) -> Iterator[tuple[Mask, str]]:
    return (blank for v in chain.verdicts for blank in undefined(rows, v.rule.tree, name))


def refusals(chain: Chain, rows: Evaluator, name: str) -> Iterator[tuple[Mask, str]]:
    """The regions in which an exact rule for this column fails, each with a reason naming it."""
    for verdict in chain.verdicts:
        if verdict.rule.exact and verdict.rule.gives(name):
            for covered, region in verdict.refusals(chain.for_scope(verdict, rows)):
                where = region.words(rows.frame.columns, verdict.rule.expression)
                yield covered, f"the rule does not hold where {where}"


def _by_reason(index: Ints, reasons: list[tuple[Mask, str]]) -> tuple[Ints, list[Outcome]]:
    """Give each hole the first reason that applies to it. Those with none come first."""
    remaining, outcomes = np.ones(len(index), dtype=bool), []
    for applies, reason in reasons:
        outcomes.append(Outcome(index[applies & remaining], Method.UNFILLED, reason))
        remaining &= ~applies
    return index[remaining], outcomes


def not_derived(
    chain: Chain, name: str, said: list[Outcome], unexplained: str
) -> Iterator[Outcome]:
    """What the estimators have said, and a reason for each hole that is still empty."""
    holes, (index, blanks) = chain.holes_of(name), open_holes(chain, name)
    estimated = holes.index[(holes.step == NO_STEP) & (holes.doubt == Doubt.ESTIMATED)]
    own = [step for step in chain.steps if step.column == name]
    reasons = [*_obstacles(own, chain.evaluator().at(index))] if len(index) else []
    for outcome in said:
        if outcome.method is Method.UNFILLED:
            reasons.append((np.isin(index, outcome.index), outcome.reason))
        else:
            standing = np.intersect1d(outcome.index, estimated, assume_unique=True)
            yield Outcome(standing, outcome.method, outcome.reason)
    index, explained = _by_reason(index, reasons)
    yield from (*blanks, *explained)
    ruled = any(verdict.rule.gives(name) for verdict in chain.verdicts)
    yield Outcome(index, Method.UNFILLED, UNREACHED if ruled else unexplained)


def _obstacles(own: list[Step], rows: Evaluator) -> Iterator[tuple[Mask, str]]:
    frame = rows.frame
    for step in own:
        yield from ((np.isinf(frame[name][rows.index]), UNUSABLE) for name in sorted(step.inputs))
        if step.never_negative(frame.columns[step.column]):
            yield rows.value(step.formula.expr) < 0, NEGATIVE
