"""A table with joined columns beside its own. They are read like any other, and never written."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.columns import Column
from sketchfill.engine.data.joins import Join, Joined
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.memory import in_memory
from sketchfill.engine.io.parquet.file import ParquetFile
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import BATCH_ROWS, Source, read_whole
from sketchfill.engine.references.joining import join_rows, joined_schema
from sketchfill.engine.references.reference import References, frames_of


@dataclass(frozen=True, eq=False)
class JoinedColumns:
    """The values of some joined columns, for every row of a table and of its history."""

    definitions: Mapping[str, Joined]
    parts: Mapping[Join, Source] = field(default_factory=dict)
    first: int = 0
    """The position of their first row."""
    folder: Place | None = None
    """Where they are kept, if not in memory."""

    @property
    def version(self) -> list[str]:
        """It changes whenever the values of those that are kept in files may have."""
        return [part.place.name for part in self.parts.values() if isinstance(part, ParquetFile)]

    def at(self, rows: Ints) -> dict[str, pa.ChunkedArray]:
        """Each column in these rows, which ascend in a few stretches."""
        stretches = np.split(rows - self.first, np.flatnonzero(np.diff(rows) > 1) + 1)
        ends = [(int(each[0]), int(each[-1]) + 1) if len(each) else (0, 0) for each in stretches]
        tables = (
            pa.concat_tables(read_whole(part, part.schema.names, *each) for each in ends)
            for part in self.parts.values()
        )
        return {name: table[name] for table in tables for name in table.column_names}

    def beside(self, source: WithHistory) -> WithHistory:
        return WithJoined(source.table, source.history, self) if self.parts else source


NOTHING_JOINED = JoinedColumns({})


@dataclass(frozen=True)
class WithJoined(WithHistory):
    joined: JoinedColumns = NOTHING_JOINED

    @cached_property
    def own(self) -> WithHistory:
        return WithHistory(self.table, self.history)

    @cached_property
    def schema(self) -> pa.Schema:
        added = (each for part in self.joined.parts.values() for each in part.schema)
        return pa.schema([*self.own.schema, *added])

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        own = [name for name in names if name not in self.joined.definitions]
        tables = self.own.read(own or self.own.schema.names[:1], start, stop, size)
        first, last = start - self.joined.first, stop - self.joined.first
        for part in self.joined.parts.values():
            if wanted := [name for name in names if name in part.schema.names]:
                tables = _side_by_side(tables, part.read(wanted, first, last, size))
        return (table.select(names) for table in tables)


def _side_by_side(left: Iterator[pa.Table], right: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The left batches with the right ones' columns, however the two are cut."""
    waiting = list[pa.Table]()
    for table in filter(len, left):
        while sum(map(len, waiting)) < len(table):
            waiting.append(next(right))
        added = pa.concat_tables(waiting)
        waiting = [added[len(table) :]]
        for column, cells in zip(added.schema, added[: len(table)].columns, strict=True):
            table = table.append_column(column, cells)
        yield table


@contextmanager
def joined_folder(work: Place) -> Iterator[Place]:
    """Where one run keeps its joined columns: beside its work, where every worker can read them."""
    folder = work.parent / f"{work.name}-joined" / uuid4().hex
    try:
        yield folder
    finally:
        with suppress(OSError):
            if folder.parent.exists():
                # If no other run is at work, what killed runs have left goes too.
                (folder if work.exists() else folder.parent).remove()


def join_columns(
    source: WithHistory,
    columns: Mapping[str, Column],
    references: References,
    wanted: Iterable[Joined],
    folder: Place | None,
) -> JoinedColumns:
    """Compute these columns once for all rows, into files in a folder or else in memory."""
    definitions = dict(sorted({each.name: each for each in wanted}.items()))
    joins = dict.fromkeys(each.join for each in definitions.values())
    joined = JoinedColumns(definitions, {}, source.first, folder)
    return join_again(joined, joins, source, columns, references)


def join_again(
    joined: JoinedColumns,
    joins: Collection[Join],
    source: Source,
    columns: Mapping[str, Column],
    references: References,
    cause: object = None,
) -> JoinedColumns:
    """These joins, with this source's keys. `cause` is all that makes those differ from before."""
    parts = dict(joined.parts)
    for join in joins:
        reference = references[join.reference]
        wanted = [each for each in joined.definitions.values() if each.join == join]
        keys = sorted({match.own for match in join.matches}) or source.schema.names[:1]
        frames, empty = frames_of(source, joined.first, keys, columns), joined.first == source.rows
        tables = iter(()) if empty else join_rows(frames, source.rows, reference, wanted)
        state = (wanted, [columns[name] for name in keys], _state(reference.source))
        name = sha256(repr((state, joined.version, cause)).encode()).hexdigest()[:16]
        place = joined.folder and joined.folder / f"{name}.parquet"
        parts[join] = _kept(tables, joined_schema(reference, wanted), place)
    return replace(joined, parts=parts)


def _kept(tables: Iterable[pa.Table], schema: pa.Schema, place: Place | None) -> Source:
    if place is None:
        return in_memory(pa.concat_tables([schema.empty_table(), *tables]))
    with place.create() as sink, pq.ParquetWriter(sink, schema, compression="lz4") as writer:
        for table in tables:
            writer.write_table(table, BATCH_ROWS)
    return ParquetFile.open(place)


def _state(source: Source) -> object:
    return (source.place, source.stamps) if isinstance(source, Dataset) else id(source)
