"""The one verifier. It judges new and saved rules alike, on every row of a table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Ints, Mask, thinned
from sketchfill.engine.data.rounding import find_modes
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Expr, calls
from sketchfill.engine.rules import support
from sketchfill.engine.rules.agreement import too_many
from sketchfill.engine.rules.check import CheckedRows, Observed, check_rows
from sketchfill.engine.rules.conditions import ENDLESS, POSITION, Range, Region
from sketchfill.engine.rules.lookups import (
    Refitted,
    refitted,
    sharpest,
    silent_keys,
    the_lookup,
    votes,
)
from sketchfill.engine.rules.restoring import rounded_decimals
from sketchfill.engine.rules.rule import EXACT_SHARE, Evidence, Rule
from sketchfill.engine.rules.scope import Scope, find_scope
from sketchfill.engine.rules.suspects import entry_region, read_backwards

Result = TypeVar("Result")

# Below this share of its scope's rows, a rule is not worth even approximate fills.
HOLDING_SHARE = 0.6
# A new rule needed three quarters of its sample, so it cannot fairly miss more than this of all.
MAX_NEW_MISS_SHARE = 0.5
# A rule that failed needs so many confirming rows to be trusted again, and an approximate one
# needs enough to show 99%.
ROWS_TO_RESTORE, ROWS_TO_BECOME_EXACT = 10, 100
# Fewer misses in a new region than this are too likely typing errors to raise an alarm.
MIN_DRIFT_MISSES = 3
# Enough of a failing region, and of the rest, for the search to find the case that it lacks.
EXAMPLE_MISSES, EXAMPLE_HITS = 3000, 9000
NO_EVIDENCE = Evidence(rows=0, matched=0)
EVERY_ROW = (Range(tested=POSITION),)


class CheckedTable(Protocol):
    """A table of any size, whose every row can be visited."""

    def map(self, work: Callable[[Evaluator], Result], rule: Rule) -> Iterable[Result]:
        """Do some work on each batch of the rule's columns."""

    def check(self, rules: Sequence[Rule]) -> Sequence[Observed]: ...


@dataclass(frozen=True, eq=False)
class FrameRows:
    """The rows of one frame, as a table."""

    whole: Evaluator

    def map(self, work: Callable[[Evaluator], Result], rule: Rule) -> Iterable[Result]:
        return [work(self.whole)]

    def check(self, rules: Sequence[Rule]) -> Sequence[Observed]:
        own = np.ones(self.whole.size, dtype=bool)
        check = CheckedRows.merged([check_rows(self.whole, rules, own, len(own))[0]])
        return [check.observed(rule) for rule in rules]


@dataclass(frozen=True, eq=False)
class Verdict:
    """What one table says about a rule."""

    given: Rule
    """The rule as it was before this table."""
    rule: Rule
    """With the table's rows in its support, its exceptions and its lookups."""
    evidence: Evidence = NO_EVIDENCE
    holds: bool = True
    checked: bool = False
    """Whether any row of the table, or of its history, has all of the rule's cells."""
    confirmed: bool = False
    """Whether enough rows bear it out to bring back a rule that had failed."""
    failing: tuple[Region, ...] = ()
    """Those of its exceptions that have misses in this table."""
    suspects: tuple[Region, ...] = ()
    drift: str | None = None
    """How a saved rule has stopped holding, in words."""
    examples: Ints = field(default_factory=lambda: np.arange(0))
    """If a better rule is worth seeking, the positions of some misses and some hits."""

    @classmethod
    def unchecked(cls, rule: Rule) -> "Verdict":
        lookups = calls(rule.expression, "lookup")
        tables = [(lookup, lookup.args[0]) for lookup in lookups]
        doubted = (entry_region(c, t.doubted) for c, t in tables if isinstance(t, Table))
        suspects = (*chain(*doubted), *rule.suspects, *read_backwards(rule, rule.exceptions))
        return cls(rule, rule, suspects=suspects)

    @property
    def tested(self) -> list[Expr]:
        doubting = (each.tested for region in self.suspects for each in region.conditions)
        return list(dict.fromkeys([*self.rule.tested, *doubting]))

    def refusals(self, rows: Evaluator) -> Iterator[tuple[Mask, Region]]:
        """Where the rule fills nothing, because most rows like these break it."""
        return ((each.covers(rows), each) for each in self.rule.exceptions if each.refuses)

    def refuses(self, rows: Evaluator) -> Mask:
        refused = [np.zeros(rows.size, dtype=bool), *(mask for mask, _ in self.refusals(rows))]
        return np.asarray(np.any(refused, axis=0))

    def doubting(self, filled: str) -> list[Region]:
        """The regions in which no fill of this column is exact."""
        return [each for each in (*self.rule.exceptions, *self.suspects) if each.concerns(filled)]

    def doubts(self, rows: Evaluator, filled: str) -> Mask:
        """The rows that are, or may be, like some that broke the rule."""
        doubted = np.zeros(rows.size, dtype=bool)
        for region in self.doubting(filled):
            # A hole may hide that a row is in a region, which matters if the region is large.
            large = region.share > 1 - EXACT_SHARE
            doubted |= region.may_cover(rows) if large else region.covers(rows)
        return doubted


def verify(rules: Sequence[Rule], table: CheckedTable) -> list[Verdict]:
    """Bring each rule's lookup up to date, check it on every row, and explain its misses.

    The same table, given the rules that come of this, leaves them as they are.
    """
    entries = [_refitted(rule, table) for rule in rules]
    current = [
        rule.model_copy(update={"tables": {found.table.name: found.table}}) if found else rule
        for rule, found in zip(rules, entries, strict=True)
    ]
    return [*map(_judged, rules, current, entries, table.check(current) if rules else ())]


def _refitted(rule: Rule, table: CheckedTable) -> Refitted | None:
    if len(rule.tables) != 1 or not the_lookup(rule.tree):
        return None
    (saved,) = rule.tables.values()

    def cast(rows: Evaluator) -> pd.DataFrame | None:
        found = votes(rows, rule.tree, rule.rounding)
        return None if found is None else sharpest(found)

    # A proposal's entries came from a few rows, and are no evidence against the rest.
    earlier = saved.take(slice(0)) if rule.new else saved
    found = refitted(earlier, (batch for batch in table.map(cast, rule) if batch is not None))
    if not found.keys_seen:
        return None
    # Where values repeat, one that names a single key may also be that of a key with no entry.
    if _reads_keys_back(rule) and found.table.series.duplicated().any():
        asked = table.map(lambda rows: silent_keys(rows, rule.tree), rule)
        return replace(found, lacks_keys=any((found.table.places(k) < 0).any() for k in asked))
    return found


def _reads_keys_back(rule: Rule) -> list[str]:
    """The keys that it names from their values."""
    return [way.column for way in rule.derivations if calls(rule.solved(way).expr, "lookup_key")]


def _judged(given: Rule, rule: Rule, entries: Refitted | None, seen: Observed) -> Verdict:
    scope = find_scope(rule, seen)
    hit = ~seen.missed & scope.inside
    weights = seen.weights
    rows, misses = weights[scope.inside].sum(), weights[scope.inside & seen.missed].sum()
    # The first row of each key only says what its entry is.
    telling = max(misses, rows - (entries.keys_seen if entries else 0))
    exact = _is_exact(rule, round(misses), round(telling))
    confirmed = (hit & ((seen.stored != 0) | seen.text)).sum() + seen.in_history >= ROWS_TO_RESTORE
    holds = misses <= (1 - HOLDING_SHARE) * rows and (hit.any() or seen.misses < MIN_DRIFT_MISSES)
    if given.new and rule.proposer != "user":
        # Whatever is left of a proposal that most of the table breaks, its sample was misleading.
        holds = holds and seen.misses <= MAX_NEW_MISS_SHARE * seen.checked
    # What changed at the end of the last table is likely to go on in this one.
    lapsed_at_the_end = any(r.stretch and r.stretch.high == ENDLESS for r in scope.forgotten)
    holds = holds and (confirmed or not lapsed_at_the_end)
    learnt = {
        "exact": exact,
        "support": support.widened(rule, seen.rows, hit),
        "exceptions": scope.exceptions,
        "suspects": scope.lasting,
        "modes": _modes(rule, seen, hit),
        "new": False,
    }
    rule = rule.model_copy(update=learnt)
    evidence = Evidence(rows=seen.checked, matched=seen.checked - seen.misses)
    drift = None if given.new else _drift(given, exact, holds, scope, entries, seen)
    unsure = _reads_keys_back(rule) if entries and entries.lacks_keys else []
    lead = any(region.refuses for region in scope.failing) or (given.exact and not exact)
    return Verdict(
        given=given,
        rule=rule,
        evidence=evidence,
        holds=bool(holds),
        checked=seen.checked + seen.in_history > 0,
        confirmed=bool(confirmed and not scope.found),
        failing=scope.failing,
        suspects=(*scope.suspects, *(Region(conditions=EVERY_ROW, only_for=k) for k in unsure)),
        drift=drift,
        examples=_examples(seen) if lead else np.arange(0),
    )


def _is_exact(rule: Rule, misses: int, rows: int) -> bool:
    """A new rule has to show 99%. A saved one keeps what it has earned through some bad luck."""
    if rule.rounding.loose:
        return False
    shown = misses <= (1 - EXACT_SHARE) * rows
    if rule.new:
        return rule.exact and shown
    return not too_many(misses, rows) if rule.exact else shown and rows >= ROWS_TO_BECOME_EXACT


def _modes(rule: Rule, seen: Observed, hit: Mask) -> tuple[str, ...]:
    decimals = rounded_decimals(seen.rows.frame.columns[rule.column], rule.rounding)
    if decimals is None:
        return ()
    simple = len(calls(rule.expression)) <= 1 + len(rule.tables)
    return find_modes(seen.computed[hit], seen.stored[hit], decimals, rule.modes, simple)


def _drift(
    given: Rule, exact: bool, holds: bool, scope: Scope, entries: Refitted | None, seen: Observed
) -> str | None:
    columns, misses = seen.rows.frame.columns, f"{seen.misses:,} of {seen.checked:,} rows break it"
    if not holds:
        return misses if seen.misses else "it failed in the last rows of the previous table"
    alarming = [
        r for r in scope.found if r.misses >= MIN_DRIFT_MISSES and (given.exact or r.refuses)
    ]
    if alarming:
        where = alarming[0].words(columns, given.expression)
        return f"{alarming[0].misses:,} rows break it where {where}"
    if given.exact and not exact:
        return misses
    if entries and entries.changed:
        return f"{entries.changed:,} entries of its lookup changed"
    return None


def _examples(seen: Observed) -> Ints:
    positions = seen.rows.frame.rows[seen.rows.index]
    misses, hits = positions[seen.missed], positions[~seen.missed]
    return np.union1d(thinned(misses, EXAMPLE_MISSES), thinned(hits, EXAMPLE_HITS))
