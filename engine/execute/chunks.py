"""Cutting a table into chunks that can be filled independently."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import numpy as np

from sketchfill.engine.execute.fill import Filler, fill_chunk
from sketchfill.engine.execute.verify_fills import count_wrong
from sketchfill.engine.io.batches import Batch, Stretch, chunk_size
from sketchfill.engine.io.patches import Patch, picked
from sketchfill.engine.io.source import Source
from sketchfill.engine.plan.plan import Plan, solved

# A task costs the Prefect server as much as checking half a million rows, so tasks are long. The
# longest is a few seconds' work, which is little to lose if a run is stopped.
SHORTEST_TASK, LONGEST_TASK = 2**20, 2**24
# A chunk that begins inside a row group must decode all the rows before it. This many are cheap.
PASSED_ROWS = 2**22


def fill_batch(batch: Batch, filler: Filler) -> tuple[list[Patch], int]:
    """The patches for its own rows, and how many `formula` fills fail an independent check."""
    patches = fill_chunk(batch.table, filler, batch.rows)
    wrong = count_wrong(batch.table, batch.rows, patches, filler)
    if not batch.own.all():
        patches = [picked(p, batch.own[np.searchsorted(batch.rows, p.rows)]) for p in patches]
    return patches, wrong


def fillable(source: Source, plan: Plan, names: Sequence[str]) -> tuple[str, ...]:
    """Those of the columns that have holes, and either some values or a rule."""
    holes = source.holes()
    ruled = solved(plan.rules)
    return tuple(
        name for name in names if name in holes and (holes[name] < source.rows or name in ruled)
    )


def cut(edges: Sequence[int], columns: int, wanted: int | None, workers: int = 8) -> list[Stretch]:
    """Stretches that begin where reading is cheap, if they can."""
    rows = edges[-1]
    turns = max(1, ceil(rows / (workers * LONGEST_TASK)))
    size = wanted or max(ceil(rows / (workers * turns)), SHORTEST_TASK)
    starts = [0]
    for first, last in pairwise(edges):
        # A share may overrun, or its remainder would be one more task for a worker to end on.
        full = last - starts[-1] > size if wanted else first - starts[-1] >= size
        if (full or last - first > size) and first > starts[-1]:
            starts.append(first)
        if last - first > size:
            pieces = max(2, PASSED_ROWS // (last - first))
            step = size * ceil((last - first) / (size * pieces))
            starts += range(first + step, last, step)
    bounds = sorted({*starts, rows})
    return [Stretch(*ends, chunk_size(columns, wanted)) for ends in pairwise(bounds)]
