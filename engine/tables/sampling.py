"""The rows from which a table's rules are learnt."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sketchfill.engine.arrays import Ints
from sketchfill.engine.tables.source import Source, read_whole
from sketchfill.engine.tables.threads import ahead

WHOLE_UP_TO = 100_000
STRETCHES = 8
STRETCH_ROWS = 3_000


@dataclass(frozen=True, eq=False)
class Drawn:
    table: pa.Table
    rows: Ints
    """Each row's position in the table, ascending."""
    blocks: Ints | None = None
    """The stretch that each row is from. None where the whole table was drawn."""


def draw(source: Source) -> Drawn:
    """A small table whole, and of a large one evenly spaced stretches from its head to its tail.

    The positions depend on the number of rows alone, not on how they are stored.
    """
    names = source.schema.names
    if source.rows <= WHOLE_UP_TO:
        return Drawn(read_whole(source, names, 0, source.rows), np.arange(source.rows))
    starts = np.linspace(0, source.rows - STRETCH_ROWS, STRETCHES, dtype=np.int64)
    stretches = ahead(lambda at: read_whole(source, names, at, at + STRETCH_ROWS), starts.tolist())
    rows = (starts[:, None] + np.arange(STRETCH_ROWS)).ravel()
    return Drawn(pa.concat_tables(stretches), rows, np.arange(STRETCHES).repeat(STRETCH_ROWS))
