"""Rows that the check of a chunk leaves on disk for the stages that follow it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow as pa

from sketchfill.engine.io.batches import Batch
from sketchfill.engine.io.place import Place


def save_table(place: Place, table: pa.Table) -> None:
    with place.create() as sink, pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def load_table(place: Place) -> pa.Table:
    return pa.ipc.open_stream(place.read_bytes()).read_all()


@contextmanager
def setting_aside(place: Place, names: Sequence[str]) -> Iterator[Callable[[Batch], Batch]]:
    """Give a function that keeps a batch's rows with holes in these columns, and passes it on."""
    with ExitStack() as exits:
        writers = list[pa.ipc.RecordBatchStreamWriter]()

        def keep(batch: Batch) -> Batch:
            if names and len((holed := batch.with_holes(names)).rows):
                # The positions go last, where they need no name of their own.
                table = holed.table.append_column("", pa.array(holed.rows))
                if not writers:
                    sink = exits.enter_context(place.create())
                    writers.append(exits.enter_context(pa.ipc.new_stream(sink, table.schema)))
                writers[0].write_table(table)
            return batch

        yield keep


def read_aside(place: Place, names: Sequence[str]) -> Iterator[Batch] | None:
    """The rows that were set aside, unless there are none or they lack one of these columns."""
    if not place.exists():
        return None
    with place.open() as file:
        stored = pa.ipc.open_stream(file).schema.names[:-1]
    return _batches(place, [*map(stored.index, names)]) if {*names} <= {*stored} else None


def _batches(place: Place, columns: list[int]) -> Iterator[Batch]:
    with place.open() as file:
        for batch in pa.ipc.open_stream(file):
            rows = batch.columns[-1].to_numpy()
            yield Batch(pa.table(batch.select(columns)), rows, np.ones(len(rows), dtype=bool))
