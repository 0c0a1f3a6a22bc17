"""Fill one chunk of a table from a plan, and say what was done about each hole."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sketchfill.engine.arrays import Floats, Ints
from sketchfill.engine.columns import Kind
from sketchfill.engine.encoding import decode
from sketchfill.engine.formula.evaluate import texts
from sketchfill.engine.frame import Frame
from sketchfill.engine.patches import Method, Patch
from sketchfill.engine.plan import Plan
from sketchfill.engine.rules import chain as doubts
from sketchfill.engine.rules.chain import NO_STEP, Chain
from sketchfill.engine.rules.lapses import lapsed
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.undefined import undefined
from sketchfill.engine.rules.violations import doubt_broken_rows

VERDICTS = {
    doubts.SURE: (Method.FORMULA, "computed by a proven rule"),
    doubts.COARSE: (Method.APPROXIMATE, "its inputs are rounded too coarsely to be sure"),
    doubts.UNLIKE: (Method.APPROXIMATE, "the rule was not proved on rows like this one"),
    doubts.INEXACT: (Method.APPROXIMATE, "the rule has too many exceptions to be exact"),
    doubts.FED: (Method.APPROXIMATE, "computed from an approximate value"),
    doubts.BREAKS: (Method.APPROXIMATE, "this row, or its window, does not bear out the rules"),
    doubts.ESTIMATED: (Method.ESTIMATE, "computed by a rule from an estimate"),
}


def needed_columns(plan: Plan, names: Iterable[str]) -> list[str]:
    """What a chunk must read to fill these columns."""
    ruled = (name for rule in plan.rules for name in (*rule.names, *rule.categories))
    return sorted({*names, *ruled, *plan.estimators.inputs})


def holes_left(
    frame: Frame, rules: Sequence[Rule], names: Iterable[str]
) -> tuple[Frame, list[str]]:
    """The frame once the rules are spent, and the columns that still have holes to estimate."""
    chain = Chain(frame)
    chain.follow(rules)
    return chain.settled(), [name for name in names if len(_meaningful(chain, rules, name)[0])]


def fill_chunk(
    table: pa.Table, plan: Plan, names: Sequence[str], rows: Ints | None = None
) -> list[Patch]:
    """A patch for every hole in these columns. `rows` are the positions of the table's rows."""
    needed = {n: plan.columns[n] for n in needed_columns(plan, names) if n in plan.columns}
    rows = np.arange(len(table)) if rows is None else rows
    if not (plan.estimators.across_rows or any(rule.across_rows for rule in plan.rules)):
        holed = np.flatnonzero(_holed(table, names))
        table, rows = table.select([*needed.keys() & {*table.column_names}]), rows[holed]
        table = table.take(holed)
    frame = Frame.of(table, needed, rows)
    spoken = (pair for rule in plan.rules for pair in texts(rule.expression).items())
    chain = Chain(replace(frame, labels={**frame.labels, **dict(spoken)}))
    chain.follow(plan.rules)
    doubt_broken_rows(chain, plan.rules)
    outcomes = {name: list[_Outcome]() for name in names}
    derived = chain.settled()
    for name in plan.estimators.order:
        if name in outcomes:
            outcomes[name] += _estimate(chain, derived, plan, name)
    return [
        patch
        for name in names
        for outcome in [*_derived(chain, name), *_settled(chain, plan, name, outcomes[name])]
        for patch in _patches(chain, name, table.schema.field(name).type, outcome)
    ]


def _holed(table: pa.Table, names: Sequence[str]) -> np.ndarray:
    holed = np.zeros(len(table), dtype=bool)
    for name in names:
        holed |= np.asarray(table[name].is_null(nan_is_null=True))
    return holed


# Places in the frame, the method, the reason, and the rule if there is one.
_Outcome = tuple[Ints, Method, str, "doubts.Step | None"]


def _meaningful(chain: Chain, rules: Sequence[Rule], name: str) -> tuple[Ints, list[_Outcome]]:
    """The empty holes that have a true value, and why each of the others has none."""
    index, outcomes = chain.left(name), list[_Outcome]()
    remaining = np.ones(len(index), dtype=bool)
    for blank, reason in undefined(chain.evaluator(), rules, name, index) if len(index) else ():
        outcomes.append((index[blank & remaining], Method.UNFILLED, reason, None))
        remaining &= ~blank
    return index[remaining], outcomes


def _estimate(chain: Chain, derived: Frame, plan: Plan, name: str) -> Iterator[_Outcome]:
    if not len(index := _meaningful(chain, plan.rules, name)[0]):
        return
    precision = chain.observed.columns[name].precision
    for estimate in plan.estimators.estimate(derived, name, index):
        if estimate.values is None or estimate.error is None:
            yield estimate.index, Method.UNFILLED, estimate.reason, None
        else:
            values = precision.round(estimate.values)
            chain.put(name, estimate.index, values, estimate.error, doubts.ESTIMATED)
            yield estimate.index, Method.ESTIMATE, estimate.reason, None
    chain.follow(doubt=doubts.ESTIMATED)


def _derived(chain: Chain, name: str) -> Iterator[_Outcome]:
    holes = chain.holes_of(name)
    ways = holes.step * len(VERDICTS) + holes.doubt
    for way in np.flatnonzero(np.bincount(ways[holes.step != NO_STEP])):
        step, doubt = divmod(int(way), len(VERDICTS))
        yield holes.index[ways == way], *VERDICTS[doubt], chain.steps[step]


def _settled(chain: Chain, plan: Plan, name: str, said: list[_Outcome]) -> Iterator[_Outcome]:
    """The estimates, and a reason for each hole that is still empty."""
    index, blanks = _meaningful(chain, plan.rules, name)
    yield from blanks
    for places, method, reason, _ in said:
        if method is Method.UNFILLED:
            places = np.intersect1d(places, index, assume_unique=True)
            index = np.setdiff1d(index, places, assume_unique=True)
        yield places, method, reason, None
    rules = [rule for rule in plan.rules if any(d.column == name for d in rule.derivations)]
    for rule in rules:
        stale = lapsed(rule, chain.evaluator().at(index))
        yield (
            index[stale],
            Method.UNFILLED,
            "the rule does not hold in this part of the table",
            None,
        )
        index = index[~stale]
    unreached = "the rule needs a cell that is empty too, or does not cover this row"
    reason = unreached if rules else plan.unexplained.get(name, "no formula is known for it")
    yield index, Method.UNFILLED, reason, None


def _patches(chain: Chain, name: str, kind: pa.DataType, outcome: _Outcome) -> Iterator[Patch]:
    (index, method, reason, step), frame = outcome, chain.frame
    if not len(index):
        return
    if method is Method.UNFILLED:
        yield Patch(name, frame.rows[index], method, reason)
        return
    column = frame.columns[name]
    cells = decode(frame[name][index], column, kind, frame.labels)
    error: Floats = chain.errors[name][index]
    if step and method is not Method.FORMULA:
        unproven = reason in (VERDICTS[doubts.UNLIKE][1], VERDICTS[doubts.BREAKS][1])
        error = np.maximum(error, step.derivation.span if unproven else step.derivation.slack)
    if column.kind is Kind.LABEL and method is not Method.FORMULA:
        error = np.full(len(index), np.nan)
    fits, rule = np.asarray(cells.is_valid()), step.derivation.brief if step else None
    if fits.any():
        rows = frame.rows[index[fits]]
        yield Patch(name, rows, method, reason, cells.drop_null(), error[fits], rule)
    if not fits.all():
        reason = f"the computed value does not fit the column's type, {kind}"
        yield Patch(name, frame.rows[index[~fits]], Method.UNFILLED, reason)
