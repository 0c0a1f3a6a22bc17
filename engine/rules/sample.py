"""A sample of the table, with some rows masked from every proposer."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats, Ints, Mask, scattered
from sketchfill.engine.data.blanks import BlankFinder
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.keys import distinct_values
from sketchfill.engine.formula.evaluate import Arrangement, Evaluator
from sketchfill.engine.formula.tree import Over

# Below this many rows a proposer needs the larger part to find anything.
SMALL_TABLE = 200
# The shares of the rows that are masked, in such a table and in a larger one.
MASKED_IF_SMALL, MASKED = 0.4, 0.5
# A column with more values is a key or an amount. Each category needs a few rows, too.
MAX_CATEGORIES, ROWS_PER_CATEGORY = 16, 3


@dataclass(frozen=True, eq=False)
class Sample:
    frame: Frame
    unseen: Mask
    """The rows that only the Evaluator may look at."""
    first: Mask
    """False for a row that repeats an earlier one, and so is no further evidence."""
    digest: str = ""
    """The same for the same rows, so that a plan can tell a table that it has been searched on."""
    arrangements: dict[Over, Arrangement] = field(default_factory=dict)

    def evaluator(self) -> Evaluator:
        return Evaluator(self.frame, arrangements=self.arrangements)

    @cached_property
    def open(self) -> Ints:
        """The distinct rows that formulas may be fitted to."""
        return np.flatnonzero(self.first & ~self.unseen)

    @cached_property
    def masked(self) -> Ints:
        """The distinct rows that formulas are judged on."""
        return np.flatnonzero(self.first & self.unseen)

    @cached_property
    def with_repeats(self) -> "Sample":
        """The sample with equal rows counted apart. Only for a lookup are they further evidence."""
        unseen = scattered(self.frame.rows) < MASKED
        return replace(self, unseen=unseen, first=np.ones(len(unseen), dtype=bool))

    @cached
    def known(self, name: str) -> Floats:
        """A column's observed values in ascending order."""
        values = self.frame[name][self.first]
        return np.sort(values[np.isfinite(values)])

    @cached_property
    def distinct(self) -> dict[str, Floats]:
        """Each column's distinct values."""
        return {name: distinct_values(self.frame, name) for name in self.frame.columns}

    @cached_property
    def blanks(self) -> BlankFinder:
        columns = self.frame.columns.values()
        return BlankFinder(self.frame, [c.name for c in columns if c.kind is not Kind.OPAQUE])

    @cached_property
    def categories(self) -> tuple[str, ...]:
        """The columns that sort rows into a few kinds: labels, flags and whole-number codes."""
        most = min(MAX_CATEGORIES, len(self.frame) / ROWS_PER_CATEGORY)
        return tuple(
            name
            for name, column in self.frame.columns.items()
            if 0 < len(self.distinct[name]) <= most
            and (column.kind is Kind.TEXT or (column.precision.whole and column.kind != Kind.TIME))
        )


def mask(frame: Frame, seed: int = 0) -> Sample:
    """Mask about half of the rows. Equal rows fall on the same side."""
    content = np.full(len(frame), seed, dtype=np.uint64)
    for values in map(frame.keys, frame.columns):
        # A sum, so that neither the order nor the names of the columns matter.
        content += pd.util.hash_array(np.nan_to_num(values, nan=np.pi) + 0.0)
    draw = pd.util.hash_array(content)
    first = ~pd.Index(draw).duplicated()
    distinct = np.sort(draw[first])
    count = round(len(distinct) * (MASKED_IF_SMALL if len(distinct) < SMALL_TABLE else MASKED))
    return Sample(
        frame, draw < (distinct[count] if len(distinct) else 0), first, f"{int(draw.sum()):016x}"
    )
