"""Reading CSV back, cell by cell."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sketchfill.engine.data.arrays import Mask, count
from sketchfill.engine.data.encoding import is_text
from sketchfill.engine.execute.read_back.cells import (
    aligned,
    compare_marks,
    compare_tables,
    different,
)
from sketchfill.engine.io.csv.dialect import escape_formulas
from sketchfill.engine.io.csv.file import CsvColumn, CsvFile
from sketchfill.engine.io.csv.records import MAX_ROW_BYTES, Records, blocks
from sketchfill.engine.io.csv.rewrite import CsvRewrite
from sketchfill.engine.io.csv.roles import DataRows, RowRole
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.csv.typed import typed
from sketchfill.engine.io.csv.writer import Export
from sketchfill.engine.io.overlay import Audit, Overlay
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import File, workable
from sketchfill.engine.io.threads import ahead

# A percentage is divided as it is read, which can move a float's last digit.
PARSING_ERROR = 1e-12


def csv(written: Place, name: str, file: File, overlay: Overlay) -> Iterator[Audit]:
    if isinstance(file, CsvFile) and file.text.is_own:
        return _from_csv(written, name, file, overlay)
    return _from_table(written, name, *typed(file, overlay))


def _from_table(written: Place, name: str, file: File, overlay: Overlay) -> Iterator[Audit]:
    """Parse the output with Arrow's reader, into the input's types."""
    if not file.rows:
        return
    schema = workable(overlay.schema(file.schema))
    parsed = {field.name: _parsed_as(field.type) for field in schema}
    delimiter = Export(file, overlay, name).dialect.delimiter

    def compare(pair: tuple[pa.Table, pa.RecordBatch, int]) -> Audit:
        before, after, start = pair
        found = pa.Table.from_batches([after]).cast(schema)
        before = before.cast(workable(before.schema))
        return compare_tables(
            _one_nan(before), _one_nan(found), start, overlay.mapped(_as_exported)
        )

    reading = pyarrow.csv.ReadOptions(
        column_names=schema.names, skip_rows_after_names=1, block_size=MAX_ROW_BYTES
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=parsed,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    with TextFile(written, "utf-8", name).open() as stream:
        afters = pyarrow.csv.open_csv(stream, reading, parsing, converting)
        yield from ahead(compare, aligned(file.read(file.schema.names, 0, file.rows), afters))


def _parsed_as(kind: pa.DataType) -> pa.DataType:
    """A type that Arrow's CSV reader has, and that casts to this one."""
    if pa.types.is_duration(kind):
        return pa.int64()
    if pa.types.is_float16(kind):
        return pa.float64()
    if pa.types.is_date(kind) or pa.types.is_decimal(kind):
        return pa.string()
    return getattr(kind, "storage_type", kind)


def _one_nan(table: pa.Table) -> pa.Table:
    """Text has only one NaN."""
    columns = [
        pc.if_else(pc.is_nan(cells), pa.scalar(np.nan, cells.type), cells)
        if pa.types.is_floating(cells.type)
        else cells
        for cells in table.columns
    ]
    return pa.table(columns, table.schema)


def _as_exported(patch: Patch) -> Patch:
    """A fill that a spreadsheet would run is written after an apostrophe."""
    if patch.values is None or not is_text(patch.values.type):
        return patch
    return replace(patch, values=escape_formulas(patch.values.cast(pa.string())))


def _from_csv(written: Place, name: str, file: CsvFile, overlay: Overlay) -> Iterator[Audit]:
    text = replace(file.text, place=written, compression=name)
    afters = (records for records, _ in blocks(text, CsvRewrite(file, overlay, name).dialect))
    befores = (
        DataRows(Records.of(piece.text, file.dialect), piece.roles, file.layout)
        for piece in file.pieces()
    )

    def numbered() -> Iterator[tuple[DataRows, Records, int]]:
        start = 0
        for before, after, _ in aligned(befores, afters):
            yield before, after, start
            start += count(before.roles < RowRole.NOTE)

    def compare(pair: tuple[DataRows, Records, int]) -> Audit:
        before, after, start = pair
        data = before.roles < RowRole.NOTE
        marked = overlay.mark and bool(overlay.types)
        others = _compare_other_rows(before.records[~data], after[~data], marked)
        return others + _compare_rows(file, before.records[data], after[data], start, overlay)

    return ahead(compare, numbered())


def _compare_other_rows(before: Records, after: Records, marked: bool) -> Audit:
    """Headers, notes and totals keep their cells in order, whatever marks stand between them."""

    def kept(old: list[str], new: list[str]) -> bool:
        remaining = iter(new)
        return all(cell in remaining for cell in old) if marked else old == new

    return Audit(changed=sum(not same for same in map(kept, before.rows(), after.rows())))


def _compare_rows(
    file: CsvFile, before: Records, after: Records, start: int, overlay: Overlay
) -> Audit:
    if not len(before):
        return Audit()
    patches, audit = overlay.patches(start, start + len(before)), Audit()
    filled = {file.columns[name].place: name for name in overlay.types}
    # Only the rows whose text differs need be cut into cells.
    edited = different(before.lines(), after.lines()) | (before.widths != after.widths)
    old, new, marks = before[edited], after[edited], 0
    for place in range(max(before.widths.max(), after.widths.max())):
        differs = np.zeros(len(before), dtype=bool)
        differs[edited] = different(old.padded(place), new.padded(place + marks))
        if (name := filled.get(place)) is not None:
            own, column = [each for each in patches if each.column == name], file.columns[name]
            for patch in own:
                if patch.values is not None:
                    holes = np.asarray(column.is_hole(before[patch.rows].texts(place)))
                    texts = after[patch.rows].texts(place + marks)
                    audit += Audit(filled=count(holes & _spells(column, texts, patch.values)))
                    differs[patch.rows] &= ~holes
            if overlay.mark:
                marks += 1
                audit += compare_marks(after.texts(place + marks), own)
        audit += Audit(changed=count(differs))
    return audit


def _spells(column: CsvColumn, texts: pa.Array, values: pa.Array) -> Mask:
    """Which texts are these values. A number is parsed, as the next reader of the file will."""
    if column.style.type == pa.float64() and not is_text(values.type):
        found, wanted = column.style.read(texts), values.cast(pa.float64(), safe=False)
        return np.asarray(np.isclose(found, wanted, rtol=PARSING_ERROR, atol=0))
    return ~different(pc.utf8_trim_whitespace(column.style.write(values)), texts)
