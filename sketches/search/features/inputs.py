"""The inputs of one kind, and a few rows to look at them in."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import thinned
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.encoding import DAY
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Ref, call
from sketchfill.sketches.search.limits import GLANCE_ROWS

# A column groups the rows if each of its values has so many, on average.
MIN_GROUP_ROWS = 2


def glance(rows: Evaluator, target: str, most: int = GLANCE_ROWS) -> Evaluator:
    """At most so many of the rows that have the target."""
    return rows.at(thinned(rows.places[~np.isnan(rows.value(Ref(target)))], most))


def columns_of(rows: Evaluator, inputs: Collection[str], *kinds: Kind) -> list[Ref]:
    """The inputs of these kinds that have a value in some of the rows."""
    chosen = (Ref(name) for name in sorted(inputs) if rows.frame.columns[name].kind in kinds)
    return [column for column in chosen if not np.isnan(rows.value(column)).all()]


def keys_of(rows: Evaluator, inputs: Collection[str]) -> list[Ref]:
    """The labels and then the whole numbers that group the rows, those with most groups first."""
    columns = rows.frame.columns
    counts = {
        key: len(pd.unique(rows.value(key)))
        for key in columns_of(rows, inputs, Kind.TEXT, Kind.NUMBER, Kind.BOOLEAN)
        if columns[key.name].kind is not Kind.NUMBER or columns[key.name].precision.whole
    }
    keys = [key for key, count in counts.items() if 1 < count <= rows.size / MIN_GROUP_ROWS]
    return sorted(keys, key=lambda key: (columns[key.name].kind is not Kind.TEXT, -counts[key]))


def correlation(rows: Evaluator, x: Expr, y: Expr) -> float:
    """Its absolute value, and zero where either side never varies."""
    pairs = np.array([rows.value(x), rows.value(y)])
    pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
    varied = pairs.size and np.ptp(pairs, axis=1).all()
    return abs(float(np.corrcoef(pairs)[0, 1])) if varied else 0.0


def local_time(rows: Evaluator, column: Ref) -> Expr:
    """A time as the clocks of its own zone show it."""
    zone = rows.frame.columns[column.name].zone
    return column if zone in (None, "UTC") else call("local", column, str(zone))


def has_clock(rows: Evaluator, time: Expr) -> bool:
    """Whether it has times of day, and is not just a date."""
    return bool((rows.value(time) % DAY > 0).any())
