"""Laying patches on Arrow columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.encoding import Cells, contiguous
from sketchfill.engine.data.raw import as_flags, raw, typed
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.missing import Missing, is_missing
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.source import Source, is_hole


@dataclass(frozen=True)
class Audit:
    """What a comparison of the output's cells with the input's has found."""

    filled: int = 0
    changed: int = 0
    """Cells that had a value, and now have another or none."""

    def __add__(self, other: Self) -> "Audit":
        return Audit(self.filled + other.filled, self.changed + other.changed)


@dataclass(frozen=True)
class Overlay:
    """All that is to be laid on one file."""

    types: Mapping[str, pa.DataType]
    """The columns that have fills, with the type of those."""
    patches: Callable[[int, int], Sequence[Patch]]
    """The patches from one row up to another, with their rows counted from the first."""
    mark: bool = False
    missing: Missing = field(default_factory=Missing)
    """The values that a fill may replace, as it does a null."""

    def schema(self, before: pa.Schema) -> pa.Schema:
        """The same schema, but for the marks and for filled columns that had no type."""
        fields = []
        for column in before:
            untyped = column.name in self.types and pa.types.is_null(column.type)
            fields.append(column.with_type(self.types[column.name]) if untyped else column)
            if self.mark and column.name in self.types:
                fields.append(pa.field(mark_of(column.name), pa.string()))
        return pa.schema(fields, before.metadata)

    def mapped(self, change: Callable[[Patch], Patch]) -> Self:
        return replace(self, patches=lambda start, stop: [*map(change, self.patches(start, stop))])

    def apply(self, table: pa.Table, start: int) -> pa.Table:
        """Patch the rows that begin at `start`, in whichever columns the table has."""
        schema, patches = self.schema(table.schema), self.patches(start, start + len(table))
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name in self.types.keys() & columns.keys():
            own = [patch for patch in patches if patch.column == name]
            columns[name] = patched(columns[name].cast(schema.field(name).type), own)
            if self.mark:
                columns[mark_of(name)] = marks(len(table), own)
        return pa.table([columns[name] for name in schema.names], schema=schema)

    def lay(self, table: pa.Table, start: int) -> tuple[pa.Table, Audit]:
        """`apply`, for a table in memory. That is never read back, so it is checked here."""
        patches, overwritten = self.patches(start, start + len(table)), 0
        for name in self.types:
            if fills := fills_of([patch for patch in patches if patch.column == name]):
                holes = is_hole(table[name]) | is_missing(table[name], self.missing[name])
                overwritten += int(np.count_nonzero(~holes[fills[0]]))
        return self.apply(table, start), Audit(changed=overwritten)

    def batches(self, source: Source) -> Iterator[pa.Table]:
        """The whole table with the patches laid on, a batch at a time."""
        start = 0
        for table in source.read(source.schema.names, 0, source.rows):
            yield self.apply(table, start)
            start += len(table)


def mark_of(name: object) -> str:
    return f"{name}__method"


def check_marks(names: Iterable[str], schema: pa.Schema) -> None:
    for name in names:
        if mark_of(name) in schema.names:
            raise InputError(f"Cannot mark {name!r}: there is already a column {mark_of(name)!r}.")


def fill_types(patches: Iterable[Patch]) -> dict[str, pa.DataType]:
    return {patch.column: patch.values.type for patch in patches if patch.values is not None}


def patched(cells: Cells, patches: Sequence[Patch]) -> Cells:
    """The cells with the values of these patches in place."""
    fills = fills_of(patches)
    return _replaced(contiguous(cells), *fills) if fills else cells


def fills_of(patches: Sequence[Patch]) -> tuple[Ints, pa.Array] | None:
    """The rows that one column's patches fill, ascending, and their values."""
    fills = [(patch.rows, patch.values) for patch in patches if patch.values is not None]
    if not fills:
        return None
    rows = np.concatenate([rows for rows, _ in fills])
    order = np.argsort(rows, kind="stable")
    return rows[order], pa.concat_arrays([values for _, values in fills]).take(order)


def _replaced(cells: pa.Array, rows: Ints, values: pa.Array) -> pa.Array:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        values, known = values.cast(kind.value_type), cells.dictionary
        known = pa.concat_arrays(
            [known, values.filter(pc.invert(pc.is_in(values, known))).unique()]
        )
        indices = _replaced(cells.indices, rows, pc.index_in(values, known))
        return pa.DictionaryArray.from_arrays(indices, known, ordered=kind.ordered)
    mask = np.zeros(len(cells), dtype=bool)
    mask[rows] = True
    return typed(pc.replace_with_mask(raw(cells), as_flags(mask), raw(values.cast(kind))), kind)


def marks(length: int, patches: Sequence[Patch]) -> pa.Array:
    which = np.full(length, len(patches), dtype=np.int32)
    for index, patch in enumerate(patches):
        which[patch.rows] = index
    return pa.array([*(patch.method.value for patch in patches), None], pa.string()).take(which)
