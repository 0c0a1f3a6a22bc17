"""Find the orders in which a column's rows depend on their neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sketchfill.engine.arrays import Floats, Ints
from sketchfill.engine.formula.tree import Over, names
from sketchfill.sketches.search.memory import remembered
from sketchfill.sketches.search.study import Study

ROWS_READ, MOST_SOURCES, MOST_ORDERS = 250, 64, 3
# A weaker correlation with a neighbouring row is chance, or a mere trend.
TIED = 0.3


@dataclass(frozen=True)
class Sequence:
    over: Over
    tie: float
    """How strongly the column follows something in a neighbouring row."""
    smoothness: float
    """How little the table's columns move from row to row."""


@remembered
def sequences(study: Study) -> list[Over]:
    """The table's own order and the most promising others, each forwards and then backwards."""
    usable = {*study.inputs}
    overs = [o for o in study.survey.orders if all(names(k) <= usable for k in (*o.by, *o.order))]
    plain, *others = (_scored(study, over) for over in overs)
    better = [s for s in others if s.tie > TIED and s.tie > plain.tie - 0.02]
    chosen = sorted(better, key=lambda s: -round(s.tie, 2) - s.smoothness / 50)[:MOST_ORDERS]
    smoother = [s for s in others if s.smoothness > max(0.5, 1.3 * plain.smoothness)]
    chosen += sorted(smoother, key=lambda s: -s.smoothness)[:1]
    # A short table says little either way, and costs little to try.
    if plain.tie > TIED or len(study.pool) < ROWS_READ / 4:
        chosen.insert(0 if not chosen or plain.tie > chosen[0].tie - 0.1 else 1, plain)
    forwards = dict.fromkeys(sequence.over for sequence in chosen)
    return [replace(over, reverse=reverse) for over in forwards for reverse in (False, True)]


def _scored(study: Study, over: Over) -> Sequence:
    keys = {name for key in (*over.by, *over.order) for name in names(key)}
    sources = [study.name, *(name for name in study.related(MOST_SOURCES) if name not in keys)]
    index, rows = study.index[:ROWS_READ], study.whole.arranged(over)
    places = np.array([index, rows.before(index, 1), rows.before(index, -1)])
    if (places[1] >= 0).mean() < 0.3 or _has_ties(study, over, index):
        return Sequence(over, 0.0, 0.0)

    def gathered(columns: Mapping[str, Floats]) -> Floats:
        return np.where(places < 0, np.nan, [columns[name][places] for name in sources])

    ranks, values = gathered(study.survey.ranks), gathered(study.whole.frame.values)
    here, own = ranks[:, :1], np.vstack([np.zeros((1, 1, len(index))), ranks[1:, :1]])
    # The change in a level that wanders far is lost in the level's ranks, so it is looked at too.
    change = values[:, :1] - values[:, 1:]
    typical = np.mean(np.abs(np.nan_to_num(change)), axis=2, keepdims=True)
    change = np.tanh(change / (2 * typical + 1e-300))
    change[0] = 0
    tie = _partial(here[:1], np.concatenate([ranks[:, 1:], change], axis=1), own).max()
    moves, anyhow = _mean_gap(here, ranks[:, 1:2]), _mean_gap(here, np.roll(here, 1, axis=2))
    smoothness = np.nansum(np.log((anyhow + 0.02) / (moves + 0.02)) * (moves > 0))
    return Sequence(over, float(tie), float(smoothness))


def _partial(a: Floats, b: Floats, given: Floats) -> Floats:
    """Row by row, the strength of the correlation of a and b beyond what `given` explains."""
    known = np.isfinite(a + b + given)
    count = np.maximum(known.sum(axis=-1, keepdims=True), 1)
    a, b, given = (np.where(known, x, 0.0) for x in (a, b, given))
    a, b, given = (known * (x - x.sum(axis=-1, keepdims=True) / count) for x in (a, b, given))
    unit = given / (np.linalg.norm(given, axis=-1, keepdims=True) + 1e-12)
    a, b = (x - unit * (x * unit).sum(axis=-1, keepdims=True) for x in (a, b))
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) + 1e-9
    return np.asarray(np.abs((a * b).sum(axis=-1)) / lengths - 1 / np.sqrt(count[..., 0]))


def _mean_gap(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.nansum(np.abs(a - b), axis=-1) / np.isfinite(a - b).sum(axis=-1))


def _has_ties(study: Study, over: Over, index: Ints) -> bool:
    earlier = study.whole.at(study.whole.arranged(over).before(index, 1))
    same = [earlier.value(key) == study.whole.at(index).value(key) for key in over.order]
    return bool(same and np.all(same, axis=0).mean() > 0.2)
