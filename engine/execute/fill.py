"""Fill one chunk of a table from a plan, and say what was done about each hole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.encoding import decode, without_placeholders
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.execute.estimates import estimate_holes
from sketchfill.engine.formula.tree import names as names_in
from sketchfill.engine.io.patches import Method, Patch
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.rules.chain import Chain
from sketchfill.engine.rules.consistency import doubt_broken_rows
from sketchfill.engine.rules.outcomes import Outcome, derived, not_derived
from sketchfill.engine.rules.verify import Verdict

NO_FORMULA = "no formula is known for it"
NO_CELLS = pa.table({})


@dataclass(frozen=True, eq=False)
class Filler:
    """A plan, what this table says about its rules, and the columns to fill."""

    plan: Plan
    verdicts: Sequence[Verdict]
    names: Sequence[str]

    @cached_property
    def needed(self) -> list[str]:
        """What a chunk must read."""
        tested = (name for v in self.verdicts for each in v.tested for name in names_in(each))
        return sorted({*self.names, *self.plan.inputs, *tested} & self.plan.columns.keys())

    def narrowed(self, plan: Plan, names: Sequence[str]) -> Self:
        """For a plan with fewer of the rules."""
        formulas = {rule.formula for rule in plan.rules}
        verdicts = [verdict for verdict in self.verdicts if verdict.rule.formula in formulas]
        return replace(self, plan=plan, verdicts=verdicts, names=names)


def fill_chunk(table: pa.Table, filler: Filler, rows: Ints) -> list[Patch]:
    """A patch for every hole in the filler's columns. `rows` are the positions of the rows."""
    plan, names = filler.plan, filler.names
    chain = Chain(Frame.of(table, {name: plan.columns[name] for name in filler.needed}, rows))
    estimates = _fill(chain, filler)
    return [
        patch
        for name in names
        for outcome in [
            *derived(chain, name),
            *not_derived(chain, name, estimates[name], plan.unexplained.get(name, NO_FORMULA)),
        ]
        if len(outcome.index)
        for patch in _patches(chain, name, table.schema.field(name).type, outcome)
    ]


def fill_floats(floats: Mapping[str, Floats], filler: Filler) -> dict[str, Floats]:
    """The filler's columns with their fills, for a caller that has floats and needs no labels.

    For a few rows, converting them to Arrow and recording each hole would take most of the time.
    """
    columns = filler.plan.columns
    usable = {name: without_placeholders(values, columns[name]) for name, values in floats.items()}
    rows = np.arange(len(floats[filler.names[0]]))
    _fill(chain := Chain(Frame(columns, NO_CELLS, rows, filled=usable)), filler)
    return {name: chain.frame[name] for name in filler.names}


def _fill(chain: Chain, filler: Filler) -> dict[str, list[Outcome]]:
    """Apply the rules, and then the estimators. Give their outcomes for each column."""
    chain.follow(filler.verdicts)
    doubt_broken_rows(chain)
    return estimate_holes(chain, filler.plan, filler.names)


def _patches(chain: Chain, name: str, kind: pa.DataType, outcome: Outcome) -> Iterator[Patch]:
    frame, index, method = chain.frame, outcome.index, outcome.method
    rows, column = frame.rows[index], frame.columns[name]
    if method is Method.UNFILLED:
        yield Patch(name, rows, method, outcome.reason)
        return
    values = frame.exactly(name, index) if column.precision.wide else frame[name][index]
    cells = decode(values, column, kind, frame.vocabulary)
    error = np.maximum(chain.errors[name][index], outcome.least_error)
    if column.kind is Kind.TEXT and method is not Method.FORMULA and outcome.rule:
        error = np.full(len(index), np.nan)
    if (fits := np.asarray(cells.is_valid())).any():
        yield Patch(
            name, rows[fits], method, outcome.reason, cells.drop_null(), error[fits], outcome.rule
        )
    if not fits.all():
        reason = f"the computed value does not fit the column's type, {kind}"
        yield Patch(name, rows[~fits], Method.UNFILLED, reason)
