"""Earlier rows that windows and totals read, and that are never filled or written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from sketchfill.engine.errors import InputError
from sketchfill.engine.tables.source import BATCH_ROWS, Source, read_as, selected, unified


@dataclass(frozen=True)
class Preceded:
    """A table after its history, whose rows have negative positions."""

    table: Source
    history: Source | None = None

    @cached_property
    def schema(self) -> pa.Schema:
        """The table's columns, in types that fit the history too."""
        if self.history is None:
            return self.table.schema
        names = self.table.schema.names
        shared = pa.schema(field for field in self.history.schema if field.name in names)
        if not len(shared):
            raise InputError("The history and the table have no column in common.")
        return unified(self.table.schema, shared, "The history does not fit the table")

    @property
    def first(self) -> int:
        return -self.history.rows if self.history else 0

    @property
    def rows(self) -> int:
        return self.table.rows

    def holes(self) -> dict[str, int]:
        return self.table.holes()

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        schema = selected(self.schema, names)
        if self.history and start < 0:
            yield from read_as(
                self.history, schema, start - self.first, min(stop, 0) - self.first, size
            )
        if stop > 0:
            yield from read_as(self.table, schema, max(start, 0), stop, size)
