"""How many days, months or working days later: a constant, a column, a cut-off or a lookup."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, commonest
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Expr, Number, call
from sketchfill.sketches.search.features.inputs import columns_of, has_clock, keys_of
from sketchfill.sketches.search.features.text import numbers_in

# A guess is worth trying if it gives this share of the rows.
FITTING_SHARE = 0.7
# A count is a column times one of these: weeks in days, and quarters and years in months.
FACTORS = (1, -1, 7, 5, 3, 12)
# Terms of payment and the like have so many kinds at most.
MAX_KINDS = 24
# Each number is tried as the count for every base, so only the first so many are.
MAX_NUMBERS = 24


@dataclass(frozen=True)
class Counts:
    rows: Evaluator
    inputs: Collection[str]

    @cached_property
    def numbers(self) -> list[Expr]:
        """The columns of numbers, and the numbers in text such as "Net 15"."""
        texts = columns_of(self.rows, self.inputs, Kind.TEXT)
        read = [number for text in texts for number in numbers_in(self.rows, text)]
        return [*columns_of(self.rows, self.inputs, Kind.NUMBER), *read][:MAX_NUMBERS]

    @cached_property
    def kinds(self) -> list[Expr]:
        keys = keys_of(self.rows, self.inputs)
        return [key for key in keys if len(pd.unique(self.rows.value(key))) <= MAX_KINDS]

    def giving(self, counts: Floats, time: Expr | None = None) -> Iterator[Expr]:
        """Expressions for these numbers. A cut-off is set on a part of the time."""
        if (constant := usual(counts)) is not None:
            yield Number(constant)
        known = ~np.isnan(counts)
        distinct, codes, rows = np.unique(counts[known], return_inverse=True, return_counts=True)
        if len(distinct) < 2:
            return
        for x, factor in self._multiples(counts):
            if (rest := usual(counts - factor * self.rows.value(x))) is not None:
                yield plus(-x if factor == -1 else factor * x, rest)
        order, enough = np.argsort(-rows, kind="stable"), FITTING_SHARE * known.sum()
        for key in self.kinds if rows[order[:MAX_KINDS]].sum() >= enough else ():
            places, kinds = pd.factorize(self.rows.literals(key)[known], sort=True)
            votes = np.zeros((len(kinds), len(distinct)))
            np.add.at(votes, (places[places >= 0], codes[places >= 0]), 1)
            if votes.max(axis=1).sum() >= enough:
                yield call("lookup", Table((kinds,), distinct[votes.argmax(axis=1)]), key)
        if time and rows[order[:2]].sum() >= enough:
            yield from self._cut_offs(counts, time, *sorted(distinct[order[:2]].tolist()))

    def _multiples(self, counts: Floats) -> Iterator[tuple[Expr, int]]:
        """The numbers whose changes from row to row, times a factor, are those of the counts."""
        steps, factors = np.diff(counts), np.array(FACTORS)[:, None]
        for x in self.numbers:
            misfits = factors * np.diff(self.rows.value(x)) - steps
            # Two rows in a row agree only if both fit.
            fits = (misfits == 0).sum(axis=1) > FITTING_SHARE**2 * np.isfinite(misfits[0]).sum()
            yield from ((x, FACTORS[place]) for place in np.flatnonzero(fits))

    def _cut_offs(self, counts: Floats, time: Expr, low: float, high: float) -> Iterator[Expr]:
        parts = ["day", "weekday", "month", *["hour"] * has_clock(self.rows, time)]
        for part in (call(name, time) for name in parts):
            values = self.rows.value(part)
            limits = np.unique(values[~np.isnan(values)])[1:]
            fits = (np.where(values >= limits[:, None], high, low) == counts).sum(axis=1)
            if fits.max(initial=0) >= FITTING_SHARE * np.sum(~np.isnan(counts)):
                late = call("at_least", part, float(limits[fits.argmax()]))
                yield call("where", late, high, low)


def usual(values: Floats) -> float | None:
    """The value that most of the rows have, if there is one."""
    value, count = commonest(values := values[~np.isnan(values)])
    return value if count and count >= FITTING_SHARE * len(values) else None


def plus(expr: Expr, constant: float) -> Expr:
    return expr - -constant if constant < 0 else expr + constant
