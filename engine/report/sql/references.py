"""Columns that come from a reference, as joins to its table."""

from collections.abc import Mapping
from functools import reduce

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.joins import Aggregate, Join, Joined
from sketchfill.engine.report.sql.cells import Cells, finite, looks_typed, parsed, read, stored
from sketchfill.engine.report.sql.functions.lookups import equal_keys
from sketchfill.engine.report.sql.terms import (
    Fetched,
    Grouped,
    SqlType,
    Term,
    UnstatedError,
    all_of,
    case,
    coalesce,
    floating,
    native,
    sql,
    term,
)

# As in the engine: decimals add up to the same in any order, and a blank may be a lost amount.
TOTAL = "CAST(SUM(CAST({0} AS DECIMAL(38, 12))) AS DOUBLE)"
COMPLETE = "CASE WHEN COUNT({{0}}) = COUNT(*) THEN {} END"
AGGREGATES: dict[Aggregate, str] = {
    "value": "CASE WHEN MIN({0}) = MAX({0}) THEN MIN({0}) END",
    "count": "COUNT(*)",
    "sum": COMPLETE.format(TOTAL),
    "mean": COMPLETE.format(f"{TOTAL} / COUNT(*)"),
    "min": COMPLETE.format("MIN({0})"),
    "max": COMPLETE.format("MAX({0})"),
}
# What that decimal type has room for, with a million rows in a sum.
MAX_SUMMED = 1e20


def joined_cells(
    column: Column, joined: Joined, columns: Mapping[str, Column], filled: Mapping[str, Cells]
) -> Cells:
    """`filled` has the table's columns that have had fills, which may be keys."""
    join = joined.join
    if not join.matches:
        raise UnstatedError(f"it matches the rows of {join.reference} by their position")
    if any(columns[match.own].precision.wide for match in join.matches):
        raise UnstatedError(f"the key of {join.reference} has more digits than a float holds")
    own, others = (
        tuple(_key(columns[match.own], stored(match[side])) for match in join.matches)
        for side in (0, 1)
    )
    own = tuple(map(_with_fills, own, (filled.get(match.own) for match in join.matches)))
    way = None if not join.nearest else "DESC" if join.forward else "ASC"
    aggregate, value = AGGREGATES[joined.aggregate], _aggregated(column, joined)
    relation = Grouped(join.reference, others, value, aggregate, way)

    def fetched(number: int) -> Term:
        kind = SqlType.TEXT if column.kind is Kind.TEXT else SqlType.EXACT
        return sql(Fetched(relation, _test(join), number), *own, type=kind)

    found = fetched(len(own) + 1)
    if joined.aggregate in ("count", "sum"):
        keyed = all_of(~key.is_null for key in own[: len(join.keys)])
        found = case((keyed & fetched(1).is_null, 0), otherwise=found)
    if joined.aggregate in ("count", "sum", "mean"):
        return read(column, found)
    return Cells(found, found.is_null)


def _key(column: Column, cell: Term) -> Term:
    """The only keys that no formula can read are UUIDs, which match by their text."""
    opaque = column.kind is Kind.OPAQUE
    return native("text", cell, type=SqlType.TEXT) if opaque else parsed(column, cell)


def _with_fills(key: Term, cells: Cells | None) -> Term:
    return coalesce(key, cells.value.only_if(cells.error.eq(0))) if cells else key


def _aggregated(column: Column, joined: Joined) -> Term:
    """What each of the reference's rows contributes."""
    if joined.aggregate in ("value", "min", "max"):
        return read(column, stored(joined.columns[0])).value
    amounts = [finite(floating(stored(name))) for name in joined.columns]
    # The plan does not know the reference's usual values, so it trusts none that looks typed in.
    product = reduce(Term.__mul__, (x.only_if(~looks_typed(x)) for x in amounts), term(1))
    return product.only_if(abs(product) < MAX_SUMMED)


def _test(join: Join) -> str:
    tests, last = equal_keys(len(join.keys)), len(join.keys)
    if join.nearest:
        start, end = f"column{last + 1}", f"column{last + 3}"
        reached, short = ("<=", ">") if join.forward else (">=", "<")
        tests += [f"{{{last}}} {reached} {start}", f"({{{last}}} {short} {end} OR {end} IS NULL)"]
    return " AND ".join(tests)
