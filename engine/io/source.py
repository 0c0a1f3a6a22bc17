"""What the rest of the engine asks of a table, and what a file format must provide."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Ints, Mask
from sketchfill.engine.data.encoding import Cells, is_text, plain
from sketchfill.engine.data.raw import as_mask
from sketchfill.engine.errors import InputError
from sketchfill.engine.io.place import Place

BATCH_ROWS = 2**16
# The metadata of a text field that holds plain numbers with words among them.
NUMBERS_AS_TEXT = {b"sketchfill": b"numbers"}
PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Source(Protocol):
    """A table that can be read in part: a file, a folder of files, or one in memory."""

    @property
    def schema(self) -> pa.Schema: ...

    @property
    def rows(self) -> int: ...

    def holes(self) -> dict[str, int]:
        """How many cells are null or NaN, for each column that has any."""

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        """These columns of the rows from `start` up to `stop`, at most `size` rows at a time."""


class File(Source, Protocol):
    """One file of some format. It is sent to workers, so it holds no data and nothing open."""

    @property
    def place(self) -> Place: ...

    @property
    def edges(self) -> Sequence[int]:
        """The rows where reading can begin without passing over others: 0, ..., `rows`."""


def read_whole(source: Source, names: Sequence[str], start: int, stop: int) -> pa.Table:
    batches = list(source.read(names, start, stop, max(stop - start, 1)))
    return pa.concat_tables(batches) if batches else source.schema.empty_table().select(names)


def read_as(
    source: Source,
    schema: pa.Schema,
    start: int,
    stop: int,
    size: int,
    constants: Mapping[str, pa.Scalar] | None = None,
) -> Iterator[pa.Table]:
    """Read into another schema. A column that the source lacks is constant, or else null."""
    stored = [name for name in schema.names if name in source.schema.names]
    for batch in source.read(stored or source.schema.names[:1], start, stop, size):
        columns = [
            batch[name] if name in stored else pa.repeat((constants or {}).get(name), len(batch))
            for name in schema.names
        ]
        yield pa.table([*map(_converted, columns, schema.types)], schema=schema)


def _converted(cells: Cells, kind: pa.DataType) -> Cells:
    return numbers_in(cells) if is_text(cells.type) and kind == pa.float64() else cells


def text_cells(texts: Sequence[str | None]) -> pa.Array:
    """The texts as Arrow holds them. It has no lone surrogates, so those are spelled `\\ud800`."""
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:
        return pa.array(
            [text and text.encode(errors="backslashreplace") for text in texts], pa.string()
        )


def python_cells(cells: Cells) -> list[Any]:
    """The cells as Python's values. A 32-bit 0.1 is 0.1, and not 0.10000000149011612."""
    cells = plain(cells)
    if cells.type == pa.float32():
        cells = cells.cast(pa.string()).cast(pa.float64())
    try:
        return list(cells.to_pylist())
    except (OverflowError, ValueError):
        # Python has no year after 9999, and no nanoseconds in a time of day.
        return list(cells.cast(pa.string()).to_pylist())


def without_runs(cells: Cells) -> Cells:
    """The cells without their run-end encoding, which few of Arrow's kernels take."""
    return pc.run_end_decode(cells) if pa.types.is_run_end_encoded(cells.type) else cells


def with_runs(cells: Cells, kind: pa.DataType) -> Cells:
    """The cells run-end encoded again, if that is their type."""
    encoded = pa.types.is_run_end_encoded(kind)
    return pc.run_end_encode(cells, run_end_type=kind.run_end_type) if encoded else cells


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def has_numbers_as_text(field: pa.Field) -> bool:
    return bool(field.metadata == NUMBERS_AS_TEXT)


def columns_with_numbers_as_text(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if has_numbers_as_text(field)]


def numbers_in(texts: Cells) -> Cells:
    """The texts that are plain numbers as floats, and null for the others."""
    return pc.if_else(pc.match_substring_regex(texts, PLAIN_NUMBER), texts, None).cast(pa.float64())


def selected(schema: pa.Schema, names: Iterable[str]) -> pa.Schema:
    return pa.schema(map(schema.field, names))


def unified(one: pa.Schema, other: pa.Schema, complaint: str) -> pa.Schema:
    """The types that fit both: one may hold only nulls, or narrower numbers, or no words."""
    worded = {field.name: field for field in (*one, *other) if has_numbers_as_text(field)}
    one, other = (
        pa.schema(worded.get(f.name, f) if is_number(f.type) else f for f in schema)
        for schema in (one, other)
    )
    try:
        return pa.unify_schemas([one, other], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"{complaint}: {error}") from error


def workable(schema: pa.Schema) -> pa.Schema:
    """The schema as the engine is given it: without the layouts that Arrow's kernels lack."""
    return pa.schema(
        field if has_numbers_as_text(field) else pa.field(field.name, _workable(field.type))
        for field in schema
    )


def _workable(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    spelled_out = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return next((plain for view, plain in spelled_out.items() if kind == view), kind)


def is_hole(cells: Cells) -> Mask:
    return any_hole([cells])


def any_hole(columns: Iterable[Cells]) -> Mask:
    """Which rows have a null or a NaN in any of these columns."""
    holes = (plain(cells).is_null(nan_is_null=True) for cells in columns)
    return as_mask(reduce(pc.or_, holes))


def blanked(table: pa.Table, name: str, places: Ints) -> pa.Table:
    """The table with holes in one column at these ascending places, where it has them."""
    blank = np.zeros(len(table), dtype=bool)
    blank[places[slice(*np.searchsorted(places, (0, len(table))))]] = True
    cells = table[name].take(pa.array(np.arange(len(table)), mask=blank))
    return table.set_column(table.schema.get_field_index(name), name, cells)


def count_holes(batches: Iterable[pa.Table]) -> Counter[str]:
    counts = Counter[str]()
    for batch in batches:
        counts.update({name: int(is_hole(batch[name]).sum()) for name in batch.column_names})
    return +counts
