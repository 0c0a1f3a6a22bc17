"""Further samples, for rules whose rows lie scattered through a large table or in its history."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.threads import ahead
from sketchfill.engine.sampling.choose_groups import SAMPLE_ROWS, chosen_rows
from sketchfill.engine.sampling.groupings import WHOLE_ROWS, Grouping

# A table with no more rows than this is read whole, which needs no guess at its groups.
WHOLE_UP_TO = 200_000
# A guess is not worth reading more rows than this in one process.
SEARCHED_ROWS = 2**28


@dataclass(frozen=True, eq=False)
class GroupSampler:
    source: WithHistory
    frame: Frame
    """The first sample."""
    _drawn: dict[Grouping, Frame] = field(default_factory=dict)

    @property
    def length(self) -> int:
        return self.source.rows - self.source.first

    @property
    def partial(self) -> bool:
        """Whether the first sample lacks rows that a window may read."""
        return len(self.frame) < self.length

    def frame_for(self, grouping: Grouping) -> Frame:
        small = self.length <= WHOLE_UP_TO
        grouping = Grouping(()) if small else grouping
        if grouping not in self._drawn:
            frame = self._frame(self._chosen(grouping, self.source.rows)[0])
            self._drawn[grouping] = replace(frame, blocks=None) if small else frame
        return self._drawn[grouping]

    def scattered(self, rows: Ints) -> Frame:
        """The rows at these positions. No window can read another of them."""
        return replace(self._frame(rows), blocks=np.arange(len(rows)))

    def guesses(self, groupings: Sequence[Grouping]) -> Iterator[tuple[Frame, Grouping | None]]:
        """Distinct samples in which a rule may show that the first sample could not."""
        if self.length <= WHOLE_UP_TO:
            yield self.frame_for(Grouping(())), None
            return
        stop = min(self.source.rows, SEARCHED_ROWS)
        choices = [each for guess in groupings for each in self._tries(guess, stop)]
        if choices:
            union = self._frame(np.unique(np.concatenate([rows for rows, _ in choices])))
            for rows, grouping in choices:
                yield union.take(np.searchsorted(union.rows, rows)), grouping

    def _tries(self, grouping: Grouping, stop: int) -> Iterator[tuple[Ints, Grouping]]:
        """The first rows of some groups, and then whole groups for their totals, if they fit."""
        rows, largest = self._chosen(grouping, stop)
        yield rows, grouping
        few_and_long = len(rows) < SAMPLE_ROWS / 2 and stop * largest > WHOLE_ROWS * len(rows)
        if grouping.by and largest == grouping.most and not few_and_long:
            rows, largest = self._chosen(whole := Grouping(grouping.by, most=WHOLE_ROWS), stop)
            if largest < WHOLE_ROWS:
                yield rows, whole

    def _chosen(self, grouping: Grouping, stop: int) -> tuple[Ints, int]:
        return chosen_rows(self.source, stop, self.frame, grouping)

    def _frame(self, rows: Ints) -> Frame:
        shares = [share for share in np.array_split(rows, pa.cpu_count()) if len(share)]
        table = pa.concat_tables(ahead(self._taken, shares))
        frame = Frame.of(table, self.frame.columns, rows, np.zeros(len(rows), dtype=np.int64))
        return replace(frame, ordered=self.frame.ordered)

    def _taken(self, rows: Ints) -> pa.Table:
        at, taken = int(rows[0]), []
        for batch in self.source.read(self.source.schema.names, at, int(rows[-1]) + 1):
            first, last = np.searchsorted(rows, (at, at + len(batch)))
            taken.append(batch.take(rows[first:last] - at))
            at += len(batch)
        return pa.concat_tables(taken).combine_chunks()
