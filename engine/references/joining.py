"""Compute joined columns for a table's rows. DuckDB does so in bounded memory."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.data.encoding import Cells, is_text, plain
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.joins import Aggregate, Join, Joined
from sketchfill.engine.io.dataset import has_row_order
from sketchfill.engine.io.queries import query
from sketchfill.engine.references.reference import BATCH_ROWS, Reference, key_texts

# Decimals add up to the same in any order, which floats do not.
AS_DECIMAL = "try_cast({0} AS DECIMAL(38, 12))"
# A blank among the rows may be a lost amount, so it leaves their total unknown.
COMPLETE = "CASE WHEN count({0}) = count(*) THEN {1} END"
AGGREGATES: dict[Aggregate, str] = {
    "value": "CASE WHEN min({0}) = max({0}) THEN min({0}) END",
    "count": "count(*)",
    "sum": COMPLETE.format(AS_DECIMAL, f"sum({AS_DECIMAL})::DOUBLE"),
    "mean": COMPLETE.format(AS_DECIMAL, f"sum({AS_DECIMAL})::DOUBLE / count(*)"),
    "min": COMPLETE.format("{0}", "arg_min({0}, {0}_rank)"),
    "max": COMPLETE.format("{0}", "arg_max({0}, {0}_rank)"),
}


def joined_schema(reference: Reference, wanted: Sequence[Joined]) -> pa.Schema:
    def stored(each: Joined) -> pa.Field:
        if each.aggregate in ("count", "sum", "mean"):
            return pa.field(each.name, pa.int64() if each.aggregate == "count" else pa.float64())
        return reference.source.schema.field(each.columns[0]).with_name(each.name)

    return pa.schema(map(stored, wanted))


def join_rows(
    frames: Iterable[Frame], table_rows: int, reference: Reference, wanted: Sequence[Joined]
) -> Iterator[pa.Table]:
    """These columns, which share one join, with a row for each row of the frames."""
    join, schema = wanted[0].join, joined_schema(reference, wanted)
    read = {match.other for match in join.matches}.union(*(each.columns for each in wanted))
    # Rows match by position only while the two tables are of one length.
    aligned = reference.source.rows == table_rows and has_row_order(reference.source)

    def own(frame: Frame) -> pa.Table:
        return pa.table({"position": frame.rows, **_keys(frame, join, 0, aligned)})

    def other(frame: Frame) -> pa.Table:
        values = {f"v{n}": _values(frame, each) for n, each in enumerate(wanted)}
        for n, each in enumerate(wanted):
            if each.aggregate in ("min", "max"):
                # As text, 9 comes after 10.
                text = is_text(values[f"v{n}"].type)
                values[f"v{n}_rank"] = _finite(frame[each.columns[0]]) if text else values[f"v{n}"]
        return pa.table({**_keys(frame, join, 1, aligned), **values})

    others = reference.frames(sorted(read)) if reference.source.rows else [reference.sample]
    tables = {"own": map(own, frames), "other": map(other, others)}
    for table in query(_sql(join, wanted), tables, BATCH_ROWS):
        # Some versions of DuckDB give a column of no type back as integers, which cannot be cast.
        typed = zip(table.columns, schema.types, strict=True)
        columns = [pa.nulls(len(table)) if kind == pa.null() else cells for cells, kind in typed]
        yield pa.table(columns, names=schema.names).cast(schema)


def _keys(frame: Frame, join: Join, side: int, aligned: bool) -> dict[str, Cells]:
    keys = {f"k{n}": key_texts(frame, match[side]) for n, match in enumerate(join.keys)}
    if join.nearest:
        keys["near"] = _finite(frame[join.nearest[side]])
    return keys or {"k0": pa.array(frame.rows, mask=np.full(len(frame), not aligned))}


def _values(frame: Frame, joined: Joined) -> Cells:
    """The cells that are aggregated, without placeholders."""
    if joined.aggregate in ("count", "sum", "mean"):
        return _finite(np.prod([np.ones(len(frame)), *(frame[n] for n in joined.columns)], axis=0))
    (name,) = joined.columns
    cells = plain(frame.cells[name])
    if not frame.columns[name].kind.is_ordered:
        return cells
    usable = pc.if_else(np.isfinite(frame[name]), cells, None)
    return usable.cast(_carried(cells.type))


def _carried(kind: pa.DataType) -> pa.DataType:
    """A type that passes through DuckDB, which lacks some, and drops zones and nanoseconds."""
    if pa.types.is_temporal(kind) and kind.bit_width == pa.int64().bit_width:
        return pa.int64()
    if pa.types.is_decimal256(kind):
        return pa.string()
    return pa.float32() if pa.types.is_float16(kind) else kind


def _finite(values: Floats) -> Cells:
    return pa.array(values, mask=~np.isfinite(values))


def _sql(join: Join, wanted: Sequence[Joined]) -> str:
    """The query. It holds none of the user's names."""
    keys = [f"k{n}" for n in range(len(join.keys) if join.matches else 1)]
    tests = [f"own.{key} = grouped.{key}" for key in keys]
    known = " AND ".join(f"own.{key} IS NOT NULL" for key in keys)
    if join.nearest:
        keys.append("near")
        tests.append(f"own.near {'<=' if join.forward else '>='} grouped.near")
    aggregated, results = [], []
    for n, each in enumerate(wanted):
        aggregated.append(f"{AGGREGATES[each.aggregate].format(f'v{n}')} AS v{n}")
        none = f"CASE WHEN {known} AND grouped.k0 IS NULL THEN 0 ELSE v{n} END"
        results.append(none if each.aggregate in ("count", "sum") else f"v{n}")
    return f"""
        WITH grouped AS (SELECT {", ".join(keys + aggregated)} FROM other GROUP BY ALL)
        SELECT {", ".join(results)}
        FROM own {"ASOF" if join.nearest else ""} LEFT JOIN grouped ON {" AND ".join(tests)}
        ORDER BY own.position
    """
