"""A related table, and its cells in the form in which they are matched."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.encoding import Cells, plain
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.profile import MAX_FLOAT_INTEGER, profile_columns
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.batches import Stretch
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.io.memory import in_memory
from sketchfill.engine.io.source import Source, columns_with_numbers_as_text
from sketchfill.engine.io.stretches import draw
from sketchfill.engine.references.location import with_advice, with_options
from sketchfill.engine.settings import Settings

BATCH_ROWS = 2**17
UUID_BYTES = 16


@dataclass(frozen=True, eq=False)
class Reference:
    name: str
    source: Source

    @cached_property
    def sample(self) -> Frame:
        table = draw(self.source).table
        numeric = columns_with_numbers_as_text(self.source.schema)
        return Frame.of(table, profile_columns(table, numeric=numeric))

    def frames(self, names: Sequence[str]) -> Iterator[Frame]:
        """Every row of these columns, a batch at a time."""
        return frames_of(self.source, 0, names, self.sample.columns)


References = Mapping[str, Reference]


def frames_of(
    source: Source, start: int, names: Sequence[str], columns: Mapping[str, Column]
) -> Iterator[Frame]:
    """These columns from a row to the table's end, a batch at a time."""
    batches = Stretch(start, source.rows, BATCH_ROWS).batches(source, names)
    return (Frame.of(batch.table, columns, batch.rows) for batch in batches)


def open_references(settings: Settings, given: Mapping[str, Any] | None = None) -> References:
    """Those that the settings name, and these, each a path or a table in memory."""
    # How the input is written says nothing about a reference, but a word such as "N/A" does.
    missing = tuple(value for value in settings.missing if "=" not in value)

    def opened(name: str, table: Any) -> Reference:
        try:
            if isinstance(table, str | PathLike):
                return Reference(name, open_table(*with_options(fspath(table), missing)))
            return Reference(name, in_memory(table, missing))
        except InputError as error:
            raise InputError(f"The reference {name!r}: {with_advice(str(error))}") from error

    tables = {str(name): table for name, table in {**settings.references, **(given or {})}.items()}
    return {name: opened(name, tables[name]) for name in sorted(tables)}


def key_texts(frame: Frame, name: str) -> Cells:
    """A column's cells as text, so that 12, 12.0 and "12" match, as do dates however stored."""
    if is_uuid(frame.cells[name].type):
        return _uuid_texts(frame.cells[name])
    cells = plain(frame.cells[name])
    if frame.columns[name].kind is not Kind.TIME and not _is_fractional(cells.type):
        return cells.cast(pa.string())
    values = frame[name] if frame.columns[name].kind is Kind.TIME else cells.cast(pa.float64())
    values = np.asarray(values, dtype=float)
    whole = (values == np.round(values)) & (np.abs(values) <= MAX_FLOAT_INTEGER)
    integers = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
    if whole.all():
        return integers
    others = pa.array(values, mask=~np.isfinite(values)).cast(pa.string())
    return pc.if_else(whole, integers, others)


def is_uuid(kind: pa.DataType) -> bool:
    return kind in (pa.uuid(), pa.binary(UUID_BYTES))


def _uuid_texts(cells: Cells) -> Cells:
    """As a database spells them."""
    values = cells.cast(pa.binary(UUID_BYTES)).to_pylist()
    return pa.array([value and str(UUID(bytes=value)) for value in values], pa.string())


def _is_fractional(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or (pa.types.is_decimal(kind) and kind.scale > 0))
