"""A table that is already in memory: a DataFrame or an Arrow table."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.filling import needed_columns
from sketchfill.engine.patches import Patch
from sketchfill.engine.plan import Plan
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.cells import cells_of
from sketchfill.engine.tables.chunks import Stretch, chunk_size, fillable, whole
from sketchfill.engine.tables.dataframes import names_of, storable, to_cells, with_fills
from sketchfill.engine.tables.history import preceded
from sketchfill.engine.tables.ledger import merged
from sketchfill.engine.tables.misfits import fitted, misfits
from sketchfill.engine.tables.overlay import Overlay, check_marks, fill_types, mark_of
from sketchfill.engine.tables.source import BATCH_ROWS, count_holes, workable
from sketchfill.engine.tables.tally import Tally, empty_columns, left_empty, total


@dataclass(frozen=True, eq=False)
class InMemory:
    data: pd.DataFrame | pa.Table
    table: pa.Table
    """The columns under distinct names, and after them the named levels of an index."""
    labels: dict[str, Hashable]
    """What the user calls each column."""

    @cached_property
    def schema(self) -> pa.Schema:
        return workable(self.table.schema)

    @property
    def rows(self) -> int:
        return len(self.data)

    def name(self, label: Hashable) -> str:
        return next((name for name, own in self.labels.items() if own == label), str(label))

    def holes(self) -> dict[str, int]:
        return self._holes

    @cached_property
    def _holes(self) -> dict[str, int]:
        return dict(count_holes([self.table.select(list(self.labels))]))

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        table = self.table.select(names)
        for at in range(start, stop, size):
            yield pa.table(table[at : min(at + size, stop)].columns, schema=workable(table.schema))


@dataclass(frozen=True, eq=False)
class Filled:
    data: pd.DataFrame | pa.Table
    cells: pd.DataFrame
    tallies: tuple[Tally, ...]


def in_memory(data: pd.DataFrame | pa.Table) -> InMemory:
    if isinstance(data, pa.Table):
        labels = dict(zip(names_of(data.column_names), data.column_names, strict=True))
        return InMemory(data, data.rename_columns(list(labels)), labels)
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame or an Arrow table, not {type(data)}.")
    labels = dict(zip(names_of(data.columns), data.columns, strict=True))
    cells = {name: to_cells(series) for name, (_, series) in zip(labels, data.items(), strict=True)}
    # A panel's groups and order are often in its index.
    for level, label in enumerate(data.index.names):
        if label is not None and str(label) not in cells:
            cells[str(label)] = to_cells(data.index.get_level_values(level))
    return InMemory(data, pa.table(cells), labels)


def fill_in_memory(
    source: InMemory, plan: Plan, names: Sequence[str], settings: Settings
) -> Filled:
    targets = fillable(source, plan, names)
    if settings.mark:
        check_marks(targets, source.schema)
    patches = _patches(source, plan, targets, settings) if targets else []
    overlay = Overlay(fill_types(patches), lambda *_: patches, settings.mark)
    table, audit = overlay.lay(source.table, 0)
    if audit.changed:
        raise SketchFillError(f"{audit.changed:,} observed cells would have changed.")
    tallies = total([*map(Tally.of, patches), *empty_columns(source, {*names} - {*targets})])
    empty = left_empty(tallies, source.rows)
    cells = cells_of(patch for patch in patches if patch.column not in empty).to_pandas()
    if not all(isinstance(label, str) for label in source.labels.values()):
        cells["column"] = pd.Series([source.labels[name] for name in cells["column"]], dtype=object)
    if isinstance(source.data, pa.Table):
        named = table.rename_columns([source.labels.get(name, name) for name in table.column_names])
        return Filled(named.replace_schema_metadata(source.data.schema.metadata), cells, tallies)
    return Filled(_frame(source, table, patches, overlay), cells, tallies)


def _patches(source: InMemory, plan: Plan, names: Sequence[str], settings: Settings) -> list[Patch]:
    needed = needed_columns(plan, names)
    longer = preceded(source, settings)
    if plan.across_rows:
        batches = whole(longer).batches(longer, needed)
    else:
        size = chunk_size(len(needed), settings.chunk_rows)
        batches = Stretch(0, source.rows, size).holed(source, needed, names)
    patches = merged(each for batch in batches for each in batch.owned(batch.patches(plan, names)))
    patches = fitted(patches, misfits(source, 0, longer.schema))
    if isinstance(source.data, pa.Table):
        return patches
    series = dict(zip(source.labels, (series for _, series in source.data.items()), strict=True))
    return merged(each for patch in patches for each in storable(series[patch.column], patch))


def _frame(
    source: InMemory, table: pa.Table, patches: Sequence[Patch], overlay: Overlay
) -> pd.DataFrame:
    frame = source.data.copy(deep=False)
    # From the right, so that a mark moves no column that is still to come.
    for place, name in reversed(list(enumerate(source.labels))):
        if name not in overlay.types:
            continue
        own = [patch for patch in patches if patch.column == name]
        series = source.data.iloc[:, place]
        frame.isetitem(place, with_fills(series, source.table[name], table[name], own))
        if overlay.mark:
            label = source.labels[name]
            mark = (*label[:-1], mark_of(label[-1])) if isinstance(label, tuple) else mark_of(name)
            frame.insert(place + 1, mark, table[mark_of(name)].to_pandas().array)
    return frame
