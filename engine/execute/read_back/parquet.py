"""Reading Parquet back with Arrow's plain reader, as a user will."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.parquet as pq

from sketchfill.engine.execute.read_back.cells import aligned, compare_tables
from sketchfill.engine.io.csv.typed import typed
from sketchfill.engine.io.overlay import Audit, Overlay, mark_of
from sketchfill.engine.io.parquet.file import BUFFER_BYTES, ParquetFile
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import File
from sketchfill.engine.io.threads import ahead

# Enough rows for the work on a batch to outweigh Python's, within a few megabytes a column.
BATCH_CELLS, MIN_ROWS = 2**19, 2**10
# Bytes are compared in pieces that stay in the cache. A store is asked for far longer ones.
COMPARED_BYTES, FETCHED_BYTES = 2**18, 2**22


@dataclass(frozen=True, eq=False)
class Opened:
    place: Place

    @cached_property
    def metadata(self) -> pq.FileMetaData:
        with self.place.open() as file:
            return pq.read_metadata(file)

    @cached_property
    def sizes(self) -> list[int]:
        groups = range(self.metadata.num_row_groups)
        return [self.metadata.row_group(group).num_rows for group in groups]

    @cached_property
    def leaves(self) -> dict[str, list[int]]:
        leaves: dict[str, list[int]] = {}
        with self.place.open() as file:
            paths = pq.ParquetFile(file, metadata=self.metadata).reader.column_paths
        for leaf, path in enumerate(paths):
            leaves.setdefault(path[0], []).append(leaf)
        return leaves

    def tables(
        self, names: Sequence[str], groups: Sequence[int], int96_unit: str = "us"
    ) -> Iterator[pa.Table]:
        leaves = [leaf for name in names for leaf in self.leaves[name]]
        size = max(BATCH_CELLS // max(len(leaves), 1), MIN_ROWS)
        with self.place.open() as file:
            reader = pq.ParquetFile(
                file,
                metadata=self.metadata,
                buffer_size=BUFFER_BYTES,
                pre_buffer=False,
                coerce_int96_timestamp_unit=int96_unit,
                page_checksum_verification=True,
            ).reader
            for group in groups if leaves else ():
                for batch in reader.iter_batches(size, [group], leaves, use_threads=False):
                    yield pa.Table.from_batches([batch])


def parquet_file(written: Place, name: str, file: File, overlay: Overlay) -> Iterator[Audit]:
    if isinstance(file, ParquetFile):
        return _from_parquet(written, file, overlay)
    return _from_table(written, *typed(file, overlay))


def _from_table(written: Place, file: File, overlay: Overlay) -> Iterator[Audit]:
    after = Opened(written)
    afters = after.tables([*after.leaves], range(len(after.sizes)))
    pairs = aligned(file.read(file.schema.names, 0, file.rows), afters)
    return ahead(lambda pair: compare_tables(*pair, overlay), pairs)


def _from_parquet(written: Place, file: ParquetFile, overlay: Overlay) -> Iterator[Audit]:
    """A chunk that is the input's, byte for byte, is proved without being decoded."""
    before, after, int96 = Opened(file.place), Opened(written), file.int96_columns()
    compare = partial(_decoded, before, after, overlay, int96)
    if before.sizes != after.sizes:
        groups = range(len(before.sizes)), range(len(after.sizes))
        threads = pa.cpu_count()
        shares = [file.schema.names[first::threads] for first in range(threads)]
        yield from ahead(lambda names: sum(compare(names, *groups, 0), Audit()), shares)
        return
    # Readers make allowances for the writer that a footer names.
    alike = before.metadata.created_by == after.metadata.created_by

    def compare_group(group: int) -> Audit:
        unfilled = [name for name in file.schema.names if alike and name not in overlay.types]
        copied = _copied(before, after, group, unfilled)
        names = [name for name in file.schema.names if name not in copied]
        return sum(compare(names, [group], [group], file.edges[group]), Audit())

    yield from ahead(compare_group, file.groups)


def _decoded(
    before: Opened,
    after: Opened,
    overlay: Overlay,
    int96: Sequence[str],
    names: Sequence[str],
    old_groups: Sequence[int],
    new_groups: Sequence[int],
    start: int,
) -> Iterator[Audit]:
    def compare(names: Sequence[str], overlay: Overlay, unit: str) -> Iterator[Audit]:
        marks = [mark_of(name) for name in names if overlay.mark and name in overlay.types]
        old, new = (
            before.tables(names, old_groups, unit),
            after.tables([*names, *marks], new_groups, unit),
        )
        return (compare_tables(*pair, overlay) for pair in aligned(old, new, start))

    yield from compare(names, overlay, "us")
    # In nanoseconds a distant time wraps round, but its last three digits are still told apart.
    fine = replace(overlay.mapped(_in_nanoseconds), mark=False)
    for audit in compare([name for name in names if name in int96], fine, "ns"):
        yield Audit(changed=audit.changed)


def _in_nanoseconds(patch: Patch) -> Patch:
    if patch.values is None or not pa.types.is_timestamp(kind := patch.values.type):
        return patch
    return replace(patch, values=patch.values.cast(pa.timestamp("ns", kind.tz), safe=False))


def _copied(before: Opened, after: Opened, group: int, names: Sequence[str]) -> set[str]:
    """The columns whose chunks in this row group have the same bytes and the same description."""
    olds, news = before.metadata.row_group(group), after.metadata.row_group(group)
    step = COMPARED_BYTES if before.place.local and after.place.local else FETCHED_BYTES
    with before.place.open() as source, after.place.open() as target:

        def same(old_leaf: int, new_leaf: int) -> bool:
            old, new = olds.column(old_leaf), news.column(new_leaf)
            if _description(old) != _description(new):
                return False
            size = old.total_compressed_size
            return all(
                _bytes(source, _start(old) + at, min(step, size - at)).equals(
                    _bytes(target, _start(new) + at, min(step, size - at))
                )
                for at in range(0, size, step)
            )

        return {name for name in names if all(map(same, before.leaves[name], after.leaves[name]))}


def _description(chunk: pq.ColumnChunkMetaData) -> tuple[object, ...]:
    stored = chunk.physical_type, chunk.compression, chunk.num_values, chunk.total_compressed_size
    return *stored, chunk.data_page_offset - _start(chunk)


def _start(chunk: pq.ColumnChunkMetaData) -> int:
    return int(min(chunk.data_page_offset, chunk.dictionary_page_offset or chunk.data_page_offset))


def _bytes(file: pa.NativeFile, start: int, size: int) -> pa.Buffer:
    file.seek(start)
    return file.read_buffer(size)
