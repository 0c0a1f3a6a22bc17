"""What every cell of a column looks like. Types guessed from the first rows fail in later ones."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.io.csv.digits import all_in_ascii
from sketchfill.engine.io.csv.shapes import DASHES, NUMBER_LIKE, shapes
from sketchfill.engine.io.csv.times import date_formats_of

# What programs write for no value. Among numbers or dates they are holes, and among texts texts.
NULLS = ("NA", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL", "null", "None", r"\N", "#N/A")
ZEROS = ("0", *(f"0{mark}{'0' * places}" for mark in ".," for places in range(1, 5)))
# The shape of `#DIV/0!` in any language. It is a word, although it has a digit.
SPREADSHEET_ERROR = r"^#\D+/9!$"
# The counts stay small in a column of free text, whose every cell has a shape of its own.
MAX_SHAPES, MAX_WORDS = 2000, 12


@dataclass(frozen=True)
class CellCounts:
    blank: int = 0
    nulls: int = 0
    inapplicable: int = 0
    """Blank because they do not apply, as in a heading's row."""
    numbers: Counter[str] = field(default_factory=Counter)
    """The shapes that may be numbers."""
    words: Counter[str] = field(default_factory=Counter)
    """The commonest texts without a digit."""
    mixed: Counter[str] = field(default_factory=Counter)
    """The commonest of the other shapes."""
    cells: int = 0
    """All that are not blank or null."""
    zeros: int = 0
    """Counted only where there are dashes, which may stand for them."""
    date_formats: frozenset[str] | None = None
    """The formats in which all of the cells are dates. None while there are no cells."""

    @classmethod
    def of(cls, texts: pa.Array, missing: pa.Array) -> Self:
        """Count a column's cells. Those that are declared `missing` count as blank."""
        inapplicable, texts = texts.null_count, texts.drop_null()
        if len(missing):
            texts = pc.if_else(pc.is_in(texts, missing), "", texts)
        texts = all_in_ascii(texts)
        shaped, counts = pc.value_counts(shapes(texts)).flatten()
        counts = counts.to_numpy()
        blank, null = (np.asarray(pc.is_in(shaped, pa.array(each))) for each in ([""], NULLS))
        error = np.asarray(pc.match_substring_regex(shaped, SPREADSHEET_ERROR))
        numeric = np.asarray(pc.match_substring_regex(shaped, NUMBER_LIKE)) & ~error
        digits = np.asarray(pc.match_substring_regex(shaped, "[09]")) & ~error

        def commonest(chosen: np.ndarray, most: int) -> Counter[str]:
            places = np.flatnonzero(chosen)[np.argsort(-counts[chosen], kind="stable")[:most]]
            return Counter(
                dict(zip(shaped.take(places).to_pylist(), counts[places].tolist(), strict=True))
            )

        words = commonest(~(digits | blank | null), MAX_WORDS)
        cells = int(counts[~(blank | null)].sum())
        dashed = any(dash in words for dash in DASHES)
        date_formats = None
        if cells:
            date_formats = frozenset[str]() if words else date_formats_of(texts, ("", *NULLS))
        return cls(
            blank=int(counts[blank].sum()),
            nulls=int(counts[null].sum()),
            inapplicable=inapplicable,
            numbers=commonest(numeric, MAX_SHAPES),
            words=words,
            mixed=commonest(digits & ~numeric, MAX_WORDS),
            cells=cells,
            zeros=pc.is_in(texts, pa.array(ZEROS)).true_count if dashed else 0,
            date_formats=date_formats,
        )

    def __add__(self, other: Self) -> "CellCounts":
        known = [each.date_formats for each in (self, other) if each.date_formats is not None]
        return CellCounts(
            blank=self.blank + other.blank,
            nulls=self.nulls + other.nulls,
            inapplicable=self.inapplicable + other.inapplicable,
            numbers=_most(self.numbers + other.numbers, MAX_SHAPES),
            words=_most(self.words + other.words, MAX_WORDS),
            mixed=_most(self.mixed + other.mixed, MAX_WORDS),
            cells=self.cells + other.cells,
            zeros=self.zeros + other.zeros,
            date_formats=frozenset.intersection(*known) if known else None,
        )


def _most(counts: Counter[str], most: int) -> Counter[str]:
    return Counter(dict(counts.most_common(most)))
