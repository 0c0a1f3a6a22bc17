"""Parts of a text that stand for a category, such as the FIN of Finance in FIN-0042."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Expr, call
from sketchfill.sketches.search.features.inputs import columns_of, keys_of, local_time

# So many keys are tried. A list of codes is short, and each code needs a few rows to show it.
MAX_KEYS, MAX_ENTRIES, MIN_ROWS_PER_ENTRY = 8, 60, 4
# A part follows a key if so many of the rows have their key's usual value.
AGREEING_SHARE = 0.9
# The first few parts are tried, and the last.
PLACES = (1, 2, 3, -1)
DELIMITERS = "-_/ ."
# Declaring a lookup, and each of its values. Any plain cut that gives the same is preferred.
LOOKUP_BITS, VALUE_BITS = 20, 1


def looked_up(rows: Evaluator, target: Expr, inputs: Collection[str]) -> dict[Expr, float]:
    """Lookups that give a part of the target, with their bits."""
    keys: list[Expr] = [*keys_of(rows, inputs)[:MAX_KEYS]]
    # The day of the month decides between 1st, 2nd and 3rd.
    keys += [
        call("day", local_time(rows, time)) for time in columns_of(rows, inputs, Kind.TIME)[:1]
    ]
    found: dict[Expr, float] = {}
    for key in keys:
        places, listed = pd.factorize(rows.literals(key), sort=True)
        if len(listed) > min(MAX_ENTRIES, rows.size / MIN_ROWS_PER_ENTRY):
            continue
        for part in _parts(rows, target):
            codes, values = pd.factorize(rows.literals(part))
            known = (places >= 0) & (codes >= 0)
            votes = np.zeros((len(listed), len(values) + 1))
            np.add.at(votes, (places[known], codes[known]), 1)
            seen = votes.any(axis=1)
            chosen = values[votes.argmax(axis=1)[seen]]
            agreed = votes.max(axis=1).sum() >= AGREEING_SHARE * (places >= 0).sum()
            if agreed and len({*chosen}) > 1:
                lookup = call("lookup", Table((listed[seen],), chosen), key)
                found[lookup] = float(LOOKUP_BITS + VALUE_BITS * len({*chosen}))
    return found


def _parts(rows: Evaluator, target: Expr) -> Iterator[Expr]:
    marks = [mark for mark in DELIMITERS if mark in rows.literals(target)[0]]
    for n in PLACES:
        yield from (call("part", target, mark, n) for mark in marks)
        yield from (call(run, target, n) for run in ("letters", "digits"))
        yield call("left" if n > 0 else "right", target, abs(n))
