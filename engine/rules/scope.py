"""A rule's scope on one table: all rows but those of the regions in which it fails."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, log

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import reaches
from sketchfill.engine.formula.parse import MAX_NODES
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Ref, calls, names, size, windows
from sketchfill.engine.rules.absent_rows import window_length
from sketchfill.engine.rules.check import Observed
from sketchfill.engine.rules.conditions import (
    POSITION,
    Condition,
    Levels,
    Region,
)
from sketchfill.engine.rules.edges import blurred_edges
from sketchfill.engine.rules.features import features_of
from sketchfill.engine.rules.regions import Explainer, Feature, miss_rate
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule
from sketchfill.engine.rules.suspects import (
    doubted_entries,
    likely_regions,
    open_ends,
    opening_periods,
    read_backwards,
    runs_of_misses,
    unconfirmed_characters,
    unconfirmed_keys,
    unconfirmed_values,
    worked_back,
)

# With more regions than this in one table, the rest of the misses count as scattered.
MAX_REGIONS = 12
# The oldest exceptions, which this table has no rows in, are forgotten beyond this many.
MAX_EXCEPTIONS = 60
# An exception is lifted by at least so many hits, and by enough to be this unlikely if it stood.
MIN_HITS_TO_LIFT, LIFTING_CHANCE = 3, 0.01
# How many rows one wrong cell makes miss, where the formula does not say.
TYPICAL_GROUP = 10


@dataclass(frozen=True, eq=False)
class Scope:
    inside: Mask
    """Which of the observed rows are in no exception."""
    exceptions: tuple[Region, ...]
    failing: tuple[Region, ...]
    """Those of them that have misses in this table."""
    found: tuple[Region, ...]
    """Those of them that this table is the first to show."""
    forgotten: tuple[Region, ...]
    suspects: tuple[Region, ...]
    lasting: tuple[Region, ...]
    """Those of them that describe a kind of row, and that a plan can state."""


def find_scope(rule: Rule, seen: Observed) -> Scope:
    inside, weights = np.ones(len(seen.missed), dtype=bool), seen.weights
    kept, failing, forgotten = list[Region](), list[Region](), list[Region]()
    for region in rule.exceptions:
        if (standing := _standing(region, seen, inside)) is None:
            forgotten.append(region)
            continue
        covered = standing.covers(seen.rows) & inside
        kept.append(standing)
        failing += [standing] * bool(seen.missed[covered].any())
        inside &= ~covered
    found, patterns, strays = list[Region](), list[Region](), list[Region]()
    features = [*features_of(rule, seen.rows)] if seen.missed.any() else []
    if (seen.missed & inside).any():
        explainer = Explainer(features, seen.missed, weights, _rows_per_error(rule, seen))
        telling = _telling(seen)
        while len(failing) + len(found) < MAX_REGIONS:
            if (conditions := explainer.clearest(np.flatnonzero(inside & telling))) is None:
                break
            covered = Region(conditions=conditions).covers(seen.rows) & inside
            conditions = (*_unchecked_cases(rule, conditions, seen, covered), *conditions)
            found.append(_measured(conditions, seen, covered, telling))
            inside &= ~covered
        for gap in rule.support.gaps:
            if band := gap.blurred(rule.tree, seen.rows, seen.missed, inside):
                covered = band.holds(seen.rows) & inside
                region = _measured((band,), seen, covered, telling)
                if region.rate > 1 - EXACT_SHARE:
                    found.append(region)
                    inside &= ~covered
        if (seen.missed & inside).any():
            patterns += _patterns(rule, seen, features, inside)
            strays += _beside_strays(rule, seen, features, inside)
    exceptions = (*kept, *found)[-MAX_EXCEPTIONS:]
    for region in (*failing, *found):
        patterns += unconfirmed_values(region, features, seen.rows, ~seen.missed)
    patterns += [*worked_back(rule, [*failing, *found, *patterns], seen)]
    lasting = [*filter(_can_be_stated, [*patterns, *read_backwards(rule, patterns)])]
    suspects = [*patterns, *strays]
    suspects += [*read_backwards(rule, [*exceptions, *suspects])]
    suspects += [*doubted_entries(rule, seen, inside), *opening_periods(rule, seen)]
    regions = exceptions, [*failing, *found], found, forgotten, suspects, lasting
    return Scope(inside, *(tuple(each) for each in regions))


def _can_be_stated(region: Region) -> bool:
    tested = [each.tested for each in region.conditions]
    plain = all(size(each) < MAX_NODES / 2 and not tables_in(each) for each in tested)
    return plain and POSITION not in tested


def _unchecked_cases(
    rule: Rule, conditions: Sequence[Condition], seen: Observed, covered: Mask
) -> Iterator[Levels]:
    """The case of the formula that a region lies in, if a blank keeps the others from showing."""
    blanks = (c.tested for c in conditions if isinstance(c, Levels) and None in c.values)
    if any(names(blank) & rule.tree.names for blank in blanks):
        for test, *_ in (case.args for case in calls(rule.expression, "where")):
            sides = np.unique(seen.rows.value(test)[covered])
            if len(sides) == 1 and not np.isnan(sides[0]) and not tables_in(test):
                yield Levels(tested=test, values=(float(sides[0]),))


def _measured(
    conditions: tuple[Condition, ...], seen: Observed, covered: Mask, telling: Mask
) -> Region:
    misses = seen.weights[covered & seen.missed].sum()
    rate = miss_rate(covered & telling, seen.missed, seen.weights)
    share = min(1, misses / max(1, seen.checked))
    return Region(
        conditions=conditions, misses=round(misses), rate=round(rate, 4), share=round(share, 6)
    )


def _standing(region: Region, seen: Observed, inside: Mask) -> Region | None:
    """What is left of an earlier table's exception, given this table's rows."""
    covered, telling = region.covers(seen.rows) & inside, _telling(seen)
    now = _measured(region.conditions, seen, covered, telling)
    if region.stretch:
        return region if now == region else None
    chance = min(max(1 - region.rate, LIFTING_CHANCE), EXACT_SHARE)
    enough = max(MIN_HITS_TO_LIFT, ceil(log(LIFTING_CHANCE) / log(chance)))
    match region.conditions:
        case (Levels(tested=tested, values=values) as levels,) if seen.rows.can_read(tested):
            # Each key is judged on its own rows.
            rows = covered & telling
            counts = pd.Series(seen.missed[rows]).groupby(seen.rows.literals(tested)[rows])
            clean = {*counts.size().index[(counts.size() >= enough) & (counts.sum() == 0)]}
            if not (left := tuple(value for value in values if value not in clean)):
                return None
            conditions = (levels.model_copy(update={"values": left}),)
            region = region.model_copy(update={"conditions": conditions})
        case _ if (covered & telling).sum() >= enough and now.rate <= 1 - EXACT_SHARE:
            return None
    # A region that has got worse is found again, as a new one.
    return None if now.refuses and not region.refuses and now.misses >= enough else region


def _telling(seen: Observed) -> Mask:
    """The rows that test the rule. A zero matches any rate, unless some misses are zeros too."""
    zero = (seen.computed == 0) & (seen.stored == 0) & (not seen.text)
    return ~zero if (seen.computed[seen.missed] != 0).all() else np.ones(len(zero), dtype=bool)


def _rows_per_error(rule: Rule, seen: Observed) -> float:
    """How many rows one wrong cell can make miss."""
    expr = rule.expression
    if reaches(expr) == {"group"} and len(rule.windows) == 1 and rule.windows[0].by:
        # Misses that are alone in their groups did not come from the same cell.
        keys = [seen.rows.value(key)[seen.missed] for key in rule.windows[0].by]
        sizes = np.unique(keys, axis=1, return_counts=True)[1]
        return min(TYPICAL_GROUP, float(np.average(sizes, weights=sizes)))
    if reaches(expr) - {"near"}:
        return TYPICAL_GROUP
    lengths = (window_length(window) for window in windows(expr))
    return 1 + max(lengths, default=0)


def _patterns(
    rule: Rule, seen: Observed, features: Sequence[Feature], inside: Mask
) -> Iterator[Region]:
    """The kinds of row that a few misses have in common."""
    *described, _position = features
    for region in likely_regions(described, seen, inside & _telling(seen)):
        yield from (region, *unconfirmed_values(region, features, seen.rows, ~seen.missed))
    yield from blurred_edges(rule, seen, inside)
    yield from unconfirmed_characters(rule, seen.rows, seen.missed & inside, ~seen.missed & inside)


def _beside_strays(
    rule: Rule, seen: Observed, features: Sequence[Feature], inside: Mask
) -> Iterator[Region]:
    """The rows that a single miss is the only evidence about."""
    missed, hit = seen.missed & inside, ~seen.missed & inside
    columns, telling, position = seen.rows.frame.columns, _telling(seen), features[-1]
    named = {f: columns[f.tested.name] for f in features if isinstance(f.tested, Ref)}
    keys = [f for f, column in named.items() if f.discrete and column.name not in rule.names]
    times = [f for f, column in named.items() if column.kind is Kind.TIME]
    categories = [f for f in named if f.discrete and (f.texts or f.tested in rule.tested)]
    if rule.across_rows:
        # Beside a miss of a window, the fills themselves are checked.
        yield from open_ends(times, categories, missed, hit & telling)
        return
    all_hits_kept = seen.weights.max() <= 1
    yield from unconfirmed_keys(keys, missed, hit, 1 if all_hits_kept else 2)
    yield from open_ends([*times, position], categories, missed, hit & telling)
    yield from runs_of_misses(position.values, missed, hit, seen.checked)
