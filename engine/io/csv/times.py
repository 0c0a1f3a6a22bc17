"""Dates and times as a column spells them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.date_formats import formats_of, order_of
from sketchfill.engine.io.csv.digits import all_in_ascii

DATE = re.compile(
    r"(\d{1,2}|\d{4}|[A-Za-z]{3,9})(?P<gap>[-/. ])(\d{1,2}|[A-Za-z]{3,9})"
    r"((?P=gap)|, )(\d{1,2}|\d{4})"
    r"((,? |T)\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?)?",
    re.ASCII,
)
ORDERS = ("mdy", "dmy", "ymd")


def date_formats_of(texts: pa.Array, holes: Collection[str]) -> frozenset[str]:
    """The formats in which all of these texts are dates, but for the holes."""
    held = pc.invert(pc.is_in(texts, pa.array(holes)))
    possible = _guesses(texts[pc.index(held, True).as_py()].as_py())
    distinct = pc.unique(texts.filter(held)) if possible else texts
    # The first few rule out most formats at little cost.
    for some in (distinct[:100], distinct[100:]):
        possible = [each for each in possible if not _parsed(some, each).null_count]
    return frozenset(possible)


def _guesses(text: str) -> list[str]:
    formats = formats_of(text) if DATE.fullmatch(text) else []
    # "May" is both a month's name and its abbreviation.
    named = (each.replace("%b", "%B") for each in formats if "%b" in each)
    return [each for each in (*formats, *named) if order_of(each) in ORDERS]


def _parsed(texts: pa.Array, date_format: str) -> pa.Array:
    # Arrow's own parser takes the 30th of February.
    moments = pd.to_datetime(
        texts.to_numpy(zero_copy_only=False), format=date_format, errors="coerce"
    )
    return pa.array(moments.as_unit("ms"))


@dataclass(frozen=True)
class TimeStyle:
    date_format: str
    bare: frozenset[int]
    """The numbers of a cell, counted from 0, that are written without a leading zero."""
    capitals: bool
    lossless: bool
    """False where the century or the order of day and month is a guess."""

    @classmethod
    def of(cls, date_format: str, shapes: Collection[str], certain: bool) -> Self:
        numbers = (enumerate(re.findall("[09]+", shape)) for shape in shapes)
        bare = frozenset(place for found in numbers for place, digits in found if len(digits) == 1)
        capitals = all(shape == shape.upper() for shape in shapes)
        return cls(date_format, bare, capitals, certain and "%Y" in date_format)

    @property
    def type(self) -> pa.DataType:
        return pa.timestamp("ms") if "%M" in self.date_format else pa.date32()

    def read(self, texts: pa.Array) -> pa.Array:
        coded = texts.dictionary_encode()
        moments = _parsed(all_in_ascii(coded.dictionary), self.date_format)
        return moments.cast(self.type).take(coded.indices)

    def write(self, values: pa.Array) -> pa.Array:
        seconds = pc.round_temporal(values.cast(pa.timestamp("ms")), unit="second")
        texts = pc.strftime(seconds.cast(pa.timestamp("s")), self.date_format)
        for place in self.bare:
            texts = pc.replace_substring_regex(texts, rf"^(\D*(?:\d+\D+){{{place}}})0(\d)", r"\1\2")
        return pc.ascii_upper(texts) if self.capitals else texts
