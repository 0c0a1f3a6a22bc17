"""Holes that a rule shows to have no value."""

from collections.abc import Iterable, Iterator

import numpy as np

from sketchfill.engine.arrays import Mask
from sketchfill.engine.formula.evaluate import Evaluator, reaches
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import Call, Expr, Number, Ref, calls, rewrite, windows
from sketchfill.engine.rules.rule import Rule


def undefined(rows: Evaluator, rules: Iterable[Rule], name: str) -> Iterator[tuple[Mask, str]]:
    """Which of these holes are empty for a reason, and the reason."""
    for rule in rules:
        if any(zero.args[0] == Ref(name) for zero in calls(rule.expression, "coalesce")):
            zeroed = f"a blank counts as a value in the rule for {rule.column}"
            yield np.ones(rows.size, dtype=bool), zeroed
        if rule.column != name or not rule.names <= rows.frame.values.keys():
            continue
        for division in calls(rule.expression, "divide"):
            below = division.args[1]
            yield rows.value(below) == 0, f"nothing to divide by: {show(below, brief=True)} is zero"
        for window in windows(rule.expression):
            if reaches(window) == {"near"}:
                yield _warming_up(rows, window), "the window has too few rows here"


def _warming_up(rows: Evaluator, window: Call) -> Mask:
    """Where the window is empty even when no cell is."""

    def full(node: Expr) -> Expr | None:
        if isinstance(node, Call) and node.over:
            return Call(node.function, tuple(rewrite(arg, full) for arg in node.args), node.over)
        return None if isinstance(node, Number) or windows(node) else Number(1.0)

    return np.isnan(rows.value(rewrite(window, full)))
