"""Find the test, of any type, that best sorts some rows into their classes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Ints, Mask
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.tree import (
    EMPTY,
    Call,
    Expr,
    Number,
    Over,
    Ref,
    call,
    names,
    negated,
    one_of,
    size,
    windows,
)
from sketchfill.engine.rules.conditions import is_test
from sketchfill.engine.rules.simplest import simplest
from sketchfill.sketches.search.features import offered_amounts, offered_numbers
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    FEW_COLUMNS,
    FITTED_ROWS,
    MANY_COLUMNS,
    MIN_ROWS,
    MOST_COLUMNS,
    PROBE_ROWS,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, crossed, joined
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.score import formula_bits
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.terms.columns import durations, related

# A label with more values than this is a key for a lookup, and is not listed in a test.
MAX_LABEL_VALUES = 60
# The best few measures are found on so many rows, and their thresholds on all.
SCREENING_ROWS = 400
# What a test has to save, in bits, to be preferred to another. A threshold costs more the more
# values it could lie between, so of two columns that cut alike the coarser wins: an age, not a
# birth date.
THRESHOLD_BITS_PER_DOUBLING = 1.2
# A measure of several columns is one of many. So is a comparison, but it has no limit to fit.
COMPOUND_BITS, READY_TEST_BITS = 6, 4
# Each value in a list of labels, and in a list of numbers, which people write far less often.
LISTED_LABEL_BITS, LISTED_NUMBER_BITS = 1.5, 4
# A split has to save this many bits, or a good part of all that there are, or it is luck.
MIN_GAIN = 9.0
# What it takes to name a row that the tests send to the wrong branch.
MISS_BITS = 10
# Two values this close, relatively, are the same but for floating point.
SAME_VALUE = 1e-11

OPPOSITES = {"less": "at_least", "at_most": "more", "equal": "unequal"}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}


@dataclass(frozen=True)
class CaseTest:
    test: Expr = EMPTY
    gain: float = 0.0
    """The bits that it saves in telling each row's class."""
    price: float = 0.0

    @property
    def worth(self) -> float:
        return self.gain - self.price

    def is_telling(self, classes: Ints) -> bool:
        return self.gain >= min(MIN_GAIN, CASE_SHARE * float(entropy(np.bincount(classes))))


class Tests:
    """Thresholds on measures, comparisons of two columns, and lists of labels."""

    def __init__(self, problem: SearchProblem, branches: Sequence[Expr]) -> None:
        self.problem, table, rows = problem, problem.table, problem.rows
        terms = list(dict.fromkeys(_measures(problem, branches)))
        self.measures = FeatureMatrix.of(rows, [x for x in terms if not is_test(x)])
        self.flags = joined(
            FeatureMatrix.of(rows, [*filter(is_test, terms)]), *_comparisons(problem)
        )
        self._sides = [(self.flags.values == side).astype(np.float32) for side in (1, 0)]
        self.prices = np.array([_price(table, x) for x in terms if not is_test(x)])
        most = min(MAX_LABEL_VALUES, rows.size / MIN_ROWS)
        labels = [x for x in problem.labels if table.count(x) <= most]
        self.labels = list(dict.fromkeys([*labels, *problem.categories]))[:MOST_COLUMNS]
        self._best: dict[tuple[bytes, bytes], CaseTest] = {}

    def best(self, index: Ints, classes: Ints) -> CaseTest:
        """The split of these of the problem's rows, whose classes are numbered from 0."""
        # Lists of rules ask about the same rows again and again, also with the classes swapped.
        if (key := (index.tobytes(), pd.factorize(classes)[0].tobytes())) not in self._best:
            splits = self.splits(index, classes)
            self._best[key] = max(splits, key=lambda split: split.worth, default=CaseTest())
        return self._best[key]

    def splits(self, index: Ints, classes: Ints) -> Iterator[CaseTest]:
        """The best few of each type."""
        marks = np.eye(classes.max() + 1, dtype=np.int64)[classes]
        if len(self.flags):
            yield self._flag(index, marks)
        if len(self.measures) and len(index) > 1:
            yield from self._thresholds(index, marks)
        for label in self.labels:
            yield from self._lists(label, index, marks)

    def _flag(self, index: Ints, marks: Ints) -> CaseTest:
        counts = np.zeros((self.problem.rows.size, marks.shape[1]), dtype=np.float32)
        counts[index] = marks
        passing, failing = ((side @ counts).astype(np.int64) for side in self._sides)
        gains = _gain(passing, passing + failing)
        prices = READY_TEST_BITS + self.flags.cost / 2
        best = int(np.argmax(gains - prices))
        return CaseTest(self.flags.term(best), float(gains[best]), float(prices[best]))

    def _thresholds(self, index: Ints, marks: Ints) -> Iterator[CaseTest]:
        place_in_class = (marks.cumsum(axis=0) * marks).max(axis=1)
        few = np.argsort(place_in_class, kind="stable")[:SCREENING_ROWS]
        worth = (
            cut_gains(self.measures.values[:, index[few]], marks[few])[0].max(axis=1) - self.prices
        )
        finalists = np.argsort(-worth, kind="stable")[:TOP_COLUMNS].tolist()
        cuts, ordered = cut_gains(self.measures.values[finalists][:, index], marks)
        for which, gains, values in zip(finalists, cuts, ordered, strict=True):
            if np.isfinite(gains[cut := int(gains.argmax())]):
                test = self._below(self.measures.term(which), *values[cut : cut + 2].tolist())
                yield CaseTest(test, float(gains[cut]), float(self.prices[which]))

    def _below(self, measure: Expr, low: float, high: float) -> Expr:
        """The plainest test that `low` passes and `high` fails."""
        if self.problem.table.is_time(measure):
            moment = pd.Timestamp(high, unit="s")
            day = moment.normalize()
            starts = (day.replace(month=1, day=1), day.replace(day=1), day, moment)
            start = next(start for start in starts if start.timestamp() > low or start == moment)
            return call("less", measure, call("date", start.isoformat().removesuffix("T00:00:00")))
        return threshold(measure, low, high)

    def _lists(self, label: Expr, index: Ints, marks: Ints) -> Iterator[CaseTest]:
        table, values = self.problem.table, self.problem.rows.value(label)[index]
        known = np.isfinite(values)
        kinds, kind = np.unique(values[known], return_inverse=True)
        if len(kinds) < 2:
            return
        each = np.eye(len(kinds), dtype=np.int64)
        counts = each[kind].T @ marks[known]
        # Each value alone, those that mostly have one class, and those that ever have it.
        usual = counts.argmax(axis=1) == np.arange(marks.shape[1])[:, None]
        lists = np.vstack([each == 1, usual, counts.T > 0])
        lists ^= (lists.mean(axis=1) > 0.5)[:, None]
        gains = np.where(lists.any(axis=1), _gain(lists @ counts, counts.sum(axis=0)), -np.inf)
        bits = LISTED_LABEL_BITS if table.is_text(label) else LISTED_NUMBER_BITS
        prices = max(bits, math.log2(len(kinds))) * lists.sum(axis=1)
        best = int(np.argmax(gains - prices))
        listed = sorted(
            (table.literal(label, value) for value in kinds[lists[best]].tolist()), key=repr
        )
        yield CaseTest(one_of(label, listed), float(gains[best]), float(prices[best]))


def opposite(test: Expr) -> Expr:
    """The negation as a person would write it: `not a < b` as `a >= b`."""
    match test:
        case Call("both" | "either" as function, args):
            return call("either" if function == "both" else "both", *map(opposite, args))
        case Call(function, args) if function in OPPOSITES:
            return call(OPPOSITES[function], *args)
        case Call("opposite", (inner,)):
            return inner
    return negated(test)


def threshold(measure: Expr, low: float, high: float) -> Expr:
    """The plainest test of a number that `low` passes and `high` fails."""
    dust = SAME_VALUE * max(abs(low), abs(high)) / 10
    limit = simplest(low - dust, high + dust)
    doubled = simplest(2 * (low - dust), 2 * (high + dust))
    # Of two limits with as many digits, people choose the one that ends in 5.
    if formula_bits(Number(doubled)) < formula_bits(Number(limit)):
        limit = doubled / 2
    comparison = "at_most" if limit <= low + dust else "less"
    if limit == 0 and isinstance(measure, Call) and measure.function == "subtract":
        return call(comparison, *measure.args)
    return call(comparison, measure, limit)


def _measures(problem: SearchProblem, branches: Sequence[Expr]) -> Iterator[Expr]:
    """What a threshold may be set on, and the tests that features offer ready made."""
    whole = problem.parent or problem
    yield from (*related(problem, MOST_COLUMNS), *problem.times, *durations(problem))
    offered = dict.fromkeys([*filter(is_test, offered_numbers(whole)), *offered_amounts(whole)])
    yield from islice((x for x in offered if names(x) <= problem.inputs), 2 * MOST_COLUMNS)
    for a, b in combinations(related(problem, FEW_COLUMNS), 2):
        yield from (a - b, a + b, a * b, a / b)
    computed = [branch for branch in branches if names(branch) and problem.is_ordered]
    for branch in computed:
        yield branch
        if isinstance(branch, Call) and branch.function == "multiply":
            yield from (arg for arg in branch.args if not isinstance(arg, Number))
    if len(computed) > 1 and problem.whole.frame.blocks is None:
        # A rule can change partway through a table that has no dates.
        yield call("row_number", over=Over())


def _comparisons(problem: SearchProblem) -> Iterator[FeatureMatrix]:
    """Of each two inputs of one type whose values could be either way round."""
    table = problem.table
    numbers = [x for x in related(problem, MANY_COLUMNS) if table.count(x) > 2]
    for columns, functions in (
        (numbers, ("less", "at_most", "equal")),
        (problem.times[:FEW_COLUMNS], ("less", "at_most", "equal")),
        (problem.labels[:MANY_COLUMNS], ("equal",)),
    ):
        matrix = FeatureMatrix.of(problem.rows, columns)
        few = matrix.values[:, None, :PROBE_ROWS], matrix.values[None, :, :PROBE_ROWS]
        for function in functions:
            outcomes = FUNCTIONS[function].body(*few)
            either_way = (outcomes == 1).any(axis=2) & (outcomes == 0).any(axis=2)
            first, second = np.nonzero(np.triu(either_way, 1))
            yield crossed(function, matrix, matrix, (first, second))


def _price(table: TableStatistics, measure: Expr) -> float:
    values = max((table.count(Ref(name)) for name in names(measure)), default=FITTED_ROWS)
    compound = COMPOUND_BITS * (size(measure) > 2 or bool(windows(measure)))
    return compound + size(measure) / 2 + THRESHOLD_BITS_PER_DOUBLING * math.log2(values + 1)


def cut_gains(values: Floats, marks: Ints) -> tuple[Floats, Floats]:
    """The bits saved by cutting each measure after each row, and the measures in order."""
    order = np.argsort(values, axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    known = np.isfinite(ordered)

    def saved(counted: Mask) -> Floats:
        """One count's part in the entropy of all the rows, less that in each side's."""
        below = np.cumsum(counted, axis=1)
        total, below = below[:, -1:], below[:, :-1]
        bits = _COUNT_TIMES_LOG.take
        return np.asarray(bits(total) - bits(below) - bits(total - below))

    gains = saved(known)
    for members in marks.T > 0:
        gains -= saved(members.take(order) & known)
    apart = np.diff(ordered, axis=1) > SAME_VALUE * np.abs(ordered[:, 1:])
    return np.where(apart, gains, -np.inf), ordered


def _gain(inside: Ints, total: Ints) -> Floats:
    return entropy(total) - entropy(inside) - entropy(total - inside)


_COUNTS = np.arange(2 * FITTED_ROWS)
_COUNT_TIMES_LOG = _COUNTS * np.log2(np.maximum(_COUNTS, 1))


def entropy(counts: Ints) -> Floats:
    """The bits that it takes to tell each row's class, given the counts of the classes."""
    return np.asarray(_COUNT_TIMES_LOG[counts.sum(axis=-1)] - _COUNT_TIMES_LOG[counts].sum(axis=-1))
