"""A table in PostgreSQL: read in one snapshot, and replaced in one transaction."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from sketchfill.engine.errors import InputError, SketchFillError, unknown
from sketchfill.engine.io.checksum import checksum
from sketchfill.engine.io.managed_table import (
    SIGNATURE,
    Contents,
    Definition,
    check_replaceable,
    converted,
    read_back_differs,
)
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import Source
from sketchfill.engine.io.sql.address import DatabaseAddress, quoted
from sketchfill.engine.io.sql.postgres_session import PostgresSession, transaction
from sketchfill.engine.io.sql.postgres_types import (
    PostgresColumn,
    column_for,
    columns_of,
    declarations,
    schema_of,
)

# PostgreSQL would cut a longer name short without an error.
MAX_NAME_BYTES = 63
ARRIVING = "sketchfill_arriving"
_PART = r'"(?:[^"]|"")+"|[^."][^.]*'
QUALIFIED = re.compile(rf"(?:({_PART})\.)?({_PART}|.+)", re.DOTALL)

RELATIONS = """
SELECT pg_class.oid::bigint, nspname::text, relname::text, pg_table_is_visible(pg_class.oid),
    pg_has_role(relowner, 'USAGE'), obj_description(pg_class.oid, 'pg_class'),
    concat_ws(' ', (SELECT oid FROM pg_database WHERE datname = current_database()),
        pg_class.oid, nspname, relname),
    relkind IN ('r', 'p', 'v')
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_|^information_schema$'
"""
SCHEMAS = "SELECT nspname::text, has_schema_privilege(oid, 'CREATE') FROM pg_namespace"
PRIMARY_KEY = """
SELECT attname::text
FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
WHERE conrelid = $1::bigint::oid AND contype = 'p'
ORDER BY array_position(conkey, attnum)
"""
# The privileges that others than its owner have on a table.
GRANTS = """
SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    is_grantable
FROM pg_class, aclexplode(relacl) WHERE oid = $1::text::regclass AND grantee <> relowner
"""


class Relation(NamedTuple):
    oid: int
    schema: str
    name: str
    visible: bool
    """Whether the search path leads to it."""
    owned: bool
    comment: str | None
    identity: str
    lockable: bool

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name)


@dataclass(frozen=True)
class PostgresTable:
    address: DatabaseAddress
    place: Place

    @contextmanager
    def read(self) -> Iterator[Contents]:
        failure = f"Cannot read {self.place}"
        with transaction(self.address, failure) as session:
            table = self._existing(session)
        with transaction(self.address, failure) as session:
            session.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # A TRUNCATE that commits after the snapshot began shows as an empty table. The first
            # query begins the snapshot, so the lock has to come before any.
            if table.lockable:
                session.execute(f"LOCK TABLE {table.sql} IN ACCESS SHARE MODE")
            table = self._existing(session)
            columns = columns_of(session, table.oid, table.sql)
            key = [quoted("t", name) for (name,) in session.rows(PRIMARY_KEY, table.oid)]
            order = f" ORDER BY {', '.join(key)}" if key else ""
            yield Contents(
                Definition(table.identity, tuple(columns)),
                schema_of(columns),
                _selected(session, columns, f"{table.sql} AS t{order}"),
            )

    def check_output(self, schema: pa.Schema, inputs: Sequence[Definition]) -> None:
        _check_names([column_for(field).name for field in schema])
        with transaction(self.address, f"Cannot write {self.place}") as session:
            self._target(session, inputs)

    def replace(self, rows: Source, like: Definition | None, work: Place) -> None:
        with transaction(self.address, f"Cannot write {self.place}", SketchFillError) as session:
            columns = _columns(session, rows.schema, like)
            # The rows arrive in a temporary table, so that readers of the output wait less.
            expected = checksum(_comparable(_sent(session, rows, columns), columns))
            table, earlier = self._target(session, ())
            _make_empty(session, table, earlier, columns)
            values = ", ".join(column.stored(f"c{n}") for n, column in enumerate(columns))
            session.execute(f"INSERT INTO {table} SELECT {values} FROM pg_temp.{ARRIVING}")
            session.execute(f"DROP TABLE pg_temp.{ARRIVING}")
            if checksum(_comparable(_selected(session, columns, table), columns)) != expected:
                raise read_back_differs(self.place)
            session.execute(f"ANALYZE {table}")
            session.connection.commit()

    def _existing(self, session: PostgresSession) -> Relation:
        relations = [Relation(*row) for row in session.rows(RELATIONS)]
        if found := self._among(relations):
            return found
        bare = "." not in self.address.table
        names = [r.name if bare and r.visible else f"{r.schema}.{r.name}" for r in relations]
        raise InputError(f"Cannot read {self.place}. {unknown('table', self.address.table, names)}")

    def _among(self, relations: Sequence[Relation]) -> Relation | None:
        """A name is taken as it is spelled. Only a dot can make it ambiguous."""
        schema, name = _parts(self.address.table)
        exact = (
            r for r in relations if r.name == name and (r.schema == schema if schema else r.visible)
        )
        dotted = (r for r in relations if r.visible and r.name == self.address.table)
        return next(exact, None) or next(dotted, None)

    def _target(
        self, session: PostgresSession, inputs: Sequence[Definition]
    ) -> tuple[str, Relation | None]:
        """The output's name in SQL, and the table that has it now, if it may be replaced."""
        refusal = f"Cannot write {self.place}"
        if session.value("current_setting('transaction_read_only')::boolean"):
            raise InputError(f"{refusal}: the database is read-only.")
        if earlier := self._among([Relation(*row) for row in session.rows(RELATIONS)]):
            check_replaceable(self.place, earlier.identity, earlier.comment, inputs)
            if not earlier.owned:
                raise InputError(f"{refusal}: it belongs to another user.")
            return earlier.sql, earlier
        schema, name = _parts(self.address.table)
        schema = schema or session.value("current_schema()::text") or "public"
        _check_names([name])
        allowed = dict(session.rows(SCHEMAS))
        if schema not in allowed:
            raise InputError(f"{refusal}. {unknown('schema', schema, allowed)}")
        if not allowed[schema]:
            raise InputError(f"{refusal}: this user may not create tables in {schema!r}.")
        return quoted(schema, name), None


def _parts(table: str) -> tuple[str | None, str]:
    """
    >>> _parts("orders"), _parts("shop.Orders"), _parts('"v1.2"')
    ((None, 'orders'), ('shop', 'Orders'), (None, 'v1.2'))
    """

    def bare(part: str) -> str:
        return part[1:-1].replace('""', '"') if re.fullmatch('".+"', part) else part

    found = QUALIFIED.fullmatch(table)
    assert found
    return found[1] and bare(found[1]), bare(found[2])


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if not 0 < len(name.encode()) <= MAX_NAME_BYTES:
            raise InputError(
                f"A name in PostgreSQL has 1 to {MAX_NAME_BYTES} bytes, so {name!r} cannot be one."
            )


def _columns(
    session: PostgresSession, schema: pa.Schema, like: Definition | None
) -> list[PostgresColumn]:
    """The input's own columns, where this database has their types."""
    _check_names(schema.names)
    own = [
        column for column in (like.columns if like else ()) if isinstance(column, PostgresColumn)
    ]
    here = "to_regtype($1) IS NOT NULL AND ($2 = '' OR to_regcollation(nullif($2, '')) IS NOT NULL)"
    usable = {
        pair for pair in {(c.declared, c.collation) for c in own} if session.value(here, *pair)
    }
    known = {c.name: c for c in own if (c.declared, c.collation) in usable}
    return [known.get(field.name) or column_for(field) for field in schema]


def _sent(
    session: PostgresSession, rows: Source, columns: Sequence[PostgresColumn]
) -> Iterator[pa.Table]:
    """Copy the rows to the temporary table, and give each batch once it is there."""
    schema, numbered = schema_of(columns), [f"c{n}" for n in range(len(columns))]
    session.copy(ARRIVING, schema.empty_table().rename_columns(numbered), "create")
    for table in converted(rows, schema, "PostgreSQL"):
        session.copy(ARRIVING, table.rename_columns(numbered), "append")
        yield table


def _selected(
    session: PostgresSession, columns: Sequence[PostgresColumn], source: str
) -> Iterator[pa.Table]:
    schema, values = schema_of(columns), ", ".join(column.selected for column in columns)
    for batch in session.batches(f"SELECT {values} FROM {source}"):
        yield pa.Table.from_arrays(batch.columns, schema.names).cast(schema)


def _comparable(
    tables: Iterable[pa.Table], columns: Sequence[PostgresColumn]
) -> Iterator[pa.Table]:
    for table in tables:
        yield pa.table(
            {c.name: table[c.name].is_null() if c.respelled else table[c.name] for c in columns}
        )


def _make_empty(
    session: PostgresSession,
    table: str,
    earlier: Relation | None,
    columns: Sequence[PostgresColumn],
) -> None:
    """A table whose columns stay keeps its views and indexes. Any table keeps its grants."""
    wanted = [(column.name, column.declared, column.collation) for column in columns]
    if earlier and declarations(session, earlier.oid) == wanted:
        session.execute(f"TRUNCATE {table}")
        return
    grants = session.rows(GRANTS, table) if earlier else []
    if earlier:
        session.execute(f"DROP TABLE {table}")
    session.execute(f"CREATE TABLE {table} ({', '.join(c.definition for c in columns)})")
    session.execute(f"COMMENT ON TABLE {table} IS '{SIGNATURE}'")
    if earlier:
        # The schema's default privileges may be wider than those that the table was left with.
        for grantee in {grantee for _, grantee, _ in session.rows(GRANTS, table)}:
            session.execute(f"REVOKE ALL ON {table} FROM {grantee}")
    for privilege, grantee, grantable in grants:
        option = " WITH GRANT OPTION" if grantable else ""
        session.execute(f"GRANT {privilege} ON {table} TO {grantee}{option}")
