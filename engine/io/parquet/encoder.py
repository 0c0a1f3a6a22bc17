"""Encoding a column with Arrow, so that it is stored as the input stored it."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from sketchfill.engine.io.parquet.categories import Categories
from sketchfill.engine.io.parquet.footer import (
    NULL_COUNT,
    Chunk,
    Footer,
    Group,
    Meta,
    Stored,
    Type,
    read_footer,
)
from sketchfill.engine.io.parquet.pages import HADOOP_PAGE, Codec, compressed
from sketchfill.engine.io.parquet.thrift import Struct

# Every reader takes these pages. Arrow misreads version 2 in a file that names an old writer.
PAGE_VERSION = "1.0"
# Above anything in a row group. A categorical keeps its own dictionary, and only its bytes end a
# page: short pages help only readers of a page index, which is dropped, and each has its cost.
NO_LIMIT = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Leaf:
    """How the input stores one leaf column."""

    meta: Struct
    """The metadata of its first chunk."""
    codec: Codec
    ordered: bool
    """Whether Arrow sorts the cells that it is given as readers will sort the stored ones."""


@dataclass(frozen=True, eq=False)
class Encoder:
    leaves: Sequence[Leaf]
    categories: Categories | None = None
    new: bool = False
    """For a mark, or a column that had no type, only the codec is taken from the input."""

    def encode(self, field: pa.Field, cells: pa.ChunkedArray) -> list[Stored]:
        """A chunk for each of the column's leaves."""
        codecs = {leaf.codec.writer_name for leaf in self.leaves}
        codec = codecs.pop() if len(codecs) == 1 and not self.categories else None
        if self.categories:
            cells = pa.chunked_array([self.categories.encode(cells)])
            field = field.with_type(cells.type)
        page = HADOOP_PAGE if any(leaf.codec.framed for leaf in self.leaves) else None
        file = small_file(
            pa.table([cells], pa.schema([field])),
            compression=codec or "none",
            data_page_size=page,
            max_rows_per_page=NO_LIMIT,
            dictionary_pagesize_limit=NO_LIMIT if self.categories else page,
            # Arrow then puts the pages' statistics in an index, which is dropped.
            write_page_index=not all(leaf.ordered for leaf in self.leaves),
        )
        (group,) = read_footer(file)[Footer.ROW_GROUPS]
        chunks = []
        for chunk, leaf in zip(group[Group.CHUNKS], self.leaves, strict=True):
            stored = Stored.read(file, chunk if self.new else _relabelled(chunk, leaf))
            dictionary = self.categories.page if self.categories else bytes
            chunks.append(stored if codec else compressed(stored, leaf.codec, dictionary))
        return chunks


def small_file(table: pa.Table, **options: object) -> pa.NativeFile:
    """The table as a Parquet file of one row group, in memory."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        row_group_size=max(len(table), 1),
        data_page_version=PAGE_VERSION,
        store_schema=False,
        **options,
    )
    return pa.BufferReader(sink.getvalue())


def _relabelled(chunk: Struct, leaf: Leaf) -> Struct:
    meta = chunk[Chunk.META]
    changes = {Meta.TYPE: leaf.meta[Meta.TYPE]}
    if leaf.meta[Meta.TYPE] != Type.BYTE_ARRAY:
        changes[Meta.SIZE_STATISTICS] = None
    if not leaf.ordered and (statistics := meta.get(Meta.STATISTICS)):
        changes[Meta.STATISTICS] = statistics.but(
            dict.fromkeys({*statistics.fields} - {NULL_COUNT})
        )
    path = {Meta.PATH: leaf.meta.fields[Meta.PATH]}
    return chunk.but({Chunk.META: Struct(meta.but(changes).fields | path)})
