"""Reading some of a table's rows a batch at a time, each with its position."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Ints, Mask
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.source import BATCH_ROWS, Source, any_hole

# A batch is long enough to outweigh Python's own work, and short enough to stay in the cache.
MIN_ROWS, MAX_CELLS = 2**12, 2**21


class Batch(NamedTuple):
    """Rows that are filled together."""

    table: pa.Table
    rows: Ints
    """Their positions, ascending."""
    own: Mask
    """Which of them it answers for. The others are there to be read."""

    def take(self, index: Ints) -> "Batch":
        rows = self.rows[index]
        return Batch(pc.take(self.table, index, boundscheck=False), rows, self.own[index])

    def with_holes(self, names: Sequence[str]) -> "Batch":
        """Only its rows with holes in these columns."""
        return self.take(np.flatnonzero(any_hole(self.table[name] for name in names)))


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows, which are filled about `size` at a time."""

    start: int
    stop: int
    size: int

    @property
    def name(self) -> str:
        return f"rows {self.start}-{self.stop}"

    def batches(self, source: Source, names: Sequence[str]) -> Iterator[Batch]:
        """Every row."""
        return gathered(self._pieces(source, names, self.size), self.size)

    def batches_with_holes(
        self, source: Source, names: Sequence[str], targets: Sequence[str]
    ) -> Iterator[Batch]:
        """Only the rows with holes in the targets."""
        pieces = self._pieces(source, names, min(self.size, BATCH_ROWS))
        return gathered((each.with_holes(targets) for each in pieces), self.size)

    def _pieces(self, source: Source, names: Sequence[str], size: int) -> Iterator[Batch]:
        at = self.start
        for table in source.read(names, self.start, self.stop, size):
            rows = np.arange(at, at + len(table))
            yield Batch(table, rows, own=rows >= 0)
            at += len(table)


def gathered(pieces: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Small pieces are joined, since a batch has a cost of its own."""
    waiting, rows = list[Batch](), 0
    for piece in pieces:
        waiting.append(piece)
        # Half is enough, so that pieces of nearly the full size are left as they are.
        if 2 * (rows := rows + len(piece.rows)) >= size:
            yield _joined(waiting)
            waiting, rows = [], 0
    if rows:
        yield _joined(waiting)


def _joined(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    tables, rows, own = zip(*batches, strict=True)
    return Batch(pa.concat_tables(tables), np.concatenate(rows), np.concatenate(own))


def chunk_size(columns: int, wanted: int | None) -> int:
    return wanted or max(MIN_ROWS, MAX_CELLS // max(columns, 1))


def whole(source: WithHistory) -> Stretch:
    return Stretch(source.first, source.rows, 2 * (source.rows - source.first))
