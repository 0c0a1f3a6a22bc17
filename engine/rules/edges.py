"""Where a formula's result jumps: at a comparison, or at a step of rounding.

A column that comes from a noisy or finer copy of its inputs obeys the formula except beside these
edges. Its misses can be few enough to pass for typing errors, which have no such place.
"""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.formula.tree import Call, Expr, Number, call, calls
from sketchfill.engine.rules.check import Observed
from sketchfill.engine.rules.conditions import Range, Region
from sketchfill.engine.rules.regions import miss_rate
from sketchfill.engine.rules.restoring import rounded_decimals
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule
from sketchfill.engine.rules.thresholds import blur_reach, compared_sides

# A miss that is off by no more than so many units may have been rounded the other way.
NEXT_UNIT = 1.5


def blurred_edges(rule: Rule, seen: Observed, inside: Mask) -> Iterator[Region]:
    """The rows beside each edge at which misses gather."""
    for distance, missed in _edges(rule, seen):
        distances = seen.rows.value(distance)
        if (reach := blur_reach(distances, missed & inside, inside)) is not None:
            near = inside & (distances <= reach)
            if miss_rate(near, missed, seen.weights) > 1 - EXACT_SHARE:
                yield Region(conditions=(Range(tested=distance, high=reach),))


def _edges(rule: Rule, seen: Observed) -> Iterator[tuple[Expr, Mask]]:
    """A row's distance from each edge, and the misses that the edge could account for."""
    expr = rule.expression
    for left, right in compared_sides(expr):
        yield call("abs", left - right), seen.missed
    for node in calls(expr, "floor", "ceil", "nearest", "start_of"):
        yield _from_a_step(node), seen.missed
    decimals = rounded_decimals(seen.rows.frame.columns[rule.column], rule.rounding)
    if decimals is not None:
        unit = 10.0**-decimals
        rounded = call("floor" if rule.units >= 1 else "nearest", expr, unit)
        off = np.abs(seen.computed - seen.stored)
        yield _from_a_step(rounded), seen.missed & (off <= NEXT_UNIT * unit)


def _from_a_step(rounded: Call) -> Expr:
    value, step = (*rounded.args, Number(1))[:2]
    if rounded.function == "start_of":
        start, end = (call("start_of", value, step, later) for later in (0, 1))
        return call("min", value - start, end - value)
    if rounded.function == "nearest":
        value = value + step / 2
    return call("abs", value - call("nearest", value, step))
