"""Reading a Parquet file, in memory that does not grow with its row groups."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from sketchfill.engine.errors import InputError
from sketchfill.engine.tables.place import Place
from sketchfill.engine.tables.source import BATCH_ROWS, count_holes
from sketchfill.engine.tables.threads import ahead

BUFFER_BYTES = 2**20


@dataclass(frozen=True)
class ParquetFile:
    place: Place
    stamp: str
    schema: pa.Schema
    edges: tuple[int, ...]

    @classmethod
    def open(cls, place: Place) -> Self:
        stamp = place.stamp()
        with _reader(place, stamp) as reader:
            footer, schema = reader.metadata, reader.schema_arrow
        for name, count in Counter(schema.names).items():
            if count > 1:
                raise InputError(f"{place} has {count} columns named {name!r}. Rename them.")
        sizes = (footer.row_group(group).num_rows for group in range(footer.num_row_groups))
        return cls(place, stamp, schema, tuple(accumulate(sizes, initial=0)))

    @property
    def rows(self) -> int:
        return self.edges[-1]

    @property
    def groups(self) -> range:
        return range(len(self.edges) - 1)

    def leaves(self) -> dict[str, list[int]]:
        """Where each column's parts are among the file's leaf columns: one, unless it is nested."""
        leaves: dict[str, list[int]] = {name: [] for name in self.schema.names}
        with _reader(self.place, self.stamp) as reader:
            for leaf, path in enumerate(reader.reader.column_paths):
                leaves[path[0]].append(leaf)
        return leaves

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        with _reader(self.place, self.stamp) as reader:
            # By position: asked for "a.b" by name, Arrow also gives the field b of a column a.
            wanted = set(names)
            paths = reader.reader.column_paths
            leaves = [leaf for leaf, path in enumerate(paths) if path[0] in wanted]
            group = bisect_right(self.edges, start) - 1
            while (at := self.edges[group]) < stop:
                step = size if at >= start else min(size, BATCH_ROWS)
                for batch in reader.reader.iter_batches(step, [group], leaves, use_threads=False):
                    first, last = max(start - at, 0), min(stop - at, len(batch))
                    if first < last:
                        yield pa.Table.from_batches([batch[first:last].select(names)])
                    if (at := at + len(batch)) >= stop:
                        return
                group += 1

    def holes(self) -> dict[str, int]:
        """From the footer where it can tell, and else from the cells."""
        footer, leaves = _footer(self.place, self.stamp), self.leaves()

        def count(group: int) -> Counter[str]:
            chunks = footer.row_group(group)
            told = {
                field.name: _told(field.type, [chunks.column(leaf) for leaf in leaves[field.name]])
                for field in self.schema
            }
            untold = [name for name, holes in told.items() if holes is None]
            batches = self.read(untold, *self.edges[group : group + 2]) if untold else ()
            return count_holes(batches) + Counter({name: n for name, n in told.items() if n})

        return dict(sum(ahead(count, self.groups), Counter[str]()))


def _told(kind: pa.DataType, chunks: list[pq.ColumnChunkMetaData]) -> int | None:
    """The holes in one row group of a column, if the statistics settle it."""
    first = chunks[0]
    if pa.types.is_null(kind):
        return int(first.num_values)
    if first.statistics is None or not first.statistics.has_null_count:
        return None
    nulls = int(first.statistics.null_count)
    if getattr(kind, "storage_type", kind).num_fields:
        return None if nulls else 0
    floating = pa.types.is_floating(getattr(kind, "value_type", kind))
    return None if floating and nulls < first.num_values else nulls


@lru_cache(maxsize=16)
def _footer(place: Place, stamp: str) -> pq.FileMetaData:
    with place.open() as file:
        return pq.read_metadata(file)


@contextmanager
def _reader(place: Place, stamp: str) -> Iterator[pq.ParquetFile]:
    try:
        with place.open() as file:
            yield pq.ParquetFile(
                file,
                metadata=_footer(place, stamp),
                buffer_size=BUFFER_BYTES if place.local else 8 * BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            )
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Cannot read {place} as Parquet: {error}") from error
