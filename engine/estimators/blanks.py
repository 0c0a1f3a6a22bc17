"""Emptiness that means something: holes that another column sets apart from the observed rows."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel

from sketchfill.engine.arrays import Floats, Ints, Mask
from sketchfill.engine.columns import Kind
from sketchfill.engine.frame import Frame

Test = Literal["blank", "present", "among", "at most", "at least"]

# Real tables hold a few rows that break their own conventions.
PURITY = 0.98
# A partner's own random holes dilute a block of blanks.
BLOCK_PURITY = 0.5
FEWEST_HOLES = 3
# The logarithm of the odds against chance that a separation needs.
CONVINCING = 8.0
MOST_BLANKS = 6


class Blank(BaseModel, frozen=True):
    """The rows in which a column does not apply, told by another `column`."""

    column: str
    test: Test
    values: tuple[float, ...] = ()
    reason: str

    def covers(self, frame: Frame) -> Mask:
        """The rows that pass the test, and those where a hole leaves the answer unknown."""
        cells, unknown = frame[self.column], frame.holes(self.column)
        match self.test:
            case "blank":
                return unknown
            case "present":
                # With both of two amounts empty, nothing says which one the row should have.
                return ~unknown | (frame.columns[self.column].kind is Kind.NUMBER)
            case "among":
                return unknown | np.isin(cells, self.values)
            case "at most":
                return unknown | (cells <= self.values[0])
            case "at least":
                return unknown | (cells >= self.values[0])


@dataclass(frozen=True, eq=False)
class Witness:
    """A column that may tell where another is empty."""

    frame: Frame
    name: str

    @cached_property
    def levels(self) -> tuple[Floats, Ints]:
        """The distinct values in order, and each row's place among them; holes come last."""
        cells = self.frame[self.name]
        distinct, place = np.unique(
            np.where(np.isfinite(cells), cells, np.inf), return_inverse=True
        )
        return distinct[np.isfinite(distinct)], place

    def separations(self, holes: Mask, rows: Mask) -> Iterator[tuple[float, Blank]]:
        """The tests that pick out holes among these rows, each with its odds against chance."""
        totals = rows.sum(), (holes & rows).sum()
        empty = self.frame.holes(self.name)
        tests: tuple[tuple[Test, Mask, float], ...] = (
            ("blank", rows & empty, BLOCK_PURITY),
            ("present", rows & ~empty, PURITY),
        )
        for test, passing, purity in tests:
            counts = np.array([passing.sum()]), np.array([(passing & holes).sum()])
            yield _odds(*counts, *totals, purity)[0], self._blank(test, np.empty(0))
        distinct, place = self.levels
        if not len(distinct):
            return
        size, missing = (
            np.bincount(place[chosen], minlength=len(distinct))[: len(distinct)]
            for chosen in (rows, rows & holes)
        )
        odds = _odds(size, missing, *totals, PURITY)
        # Once one value is convincing, others of the same column need less.
        if (among := odds > CONVINCING / 2).any():
            yield (odds[among] - np.log(len(distinct))).max(), self._blank("among", distinct[among])
        if self.frame.columns[self.name].kind is Kind.LABEL or len(distinct) <= 2:
            return
        ends: tuple[tuple[Test, int], ...] = (("at most", 1), ("at least", -1))
        for test, step in ends:
            odds = _odds(size[::step].cumsum(), missing[::step].cumsum(), *totals, PURITY)
            yield odds.max() - 1, self._blank(test, distinct[::step][[odds.argmax()]])

    def _blank(self, test: Test, values: Floats) -> Blank:
        shown = " or ".join(map(self._spell, values[:3])) + " and so on" * (len(values) > 3)
        state = {"blank": "is empty too", "present": "has a value", "among": f"is {shown}"}
        where = f"{self.name!r} {state.get(test, f'is {test} {shown}')}"
        reason = f"it is empty where {where}, so the blank seems to mean something"
        return Blank(column=self.name, test=test, values=tuple(values.tolist()), reason=reason)

    def _spell(self, value: float) -> str:
        match self.frame.columns[self.name].kind:
            case Kind.LABEL:
                return repr(self.frame.labels.get(value, ""))
            case Kind.TIME:
                return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00")
            case Kind.FLAG:
                return str(bool(value)).lower()
            case _:
                return f"{value:.12g}"


def find_blanks(
    frame: Frame, name: str, witnesses: Collection[Witness], linked: Collection[str]
) -> tuple[Blank, ...]:
    """The separations of this column's holes, strongest first.

    Columns that a rule has `linked` to it go missing with it for a plainer reason: one is
    computed from the other.
    """
    holes, rows = frame.holes(name), np.ones(len(frame), dtype=bool)
    found: list[Blank] = []
    while len(found) < MOST_BLANKS and (holes & rows).sum() >= FEWEST_HOLES:
        candidates = [
            (odds, blank)
            for witness in witnesses
            if witness.name != name
            for odds, blank in witness.separations(holes, rows)
            if odds > CONVINCING + np.log(len(witnesses))
            and not (blank.test == "blank" and blank.column in linked)
        ]
        if not candidates:
            break
        # A value says why a cell is empty, where another blank only says that it is.
        found.append(max(candidates, key=lambda pair: pair[0] / (1 + (pair[1].test == "blank")))[1])
        rows &= ~found[-1].covers(frame)
    return tuple(found)


def _odds(size: Ints, missing: Ints, rows: int, holes: int, purity: float) -> Floats:
    """For groups of rows that are nearly all holes, the log-likelihood ratio against chance."""
    odds = np.zeros(len(size))
    pure = np.flatnonzero((missing >= FEWEST_HOLES) & (missing >= purity * size))
    size, missing = size[pure], missing[pure]
    inside, outside = missing / size, (holes - missing) / np.maximum(rows - size, 1)
    gain = _entropy(rows, holes) - _entropy(size, missing) - _entropy(rows - size, holes - missing)
    odds[pure] = np.where((inside >= PURITY) | (inside > 4 * outside), gain, 0) * (inside > outside)
    return odds


def _entropy(rows: Ints | int, holes: Ints | int) -> Floats:
    whole, *parts = (n * np.log(np.maximum(n, 1)) for n in (rows, holes, np.subtract(rows, holes)))
    return np.asarray(whole - sum(parts), dtype=float)
