"""The functions that test and choose. True is 1, false is 0, and a test of a hole is a hole."""

from typing import Any

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.formula.registry import function

# Floating point leaves this much dust, relatively. With it swept away, 0.1 + 0.2 is not above 0.3.
DUST = 4e-15


def _truth(holds: Any, *tested: Floats) -> Floats:
    return _unless_hole(np.asarray(holds, dtype=float), sum(tested[1:], tested[0]))


def _unless_hole(values: Floats, tested: Floats) -> Floats:
    holes = pd.isna(tested)
    return np.where(holes, np.nan, values) if np.any(holes) else values


@function(symbol="<")
def less(a: Floats, b: Floats) -> Floats:
    return _truth(a - b < -DUST * np.abs(b), a, b)


@function(symbol="<=")
def at_most(a: Floats, b: Floats) -> Floats:
    return _truth(a - b <= DUST * np.abs(b), a, b)


@function(symbol=">")
def more(a: Floats, b: Floats) -> Floats:
    return _truth(a - b > DUST * np.abs(b), a, b)


@function(symbol=">=")
def at_least(a: Floats, b: Floats) -> Floats:
    return _truth(a - b >= -DUST * np.abs(b), a, b)


@function(symbol="==", steady=True)
def equal(a: Floats, b: Floats) -> Floats:
    return _truth(np.abs(a - b) <= DUST * np.abs(b), a, b)


@function(symbol="!=", steady=True)
def unequal(a: Floats, b: Floats) -> Floats:
    return 1 - equal(a, b)


@function(symbol="in", steady=True)
def among(x: Floats, *values: Floats) -> Floats:
    return _truth(sum(equal(x, value) for value in values) > 0, x)


@function(symbol="and")
def both(a: Floats, b: Floats) -> Floats:
    return np.where((a == 0) | (b == 0), 0.0, _truth(1.0, a, b))


@function(symbol="or")
def either(a: Floats, b: Floats) -> Floats:
    return opposite(both(opposite(a), opposite(b)))


@function(symbol="not")
def opposite(a: Floats) -> Floats:
    return _truth(a == 0, a)


@function(symbol="if", exact=True)
def where(test: Floats, then: Floats, otherwise: Floats) -> Floats:
    return _unless_hole(np.where(test != 0, then, otherwise), test)


@function(symbol="None")
def empty() -> Floats:
    return np.asarray(np.nan)


@function(exact=True)
def coalesce(x: Floats, otherwise: Floats) -> Floats:
    """x, or the other value where x is empty."""
    return np.where(pd.isna(x), otherwise, x)


@function(steady=True)
def is_empty(x: Floats) -> Floats:
    """Whether x is empty."""
    return np.asarray(np.isnan(x), dtype=float)
