"""The columns that can put a table's rows into groups, or into an order.

The search, the estimators and the sampler all start from these. Each then ranks them for its own
purpose, and takes as many as it can afford to try.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame

# Whole numbers count something if they take this share of the values in their range.
MIN_DENSITY = 0.85
# With fewer values they are a flag or a code, and no counter.
MIN_COUNTER_VALUES = 6
# Whole numbers in this range may be years.
FIRST_YEAR, LAST_YEAR = 1500, 2200
# Whole numbers from 1 to one of these may be quarters, months or weeks.
PERIODS_IN_A_YEAR = (4, 12, 52, 53)


@cached
def distinct_values(frame: Frame, name: str) -> Floats:
    values = pd.unique(frame[name])
    return np.asarray(values[np.isfinite(values)])


def key_columns(
    frame: Frame, *kinds: Kind, rows_each: float = 1, count_blanks: bool = False
) -> dict[str, int]:
    """The columns of these kinds that can name groups, each with its number of groups.

    They hold text, times or whole numbers, and their groups have `rows_each` rows on average.
    With `count_blanks`, the rows that have no value are one more group.
    """
    counts = {
        name: len(distinct_values(frame, name)) + int(count_blanks and frame.holes(name).any())
        for name, column in frame.columns.items()
        if column.kind in kinds
        if column.kind in (Kind.TEXT, Kind.TIME) or column.precision.whole
    }
    return {name: count for name, count in counts.items() if 1 < count <= len(frame) / rows_each}


def sort_keys(frame: Frame) -> list[tuple[str, ...]]:
    """What the rows might be ordered by: times, then (year, period) pairs, then counters."""
    counts = key_columns(frame, Kind.NUMBER, Kind.DURATION)
    ranges = {}
    for name, count in counts.items():
        values = distinct_values(frame, name)
        if count >= MIN_DENSITY * (np.ptp(values) + 1):
            ranges[name] = values.min(), values.max()
    years = [name for name, (low, high) in ranges.items() if FIRST_YEAR < low < high < LAST_YEAR]
    periods = [
        name for name, (low, high) in ranges.items() if low == 1 and high in PERIODS_IN_A_YEAR
    ]
    counters = sorted(
        (n for n in ranges if counts[n] >= MIN_COUNTER_VALUES), key=counts.__getitem__
    )
    return [
        *((time,) for time in key_columns(frame, Kind.TIME)),
        *product(years, periods),
        *((counter,) for counter in reversed(counters)),
    ]


def is_sorted_by(frame: Frame, key: Sequence[str]) -> bool:
    """Whether the rows already rise, or already fall, by one of the `sort_keys`."""
    steps = np.diff(sum(frame[name] / 100**place for place, name in enumerate(key)))
    return not ((steps < 0).any() and (steps > 0).any())
