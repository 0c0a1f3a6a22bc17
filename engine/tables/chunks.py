"""Cutting a table into chunks that can be filled independently."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sketchfill.engine.arrays import Ints, Mask
from sketchfill.engine.filling import fill_chunk
from sketchfill.engine.patches import Patch
from sketchfill.engine.plan import Plan
from sketchfill.engine.tables.history import Preceded
from sketchfill.engine.tables.ledger import picked
from sketchfill.engine.tables.source import Source, is_hole

MOST_ROWS = 2**20
MOST_CELLS = 2**22
ENOUGH_TASKS, MOST_BATCHES = 24, 16
# A chunk that begins inside a row group must decode all the rows before it. This many are cheap.
PASSED_ROWS = 2**22


class Batch(NamedTuple):
    """Rows that are filled together."""

    table: pa.Table
    rows: Ints
    """Their positions, ascending."""
    own: Mask
    """Which of them it answers for. The others are there to be read."""

    def holed(self, names: Sequence[str]) -> "Batch":
        """Only the rows that have a hole in one of these columns."""
        index = np.flatnonzero(reduce(np.logical_or, (is_hole(self.table[name]) for name in names)))
        return Batch(self.table.take(index), self.rows[index], self.own[index])

    def patches(self, plan: Plan, names: Sequence[str]) -> list[Patch]:
        """For all of its rows."""
        return fill_chunk(self.table, plan, names, self.rows)

    def owned(self, patches: Sequence[Patch]) -> list[Patch]:
        if self.own.all():
            return list(patches)
        return [picked(each, self.own[np.searchsorted(self.rows, each.rows)]) for each in patches]


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows, which are filled `size` at a time."""

    start: int
    stop: int
    size: int

    @property
    def name(self) -> str:
        return f"rows {self.start}-{self.stop}"

    def batches(self, source: Source, names: Sequence[str]) -> Iterator[Batch]:
        at = self.start
        for table in _gathered(source.read(names, self.start, self.stop, self.size), self.size):
            rows = np.arange(at, at := at + len(table))
            yield Batch(table, rows, rows >= 0)


def _gathered(tables: Iterator[pa.Table], size: int) -> Iterator[pa.Table]:
    """Small row groups are joined, since a batch has a cost of its own."""
    waiting, rows = list[pa.Table](), 0
    for table in tables:
        if rows + len(table) > size:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
        waiting.append(table)
        rows += len(table)
    if waiting:
        yield pa.concat_tables(waiting)


def chunk_size(columns: int, wanted: int | None) -> int:
    return wanted or min(MOST_ROWS, MOST_CELLS // max(columns, 1))


def fillable(source: Source, plan: Plan, names: Sequence[str]) -> tuple[str, ...]:
    """Those of the columns that have holes, and either some values or a rule."""
    holes = source.holes()
    solved = {each.column for rule in plan.rules for each in rule.derivations}
    return tuple(
        name for name in names if name in holes and (holes[name] < source.rows or name in solved)
    )


def across_rows(plan: Plan) -> bool:
    return plan.estimators.across_rows or any(rule.across_rows for rule in plan.rules)


def whole(source: Preceded) -> Stretch:
    return Stretch(source.first, source.rows, source.rows - source.first)


def cut(edges: Sequence[int], columns: int, wanted: int | None) -> list[Stretch]:
    """Stretches that begin where reading is cheap, if they can."""
    batch = chunk_size(columns, wanted)
    # Every task costs the Prefect server some work, so those of a long table take several batches.
    size = wanted or batch * min(max(edges[-1] // (batch * ENOUGH_TASKS), 1), MOST_BATCHES)
    starts = [0]
    for first, last in pairwise(edges):
        if last - starts[-1] > size and first > starts[-1]:
            starts.append(first)
        if last - first > size:
            pieces = max(2, PASSED_ROWS // (last - first))
            step = size * -(-(last - first) // (size * pieces))
            starts += range(first + step, last, step)
    return [Stretch(*ends, batch) for ends in pairwise([*starts, edges[-1]]) if ends[0] < ends[1]]
