"""The orders that a table's rows may have, and in which of them neighbours predict a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.keys import key_columns
from sketchfill.engine.estimate.metrics import correlation, quantile
from sketchfill.engine.settings.estimates import EstimateSettings

# Each order that is tried costs a sort of the table.
MAX_TIMES, MAX_GROUPINGS = 2, 6
# A group is a series only if it has a few rows.
MIN_ROWS_IN_GROUP = 3
# A weaker autocorrelation gains nothing, and one within so many standard errors may be chance.
MIN_AUTOCORRELATION, STANDARD_ERRORS = 0.05, 3
# By how much an order's autocorrelation must exceed that of a plainer one.
MIN_GAIN = 0.03
# Residuals are clipped to this quantile at each end, or a few outliers would choose the order.
CLIPPED = 0.01


class Order(BaseModel, frozen=True):
    """Rows by `time`, or else as they stand; apart for each value of `group`."""

    group: str | None = None
    time: str | None = None

    @property
    def columns(self) -> set[str]:
        return {name for name in (self.group, self.time) if name is not None}

    def exists_in(self, frame: Frame) -> bool:
        """A table of a database has no order but that of a column."""
        return frame.ordered or self.time is not None


@dataclass(frozen=True, eq=False)
class OrderedRows:
    """The rows of a frame in one order."""

    frame: Frame
    order: Order

    @cached_property
    def runs(self) -> Ints:
        """For each row, the unbroken series that it is in; negative if it has no place."""
        group, blocks = self.order.group, self.frame.blocks
        runs = pd.factorize(self.frame[group])[0] if group else np.zeros(len(self.frame), np.int64)
        if blocks is not None:
            runs = np.where(runs < 0, -1, runs * (blocks.max() + 1) + blocks)
        return np.where(self.frame.holes(self.order.time), -1, runs) if self.order.time else runs

    @cached_property
    def rows(self) -> Ints:
        times = [self.frame[self.order.time]] if self.order.time else []
        rows = np.lexsort([*times, self.runs])
        return rows[self.runs[rows] >= 0]

    @cached_property
    def places(self) -> Ints:
        """Each row's place in the order."""
        places = np.full(len(self.frame), -1)
        places[self.rows] = np.arange(len(self.rows))
        return places

    def pairs(self, values: Floats) -> tuple[Floats, Floats]:
        """Each known value beside the next one of its series."""
        known = self.rows[np.isfinite(values[self.rows])]
        together, values = np.diff(self.runs[known]) == 0, values[known]
        return values[:-1][together], values[1:][together]

    def roughness(self, values: Floats) -> float:
        """The mean step from one value to the next."""
        steps = np.abs(np.subtract(*self.pairs(values)))
        return float(steps.mean()) if len(steps) else 0.0

    def changes(self, labels: Floats) -> float:
        """The share of the labels that differ from the next one."""
        differ = np.not_equal(*self.pairs(labels))
        return float(differ.mean()) if len(differ) else 0.0


def may_read_neighbours(frame: Frame, settings: EstimateSettings) -> bool:
    """They need the whole table in one chunk, and one that was sampled may not fit in memory."""
    whole = frame.blocks is None
    return settings.estimator == "neighbours" or (settings.estimator == "auto" and whole)


def candidate_orders(frame: Frame, settings: EstimateSettings) -> list[OrderedRows]:
    """The orders worth trying, plainest first."""
    if not may_read_neighbours(frame, settings):
        return []
    times = sorted(n for n, column in frame.columns.items() if column.kind is Kind.TIME)[:MAX_TIMES]
    counts = key_columns(frame, Kind.TEXT, rows_each=MIN_ROWS_IN_GROUP, count_blanks=True)
    groups = sorted(counts, key=lambda name: (-counts[name], name))[:MAX_GROUPINGS]
    orders = [Order(group=group, time=time) for group in [None, *groups] for time in [None, *times]]
    return [OrderedRows(frame, order) for order in orders if order.exists_in(frame)]


def best_order(candidates: Sequence[OrderedRows], residuals: Floats) -> OrderedRows | None:
    """The order in which what the row leaves unexplained most resembles the next row's."""
    if not len(known := residuals[np.isfinite(residuals)]):
        return None
    clipped = residuals.clip(quantile(known, CLIPPED), quantile(known, 1 - CLIPPED))
    chance = STANDARD_ERRORS / np.sqrt(len(known))
    best, strongest = None, 0.0
    for candidate in candidates:
        pairs = candidate.pairs(clipped)
        strength = correlation(*pairs) * len(pairs[0]) / len(known)
        if strength > max(strongest, MIN_AUTOCORRELATION, chance):
            best, strongest = candidate, strength + MIN_GAIN
    return best
