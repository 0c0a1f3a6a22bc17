"""A table that a database or Delta manages, and that is therefore read and replaced as a whole."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pyarrow as pa

from sketchfill.engine.errors import InputError, InvalidOutputError
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import Source

# The comment by which a run knows a table that it may replace.
SIGNATURE = "Written by sketchfill, which replaces it in each run."


@dataclass(frozen=True)
class Definition:
    """What an output in the same system takes over from an input table."""

    identity: str
    """The same for one table, however its address is spelled."""
    columns: tuple[object, ...]
    """As the table's own system describes them."""
    file: Place | None = None
    """The file or folder that holds it, if it is no server's."""


class Contents(NamedTuple):
    definition: Definition
    schema: pa.Schema
    batches: Iterator[pa.Table]


class ManagedTable(Hashable, Protocol):
    @property
    def place(self) -> Place:
        """What it is called in messages, and what its side folder lies beside."""

    def read(self) -> AbstractContextManager[Contents]:
        """All of its rows, as they were at one moment."""

    def check_output(self, schema: pa.Schema, inputs: Sequence[Definition]) -> None:
        """Refuse to become a table of these columns, if that would fail or destroy something."""

    def replace(self, rows: Source, like: Definition | None, work: Place) -> None:
        """Hold these rows instead of its own. They are read back before anyone can see them."""


def check_replaceable(
    place: Place, identity: str, comment: str | None, inputs: Sequence[Definition]
) -> None:
    if any(each.identity == identity for each in inputs):
        raise InputError(f"The output {place} is read by this run. Name another table.")
    if SIGNATURE not in (comment or ""):
        raise InputError(
            f"The output {place} exists, and no run wrote it, so it is not replaced. "
            "Name another table, or drop this one."
        )


def cannot_hold(system: str, field: pa.Field, why: object = None) -> InputError:
    return InputError(
        f"{system} cannot hold the column {field.name!r} ({why or field.type}). Write Parquet."
    )


def converted(rows: Source, schema: pa.Schema, system: str) -> Iterator[pa.Table]:
    """The rows in the types that the system has. A value that these would change is refused."""

    def cast(table: pa.Table, field: pa.Field) -> pa.ChunkedArray:
        try:
            return table[field.name].cast(field.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise cannot_hold(system, field, error) from error

    for table in rows.read(schema.names, 0, rows.rows):
        yield pa.table([cast(table, field) for field in schema], schema=schema)


def read_back_differs(place: Place) -> InvalidOutputError:
    return InvalidOutputError(
        f"The output was not published, since {place} did not give back the rows that it was given."
    )
