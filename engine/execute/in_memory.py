"""Check and fill a table that is in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from sketchfill.engine.errors import SketchFillError
from sketchfill.engine.execute.cells import cells_of
from sketchfill.engine.execute.checking import (
    Placeholders,
    Result,
    all_placeholders,
    check_batches,
    columns_to_check,
    map_batches,
)
from sketchfill.engine.execute.chunks import fill_batch, fillable
from sketchfill.engine.execute.fill import Filler
from sketchfill.engine.execute.tally import Tally, empty_columns, left_empty, total
from sketchfill.engine.execute.violations import violations_of
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.io.batches import Batch, Stretch, chunk_size, whole
from sketchfill.engine.io.history import WithHistory, with_history
from sketchfill.engine.io.memory import InMemory
from sketchfill.engine.io.overlay import check_marks
from sketchfill.engine.io.patches import Patch, merged
from sketchfill.engine.io.schema_mismatch import cast_to_files, mismatches
from sketchfill.engine.io.threads import ahead
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.references.joined_table import NOTHING_JOINED, JoinedColumns
from sketchfill.engine.rules.check import CheckedRows, Observed
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.settings import Settings


@dataclass(frozen=True, eq=False)
class Filled:
    """The filled table, with the records of its holes and of the cells that break a rule."""

    data: Any
    cells: pd.DataFrame
    violations: pd.DataFrame
    tallies: tuple[Tally, ...]


@dataclass(eq=False)
class TableInMemory:
    """What the pipeline does with a table's rows, for one that `fill` was given."""

    source: InMemory
    profile: TableProfile
    settings: Settings
    placeholders: Placeholders = field(default_factory=dict)
    _violations: list[Patch] = field(default_factory=list)

    @property
    def _rows(self) -> WithHistory:
        return self.profile.groups.source

    def map(self, work: Callable[[Evaluator], Result], rule: Rule) -> Iterable[Result]:
        return map_batches(self._rows, self.profile.columns, work, rule)

    def check(self, rules: Sequence[Rule]) -> list[Observed]:
        """Check the rules on every row, and keep the violations for the result."""
        columns, rows = self.profile.columns, self.source.rows
        read = columns_to_check(rules, columns, self.profile.explaining)
        if any(rule.across_rows for rule in rules):
            batches = whole(self._rows).batches(self._rows, read)
        else:
            size = chunk_size(len(read), self.settings.chunk_rows)
            batches = Stretch(0, rows, size).batches(self._rows, read)
        self._violations = []

        def checks() -> Iterator[CheckedRows]:
            for done in check_batches(batches, rules, columns, rows, ahead):
                self._violations += done.violations
                self.placeholders = all_placeholders([self.placeholders, done.placeholders])
                yield done.check

        check = CheckedRows.merged(checks())
        return [check.observed(rule) for rule in rules]

    def fill(self, update: PlanUpdate) -> Filled:
        """Fill the holes from the plan, and record what became of each."""
        source, plan, names = self.source, update.plan, self.profile.names
        targets = fillable(source, plan, names)
        if self.settings.mark:
            check_marks(targets, source.schema)
        filler = Filler(plan, update.in_force, targets)
        patches = source.storable(patches_for(source, filler, self.settings, self.profile.joined))
        tallies = total([*map(Tally.of, patches), *empty_columns(source, {*names} - {*targets})])
        empty = left_empty(tallies, source.rows)
        cells = cells_of(patch for patch in patches if patch.column not in empty)
        violations = violations_of(self._violations, plan.rules)
        data = source.filled(patches, self.settings.mark)
        return Filled(data, self._labelled(cells), self._labelled(violations), tallies)

    def _labelled(self, record: pa.Table) -> pd.DataFrame:
        """The record with each column under the user's own label for it."""
        frame, labels = record.to_pandas(), self.source.labels
        if not all(isinstance(label, str) for label in labels.values()):
            frame["column"] = pd.Series([labels.get(n, n) for n in frame["column"]], dtype=object)
        return frame


def patches_for(
    source: InMemory, filler: Filler, settings: Settings, joined: JoinedColumns = NOTHING_JOINED
) -> list[Patch]:
    """A patch for every hole in the filler's columns."""
    if not filler.names:
        return []
    extended = joined.beside(with_history(source, settings))
    if filler.plan.across_rows:
        batches = whole(extended).batches(extended, filler.needed)
    else:
        size = chunk_size(len(filler.needed), settings.chunk_rows)
        batches = Stretch(0, source.rows, size).batches_with_holes(
            extended, filler.needed, filler.names
        )

    def filled(batch: Batch) -> list[Patch]:
        patches, wrong = fill_batch(batch, filler)
        if wrong:
            raise SketchFillError(f"{wrong:,} fills would have broken their own rule.")
        return patches

    patches = merged(patch for batch in batches for patch in filled(batch))
    return cast_to_files(patches, mismatches(source, 0, extended.schema))
