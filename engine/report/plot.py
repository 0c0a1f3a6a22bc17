"""The geometry of a plot of each row's error against its computed value.

Rows that match lie on the middle line, so those that do not stand clear of them and hide none.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sketchfill.engine.data.arrays import Floats, Mask
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.rules.agreement import Agreement

WIDTH, HEIGHT, MARGIN = 264, 144, 56
# Rows in one square of this side are drawn as one dot.
GRID = 6
MIN_RADIUS, MAX_RADIUS = 2.5, 6.0
# A few wild rows must not squeeze the others into a corner: they are drawn at the edge.
USUAL_VALUES = (0.002, 0.998)
MAX_TIMES_THE_MEDIAN_MISS = 4
HEADROOM = 1.25
# Where every row matches, the scale spans so many times the rounding, and the rows form a line.
ROUNDINGS_SHOWN = 4


class Dot(NamedTuple):
    """Measured from the plot's top left."""

    x: int
    y: int
    radius: float


@dataclass(frozen=True)
class Plot:
    hits: list[Dot]
    misses: list[Dot]
    matched: int
    missed: int
    clipped: int
    low: str
    high: str
    reach: float
    """The error at the top edge."""
    unit: str


def plot(agreement: Agreement, column: Column) -> Plot | None:
    if not (column.kind.is_ordered and agreement.checked.any()):
        return None
    hit, values = agreement.hit[agreement.checked], agreement.computed[agreement.checked]
    errors = agreement.expected[agreement.checked] - values
    low, high = _range(values)
    reach = _reach(np.abs(errors), hit, column.tolerance(values) + column.precision.unit(values))
    across = (values / 2 - low / 2) / ((high / 2 - low / 2) or 1)
    shares = np.column_stack([across, 0.5 - errors / reach / 2])
    return Plot(
        hits=_dots(shares[hit], len(hit)),
        misses=_dots(shares[~hit], len(hit)),
        matched=int(hit.sum()),
        missed=int((~hit).sum()),
        clipped=int(((values < low) | (values > high) | (np.abs(errors) > reach)).sum()),
        low=column.spell(low),
        high=column.spell(high),
        reach=reach,
        unit=unit_of(column),
    )


def unit_of(column: Column) -> str:
    """What follows an error in this column."""
    return " seconds" if column.kind in (Kind.TIME, Kind.DURATION) else ""


def _range(values: Floats) -> tuple[float, float]:
    low, high = np.quantile(values, USUAL_VALUES, method="nearest")
    margin = (HEADROOM - 1) * (high - low)
    shown = values[(values >= low - margin) & (values <= high + margin)]
    return float(shown.min()), float(shown.max())


def _reach(errors: Floats, hit: Mask, rounding: Floats) -> float:
    """Room for every hit and most misses, without magnifying mere rounding."""
    far = (
        0.0 if hit.all() else min(errors.max(), MAX_TIMES_THE_MEDIAN_MISS * np.median(errors[~hit]))
    )
    near = max(errors[hit].max(initial=0), ROUNDINGS_SHOWN * np.median(rounding))
    return HEADROOM * float(max(far, near)) or 1.0


def _dots(shares: Floats, rows: int) -> list[Dot]:
    squares = np.rint(shares.clip(0, 1) * [WIDTH, HEIGHT] / GRID).astype(int) * GRID
    places, counts = np.unique(squares, axis=0, return_counts=True)
    radii = MIN_RADIUS + (MAX_RADIUS - MIN_RADIUS) * np.log(counts) / np.log(rows + 1)
    return [
        Dot(x, y, r) for (x, y), r in zip(places.tolist(), radii.round(1).tolist(), strict=True)
    ]
