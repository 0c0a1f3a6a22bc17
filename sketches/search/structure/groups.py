"""Find the keys whose groups have something in common, by comparing rows that share a key."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice

import numpy as np
import pandas as pd

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Floats, Ints, Mask, commonest, thinned
from sketchfill.engine.formula.evaluate import Rounding
from sketchfill.engine.formula.tree import Expr, Ref, call, names
from sketchfill.sketches.search.limits import (
    ALL_BUT_STRAYS,
    DUST,
    FEW_TERMS,
    FEW_VALUES,
    GLANCE_ROWS,
    MAJORITY,
    MANY_COLUMNS,
    SOME_COLUMNS,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SOLUTION, SearchProblem
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.terms.columns import related

# A grouping has at most so many keys, and so many of the most promising get a further one.
MAX_KEYS, BEAM = 3, 3
# So many pairs of rows are compared. There have to be a few, and one for every fifty rows.
MAX_PAIRS, MIN_PAIRS, MIN_PAIRS_PER_ROW = 150, 4, 0.02
# This share of the pairs have to agree. One wrong cell in twenty spoils one pair in ten.
AGREEING = 0.78
# Groupings whose agreement is within this of the best count as equally good.
AGREEMENT_MARGIN = 0.04
# Keys get a further one if they bring this share of pairs closer, times their number squared.
MIN_NEARNESS = 0.04
# An amount makes tight groups by itself, and at full weight would crowd out the keys that matter.
AMOUNT_WEIGHT = 0.2
# Two values are near if their gap is among this share of the smallest between any two rows.
NEAR_GAP_SHARE = 0.05
# Two rounded values agree within this multiple of their error bounds.
NOISE_MARGIN = 1.5
# A quantity needs so many pairs, or one for each fifteen rows of a column with few uncommon ones.
ENOUGH_PAIRS, PAIRS_PER_UNCOMMON_ROW = 12, 0.067

Keys = tuple[Expr, ...]
PairScorer = Callable[[Ints, Ints], tuple[Floats, Floats]]
"""For pairs of rows: how often each quantity agrees, and how near it comes to agreeing."""


@dataclass(frozen=True)
class AgreeingKeys:
    """Keys within whose groups one of the compared quantities agrees."""

    keys: Keys
    quantity: int
    agreement: float
    groups: int


@dataclass(frozen=True)
class GroupConstant:
    """Within each group of these keys, the target is `form` with a constant as its `SOLUTION`."""

    keys: Keys
    form: Expr
    other: Expr | None
    """The term of the form."""


def groupings(
    problem: SearchProblem, keys: Sequence[Expr], score: PairScorer
) -> list[AgreeingKeys]:
    """Try each key, then add keys to the most promising. The coarsest that agree come first."""
    table = problem.table
    codes = {key: pd.factorize(problem.rows.value(key))[0] for key in keys}
    # An amount is a further key only if it takes a few values, as a discount does.
    further = {k: c for k, c in codes.items() if table.is_discrete(k) or c.max() <= FEW_VALUES}
    found: list[AgreeingKeys] = []
    beam: list[tuple[Keys, Ints]] = [((), np.zeros(problem.rows.size, dtype=np.int64))]
    tried: set[frozenset[Expr]] = set()
    for depth in range(1, MAX_KEYS + 1):
        promising = []
        for chosen, group in _extensions(beam, codes if depth == 1 else further, tried):
            first, second, groups = pairs_within(group)
            if len(first) < max(MIN_PAIRS, MIN_PAIRS_PER_ROW * len(group)):
                continue
            agreement, nearness = score(first, second)
            agreeing = np.flatnonzero(agreement >= AGREEING).tolist()
            found += [AgreeingKeys(chosen, each, agreement[each], groups) for each in agreeing]
            if agreement.max(initial=0) < 1:
                # Of two keys that are as good, the coarser leaves more for the next to do.
                worth = nearness.max(initial=0) * (1 - groups / len(group)) ** 2
                promising.append((worth, chosen, group))
        promising.sort(key=lambda p: -p[0] * (1 if are_discrete(table, p[1]) else AMOUNT_WEIGHT))
        beam = [
            (by, group) for worth, by, group in promising[:BEAM] if worth > MIN_NEARNESS * depth**2
        ]
        if depth == 1:
            # Two labels can make a key although neither says anything alone.
            beam += [((key,), codes[key]) for key in filter(table.is_text, keys)][:BEAM]
    return sorted(found, key=partial(_preference, found))


def _preference(found: Sequence[AgreeingKeys], one: AgreeingKeys) -> tuple[bool, int, int, float]:
    # Small groups have few pairs, and so may agree perfectly by luck in spite of wrong cells.
    best = max(each.agreement for each in found if each.groups <= 2 * one.groups)
    flawless = any(each.agreement == 1 for each in found)
    enough = ALL_BUT_STRAYS if flawless else best - AGREEMENT_MARGIN
    return one.agreement < enough, one.groups, len(one.keys), -one.agreement


def group_keys(problem: SearchProblem, amounts: bool = False) -> list[Expr]:
    """The names, codes and dates that repeat and, if asked, the amounts that do."""
    usable = [key for key in problem.keys if amounts or problem.table.is_discrete(key)]
    closest = [x for x in related(problem, FEW_TERMS) if x in usable]
    return list(dict.fromkeys([*usable[:MANY_COLUMNS], *closest, *periods(problem, "weekday")]))


def periods(problem: SearchProblem, *others: str) -> list[Expr]:
    """The year, the month and these other parts of the first time."""
    times = map(problem.table.local, problem.times[:1])
    return [call(part, time) for time in times for part in ("year", "month", *others)]


def are_discrete(table: TableStatistics, keys: Keys) -> bool:
    return all(map(table.is_discrete, keys))


def _extensions(
    beam: list[tuple[Keys, Ints]], codes: dict[Expr, Ints], tried: set[frozenset[Expr]]
) -> Iterator[tuple[Keys, Ints]]:
    for chosen, group in beam:
        for key, code in codes.items():
            if key not in chosen and (together := frozenset({*chosen, key})) not in tried:
                tried.add(together)
                unknown = (code < 0) | (group < 0)
                yield (*chosen, key), np.where(unknown, -1, group * len(code) + code)


def pairs_within(group: Ints, most: int = MAX_PAIRS) -> tuple[Ints, Ints, int]:
    """Some pairs of rows from the same group, and the number of groups."""
    order = np.argsort(group, kind="stable")
    ordered = group[order]
    same = np.flatnonzero((ordered[1:] == ordered[:-1]) & (ordered[1:] >= 0))
    chosen = thinned(same, most)
    return order[chosen], order[chosen + 1], len(group) - len(same)


@cached
def group_constants(
    problem: SearchProblem, plain: bool = False, amounts: bool = False
) -> list[GroupConstant]:
    """The groups in which the target is constant or, unless `plain`, its ratio or gap to a term."""
    if not (keys := group_keys(problem, amounts)):
        return []
    quantities, forms, others = zip(
        *islice(_quantities(problem), 1 if plain else None), strict=True
    )
    rows, rounding = problem.rows, Rounding(frozenset({problem.name}))
    values = np.where(problem.at_bound(rows), np.nan, FeatureMatrix.of(rows, quantities).values)
    # Each quantity is linear in the target, so one nudge shows what its rounding does to all.
    nudged = rows.given({problem.target: problem.y + rows.error(problem.target, rounding)})
    noise = np.nan_to_num(np.abs(FeatureMatrix.of(nudged, quantities).values - values))
    noise = NOISE_MARGIN * noise + DUST * np.abs(values)
    noise[0] = problem.doubt
    uncommon = problem.y != commonest(problem.y)[0]

    def compared(first: Ints, second: Ints) -> tuple[Floats, Floats, Floats]:
        telling = uncommon[first] | uncommon[second]
        first, second = first[telling], second[telling]
        gaps = np.abs(values[:, first] - values[:, second])
        return gaps, noise[:, first] + noise[:, second], np.isfinite(gaps).sum(axis=1)

    def share(passing: Mask, pairs: Floats) -> Floats:
        return np.asarray(passing.sum(axis=1) / np.maximum(pairs, 1))

    anyhow = np.arange(min(rows.size, GLANCE_ROWS) - 1)
    gaps, slack, pairs = compared(anyhow, anyhow + 1)
    if not gaps.size:
        return []
    places = (NEAR_GAP_SHARE * pairs).astype(int)[:, None]
    small = np.take_along_axis(np.sort(gaps, axis=1), places, axis=1)
    near_anyhow = share(gaps <= np.maximum(slack, small), pairs)
    telling = share(gaps <= slack, pairs) < MAJORITY
    least = max(MIN_PAIRS, min(ENOUGH_PAIRS, PAIRS_PER_UNCOMMON_ROW * uncommon.sum()))

    def score(first: Ints, second: Ints) -> tuple[Floats, Floats]:
        gaps, slack, pairs = compared(first, second)
        enough = telling & (pairs >= least)
        nearness = share(gaps <= np.maximum(slack, small), pairs) - near_anyhow
        return share(gaps <= slack, pairs) * enough, nearness * enough

    found = groupings(problem, keys, score)
    steady = {each.keys for each in found if each.quantity == 0}

    def is_new(each: AgreeingKeys) -> bool:
        """A constant target also has a constant ratio to whatever the keys decide."""
        keyed = frozenset().union(*(names(key) for key in each.keys if isinstance(key, Ref)))
        other = others[each.quantity]
        return other is None or not (each.keys in steady or names(other) <= keyed)

    return [
        GroupConstant(g.keys, forms[g.quantity], others[g.quantity]) for g in filter(is_new, found)
    ]


def _quantities(problem: SearchProblem) -> Iterator[tuple[Expr, Expr, Expr | None]]:
    """What may be constant, the target in terms of that constant, and the other term."""
    y, constant = problem.target, SOLUTION
    yield y, constant, None
    if problem.is_time:
        yield from ((y - time, time + constant, time) for time in problem.times)
    if not problem.is_amount:
        return
    columns = related(problem, SOME_COLUMNS)
    for x in columns:
        yield from ((y / x, x * constant, x), (y - x, x + constant, x), (y * x, constant / x, x))
        if problem.distribution.low < 0:
            # A change against a base, as a fraction or in per cent.
            yield from (((y + whole) / x, x * constant - whole, x) for whole in (1, 100))
    fractions = [
        x for x in columns if problem.table.of(x).low >= 0 and problem.table.of(x).high < 1
    ]
    for x, rate in itertools.product(columns[:TOP_COLUMNS], fractions[:2]):
        yield from ((y / term, term * constant, term) for term in (x * (1 - rate), x * (1 + rate)))
    for a, b in combinations(columns[:FEW_TERMS], 2):
        yield from ((y / term, term * constant, term) for term in (a * b, a / b, b / a))
