"""Rows that a miss or two put in doubt, though so few misses prove no failing region.

Heeding them costs a few cells their label, and each may be the first sign of a change.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints, Mask
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.functions.periods import PERIODS
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Call, Ref, call, calls, names
from sketchfill.engine.rules.check import Observed
from sketchfill.engine.rules.conditions import (
    ENDLESS,
    POSITION,
    Condition,
    Levels,
    Range,
    Region,
    between,
)
from sketchfill.engine.rules.regions import LIKELY_GAIN, Explainer, Feature
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule

# Were every value of a larger category watched, scattered errors would leave too many in doubt.
MAX_WATCHED_VALUES = 1000
MAX_OPEN_ENDS = 50
# Each takes a search of its own, and the later ones explain ever fewer misses.
MAX_LIKELY_REGIONS = 4
# More than an alphabet's accents is another script, which is no rare exception.
MAX_CHARACTERS = 30
# Misses so few rows apart are one run, whatever holes lie between them.
RUN_STEP = 3
# Chance makes a run that is long enough in one table of ten.
RUN_CHANCE, MAX_RUNS = 0.1, 200
# So many rows at a table's start, all matched, show that their windows lack no earlier rows.
MIN_OPENING_ROWS = 30
# One result in fifty lies further than so many average steps beyond the others.
RESULT_STEPS = 4


def is_key(column: Column) -> bool:
    """Whether misses may gather in single values of the column, and not only in its ranges."""
    return column.kind is Kind.TEXT or (column.precision.whole and column.kind is not Kind.TIME)


def doubted_entries(rule: Rule, seen: Observed, unexplained: Mask) -> Iterator[Region]:
    """The keys of a lookup whose entries are unconfirmed, or that too many rows contradict."""
    for lookup in calls(rule.expression, "lookup"):
        table, *keys = lookup.args
        assert isinstance(table, Table)
        places = table.places([seen.rows.literals(key) for key in keys])
        counted = (places >= 0) & unexplained
        misses, rows = (
            np.bincount(places[counted], (seen.weights * weight)[counted], len(table))
            for weight in (seen.missed, 1)
        )
        yield from entry_region(lookup, table.doubted | (misses > (1 - EXACT_SHARE) * rows))


def entry_region(lookup: Call, entries: Mask) -> Iterator[Region]:
    table, *keys = lookup.args
    if isinstance(table, Table) and entries.any():
        listed = Table(table.take(entries).keys, np.ones(entries.sum()))
        yield Region(conditions=(Levels(tested=call("lookup", listed, *keys), values=(1,)),))


def likely_regions(features: Sequence[Feature], seen: Observed, among: Mask) -> Iterator[Region]:
    """Where misses gather more than chance would have it, though too little to raise an alarm."""
    explainer = Explainer(features, seen.missed, seen.weights, least_gain=LIKELY_GAIN)
    for _ in range(MAX_LIKELY_REGIONS if features else 0):
        if (conditions := explainer.clearest(np.flatnonzero(among))) is None:
            return
        yield (region := Region(conditions=conditions))
        among = among & ~region.covers(seen.rows)


def unconfirmed_values(
    region: Region, features: Sequence[Feature], rows: Evaluator, hit: Mask
) -> Iterator[Region]:
    """Beside a region such as "shop 7, in sizes S and M", the sizes that shop 7 has no hit in."""
    listed = {each.tested: each.values for each in region.conditions if isinstance(each, Levels)}
    if any(None in values for values in listed.values()):
        # A blank may keep the other values from being checked at all.
        return
    for feature in (each for each in features if each.tested in listed):
        distinct, places = feature.levels
        others = tuple(each for each in region.conditions if each.tested != feature.tested)
        if others and len(distinct) <= MAX_WATCHED_VALUES:
            confirmed = places[hit & Region(conditions=others).covers(rows)]
            if len(left := np.setdiff1d(np.arange(len(distinct)), confirmed)):
                yield Region(conditions=(*others, feature.among(left)))


def read_backwards(rule: Rule, regions: Sequence[Region]) -> Iterator[Region]:
    """The rows that a row in one of these regions reads, since they can be worked back from it."""
    solved = (rule.solved(derivation).expr for derivation in rule.derivations)
    lags = {lag for expr in solved for lag in calls(expr, "lag")} - {*calls(rule.expression, "lag")}
    shifts = {(lag.args[1], lag.over) for lag in lags if lag.args[1:]}
    for (steps, over), region in product(sorted(shifts, key=repr), regions):
        if not region.stretch:
            shifted = (
                each.model_copy(update={"tested": call("lag", each.tested, steps, over=over)})
                for each in region.conditions
            )
            yield Region(conditions=tuple(shifted))


def worked_back(rule: Rule, regions: Sequence[Region], seen: Observed) -> Iterator[Region]:
    """Where an input's hole may lie in a failing range of that input, going by the row's result.

    In such a row the value that is worked back is wrong, so it may well fall outside the range.
    """
    result, inputs = Ref(rule.column), sorted(names(rule.expression) - {rule.column})
    if rule.across_rows or not seen.rows.frame.columns[rule.column].kind.is_ordered:
        return
    stored = seen.rows.value(result)
    for region, name in product(regions, filter(rule.gives, inputs)):
        reading = [each for each in region.conditions if name in names(each.tested)]
        if not any(isinstance(each, Range) for each in reading):
            continue
        if len(results := stored[region.covers(seen.rows) & seen.missed]):
            # A further result lies beyond the known ones by about the step between two of them.
            margin = RESULT_STEPS * np.ptp(results) / len(results)
            near = Range(tested=result, low=results.min() - margin, high=results.max() + margin)
            others = (each for each in region.conditions if each not in reading)
            yield Region(conditions=(*others, near), only_for=name)


def unconfirmed_characters(
    rule: Rule, rows: Evaluator, missed: Mask, hit: Mask
) -> Iterator[Region]:
    """The texts with a character that only misses have, such as an accent to be dropped."""
    written = (node for node in calls(rule.expression) if FUNCTIONS[node.function].gives_text)
    for name in sorted(frozenset().union(*map(names, written))):
        if rows.frame.columns[name].kind is Kind.TEXT:
            codes, decode = rows.value(Ref(name)), rows.frame.vocabulary.decode
            failing, passing = (
                {*"".join(filter(None, decode(np.unique(codes[each]))))} for each in (missed, hit)
            )
            for character in sorted(failing - passing)[:MAX_CHARACTERS]:
                tested = call("contains", Ref(name), character)
                yield Region(conditions=(Levels(tested=tested, values=(1,)),))


def unconfirmed_keys(
    keys: Sequence[Feature], missed: Mask, hit: Mask, least: int
) -> Iterator[Region]:
    """The values of a key that have so many misses, and no hit."""
    for key in keys:
        distinct, places = key.levels
        misses, hits = (
            np.bincount(places[rows], minlength=len(distinct) + 1) for rows in (missed, hit)
        )
        if len(failing := np.flatnonzero((misses[:-1] >= least) & (hits[:-1] == 0))):
            yield Region(conditions=(key.among(failing),))


def open_ends(
    orders: Sequence[Feature], categories: Sequence[Feature], missed: Mask, hit: Mask
) -> Iterator[Region]:
    """Beyond the last hit, where a miss lies there: in the table, or in one of its categories."""
    watched = [each for each in categories if len(each.levels[0]) <= MAX_WATCHED_VALUES]
    places = np.flatnonzero(hit), np.flatnonzero(missed)
    for order in orders:
        for sign in (1, -1):
            values = [sign * order.values[rows] for rows in places]
            for category in (None, *watched):
                last_hit, last_miss = map(partial(_largest, category), places, values)
                ends = np.flatnonzero((last_miss > last_hit) & (last_hit > -ENDLESS))
                for group in ends[:MAX_OPEN_ENDS]:
                    low, high = sorted((sign * last_hit[group], sign * ENDLESS))
                    within: list[Condition] = (
                        [category.among(np.array([group]))] if category else []
                    )
                    yield Region(conditions=(*within, between(order.tested, low, high)))


def runs_of_misses(positions: Floats, missed: Mask, hit: Mask, checked: int) -> Iterator[Region]:
    """Around misses that lie closer together than chance would put any, out to the next hits."""
    misses, hits = positions[missed], np.concatenate([[-ENDLESS], positions[hit], [ENDLESS]])
    rate = len(misses) / checked
    if rate > 1 - EXACT_SHARE:
        return
    breaks = np.flatnonzero(np.diff(misses, prepend=-np.inf, append=np.inf) > RUN_STEP)
    long = len(misses) * (RUN_STEP * rate) ** (np.diff(breaks) - 1.0) < RUN_CHANCE
    for first, stop in zip(breaks[:-1][long][:MAX_RUNS], breaks[1:][long], strict=False):
        before, after = np.searchsorted(hits, misses[[first, stop - 1]])
        yield Region(conditions=(between(POSITION, hits[before - 1], hits[after]),))


def opening_periods(rule: Rule, seen: Observed) -> Iterator[Region]:
    """Where a window in time reaches back beyond the table, unless nothing seems to lie there."""
    for window in calls(rule.expression, *PERIODS):
        assert window.over is not None
        (order,), sign = window.over.order, -1 if window.over.reverse else 1
        times = sign * seen.rows.value(order)
        lengths = seen.rows.value(window.args[window.function != "period_count"])
        end = float(np.fmin.reduce(times + lengths, initial=ENDLESS))
        if seen.missed[times < end].any() or (times < end).sum() < MIN_OPENING_ROWS:
            yield Region(conditions=(between(order, *sorted((-sign * ENDLESS, sign * end))),))


def _largest(category: Feature | None, rows: Ints, values: Floats) -> Floats:
    """The largest of these rows' values at each of the category's levels."""
    if category is None:
        return np.array([np.fmax.reduce(values, initial=-ENDLESS)])
    distinct, levels = category.levels
    largest = np.full(len(distinct) + 1, -ENDLESS)
    np.fmax.at(largest, levels[rows], values)
    return largest
