"""Learn a lookup's entries from the rows, and keep them up to date from table to table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sketchfill.engine.data.arrays import Floats, Ints, Mask, scattered
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.precision import last_digit
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.solve import isolate
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Call, Formula, Ref, call, calls, substitute
from sketchfill.engine.rules.rule import EXACT_SHARE
from sketchfill.engine.rules.simplest import simplest_each

# In a proposal, a key is kept when this share of its rows agree on its value.
AGREEING = 0.8
# A large table's entries are decided by so many rows in all, and by at least a few for each key.
# The other rows are checked against them afterwards.
VOTING_ROWS, MIN_VOTES, MAX_VOTES = 500_000, 5, 200
# One row is enough for an entry only if hardly any row of the table is mistyped.
MAX_DISSENT = 0.001
# A rate that is read off rounded amounts is known from so many rows, or if it is far rounder
# than they require.
ROWS_FOR_A_RATE, FAR_ROUNDER = 10, 0.02
# The relative error of dividing one amount by another.
DIVISION_DUST = 1e-11


@dataclass(frozen=True)
class Refitted:
    table: Table
    keys_seen: int
    changed: int
    """The entries that the rows have plainly given another value."""
    lacks_keys: bool = False
    """Whether some row has a key that is still without an entry."""


def the_lookup(formula: Formula) -> Call | None:
    """The formula's lookup, if it has just one."""
    found = calls(formula.expr, "lookup")
    return found[0] if len(found) == 1 else None


def votes(rows: Evaluator, formula: Formula, rounding: Rounding) -> pd.DataFrame | None:
    """What each row says that its key's entry is: the keys, then `value`, `doubt` and `draw`."""
    lookup, text = the_lookup(formula), rows.frame.columns[formula.column].kind is Kind.TEXT
    implied = lookup and isolate(formula.expr, lookup, Ref(formula.column))
    if (
        lookup is None
        or implied is None
        or (text and implied != Ref(formula.column) and lookup != formula.expr)
    ):
        return None
    values, doubt = rows.value(implied), np.zeros(rows.size)
    if lookup != formula.expr and not text:
        doubt = rows.error(implied, rounding) + DIVISION_DUST * np.abs(values)
    known = np.isfinite(values + doubt + sum(map(rows.value, lookup.args[1:])))
    said = {f"key {n}": rows.literals(key)[known] for n, key in enumerate(lookup.args[1:])}
    said |= {"value": rows.literals(implied)[known], "doubt": doubt[known]}
    said["draw"] = scattered(rows.frame.rows[rows.index][known])
    return pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype) for name, cells in said.items()})


def silent_keys(rows: Evaluator, formula: Formula) -> list[NDArray[Any]]:
    """The distinct keys of the rows that lack their result, and so cannot say what an entry is."""
    lookup = the_lookup(formula)
    assert lookup is not None
    keys = lookup.args[1:]
    silent = np.isnan(rows.value(Ref(formula.column))) & np.isfinite(sum(map(rows.value, keys)))
    at = np.flatnonzero(silent)
    first = ~pd.DataFrame(dict(enumerate(rows.value(key)[at] for key in keys))).duplicated()
    return [rows.at(rows.places[at[first]]).literals(key) for key in keys]


def fit_lookups(evaluator: Evaluator, formula: Formula, rounding: Rounding) -> Formula:
    """Give a formula's one lookup an entry for each key on whose value the rows agree."""
    lookup, cast = the_lookup(formula), votes(evaluator, formula, rounding)
    if lookup is None or cast is None or cast.empty:
        return formula
    poll = _Poll(cast)
    table = poll.table().take(poll.agreeing >= AGREEING * poll.sizes)
    fitted = call("lookup", table, *lookup.args[1:])
    return Formula(formula.column, substitute(formula.expr, lookup, fitted))


def sharpest(cast: pd.DataFrame) -> pd.DataFrame:
    """The votes that say most about each key. Any further rows would only repeat them."""
    group = _groups(cast)
    keys = group.max(initial=0) + 1
    most = int(np.clip(VOTING_ROWS // keys, MIN_VOTES, MAX_VOTES))
    if np.bincount(group).max(initial=0) <= most:
        return cast
    order = np.lexsort([cast["draw"], cast["doubt"], group])
    starts = np.searchsorted(group[order], np.arange(keys))
    return cast.iloc[order[np.arange(len(order)) - starts[group[order]] < most]]


def refitted(saved: Table, batches: Iterable[pd.DataFrame]) -> Refitted:
    """The table with an entry for each key of these votes, and the value that they now show."""
    waiting, rows, limit = list[pd.DataFrame](), 0, 4 * VOTING_ROWS
    for batch in batches:
        waiting.append(batch)
        if (rows := rows + len(batch)) > limit:
            waiting = [sharpest(pd.concat(waiting))]
            rows = len(waiting[0])
            limit = max(limit, 2 * rows)
    if not rows:
        return Refitted(saved, 0, 0)
    poll = _Poll(sharpest(pd.concat(waiting)))
    seen = poll.table()
    known = (places := saved.places(seen.keys)) >= 0
    before = np.where(known, saved.values[places], seen.values) if len(saved) else seen.values
    changed = known & (poll.supporting(before) < poll.agreeing) & (before != seen.values)
    confirmed = (poll.agreeing > 1) & ~poll.vague
    dissent = (poll.sizes - poll.agreeing).sum() / max(1, (poll.sizes - 1).sum())
    unsure = poll.vague | ((poll.agreeing == 1) & (changed | (dissent > MAX_DISSENT)))
    kept = known & ~changed
    unsure[kept] = saved.doubted[places[kept]] & ~confirmed[kept]
    # Where many entries have changed, or all that were seen, the unconfirmed ones may have too.
    shaken = changed.sum() > max(known.sum() > 1, (1 - EXACT_SHARE) * known.sum())
    unseen = saved.take(~np.isin(np.arange(len(saved)), places))
    table = _sorted(
        Table(
            tuple(map(np.concatenate, zip(unseen.keys, seen.keys, strict=True))),
            np.concatenate([unseen.values, np.where(changed, seen.values, before)]),
            saved.name,
            np.concatenate([unseen.doubted | shaken, unsure]),
        )
    )
    return Refitted(table, len(seen), int((changed & (confirmed | shaken)).sum()))


def _sorted(table: Table) -> Table:
    return table.take(np.lexsort([pd.factorize(key, sort=True)[0] for key in table.keys[::-1]]))


def _keys(cast: pd.DataFrame) -> list[str]:
    return [name for name in cast.columns if name.startswith("key")]


def _groups(cast: pd.DataFrame) -> Ints:
    return np.asarray(cast.groupby(_keys(cast), sort=False).ngroup())


class _Poll:
    """The votes key by key, and the interval on which most of each key's agree."""

    def __init__(self, cast: pd.DataFrame) -> None:
        self._texts, values = None, cast["value"].to_numpy()
        if values.dtype == object:
            values, self._texts = pd.factorize(values, sort=True)
        group = np.asarray(cast.groupby(_keys(cast)).ngroup())
        order = np.lexsort([cast["draw"], values, group])
        self._group, self._values = group[order], values[order].astype(float)
        self._doubt = cast["doubt"].to_numpy()[order]
        self._starts = np.flatnonzero(np.diff(self._group, prepend=-1))
        self._keys = tuple(cast[key].to_numpy()[order[self._starts]] for key in _keys(cast))
        self.sizes = np.diff(self._starts, append=len(order))
        agrees, doubt = self._near_the_middle(), self._doubt
        self.agreeing = self._count(agrees)
        low = np.maximum.reduceat(np.where(agrees, self._values - doubt, -np.inf), self._starts)
        high = np.minimum.reduceat(np.where(agrees, self._values + doubt, np.inf), self._starts)
        self._chosen = simplest_each(np.minimum(low, high), np.maximum(low, high))
        self.vague: Mask = (high > low) & (self.agreeing < ROWS_FOR_A_RATE)
        self.vague[self.vague] = (high - low)[self.vague] > FAR_ROUNDER * last_digit(
            self._chosen[self.vague]
        )

    def table(self) -> Table:
        values = self._chosen if self._texts is None else self._texts[self._chosen.astype(int)]
        return Table(self._keys, values)

    def supporting(self, entries: Floats) -> Ints:
        """How many of each key's votes allow this value for it."""
        if self._texts is not None:
            entries = pd.Index(self._texts, dtype=object).get_indexer(entries)
        return self._count(np.abs(self._values - entries[self._group]) <= self._doubt)

    def _count(self, which: Mask) -> Ints:
        return np.add.reduceat(which.astype(np.int64), self._starts)

    def _near_the_middle(self) -> Mask:
        # The middle one of the sharper half is neither a stray nor a row that rounding has blurred.
        group, doubt = self._group, self._doubt
        sharp = doubt <= pd.Series(doubt).groupby(group).transform("median").to_numpy()
        count = self._count(sharp)
        middle = np.flatnonzero(sharp)[np.cumsum(count) - count + (count - 1) // 2][group]
        return np.asarray(np.abs(self._values - self._values[middle]) <= doubt + doubt[middle])
