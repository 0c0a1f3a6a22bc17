"""A table in one file or in a folder of files, hive partitions included."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count
from os import PathLike
from typing import Self

import pyarrow as pa

from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.folders import partition_keys, table_files
from sketchfill.engine.tables.formats import format_of
from sketchfill.engine.tables.place import Place
from sketchfill.engine.tables.source import BATCH_ROWS, File, workable
from sketchfill.engine.tables.threads import ahead

# Opening a file is mostly waiting, for the disk or the network.
OPENERS = 8


@dataclass(frozen=True)
class Part:
    """One file of a table."""

    index: int
    file: File
    name: str
    """Its path within the folder. Empty where the table is this one file."""
    start: int
    """The position in the table of its first row."""
    keys: Mapping[str, pa.Scalar]
    """The columns that its path spells, such as `year=2024/`."""

    @property
    def stop(self) -> int:
        return self.start + self.file.rows

    def read(self, schema: pa.Schema, start: int, stop: int, size: int) -> Iterator[pa.Table]:
        stored = [name for name in schema.names if name in self.file.schema.names]
        first, last = max(start - self.start, 0), min(stop, self.stop) - self.start
        for batch in self.file.read(stored or self.file.schema.names[:1], first, last, size):
            columns = [
                batch[name] if name in stored else pa.repeat(self.keys.get(name), len(batch))
                for name in schema.names
            ]
            yield pa.table(columns, schema=schema)


@dataclass(frozen=True, eq=False)
class Dataset:
    place: Place
    parts: tuple[Part, ...]
    schema: pa.Schema
    stamps: Mapping[str, str]
    """The state of each file when it was opened."""

    @property
    def rows(self) -> int:
        return self.parts[-1].stop

    @property
    def is_folder(self) -> bool:
        return bool(self.parts[0].name)

    @property
    def edges(self) -> list[int]:
        return sorted({part.start + edge for part in self.parts for edge in part.file.edges})

    def holes(self) -> dict[str, int]:
        return self._holes

    @cached_property
    def _holes(self) -> dict[str, int]:
        counts = Counter[str]()
        for holes in ahead(lambda part: part.file.holes(), self.parts):
            counts.update(holes)
        return {name: counts[name] for name in self.schema.names if counts[name]}

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        schema = pa.schema([self.schema.field(name) for name in names])
        for part in self._parts(start, stop):
            yield from part.read(schema, start, stop, size)

    def around(self, start: int, stop: int) -> Self:
        """Only the files that hold these rows, which is all that a worker need be sent."""
        return replace(self, parts=self._parts(start, stop), stamps={})

    def check_unchanged(self) -> None:
        try:
            unchanged = _stamps(self.place) == self.stamps
        except (OSError, InputError):
            unchanged = False
        if not unchanged:
            raise SketchFillError(f"{self.place} changed during the run, so nothing was published.")

    def _parts(self, start: int, stop: int) -> tuple[Part, ...]:
        first = bisect_right(self.parts, start, key=lambda part: part.stop)
        last = bisect_right(self.parts, stop - 1, key=lambda part: part.start)
        return self.parts[first:last]


def open_table(location: str | PathLike[str], settings: Settings) -> Dataset:
    place = Place.of(location)

    def open_file(name: str) -> File:
        return format_of(name or place.name).open(_under(place, name), settings)

    try:
        if not place.exists():
            raise InputError(f"There is no file or folder {place}.")
        stamps = _stamps(place)
        files = list(ahead(open_file, stamps, OPENERS))
    except OSError as error:
        raise InputError(f"Cannot read {place}: {error}") from error
    keys = partition_keys(list(stamps))
    starts = accumulate((file.rows for file in files), initial=0)
    parts = tuple(map(Part, count(), files, stamps, starts, keys))
    return Dataset(place, parts, _schema(parts), stamps)


def _under(place: Place, name: str) -> Place:
    return place / name if name else place


def _stamps(place: Place) -> dict[str, str]:
    names = table_files(place) if place.is_folder() else [""]
    stamps = ahead(lambda name: _under(place, name).stamp(), names, OPENERS)
    return dict(zip(names, stamps, strict=True))


def _schema(parts: Sequence[Part]) -> pa.Schema:
    """The types that fit every file: one may hold only nulls, or narrower numbers."""
    schema = workable(parts[0].file.schema)
    for part in parts[1:]:
        try:
            own = workable(part.file.schema)
            schema = pa.unify_schemas([schema, own], promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise InputError(
                f"{part.file.place} does not fit the files before it: {error}"
            ) from error
    keys = {name: value.type for part in parts for name, value in part.keys.items()}
    spelled = [pa.field(name, kind) for name, kind in keys.items() if name not in schema.names]
    return pa.schema([*schema, *spelled])
