"""Run a formula on masked rows, and state what it has to meet there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Ints, Mask, commonest, thinned
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator, Rounding, reaches
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.tree import Expr, Formula, Over, Ref, calls, names, windows
from sketchfill.engine.rules.agreement import Agreement, best_agreement, close_match, compare
from sketchfill.engine.rules.rule import EXACT_SHARE
from sketchfill.engine.rules.sample import MAX_CATEGORIES, SMALL_TABLE, Sample
from sketchfill.engine.rules.thresholds import ABOVE, BELOW, Gap, thresholds
from sketchfill.engine.rules.verify import ROWS_TO_BECOME_EXACT


@dataclass(frozen=True)
class AcceptanceCriteria:
    """What a formula has to reach."""

    matched: float
    """The share of the rows that it has to match."""
    nontrivial: float
    """The share matched where a trivial guess fails."""
    loose: bool
    """Whether it may be off by more than rounding."""
    bits: float
    """How unlikely the matches must be by chance: 20 bits is one in a million."""


EXACT = AcceptanceCriteria(matched=EXACT_SHARE, nontrivial=0.9, loose=False, bits=20)
APPROXIMATE = AcceptanceCriteria(matched=0.75, nontrivial=0.6, loose=True, bits=24)
# One formula that nothing was fitted for has far less room to be lucky.
STATED = AcceptanceCriteria(matched=0.75, nontrivial=0.6, loose=False, bits=4)
# With fewer bits than this to a match, a mere trend matches most rows, so nearly all have to match.
SPECIFIC_BITS, VAGUE_SHARE = 3, 0.98
# Unless the misses are far from what the formula gives, as typing errors are and a trend's are not.
SCATTERED_SHARE = 0.9
# A table too small to prove a rule may still suggest one: a fluke passes once in sixty times.
SUGGESTIVE_BITS = 6
# A column's digits make a match by chance no rarer than this.
MIN_CHANCE = 2.0**-20
# The chance of guessing one letter of a text.
LETTER_CHANCE = 0.125
# A formula's rounding is read off so many rows.
ROWS_FOR_ROUNDING = 4000
# The rows on which a formula gives an uncommon value are fewer, so their share is less steady.
LEEWAY = 0.01
# A formula that has to be excused on more of the rows has not been tested.
MAX_EXCUSED = 0.25
# A formula that divides by zero in most of the rows that have a value is not where they came from.
MIN_DEFINED = 0.5


@dataclass(frozen=True, eq=False)
class Check:
    """One requirement, as data: the mean or the sum of `values` must be at least `least`."""

    name: str
    values: Floats
    """One for each masked row; NaN where the row does not count."""
    measure: Literal["mean", "sum"]
    least: float
    failure: str

    def passes(self) -> bool:
        measured = np.nanmean(self.values) if self.measure == "mean" else np.nansum(self.values)
        return bool(measured >= self.least)


@dataclass(frozen=True, eq=False)
class Trial:
    """A formula as it did on the masked rows."""

    formula: Formula
    index: Ints
    """The places of the masked rows in the sample."""
    agreement: Agreement
    counted: Mask
    """Which of those rows it is judged on."""
    checks: tuple[Check, ...]
    conclusive: bool = True
    """False if the matches are too few to rule out a coincidence, so that no fill is exact."""


def evaluate(trial: Trial) -> tuple[Check, ...]:
    """The checks that the trial fails."""
    return tuple(check for check in trial.checks if not check.passes())


def execute(
    sample: Sample,
    formula: Formula,
    criteria: AcceptanceCriteria = EXACT,
    index: Ints | None = None,
    evaluator: Evaluator | None = None,
) -> Trial:
    """Try the formula on the masked rows, or on these. Its rounding is read off the open ones."""
    whole = evaluator or sample.evaluator()
    index = sample.masked if index is None else index
    fitted, rows = whole.at(thinned(sample.open, ROWS_FOR_ROUNDING)), whole.at(index)
    learnt = best_agreement(fitted, formula)
    if learnt.rounding.loose and not criteria.loose:
        learnt = compare(fitted, formula, Rounding(learnt.rounding.columns))
    agreement = compare(rows, formula, learnt.rounding)
    counted = agreement.checked
    # Rows between the two sides of a threshold are never labelled exact, so a few can be excused.
    between = np.zeros(rows.size, dtype=bool)
    for test in () if criteria is STATED else thresholds(formula):
        between |= Gap(test=test).narrowed(formula, fitted, learnt.hit).covers(formula, rows)
    if criteria is APPROXIMATE:
        between |= _beyond_the_hits(formula, fitted, learnt, rows)
    if np.mean(between) <= MAX_EXCUSED:
        counted = counted & ~between
    checks = _checks(sample, rows, formula, agreement, counted, criteria)
    conclusive = criteria is not APPROXIMATE or np.nansum(checks[-1].values) >= EXACT.bits
    return Trial(formula, index, agreement, counted, checks, bool(conclusive))


def _beyond_the_hits(
    formula: Formula, fitted: Evaluator, learnt: Agreement, rows: Evaluator
) -> Mask:
    """The rows at an end of a range where the formula fails. It may be exact in the rest."""
    columns, beyond = rows.frame.columns, np.zeros(rows.size, dtype=bool)
    ranges: list[Expr] = [Ref(n) for n in names(formula.expr) if columns[n].kind is not Kind.TEXT]
    if columns[formula.column].kind is not Kind.TEXT and not calls(formula.expr, "lookup"):
        ranges.append(formula.expr)
    for expr, sign in product(ranges if learnt.hit.any() else (), (1, -1)):
        values = sign * fitted.value(expr)
        end = np.fmax.reduce(values[learnt.hit], initial=-np.inf)
        if (values[learnt.missed] > end).sum() > 1:
            beyond |= sign * rows.value(expr) > end
    return beyond


def _checks(
    sample: Sample,
    rows: Evaluator,
    formula: Formula,
    agreement: Agreement,
    counted: Mask,
    criteria: AcceptanceCriteria,
) -> tuple[Check, ...]:
    expected, hit = agreement.expected, agreement.hit
    if counted.sum() < 2:
        return (
            Check("rows", counted.astype(float), "sum", 2, "too few rows have all of its columns"),
        )

    def share(name: str, passed: Mask, among: Mask, least: float, where: str) -> list[Check]:
        right = f"right in {passed[among].sum():,} of {among.sum():,} rows"
        failure = f"{where}, the best candidate is {right}; {least:.0%} is needed"
        check = Check(name, np.where(among, passed, np.nan), "mean", least, failure)
        return [check] if least and among.any() else []

    def missed_by(guess: Floats) -> Mask:
        return counted & ~close_match(guess, expected, agreement.allowed) & ~np.isnan(guess)

    def changes(over: Over) -> Mask:
        """Where the column changes, other than to or from one odd cell in a level stretch."""
        after, before, earlier = _observed_neighbours(rows, formula.column, over, (-1, 1, 2))
        return np.asarray(missed_by(before) & (before != after) & (earlier != expected))

    known = sample.known(formula.column)
    usual = np.full(len(expected), commonest(known)[0])
    uncommon = missed_by(usual)
    predicted_uncommon = counted & ~close_match(usual, agreement.computed, agreement.allowed)
    along = (node for node in windows(formula.expr) if "group" not in reaches(node))
    overs = dict.fromkeys([Over(), *(node.over or Over() for node in along)])
    changed = np.all([changes(over) for over in overs], axis=0)
    bits = surprise(sample, formula.column, expected, agreement.allowed)
    varied = len(sample.distinct[formula.column]) > MAX_CATEGORIES or len(known) < SMALL_TABLE
    specific = criteria is STATED or (
        varied and uncommon.any() and bits[uncommon].mean() >= SPECIFIC_BITS
    )
    least = criteria.matched
    if not specific:
        scattered = _misses_are_scattered(sample, rows, formula, agreement)
        least = max(least, SCATTERED_SHARE if scattered else VAGUE_SHARE)
    matched_bits = np.where(counted, bits * hit, np.nan)
    small = (
        criteria is APPROXIMATE
        and np.isfinite(rows.frame[formula.column]).sum() < ROWS_TO_BECOME_EXACT
    )
    needed = SUGGESTIVE_BITS if small else criteria.bits
    by_zero = np.zeros(len(hit), dtype=bool)
    for division in () if criteria is STATED else calls(formula.expr, "divide"):
        by_zero |= (rows.value(division.args[1]) == 0) & np.isfinite(expected) & ~agreement.checked
    return (
        *share("matched", hit, counted, least, "over all rows"),
        *share("uncommon", hit, uncommon, criteria.nontrivial, "on the less common values"),
        *share(
            "ventured",
            hit,
            predicted_uncommon,
            least - LEEWAY,
            "where it predicts something other than the commonest value",
        ),
        *share(
            "changed",
            hit,
            changed,
            criteria.nontrivial,
            "where the column changes from one row to the next",
        ),
        *share("defined", hit, counted | by_zero, MIN_DEFINED * by_zero.any(), "dividing by zero"),
        Check("surprise", matched_bits, "sum", needed, "so few matches could be a coincidence"),
    )


def _observed_neighbours(
    rows: Evaluator, name: str, over: Over, distances: Sequence[int]
) -> Iterator[Floats]:
    """The column's value so many rows earlier, with its holes left out of the count."""
    arranged, values = rows.arranged(over), rows.frame[name]
    observed = ~np.isnan(values[arranged.index])
    index, group = arranged.index[observed], arranged.group[observed]
    for distance in distances:
        own = np.arange(max(distance, 0), len(index) + min(distance, 0))
        own = own[group[own] == group[own - distance]]
        shifted = np.full(len(values), np.nan)
        shifted[index[own]] = values[index[own - distance]]
        yield shifted[rows.index]


def _misses_are_scattered(
    sample: Sample, rows: Evaluator, formula: Formula, agreement: Agreement
) -> bool:
    """Whether most misses are nowhere near a neighbouring value, or the limit of a comparison."""
    if not (missed := agreement.missed).any():
        return False
    if tests := calls(formula.expr, *ABOVE, *BELOW):
        # Each row's distance from the nearest limit, in rows.
        gaps = [pd.Series(rows.value(test.args[0] - test.args[1])) for test in tests]
        distance = np.fmin.reduce([gap.abs().groupby(gap > 0).rank().to_numpy() for gap in gaps])
        return bool(np.mean(distance[missed] > np.nanmedian(distance) / 2) > 0.5)
    values = np.sort(sample.distinct[formula.column])
    if sample.frame.columns[formula.column].kind is Kind.TEXT:
        # Labels have no neighbours, but a trend confuses the same few pairs again and again.
        pairs = np.unique([agreement.expected[missed], agreement.computed[missed]], axis=1)
        return (
            len(values) > 2
            and pairs.shape[1] > min(missed.sum(), len(values) ** 2 - len(values)) / 2
        )
    if len(values) > 2 and not agreement.rounding.columns and not isinstance(formula.expr, Ref):
        # Arithmetic that needs no rounding to hit its rows is no trend, whatever it misses.
        return not tables_in(formula.expr) or len(values) > MAX_CATEGORIES / 2
    places = np.searchsorted(values, [agreement.expected[missed], agreement.computed[missed]])
    return bool(np.mean(np.abs(places[0] - places[1]) > 1) > 0.5)


def surprise(sample: Sample, name: str, expected: Floats, allowed: Floats) -> Floats:
    """For each row, how unlikely it is in bits that another row's value would match as well."""
    column, known = sample.frame.columns[name], sample.known(name)
    near = np.searchsorted(known, expected + allowed, "right")
    near -= np.searchsorted(known, expected - allowed, "left")
    if column.kind is Kind.TEXT:
        # A text that no other row has could only have been guessed letter by letter.
        texts = sample.frame.vocabulary.decode(np.where(near <= 1, expected, np.nan))
        spelled = LETTER_CHANCE ** np.array([len(text or "") for text in texts])
        repeated = np.maximum(near, 1) / len(known)
        return np.asarray(-np.log2(np.fmin(repeated, np.fmax(spelled, MIN_CHANCE))))
    # A small table has no repeats to count, but its values still have only so many digits.
    unit = column.precision.unit(expected)
    with np.errstate(all="ignore"):
        band = np.maximum(2 * allowed, unit) / (known[-1] - known[0] + unit)
    chance: Floats = np.clip(np.fmax((near - 1) / len(known), band), MIN_CHANCE, 1)
    return -np.log2(chance)
