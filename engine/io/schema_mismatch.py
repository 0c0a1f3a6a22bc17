"""Files that lack a column of their table, or hold it in a narrower type."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.encoding import is_text
from sketchfill.engine.io.patches import Method, Patch, picked
from sketchfill.engine.io.source import Source, is_number, numbers_in, workable


@dataclass(frozen=True)
class SchemaMismatch:
    column: str
    start: int
    stop: int
    kind: pa.DataType | None
    """None if the file has no such column, and so no holes in it."""

    def cast_to_files(self, patch: Patch) -> Iterator[Patch]:
        inside = (self.start <= patch.rows) & (patch.rows < self.stop)
        if patch.column != self.column or not inside.any():
            yield patch
        elif self.kind is None:
            yield picked(patch, ~inside)
        elif patch.values is None or all(map(pa.types.is_floating, (self.kind, patch.values.type))):
            yield patch
        else:
            values = patch.values
            values = numbers_in(values) if is_text(values.type) and is_number(self.kind) else values
            stored = values.cast(self.kind, safe=False).cast(values.type, safe=False)
            lost = inside & ~np.asarray(pc.equal(stored, values).fill_null(False))
            reason = f"the computed value does not fit this file's type, {self.kind}"
            yield picked(patch, ~lost)
            yield Patch(patch.column, patch.rows[lost], Method.UNFILLED, reason)


def mismatches(file: Source, start: int, schema: pa.Schema) -> Iterator[SchemaMismatch]:
    """Where the file that begins at this row of a table differs from the table's schema."""
    own = {field.name: field.type for field in workable(file.schema)}
    for field in schema:
        if (kind := own.get(field.name)) not in (field.type, pa.null()):
            yield SchemaMismatch(field.name, start, start + file.rows, kind)


def cast_to_files(patches: Iterable[Patch], differences: Iterable[SchemaMismatch]) -> list[Patch]:
    """The patches as their files can store them."""
    for mismatch in differences:
        patches = [each for patch in patches for each in mismatch.cast_to_files(patch)]
    return [patch for patch in patches if len(patch.rows)]
