"""Rules across rows and large lookups, in a table too large for one sample to show them.

The first sample is runs of consecutive rows. It shows the rules within a row, and windows over
neighbouring rows. A rule over groups that are interleaved, shuffled or begun in a history needs a
sample of whole groups. So does a lookup with so many keys that few occur twice in the first sample.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.tree import Ref
from sketchfill.engine.plan.plan import solved
from sketchfill.engine.rules.sample import MAX_CATEGORIES, mask
from sketchfill.engine.rules.verify import Verdict
from sketchfill.engine.sampling.groupings import Grouping, is_serial, likely_groupings
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.sketches.discovery import Discovery

# Lags, totals and ranks are tried by then. The rounds after that are for smooth columns.
PLAIN_RETRIES = 1
# A column follows a key if its rows differ this much less often than rows taken at random.
MAX_DIFFERING = 0.1
# A lookup with no more keys than this has shown in the first sample already.
MAX_KEYS_SHOWN = 100


def discover_in_groups(
    discovery: Discovery,
    profile: TableProfile,
    names: Collection[str],
    known: Sequence[Verdict],
    seed: int,
) -> Iterator[Verdict]:
    """The rules that samples of whole groups show, for the columns that have no exact one."""
    if not (discovery.searching and profile.groups.partial):
        return
    if not (names := _without_exact_rule(names, known)):
        return
    groupings = likely_groupings(profile.frame, names)
    if not (names := {name for name in names if _may_be_grouped(profile, name, groupings)}):
        return
    for frame, grouping in profile.groups.guesses(groupings):
        serial = grouping is None or any(is_serial(frame, name, grouping) for name in names)
        retries = discovery.retry_limit if serial else min(discovery.retry_limit, PLAIN_RETRIES)
        search = replace(discovery, consult=None, retry_limit=retries)
        found = search.discover(mask(frame, seed), names, settled=frame.columns.keys() - names)
        grouped = (v for v in found.verdicts if v.rule.across_rows or v.rule.tables)
        yield from (exact := [verdict for verdict in grouped if verdict.rule.exact])
        if not (names := names - solved(verdict.rule for verdict in exact)):
            return


def _without_exact_rule(names: Collection[str], known: Sequence[Verdict]) -> set[str]:
    rules = [verdict.rule for verdict in known if verdict.rule.exact]
    exact = {
        way.column for rule in rules for way in rule.derivations if way.exact or rule.across_rows
    }
    return {*names} - exact


def _may_be_grouped(profile: TableProfile, name: str, groupings: Sequence[Grouping]) -> bool:
    keys = (key.name for grouping in groupings for key in grouping.by if isinstance(key, Ref))
    numerous = (key for key in keys if len(profile.sample.distinct[key]) > MAX_KEYS_SHOWN)
    return _is_quantity(profile, name) or any(_follows(profile.frame, name, k) for k in numerous)


def _is_quantity(profile: TableProfile, name: str) -> bool:
    ordered = profile.frame.columns[name].kind.is_ordered
    return ordered and len(profile.sample.distinct[name]) > MAX_CATEGORIES


def _follows(frame: Frame, name: str, key: str) -> bool:
    """Whether rows with the same key have the same value far more often than other rows do."""
    if frame.columns[name].kind is Kind.OPAQUE or name == key:
        return False
    values = pd.Series(frame[name]).dropna()
    before = values.groupby(frame[key][values.index]).shift()
    by_chance = 1 - (values.value_counts(normalize=True) ** 2).sum()
    differ = (values != before)[before.notna()]
    return bool(differ.mean() < MAX_DIFFERING * by_chance)
