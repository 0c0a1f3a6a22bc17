"""Guess how a reference's rows belong to a table's, from the values that the two share."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations, product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.joins import Join, Match
from sketchfill.engine.io.dataset import has_row_order
from sketchfill.engine.references.reference import Reference, is_uuid, key_texts

# Some customers have no orders, so the other table need not have every key.
MIN_INCLUDED = 0.4
# A key with at most this many rows each on average is unique, but for a few repeated rows.
UNIQUE = 1.05
# Joins on two keys, and on a key and a date, are made of the likeliest few.
MAX_COMBINED = 3
# A table of bands, such as tax brackets, is short.
MAX_BANDS = 100


@dataclass(frozen=True)
class Overlap:
    """What one of the table's columns has in common with one of the reference's."""

    match: Match
    rows_per_key: float
    likelihood: float


def likely_joins(frame: Frame, rows: int, reference: Reference) -> list[Join]:
    """The joins worth trying for a sample of a table that has so many rows, the likeliest first."""
    overlaps = sorted(_overlaps(frame, reference), key=lambda each: -each.likelihood)
    repeated = [each.match for each in overlaps if each.rows_per_key > UNIQUE][:MAX_COMBINED]

    def join(*keys: Match, nearest: Match | None = None, forward: bool = False) -> Join:
        return Join(reference=reference.name, keys=keys, nearest=nearest, forward=forward)

    aligned = frame.ordered and has_row_order(reference.source) and reference.source.rows == rows
    by_position = [join()] * aligned
    single = [join(each.match) for each in overlaps]
    paired = [join(a, b) for a, b in combinations(repeated, 2) if _are_apart(a, b)]
    dates, bands = [*_dates(frame, reference.sample)], [*_bands(frame, reference)]
    dated = [join(key, nearest=at) for key, at in product(repeated, dates) if _are_apart(key, at)]
    nearest = [join(nearest=at, forward=way) for way in (False, True) for at in dates + bands]
    return _interleaved(single, by_position, dated, paired, nearest)


def _are_apart(one: Match, other: Match) -> bool:
    return one.own != other.own and one.other != other.other


def _interleaved(*kinds: list[Join]) -> list[Join]:
    ranked = ((place, join) for kind in kinds for place, join in enumerate(kind))
    return [join for _, join in sorted(ranked, key=lambda pair: pair[0])]


def _possible_keys(frame: Frame) -> list[str]:
    return [
        name
        for name, column in frame.columns.items()
        if column.kind in (Kind.TEXT, Kind.TIME)
        or (column.kind is Kind.NUMBER and column.precision.whole)
        or is_uuid(frame.cells[name].type)
    ]


def _overlaps(frame: Frame, reference: Reference) -> Iterator[Overlap]:
    own = {name: _counted(key_texts(frame, name)) for name in _possible_keys(frame)}
    own = {name: counts for name, counts in own.items() if len(counts) > 1}
    if not own or not _possible_keys(reference.sample):
        return
    found = _occurrences(pd.concat(own.values()).index.unique(), reference)
    for (name, counts), (other, occurring) in product(own.items(), found.items()):
        kinds = frame.columns[name].kind, reference.sample.columns[other].kind
        shared = counts.index.intersection(occurring.index)
        included = counts[shared].sum() / counts.sum()
        if kinds.count(Kind.TIME) == 1 or included < MIN_INCLUDED or len(shared) < 2:
            continue
        # Small numbers occur among any identifiers. A true key reaches many of the other's rows.
        reached = occurring[shared].sum() / reference.source.rows
        alike = SequenceMatcher(None, name.casefold(), other.casefold()).ratio()
        likelihood = included * np.log2(len(shared)) * (1 + reached) * (1 + alike)
        yield Overlap(Match(name, other), occurring[shared].mean(), likelihood)


def _occurrences(values: pd.Index, reference: Reference) -> dict[str, pd.Series]:
    """How often each of the reference's columns has each of these values."""
    names, wanted = _possible_keys(reference.sample), pa.array(values, pa.string())
    counts = {name: np.zeros(len(values), dtype=np.int64) for name in names}
    for frame, name in ((frame, name) for frame in reference.frames(names) for name in names):
        places = pc.index_in(key_texts(frame, name), wanted).drop_null()
        counts[name] += np.bincount(np.asarray(places), minlength=len(values))
    return {name: pd.Series(each, values)[each > 0] for name, each in counts.items()}


def _counted(texts: pa.Array) -> pd.Series:
    counted = pc.value_counts(texts.drop_null())
    return pd.Series(counted.field("counts"), pd.Index(counted.field("values").to_pandas()))


def _dates(frame: Frame, other: Frame) -> Iterator[Match]:
    times = ([n for n, c in each.columns.items() if c.kind is Kind.TIME] for each in (frame, other))
    return (Match(*pair) for pair in product(*times))


def _bands(frame: Frame, reference: Reference) -> Iterator[Match]:
    """An amount, and a short ascending list of the limits between which it falls."""
    other = reference.sample
    if not 1 < reference.source.rows <= MAX_BANDS:
        return
    amounts = ([n for n, c in each.columns.items() if c.kind.is_amount] for each in (frame, other))
    spread = dict[Match, int]()
    for own, limits in product(*amounts):
        if (np.diff(other[limits][~np.isnan(other[limits])]) > 0).all():
            values = frame[own][np.isfinite(frame[own])]
            spread[Match(own, limits)] = len(np.unique(np.searchsorted(other[limits], values)))
    yield from sorted((m for m, bands in spread.items() if bands > 1), key=lambda m: -spread[m])
