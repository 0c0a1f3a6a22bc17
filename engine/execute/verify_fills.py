"""An independent check of the fills that claim to be exact, as they will be stored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.execute.fill import Filler
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.io.overlay import fill_types, patched
from sketchfill.engine.io.patches import Method, Patch
from sketchfill.engine.rules.steps import Step, steps


def count_wrong(table: pa.Table, rows: Ints, patches: Sequence[Patch], filler: Filler) -> int:
    """How many `formula` fills differ from what the rule that they name gives on their row."""
    exact = [patch for patch in patches if patch.method is Method.FORMULA]
    if not exact:
        return 0
    computed = exact + [patch for patch in patches if patch.method is Method.APPROXIMATE]
    placed = [replace(patch, rows=np.searchsorted(rows, patch.rows)) for patch in computed]
    # A placeholder that a fill has just made is no placeholder.
    columns = {
        n: c.model_copy(update={"bounds": None})
        for n, c in filler.plan.columns.items()
        if n in fill_types(placed)
    }
    errors = {name: np.zeros(len(rows)) for name in columns}
    for name, kind in fill_types(placed).items():
        cells = patched(table[name].cast(kind), [patch for patch in placed if patch.column == name])
        table = table.set_column(table.schema.get_field_index(name), name, cells)
    for patch in placed:
        errors[patch.column][patch.rows] = 0 if patch.error is None else patch.error
    evaluator = Evaluator(Frame.of(table, filler.plan.columns | columns, rows), errors)
    ways = steps(filler.verdicts)
    return sum(_wrong(patch, evaluator, ways) for patch in placed[: len(exact)])


def _wrong(patch: Patch, evaluator: Evaluator, ways: Sequence[Step]) -> int:
    far, columns = patch.rows, evaluator.frame.columns
    column = columns[patch.column]
    for step in (step for step in ways if step.column == patch.column and step.brief == patch.rule):
        formula, rounding = step.solved(columns[step.rule.column])
        stored = evaluator.frame[patch.column][far]
        excess = np.abs(evaluator.at(far).value(formula.expr) - stored) - column.tolerance(stored)
        if column.name in rounding.columns:
            excess -= column.noise(stored, rounding.units)
        far, excess = far[excess > 0], excess[excess > 0]
        far = far[excess > evaluator.at(far).error(formula.expr, rounding)]
    return len(far)
