"""Tests that pick out rows, in which a rule's support and its failing regions are stated."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, PlainSerializer, PlainValidator

from sketchfill.engine.data.arrays import Floats, Mask
from sketchfill.engine.data.columns import Column
from sketchfill.engine.data.vocabulary import Vocabulary
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import quote, show
from sketchfill.engine.formula.tree import Call, Expr, Ref, Value, negated

# Stands for infinity, which JSON cannot hold.
ENDLESS = 1e308
POSITION = Call("position")
"""A row's position in the table. No formula can read it."""
TESTS = ("<", "<=", ">", ">=", "==", "!=", "in", "and", "or", "not")
NAMED_TESTS = ("is_empty", "contains", "starts_with", "ends_with")
MAX_VALUES_SHOWN = 3
# Where most rows break a rule, its value is more likely wrong than right.
REFUSING_RATE = 0.5


def _expression(given: object) -> Expr:
    if not isinstance(given, Expr | str):
        raise ValueError("it is not an expression")
    if isinstance(given, Expr):
        return given
    return POSITION if given == _text(POSITION) else parse(f"x = {given}").expr


def _text(expr: Expr) -> str:
    return "position()" if expr == POSITION else show(expr)


Tested = Annotated[Expr, PlainValidator(_expression), PlainSerializer(_text, return_type=str)]


def values_of(tested: Expr, rows: Evaluator) -> Floats:
    """NaN where a hole, or a column that the table lacks, leaves the value unknown."""
    if tested == POSITION:
        return rows.frame.rows[rows.index].astype(float)
    return rows.value(tested) if rows.can_read(tested) else np.full(rows.size, np.nan)


def is_within(values: Floats, low: float, high: float) -> Mask:
    return (values >= low) & (values <= high)


def is_among(values: Floats, listed: Sequence[float | str | None], words: Vocabulary) -> Mask:
    codes = [words.code(v) if isinstance(v, str) else v for v in listed if v is not None]
    among = np.isin(values, codes)
    return among | np.isnan(values) if None in listed else among


class Range(BaseModel, frozen=True, extra="forbid"):
    """From `low` to `high`, both included."""

    tested: Tested
    low: float = -ENDLESS
    high: float = ENDLESS

    def holds(self, rows: Evaluator) -> Mask:
        return is_within(values_of(self.tested, rows), self.low, self.high)

    def unknown(self, rows: Evaluator) -> Mask:
        return np.isnan(values_of(self.tested, rows))

    def words(self, columns: Mapping[str, Column]) -> str:
        low, high = (_spelled(self.tested, end, columns) for end in (self.low, self.high))
        name = "the row number" if self.tested == POSITION else show(self.tested, brief=True)
        if self.low == -ENDLESS:
            return f"{name} is below {high}"
        return f"{name} is " + (
            f"above {low}" if self.high == ENDLESS else f"between {low} and {high}"
        )


class Levels(BaseModel, frozen=True, extra="forbid"):
    """One of these values. None stands for a hole."""

    tested: Tested
    values: tuple[Value | None, ...]

    def holds(self, rows: Evaluator) -> Mask:
        return is_among(values_of(self.tested, rows), self.values, rows.frame.vocabulary)

    def unknown(self, rows: Evaluator) -> Mask:
        return np.isnan(values_of(self.tested, rows)) & (None not in self.values)

    def words(self, columns: Mapping[str, Column]) -> str:
        if is_test(self.tested) and self.values in ((0,), (1,)):
            return _test_in_words(self.tested if self.values[0] else negated(self.tested))
        shown = [_spelled(self.tested, value, columns) for value in self.values[:MAX_VALUES_SHOWN]]
        if more := len(self.values) - len(shown):
            shown.append(f"one of {more:,} more")
        return f"{show(self.tested, brief=True)} is {' or '.join(shown)}"


Condition = Range | Levels


class Region(BaseModel, frozen=True, extra="forbid"):
    """The rows that meet all of these conditions, among which a rule was seen to fail."""

    conditions: tuple[Condition, ...] = Field(min_length=1)
    misses: int = Field(default=0, ge=0)
    rate: float = Field(default=0, ge=0, le=1)
    """The share of its rows that broke the rule."""
    share: float = Field(default=0, ge=0, le=1)
    """Its misses as a share of all the rows that were checked."""
    only_for: str | None = None
    """The one column whose fills it concerns, if not all."""

    def concerns(self, filled: str) -> bool:
        return self.only_for in (None, filled)

    @property
    def refuses(self) -> bool:
        """Whether the rule fills nothing here. Otherwise its fills are approximate."""
        return self.rate >= REFUSING_RATE

    @property
    def stretch(self) -> Range | None:
        """Its positions in the table, if it has any. They mean nothing in another table."""
        ranges = (each for each in self.conditions if isinstance(each, Range))
        return next((each for each in ranges if each.tested == POSITION), None)

    def covers(self, rows: Evaluator) -> Mask:
        return np.asarray(np.all([each.holds(rows) for each in self.conditions], axis=0))

    def may_cover(self, rows: Evaluator) -> Mask:
        possible = [each.holds(rows) | each.unknown(rows) for each in self.conditions]
        return np.asarray(np.all(possible, axis=0))

    def words(self, columns: Mapping[str, Column], result: Expr | None = None) -> str:
        """`result` is the rule's expression, which is too long to repeat."""
        words = " and ".join(condition.words(columns) for condition in self.conditions)
        if isinstance(result, Call) and any(each.tested == result for each in self.conditions):
            return words.replace(show(result, brief=True), "its result")
        return words


def between(tested: Expr, low: float, high: float) -> Range:
    """Strictly between two values."""
    low, high = (
        end if abs(end) == ENDLESS else float(np.nextafter(end, toward))
        for end, toward in ((low, np.inf), (high, -np.inf))
    )
    return Range(tested=tested, low=low, high=high)


def _spelled(tested: Expr, value: Value | None, columns: Mapping[str, Column]) -> str:
    if value is None or isinstance(value, str):
        return "empty" if value is None else quote(value)
    column = columns.get(tested.name) if isinstance(tested, Ref) else None
    return column.spell(value) if column else f"{round(value, 9) + 0.0:,.12g}"


def is_test(expr: Expr) -> bool:
    if not isinstance(expr, Call):
        return False
    return expr.function in NAMED_TESTS or FUNCTIONS[expr.function].symbol in TESTS


def _test_in_words(test: Expr) -> str:
    match test:
        case Call("equal" | "unequal" as function, (left, right)):
            verb = "is" if function == "equal" else "is not"
            return f"{show(left, brief=True)} {verb} {show(right, brief=True)}"
    return show(test, brief=True)
