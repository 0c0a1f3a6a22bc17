"""The functions of text. Places count from 1, or from -1 at the end.

A result that has no characters is an empty cell.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Texts
from sketchfill.engine.formula.registry import function

LETTERS, DIGITS = r"[^\W\d_]+", r"[0-9]+"
# No formula may make a cell fill the memory.
MAX_TEXT_LENGTH = 1_000_000


def per_row(work: Callable[..., Any], *arguments: Any) -> Texts:
    """The result for each row that has all of its arguments. Equal rows are computed once."""
    columns = [np.atleast_1d(argument) for argument in arguments]
    (size,) = np.broadcast_shapes(*(column.shape for column in columns))
    places, known = np.zeros(size, dtype=np.int64), np.ones(size, dtype=bool)
    for column in columns:
        finite = column if column.dtype == object else np.where(np.isinf(column), np.nan, column)
        codes, distinct = pd.factorize(finite)
        known &= codes >= 0
        if len(column) > 1:
            places = pd.factorize(places * (len(distinct) + 1) + codes + 1)[0]
    # Places are numbered as they first appear.
    first = np.flatnonzero(known & (np.diff(np.maximum.accumulate(places), prepend=-1) > 0))
    cells = (np.broadcast_to(column, size)[first].tolist() for column in columns)
    results = np.full(places.max(initial=0) + 1, None, dtype=object)
    results[places[first]] = [None if x == "" else x for x in map(work, *cells)]
    return np.asarray(results[places])


def _nth(items: list[str], n: float) -> str | None:
    return items[int(n) - (n > 0)] if 1 <= abs(n) <= len(items) else None


def nth_match(expression: str, text: str, n: float) -> str | None:
    return _nth(re.findall(expression, text), n)


def _split(text: str, delimiter: str) -> list[str]:
    return text.split(delimiter) if delimiter else [text]


@function()
def concat(first: Texts, *others: Texts) -> Texts:
    """The texts, one after another."""
    parts = np.broadcast_arrays(*map(np.atleast_1d, (first, *others)))
    known = np.flatnonzero(np.all([pd.notna(part) for part in parts], axis=0))
    lengths = sum(np.fromiter(map(len, part[known]), np.int64) for part in parts)
    known = known[(lengths > 0) & (lengths <= MAX_TEXT_LENGTH)]
    joined = np.full(len(parts[0]), None, dtype=object)
    joined[known] = [*map("".join, zip(*(part[known] for part in parts), strict=True))]
    return joined


@function()
def left(text: Texts, n: Floats) -> Texts:
    """The first n characters."""
    return per_row(lambda text, n: text[: max(int(n), 0)], text, n)


@function()
def right(text: Texts, n: Floats) -> Texts:
    """The last n characters."""
    return per_row(lambda text, n: text[max(len(text) - int(n), 0) :], text, n)


@function()
def substring(text: Texts, first: Floats, last: Floats | int = -1) -> Texts:
    """The characters from place first to place last, both included."""

    def cut(text: str, first: float, last: float) -> str:
        return text[int(first) - (first > 0) : None if last == -1 else int(last) + (last < 0)]

    return per_row(cut, text, first, last)


@function()
def part(text: Texts, delimiter: Texts, n: Floats) -> Texts:
    """The nth of the parts that the delimiter separates."""
    return per_row(lambda text, mark, n: _nth(_split(text, mark), n), text, delimiter, n)


@function()
def before(text: Texts, delimiter: Texts, n: Floats | int = 1) -> Texts:
    """What precedes the nth delimiter, or all of the text if it has too few."""

    def cut(text: str, mark: str, n: float) -> str:
        return mark.join(_split(text, mark)[: int(n)]) or text * (text.count(mark) < abs(n))

    return per_row(cut, text, delimiter, n)


@function()
def after(text: Texts, delimiter: Texts, n: Floats | int = 1) -> Texts:
    """What follows the nth delimiter. Empty if the text has too few."""

    def cut(text: str, mark: str, n: float) -> str | None:
        parts = _split(text, mark)
        return mark.join(parts[int(n) :]) if 1 <= abs(n) < len(parts) else None

    return per_row(cut, text, delimiter, n)


@function()
def letters(text: Texts, n: Floats | int = 1) -> Texts:
    """The nth run of letters."""
    return per_row(lambda text, n: nth_match(LETTERS, text, n), text, n)


@function()
def digits(text: Texts, n: Floats | int = 1) -> Texts:
    """The nth run of digits."""
    return per_row(lambda text, n: nth_match(DIGITS, text, n), text, n)


@function()
def only_digits(text: Texts) -> Texts:
    """All of the digits, and nothing else."""
    return per_row(lambda text: "".join(re.findall(DIGITS, text)), text)


@function()
def only_letters(text: Texts) -> Texts:
    """All of the letters."""
    return per_row(lambda text: "".join(re.findall(LETTERS, text)), text)


@function()
def only_capitals(text: Texts) -> Texts:
    """All of the capital letters."""
    return per_row(lambda text: "".join(filter(str.isupper, text)), text)


@function()
def initials(text: Texts) -> Texts:
    """The first character of each word."""
    return per_row(lambda text: "".join(word[0] for word in text.split()), text)


@function()
def remove_prefix(text: Texts, prefix: Texts) -> Texts:
    """What follows the prefix. Empty if the text starts otherwise."""
    return per_row(lambda text, x: text[len(x) :] * text.startswith(x), text, prefix)


@function()
def remove_suffix(text: Texts, suffix: Texts) -> Texts:
    """What precedes the suffix. Empty if the text ends otherwise."""
    return per_row(lambda text, x: text.removesuffix(x) * text.endswith(x), text, suffix)


@function()
def upper(text: Texts) -> Texts:
    """In capitals."""
    return per_row(str.upper, text)


@function()
def lower(text: Texts) -> Texts:
    """In small letters."""
    return per_row(str.lower, text)


@function()
def proper(text: Texts) -> Texts:
    """With a capital at the start of each run of letters, and small letters elsewhere."""
    return per_row(str.title, text)


@function()
def capitalize(text: Texts) -> Texts:
    """With a capital at the start, and small letters elsewhere."""
    return per_row(str.capitalize, text)


@function()
def trim(text: Texts) -> Texts:
    """Without white space at either end."""
    return per_row(str.strip, text)


@function()
def squish(text: Texts) -> Texts:
    """Trimmed, and with one space between words, as a spreadsheet's TRIM leaves it."""
    return per_row(lambda text: " ".join(text.split()), text)


@function()
def replace(text: Texts, old: Texts, new: Texts) -> Texts:
    """With new in place of every old."""

    def replaced(text: str, old: str, new: str) -> str | None:
        parts = _split(text, old)
        return new.join(parts) if len(text) + len(parts) * len(new) <= MAX_TEXT_LENGTH else None

    return per_row(replaced, text, old, new)


@function()
def pad_left(text: Texts, width: int, filler: Texts) -> Texts:
    """With the filler in front, up to this many characters."""
    return per_row(lambda text, x: text.rjust(width, x[:1] or " "), text, filler)


@function()
def pad_right(text: Texts, width: int, filler: Texts) -> Texts:
    """With the filler behind, up to this many characters."""
    return per_row(lambda text, x: text.ljust(width, x[:1] or " "), text, filler)


@function()
def length(text: Texts) -> Floats:
    """The number of characters."""
    return per_row(len, text).astype(float)


@function()
def occurrences(text: Texts, sought: Texts) -> Floats:
    """How often the text has the sought one in it."""
    return per_row(lambda text, x: len(_split(text, x)) - 1, text, sought).astype(float)


@function()
def contains(text: Texts, sought: Texts) -> Floats:
    """Whether the text has the sought one in it. Letter case counts."""
    return per_row(str.__contains__, text, sought).astype(float)


@function()
def starts_with(text: Texts, prefix: Texts) -> Floats:
    """Whether the text starts so."""
    return per_row(str.startswith, text, prefix).astype(float)


@function()
def ends_with(text: Texts, suffix: Texts) -> Floats:
    """Whether the text ends so."""
    return per_row(str.endswith, text, suffix).astype(float)


@function()
def text_pattern(text: Texts) -> Texts:
    """Its shape, such as "Aa-9": A for a run of capitals, a for other letters, 9 for digits."""

    def kind(x: str) -> str:
        return "9" if x.isdigit() else "A" if x.isupper() else "a" if x.isalpha() else x

    return per_row(lambda text: re.sub(r"([Aa9])\1+", r"\1", "".join(map(kind, text))), text)
