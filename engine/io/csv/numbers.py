"""Numbers as a column writes them: read into floats, and written back in the same style."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.data.encoding import is_text
from sketchfill.engine.io.csv.counts import CellCounts
from sketchfill.engine.io.csv.dialect import escape_formulas
from sketchfill.engine.io.csv.digits import all_in_ascii
from sketchfill.engine.io.csv.shapes import ACCOUNTING_ZERO, DASHES, Form, form_of, shapes
from sketchfill.engine.io.csv.spans import cut, parts
from sketchfill.engine.io.source import numbers_in

INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
# A float counts exactly up to this many digits. Longer whole numbers are identifiers.
EXACT_DIGITS = 15
# After a plus sign, this many digits are a telephone number.
PHONE_DIGITS = 9
# Typing errors in up to this share of the cells do not change a column's type or style.
STRAY_SHARE = 0.02
# Up to this many different words are symbols, such as `Suppressed`, and not free text.
FEW_WORDS = 6
# With this many dashes, a rule's proof tells whether they are zeros.
MIN_DASHES, MIN_DASH_SHARE = 5, 0.05
TO_CREDIT = str.maketrans("Dd", "Cc")


def readable(counts: CellCounts, decimal: str) -> dict[str, Form]:
    """The shapes that are numbers in the column's commonest unit; none in a column of text."""
    forms = {shape: form for shape in counts.numbers if (form := form_of(shape, decimal))}
    if not forms or any(map(_is_identifier, forms.values())):
        return {}
    unit = _commonest(counts, {shape: form.unit for shape, form in forms.items()})
    currency = _commonest(counts, {s: form.currency for s, form in forms.items() if form.currency})
    forms = {
        shape: form
        for shape, form in forms.items()
        if (form.unit == unit or shape == "0") and form.currency in (currency, "")
    }
    # INV 1001 is no sum of money.
    if currency.isalpha() and not any(form.fraction or form.group for form in forms.values()):
        return {}
    return forms if _mostly_numbers(counts, sum(counts.numbers[shape] for shape in forms)) else {}


def _mostly_numbers(counts: CellCounts, numbers: int) -> bool:
    """Whether the other cells are few enough, or enough alike, to be notes among the numbers."""
    other_units = counts.numbers.total() - numbers
    strays = counts.cells - counts.numbers.total() - counts.words.total()
    words = sum(n for word, n in counts.words.items() if not _is_numeric(word))
    allowed = max(STRAY_SHARE * numbers, 1 if numbers > 3 else 0)
    # A few recurring words may fill nine cells in ten, and any others only one.
    most_words = 9 * numbers if len(counts.words) <= FEW_WORDS else numbers / 9
    return other_units <= max(numbers / 3, allowed) and strays <= allowed and words <= most_words


def _is_identifier(form: Form) -> bool:
    phone = form.prefix == "+" and form.digits >= PHONE_DIGITS and form.group != ","
    long = form.digits > EXACT_DIGITS or phone
    return form.is_code or (long and not form.fraction and not form.exponent)


def _is_numeric(word: str) -> bool:
    return word in DASHES or bool(INFINITY.fullmatch(word) or ACCOUNTING_ZERO.fullmatch(word))


def _commonest(counts: CellCounts, traits: Mapping[str, str]) -> str:
    votes = Counter[str]()
    for shape, trait in traits.items():
        votes[trait] += counts.numbers[shape]
    return max(sorted(votes), key=votes.__getitem__, default="")


@dataclass(frozen=True, eq=False)
class NumberStyle:
    """With words among them, such as `Suppressed`, the numbers are read as plain text: 1234.5."""

    forms: Mapping[str, Form]
    decimal: str
    words: Mapping[str, float]
    """The texts without digits that are numbers."""
    positive: str = "{}"
    negative: str = "-{}"
    group: str = ""
    places: int = 0
    """The fewest decimals that are written."""
    exponent: str = ""
    unread: int = 0
    """How many cells are no numbers."""

    @property
    def lossless(self) -> bool:
        """Whether floats say all that the texts do."""
        return not self.unread

    @classmethod
    def of(cls, counts: CellCounts, decimal: str) -> Self:
        forms = readable(counts, decimal)
        numbers = sum(counts.numbers[shape] for shape in forms)
        words = {word: float(word) for word in counts.words if INFINITY.fullmatch(word)}
        words |= {word: 0.0 for word in counts.words if ACCOUNTING_ZERO.fullmatch(word)}
        unread = counts.cells - numbers - sum(counts.words[word] for word in words)
        dashes = {dash: 0.0 for dash in DASHES if _is_zero(dash, counts, forms)}
        around = {s: f"{form.prefix}{{}}{form.suffix}" for s, form in forms.items() if s != "0"}
        positive = _commonest(counts, {s: a for s, a in around.items() if not forms[s].negative})
        negative = _commonest(counts, {s: a for s, a in around.items() if forms[s].negative})
        positive = positive or _unsigned(negative) or "{}"
        groups = {shape: form.group for shape, form in forms.items() if form.digits > 3}
        return cls(
            forms,
            decimal,
            words | dashes,
            positive,
            negative or ("-" + positive.replace("+", "")),
            group=_commonest(counts, groups),
            places=_fewest_places(counts, forms),
            exponent=_commonest(counts, {s: form.exponent[:1] for s, form in forms.items()}),
            unread=unread - sum(counts.words[dash] for dash in dashes),
        )

    @property
    def type(self) -> pa.DataType:
        return pa.string() if self.unread else pa.float64()

    @property
    def whole(self) -> bool:
        return not any(self.words.values()) and not any(
            form.fraction or form.exponent for form in self.forms.values()
        )

    @property
    def unit(self) -> str:
        return max(form.currency + form.unit for form in self.forms.values())

    def read(self, texts: pa.Array) -> pa.Array:
        numbers = self.numbers(texts)
        if not self.unread:
            return numbers
        # A bare 0.05 among percentages is in another unit, and must not pass for one of them.
        quoted = pc.binary_join_element_wise("'", texts, "")
        words = pc.if_else(numbers_in(texts).is_valid(), quoted, texts)
        return pc.if_else(pc.is_nan(numbers), words, _plain(numbers))

    def numbers(self, texts: pa.Array) -> pa.Array:
        """NaN for a text that is no number."""
        texts, forms = all_in_ascii(texts), [*self.forms.values()]
        plain = all(form.prefix in ("", "-") and not (form.suffix or form.group) for form in forms)
        if plain and not (self.unread or self.words):
            return self._floats(texts)
        shaped, by_shape = shapes(texts.fill_null("")), dict(self.forms)
        if not self.unread:
            # A fill may be the column's first negative number, or its longest.
            seen = pc.unique(shaped).to_pylist()
            by_shape |= {shape: form for shape in seen if (form := form_of(shape, self.decimal))}
        forms, which = [*by_shape.values()], pc.index_in(shaped, pa.array(by_shape, pa.string()))
        known = np.asarray(which.is_valid())
        index = which.drop_null().to_numpy()
        data, offsets = parts(texts.filter(known))
        sizes = [
            (len(f.prefix.encode()), len(f.suffix.encode()), -1 if f.negative else 1) for f in forms
        ]
        before, after, sign = np.array(sizes).reshape(-1, 3)[index].T
        digits = cut(data, offsets[:-1] + before, offsets[1:] - after)
        for group in {form.group for form in forms} - {""}:
            digits = pc.replace_substring(digits, group, "")
        values = np.full(len(texts), np.nan)
        values[known] = sign * self._floats(digits).to_numpy()
        for word, value in self.words.items():
            values[np.asarray(pc.equal(texts, word).fill_null(False))] = value
        return pa.array(values, mask=np.asarray(texts.is_null()))

    def _floats(self, digits: pa.Array) -> pa.Array:
        if self.decimal == ",":
            digits = pc.replace_substring(digits, ",", ".")
        return digits.cast(pa.float64())

    def write(self, values: pa.Array) -> pa.Array:
        """Every digit of each value is written: it has been rounded as its column is."""
        if is_text(values.type):
            parsed = numbers_in(values)
            words = escape_formulas(values.cast(pa.string()))
            return pc.if_else(parsed.is_valid(), self.write(parsed.fill_null(0)), words)
        numbers = values.cast(pa.float64(), safe=False).to_numpy()
        digits = (self._scientific if self.exponent else self._positional)(np.abs(numbers))
        positive, negative = (
            pc.binary_join_element_wise(around.split("{}")[0], digits, around.split("{}")[1], "")
            for around in (self.positive, self.negative)
        )
        texts = pc.if_else(numbers < 0, negative, positive)
        zero = next((word for word, value in self.words.items() if value == 0), None)
        return texts if zero is None else pc.if_else(numbers == 0, zero, texts)

    def _scientific(self, sizes: Floats) -> pa.Array:
        spelled = (np.format_float_scientific(x, min_digits=self.places) for x in sizes)
        marks = {ord("e"): self.exponent, ord("."): self.decimal}
        return pa.array([text.replace(".e", "e").translate(marks) for text in spelled], pa.string())

    def _positional(self, sizes: Floats) -> pa.Array:
        texts = _plain(pa.array(sizes))
        whole, fraction = pc.extract_regex(texts, r"(?P<whole>\d+)\.?(?P<fraction>\d*)").flatten()
        if self.group:
            lakhs = any(",99," in form.whole for form in self.forms.values())
            # Counted from the right: three digits, and then two or three at a time.
            groups = r"^\d{1,3}|\d{1,2}" if lakhs else r"\d{1,3}"
            whole = pc.replace_substring_regex(pc.ascii_reverse(whole), groups, rf"\0{self.group}")
            whole = pc.utf8_ltrim(pc.utf8_reverse(whole), self.group)
        fraction = pc.ascii_rpad(fraction, self.places, "0")
        joined = pc.binary_join_element_wise(whole, fraction, self.decimal)
        return pc.ascii_rtrim(joined, self.decimal)


def _plain(numbers: pa.Array) -> pa.Array:
    """The shortest digits that give each float again, with no exponent."""
    texts = numbers.cast(pa.string())
    if (short := pc.match_substring(texts, "e").fill_null(False)).true_count:
        long = [np.format_float_positional(x, trim="-") for x in numbers.filter(short).to_numpy()]
        texts = pc.replace_with_mask(texts, short, pa.array(long))
    return texts


def _fewest_places(counts: CellCounts, forms: Mapping[str, Form]) -> int:
    """The decimals that all numbers have, but for strays and a bare zero."""
    places = [len(form.fraction) for form in forms.values()]
    weights = [0 if shape == "0" else counts.numbers[shape] for shape in forms]
    at_most = np.bincount(places, weights).cumsum()
    return int((at_most[:-1] <= STRAY_SHARE * at_most[-1]).sum())


def _unsigned(negative: str) -> str:
    """How a column that has only negative numbers would write a positive one.

    >>> _unsigned("({}) USD"), _unsigned("{} dr")
    ('{} USD', '{} cr')
    """
    credit = re.sub(r"(?i)\bdr\b", lambda debit: debit[0].translate(TO_CREDIT), negative)
    return re.sub(f"[{DASHES}()]", "", credit)


def _is_zero(dash: str, counts: CellCounts, forms: Mapping[str, Form]) -> bool:
    """A dash is nil in ledgers and counts, which then never write 0. Elsewhere it is no value."""
    frequent = counts.words[dash] >= max(MIN_DASHES, MIN_DASH_SHARE * counts.cells)
    amounts = all(len(form.fraction) in (0, 2) and not form.unit for form in forms.values())
    return frequent and amounts and not counts.zeros
