"""Choose some whole groups of a large table in one pass over its keys."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import names
from sketchfill.engine.io.batches import Batch, Stretch
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.threads import ahead
from sketchfill.engine.sampling.groupings import Grouping

# Groups are taken up to so many rows, since the time of a search grows with its sample.
SAMPLE_ROWS = 40_000
# With fewer groups, what holds in each may be chance.
MIN_GROUPS = 3
# Only the keys are read, so a batch can be long.
BATCH_ROWS = 2**19


def chosen_rows(
    source: WithHistory, stop: int, sample: Frame, grouping: Grouping
) -> tuple[Ints, int]:
    """The rows before `stop` of a sample's worth of groups, and the most that one group gave.

    They are the first sample's groups with the lowest hashes, so storage changes nothing.
    """
    keys = sorted({name for key in grouping.by + grouping.order for name in names(key)})
    if not keys:
        last = min(stop, source.first + grouping.most) if grouping.most else stop
        return np.arange(source.first, last), last - source.first
    sign, highest = -1 if grouping.reverse else 1, np.iinfo(np.uint64).max
    among = pd.unique(_hashes(sample, grouping))
    labelled = [name for key in grouping.by for name in names(key)]
    texts = {
        name: _texts(sample, name) for name in labelled if sample.columns[name].kind is Kind.TEXT
    }

    def keyed(batch: Batch) -> pd.DataFrame:
        for name, known in texts.items():
            # Arrow drops most rows far faster than their labels could be encoded.
            listed = pc.is_in(batch.table[name].cast(known.type), known)
            batch = batch.take(np.flatnonzero(listed))
        frame = Frame.of(batch.table, sample.columns, batch.rows)
        hashes = _hashes(frame, grouping)
        low = np.flatnonzero(hashes <= highest)
        frame = frame.take(wanted := low[pd.Index(hashes[low]).isin(among)])
        places = [*map(Evaluator(frame).value, grouping.order), frame.rows]
        return pd.DataFrame(dict(enumerate(sign * each for each in places)), index=hashes[wanted])

    # Indexed by group: each order key, and last the position.
    kept, limits = pd.DataFrame(), pd.Series(dtype=float)
    for found in ahead(keyed, Stretch(source.first, stop, BATCH_ROWS).batches(source, keys)):
        found = found[(found.index <= highest) & ~(found[0] > limits.reindex(found.index).array)]
        kept = pd.concat([kept, found]) if len(kept) else found
        if grouping.most and len(found):
            kept = kept.sort_values(list(kept.columns)).groupby(level=0).head(grouping.most)
        groups = kept[0].groupby(level=0)
        sizes = groups.size()
        limits = groups.max()[sizes == grouping.most]
        room = max(MIN_GROUPS if grouping.most else 1, (sizes.cumsum() <= SAMPLE_ROWS).sum())
        if room < len(sizes):
            highest = int(sizes.index[room]) - 1
            kept = kept[kept.index <= highest]
    return np.sort(sign * kept.iloc[:, -1].to_numpy()), int(kept.index.value_counts().max())


def _hashes(frame: Frame, grouping: Grouping) -> NDArray[np.uint64]:
    evaluator, hashes = Evaluator(frame), np.zeros(len(frame), dtype=np.uint64)
    for key in grouping.by:
        hashes = pd.util.hash_array(hashes + (evaluator.keys(key) + 0.0).view(np.uint64))
    return hashes


def _texts(sample: Frame, name: str) -> pa.Array:
    return pa.array(sample.vocabulary.decode(pd.unique(sample[name])), pa.large_string())
