"""What SQLGlot does not translate between dialects, as templates in each dialect's own SQL."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlglot.dialects import DIALECT_MODULE_NAMES

from sketchfill.engine.errors import InputError, unknown

NATIVES = {
    "seconds": "read a time",
    "duration": "read a duration",
    "time": "write a time",
    "stored": "convert a value to the type of a column",
    "local": "convert a time to a time zone",
    "number": "read a number from text",
    "has": "test a text for a class of characters",
    "substitute": "replace by a regular expression",
    "first match": "search by a regular expression",
    "reverse": "search a text from its end",
    "proper": "give each word a capital",
}
"""The operations by name, and what a dialect cannot do without each."""
# Most dialects need do nothing to read a column as text, or to partition rows by a float.
AS_IT_IS = {"text": "{0}", "partition": "{0}"}
# SQLGlot reads these query languages, or writes a part of them, but none has WITH.
NOT_SQL = ("dax", "prql", "solr", "tableau")


@dataclass(frozen=True)
class SqlDialect:
    name: str = ""
    natives: Mapping[str, str] = field(default_factory=dict)
    row: Literal["listed", "struct", "record"] = "listed"
    """How the table's columns are handed on: one by one, or as one value that holds them all."""
    booleans: bool = True
    """Whether a test can be a column."""
    inlines: bool = False
    """Whether it copies a subquery's expressions into each use, unless that has an OFFSET."""
    shallow: bool = False
    """Whether it limits the depth of a statement's expressions, added up over its subqueries."""

    def template(self, name: str) -> str:
        return {**AS_IT_IS, **self.natives}[name]

    def lacks(self, natives: frozenset[str]) -> str | None:
        missing = sorted(natives - {*AS_IT_IS, *self.natives})
        return f"the export to {self.name} cannot {NATIVES[missing[0]]}" if missing else None


REVERSE, TRY_CAST = {"reverse": "REVERSE({0})"}, {"number": "TRY_CAST({0} AS DOUBLE)"}
SPARK = SqlDialect(
    natives={
        "seconds": "UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6",
        "has": "{0} RLIKE {1}",
        **REVERSE,
        **TRY_CAST,
    }
)
TRINO = SqlDialect(natives={"has": "REGEXP_LIKE({0}, {1})", **REVERSE, **TRY_CAST})
# Their usual collations take "a" and "A" for the same.
MYSQL = SqlDialect(natives={"text": "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin", **REVERSE})
TSQL = SqlDialect(natives={"text": "{0} COLLATE Latin1_General_BIN2", **REVERSE}, booleans=False)
DIALECTS = {
    "duckdb": SqlDialect(
        row="struct",
        natives={
            "text": "CAST({0} AS TEXT)",
            "seconds": "EPOCH({0})",
            "duration": "EPOCH({0})",
            "time": "CAST(MAKE_TIMESTAMP(CAST({0} * 1e6 AS BIGINT)) AS TEXT) || '+00'",
            "stored": "TRY(CAST_TO_TYPE({0}, {1}))",
            "local": "EPOCH(TO_TIMESTAMP({0}) AT TIME ZONE {1})",
            "has": "REGEXP_MATCHES({0}, {1})",
            "substitute": "REGEXP_REPLACE({0}, {1}, {2}, 'g')",
            "first match": "REGEXP_EXTRACT({0}, {1})",
            "proper": "ARRAY_TO_STRING(LIST_TRANSFORM(REGEXP_EXTRACT_ALL({0}, '\\pL+|\\PL+'), "
            "LAMBDA word: UPPER(LEFT(word, 1)) || LOWER(SUBSTRING(word, 2))), '')",
            **REVERSE,
            **TRY_CAST,
        },
    ),
    "postgres": SqlDialect(
        row="record",
        inlines=True,
        natives={
            "text": "CAST({0} AS TEXT)",
            "seconds": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
            "duration": "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
            "time": "CAST(TO_TIMESTAMP({0}) AT TIME ZONE 'UTC' AS TEXT) || '+00'",
            # The record takes each value in the type of its column.
            "stored": "{0}",
            "local": "CAST(EXTRACT(EPOCH FROM TO_TIMESTAMP({0}) AT TIME ZONE {1}) AS FLOAT8)",
            "number": "CASE WHEN {0} ~ '^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9][0-9]?)?$' "
            "AND LENGTH({0}) < 100 THEN CAST({0} AS DOUBLE PRECISION) END",
            "has": "{0} ~ {1}",
            "substitute": "REGEXP_REPLACE({0}, {1}, {2}, 'g')",
            "first match": "SUBSTRING({0} FROM {1})",
            # INITCAP takes a digit for a part of a word.
            "proper": "CASE WHEN NOT {0} ~ '[0-9][^ -@]' THEN INITCAP({0}) END",
            **REVERSE,
        },
    ),
    "sqlite": SqlDialect(
        inlines=True,
        shallow=True,
        natives={
            "text": "CAST({0} AS TEXT)",
            # JULIANDAY counts from 4714 BC, and keeps only milliseconds.
            "seconds": "CASE WHEN NOT {0} GLOB '*.???*[1-9]*' "
            "THEN ROUND((JULIANDAY({0}) - 2440587.5) * 86400, 3) END",
            "time": "CASE WHEN {1} THEN DATE({0}, 'unixepoch') "
            "WHEN {0} = FLOOR({0}) THEN DATETIME({0}, 'unixepoch') END",
            "number": "CASE WHEN {0} GLOB '*[0-9]' AND NOT SUBSTRING({0}, 2) GLOB '*[^0-9.]*' "
            "AND {0} GLOB '[0-9-]*' AND NOT {0} GLOB '*.*.*' THEN CAST({0} AS REAL) END",
            "has": "{0} GLOB ('*' || {1} || '*')",
        },
    ),
    "bigquery": SqlDialect(
        row="struct",
        natives={
            "seconds": "UNIX_MICROS(CAST({0} AS TIMESTAMP)) / 1e6",
            "number": "SAFE_CAST({0} AS FLOAT64)",
            # Adding zero makes one key of 0 and -0.
            "partition": "CAST({0} + 0 AS STRING)",
            "has": "REGEXP_CONTAINS({0}, {1})",
            "substitute": "REGEXP_REPLACE({0}, {1}, {2})",
            "first match": "REGEXP_EXTRACT({0}, {1})",
            **REVERSE,
        },
    ),
    "snowflake": SqlDialect(
        natives={
            "seconds": "CAST(DATE_PART(EPOCH_MICROSECOND, {0}) AS DOUBLE) / 1e6",
            "has": "REGEXP_INSTR({0}, {1}) > 0",
            "substitute": "REGEXP_REPLACE({0}, {1}, {2})",
            **REVERSE,
            **TRY_CAST,
        }
    ),
    "redshift": SqlDialect(
        natives={"seconds": "CAST(DATE_PART(EPOCH, {0}) AS FLOAT8)", "has": "{0} ~ {1}", **REVERSE}
    ),
    **dict.fromkeys(("spark", "databricks"), SPARK),
    **dict.fromkeys(("trino", "presto", "athena", "dune"), TRINO),
    **dict.fromkeys(("tsql", "fabric"), TSQL),
    "mysql": MYSQL,
    **dict.fromkeys(("oracle", "teradata"), SqlDialect(booleans=False)),
}


def dialect_names() -> list[str]:
    return sorted({*DIALECT_MODULE_NAMES} - {*NOT_SQL})


def dialect_named(name: str) -> SqlDialect:
    if (folded := name.casefold()) in NOT_SQL:
        raise InputError(f"The dialect {name!r} cannot state a query with WITH.")
    if folded not in dialect_names():
        known = dialect_names()
        raise InputError(f"{unknown('dialect', name, known)} The dialects: {', '.join(known)}.")
    return replace(DIALECTS.get(folded, SqlDialect()), name=folded)
