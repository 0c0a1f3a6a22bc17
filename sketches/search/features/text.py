"""What can be read out of text: numbers, clock times, dates, lengths, and tests for words."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import permutations

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Ref, call
from sketchfill.sketches.search.features.inputs import columns_of, glance
from sketchfill.sketches.search.features.time_formats import times_in

# A number or a clock time is read out of a column if this share of its cells have one.
READ_SHARE = 0.8
# Sizes such as 20x30x5 have three numbers.
MAX_NUMBERS = 3
# A shift has a start, an end and perhaps a break.
MAX_CLOCKS = 4
# Ledgers write a negative amount as (12.50), 12.50-, -$12.50 or with a side's initials.
NEGATIVE_MARKS = ("(", "-", "CR", "DR")
# A list's items are parted by one of its commonest few signs.
MAX_SEPARATORS = 3
# With no more values, a column is a category: its length or its words only name those values.
FEW_VALUES = 4
# A target with more values is split at its median, to see which words go with it.
MAX_CLASSES = 16
# So many words of a column are offered as tests, those that say most about the target first.
MAX_TESTS = 10
# A word is offered if it accounts for so many times the share of the target that chance would.
BEYOND_CHANCE = 4
# Prefixes and suffixes of up to so many characters are tried.
MAX_AFFIX = 3
WORD = re.compile(r"[^\W\d_]+|[0-9]+|[\W_]")
HOUR, DAY = call("hours", 1), call("days", 1)


def text_features(rows: Evaluator, target: str, inputs: Collection[str]) -> Iterator[Expr]:
    rows = glance(rows, target)
    texts, y = columns_of(rows, inputs, Kind.TEXT), rows.frame[target][rows.index]
    clocks = clocks_in(rows, inputs)
    yield from (clock / HOUR for clock in clocks)
    for start, end in permutations(clocks, 2):
        spans = rows.value(end - start)
        if (spans > 0).sum() > (spans < 0).sum():
            yield (end - start) % DAY / HOUR if (spans < 0).any() else (end - start) / HOUR
    if len(np.unique(y)) > MAX_CLASSES and rows.frame.columns[target].kind.is_ordered:
        y = (y > np.median(y)).astype(float)
    for text in texts:
        yield from (numbers := numbers_in(rows, text))
        if numbers and (rows.value(Ref(target)) < 0).any():
            yield from _signed(rows, text, numbers[0])
        if pd.Series(rows.value(text)).nunique() > FEW_VALUES:
            yield call("length", text)
            yield from (call("occurrences", text, mark) for mark in _separators(rows, text))
            yield from word_tests(rows, text, y)
            for time in times_in(rows, text):
                yield from (call(part, time) for part in ("year", "month", "day"))


def _signed(rows: Evaluator, text: Expr, number: Expr) -> Iterator[Expr]:
    """The number made negative where the text has an accountant's mark for that."""
    for test in (call("contains", text, mark) for mark in NEGATIVE_MARKS):
        if {0, 1} <= {*rows.value(test)}:
            yield call("where", test, -call("abs", number), number)


def _separators(rows: Evaluator, text: Expr) -> list[str]:
    """The commonest signs whose number varies from cell to cell, as between a list's items."""
    cells = [cell for cell in rows.literals(text).tolist() if cell]
    signs = Counter(re.findall(r"[\W_]", "".join(cells)))
    common = (sign for sign, _ in signs.most_common(MAX_SEPARATORS))
    return [sign for sign in common if len({cell.count(sign) for cell in cells}) > 1]


def _is_read(rows: Evaluator, text: Expr, reading: Expr) -> bool:
    read, known = (np.sum(~np.isnan(rows.value(each))) for each in (reading, text))
    return bool(read and read >= READ_SHARE * known)


def numbers_in(rows: Evaluator, text: Expr) -> list[Expr]:
    """The numbers that most of the column's cells have, and that vary."""
    found: dict[bytes, Expr] = {}
    for n in (*range(1, MAX_NUMBERS + 1), -1):
        number = call("parse_number", text, *[n] * (n != 1))
        if _is_read(rows, text, number) and pd.Series(values := rows.value(number)).nunique() > 1:
            found.setdefault(values.tobytes(), number)
        elif not _is_read(rows, text, number) and n == 1:
            break
    return list(found.values())


def clocks_in(rows: Evaluator, inputs: Collection[str]) -> list[Expr]:
    """The clock times and durations that columns of text hold, alone or as in "9:00-17:30"."""
    found: list[Expr] = []
    for text in columns_of(rows, inputs, Kind.TEXT):
        for parts in ([text], [call("part", text, "-", n) for n in (1, 2)]):
            clocks = [call("parse_duration", part) for part in parts]
            if all(_is_read(rows, text, clock) for clock in clocks):
                found += clocks
                break
    return found[:MAX_CLOCKS]


def word_tests(rows: Evaluator, text: Expr, classes: Floats) -> list[Expr]:
    """The tests for a word, a sign, a prefix or a suffix that best tell these classes apart."""
    having: dict[tuple[str, str], list[int]] = defaultdict(list)
    for row, cell in enumerate(rows.literals(text).tolist()):
        for mark in _marks(cell or ""):
            having[mark].append(row)
    codes = pd.factorize(classes)[0]
    totals, gains = np.bincount(codes), dict[tuple[int, ...], tuple[float, str, str]]()
    impurity = len(codes) - totals @ totals / max(len(codes), 1)
    for (function, word), members in sorted(having.items(), key=_plainest_first):
        if 1 < len(members) < len(codes) and (key := tuple(members)) not in gains:
            inside = np.bincount(codes[members], minlength=len(totals))
            purity = sum(side @ side / side.sum() for side in (inside, totals - inside))
            gains[key] = purity - (len(codes) - impurity), function, word
    least = impurity * min(BEYOND_CHANCE / len(codes), 1 / 2) if gains else 0
    best = sorted(gains.values(), key=lambda found: -found[0])[:MAX_TESTS]
    return [_test(text, function, word) for gain, function, word in best if gain > least]


def _marks(cell: str) -> set[tuple[str, str]]:
    words = WORD.findall(cell)
    marks = {("contains", word) for word in words} | {("folded", word.lower()) for word in words}
    for size in range(1, min(len(cell), MAX_AFFIX) + 1):
        marks |= {("starts_with", cell[:size]), ("ends_with", cell[-size:])}
    marks |= {("starts_with", word) for word in words[:1]}
    return marks | {("ends_with", word) for word in words[-1:]}


def _plainest_first(item: tuple[tuple[str, str], list[int]]) -> tuple[bool, int, str, str]:
    """Of tests that pick the same rows, the longest word is the least likely by chance."""
    (function, word), _ = item
    return function == "folded", -len(word), function, word


def _test(text: Expr, function: str, word: str) -> Expr:
    if function == "folded":
        return call("contains", call("lower", text), word)
    return call(function, text, word)
