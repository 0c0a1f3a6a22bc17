"""Compute an expression on a frame, and bound the error that rounding puts in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints, Texts, finite
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.functions.arithmetic import root
from sketchfill.engine.formula.registry import Reach
from sketchfill.engine.formula.rows import Rows
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import (
    UNKNOWN,
    Call,
    Expr,
    Number,
    Over,
    Ref,
    Text,
    calls,
    names,
)
from sketchfill.engine.formula.typecheck import is_text

# The share of a root's range over which its slope is measured.
NUDGE = 1e-7
TINY = 1e-300
# These are in doubt even where no input is.
DOUBTFUL = ("about", "uncapped")
# These tell a hole from a value, so a cell that cannot be used must not pass for a hole.
SEEING_HOLES = ("coalesce", "is_empty")
# The most by which a float can differ from the number that it was read from, relatively.
READING_ERROR = 2.0**-53


@dataclass(frozen=True)
class Rounding:
    """The columns that were rounded after a formula had used or made them, and by how much."""

    columns: frozenset[str] = frozenset()
    units: float = 0.5

    @property
    def loose(self) -> bool:
        """More than rounding or truncation can do, so the formula is only near the true one."""
        return self.units > 1


class Arrangement(Rows):
    """`Rows` that can also name the neighbours of a few rows."""

    @cached_property
    def rank(self) -> Ints:
        """Where each row of the table stands in the arrangement."""
        rank = np.empty_like(self.index)
        rank[self.index] = np.arange(len(rank))
        return rank

    def before(self, index: Ints, steps: int | Ints) -> Ints:
        """The row that many steps before each of these; -1 where the group has none."""
        here = self.rank[index]
        there = np.clip(here - steps, 0, len(self.index) - 1)
        inside = (self.group[there] == self.group[here]) & (there == here - steps)
        return np.where(inside, self.index[there], -1)


class Evaluator:
    """Values and errors of expressions at some rows of a frame. It remembers what it computes."""

    def __init__(
        self,
        frame: Frame,
        errors: Mapping[str, Floats] | None = None,
        arrangements: dict[Over, Arrangement] | None = None,
    ) -> None:
        """`errors` are those of cells that were filled. `arrangements` is a cache to share."""
        self.frame, self.errors = frame, errors or {}
        self.arrangements = {} if arrangements is None else arrangements
        self.index: Ints | slice = slice(None)
        self.size = len(frame)
        self._whole: Evaluator | None = None
        self._values: dict[Expr, Any] = {}
        self._finite: dict[Expr, Floats] = {}
        self._texts: dict[Expr, Texts] = {}
        self._errors: dict[tuple[Expr, Rounding], Any] = {}

    @property
    def whole(self) -> "Evaluator":
        return self._whole or self

    @property
    def places(self) -> Ints:
        """Where its rows are in the frame."""
        return np.arange(self.size) if isinstance(self.index, slice) else self.index

    def at(self, index: Ints) -> "Evaluator":
        """The same at these places in the frame. Windows still see every row."""
        part = Evaluator(self.frame, self.errors, self.arrangements)
        part.index, part.size, part._whole = index, len(index), self.whole
        return part

    def arranged(self, over: Over) -> Arrangement:
        if over not in self.arrangements:
            by, order = ([self.whole.value(key) for key in keys] for keys in (over.by, over.order))
            if self.frame.blocks is not None:
                by.append(self.frame.blocks.astype(float))
            self.arrangements[over] = Arrangement(len(self.frame), by, order, over.reverse)
        return self.arrangements[over]

    def value(self, expr: Expr) -> Floats:
        """NaN where the expression has no finite value."""
        if (value := self._finite.get(expr)) is None:
            with np.errstate(all="ignore"):
                value = self._full(self._value(expr))
            value = self._finite[expr] = finite(value)
        return value

    def literals(self, expr: Expr) -> Floats | Texts:
        """The values as a formula would state them: text as strings."""
        values, text = self.value(expr), is_text(expr, self.frame.columns)
        return self.frame.vocabulary.decode(values) if text else values

    def keys(self, expr: Expr) -> Floats:
        """The values as numbers that mean the same in every frame."""
        values, text = self.value(expr), is_text(expr, self.frame.columns)
        return self.frame.vocabulary.digests(values) if text else values

    def error(self, expr: Expr, rounding: Rounding) -> Floats:
        with np.errstate(all="ignore"):
            return self._full(self._error(expr, rounding))

    def _full(self, value: Any) -> Floats:
        return value if np.shape(value) == (self.size,) else np.full(self.size, value, dtype=float)

    def _value(self, expr: Expr) -> Any:
        if (value := self._values.get(expr)) is None:
            value = self._values[expr] = self._compute(expr)
        return value

    def _compute(self, expr: Expr) -> Any:
        match expr:
            case Ref(name):
                return self.frame.usable(name, self.index)
            case Number(number):
                return np.float64(number)
            case Text(text):
                return np.float64(self.frame.vocabulary.code(text))
            case Table():
                return expr.series
            case Call("root", (gap, Number(low), Number(high))):
                return root(
                    lambda point: self._full(self.given({UNKNOWN: point})._value(gap)), low, high
                )
            case Call(over=Over()) if self._whole:
                return self._pulled(expr, None)
        assert isinstance(expr, Call)
        value = self._run(expr, FUNCTIONS[expr.function].body, self._arguments(expr))
        for name in names(expr.args[0]) if expr.function in SEEING_HOLES else ():
            value = np.where(np.isinf(self.frame[name][self.index]), np.nan, value)
        return value

    def given(self, known: Mapping[Expr, Any]) -> "Evaluator":
        """The same rows, with these values for some columns, windows or the `unknown()`."""
        part = Evaluator(self.frame, self.errors, self.arrangements)
        part.index, part.size, part._whole = self.index, self.size, self._whole
        part._values = {ref: v for ref, v in self._values.items() if isinstance(ref, Ref)}
        part._values.update(known)
        return part

    def can_read(self, expr: Expr) -> bool:
        """Whether the frame has the expression's columns."""
        return names(expr) <= self.frame.columns.keys()

    def _pulled(self, window: Call, rounding: Rounding | None) -> Any:
        """A window's value, or its error, at a few rows. A lag reads only the rows it needs."""
        assert window.over is not None and not isinstance(self.index, slice)
        source, index = self.whole, self.index
        if window.function == "lag" and window not in source._values:
            node, *steps = self.written_out(window)
            index = self.arranged(window.over).before(self.index, steps[0] if steps else 1)
            source = self.at(index)
            found = source._value(node) if rounding is None else source._error(node, rounding)
            return np.where(index < 0, np.nan, found)
        found = source._value(window) if rounding is None else source._error(window, rounding)
        return source._full(found)[index]

    def written_out(self, expr: Call) -> list[Any]:
        """The arguments, with those that are written out as plain Python values."""
        if FUNCTIONS[expr.function].symbol:
            return list(expr.args)
        kinds = map(FUNCTIONS[expr.function].literal, range(len(expr.args)))
        return [
            kind(arg.value) if kind and isinstance(arg, Number | Text) else arg
            for kind, arg in zip(kinds, expr.args, strict=True)
        ]

    def _arguments(self, expr: Call) -> list[Any]:
        args = self.written_out(expr)
        for place, arg in enumerate(args):
            if not isinstance(arg, Expr):
                continue
            if FUNCTIONS[expr.function].texts and is_text(arg, self.frame.columns):
                args[place] = self._spelled(arg)
            else:
                args[place] = self._full(self._value(arg)) if expr.over else self._value(arg)
        return args

    def _spelled(self, text: Expr) -> Texts:
        """Text as strings. What one function hands to another needs no codes in between."""
        match text:
            case Call(name, over=None) if FUNCTIONS[name].gives_text and text not in self._values:
                if text not in self._texts:
                    self._texts[text] = FUNCTIONS[name].body(*self._arguments(text))
                return self._texts[text]
        return self.frame.vocabulary.decode(self._value(text))

    def _run(self, expr: Call, body: Any, args: Sequence[Any]) -> Any:
        value: Any = (
            body(*args) if expr.over is None else self.arranged(expr.over).apply(body, *args)
        )
        texts = FUNCTIONS[expr.function].texts and value.dtype == object
        return self.frame.vocabulary.encode(value) if texts else value

    def _error(self, expr: Expr, rounding: Rounding) -> Any:
        if (error := self._errors.get((expr, rounding))) is None:
            error = self._bound(expr, rounding)
            if np.ndim(error):
                # An empty cell has no error; a value whose error is undefined has any.
                error = np.where(np.isnan(error), np.inf, error)
                error[np.isnan(self._full(self._value(expr)))] = 0.0
            self._errors[expr, rounding] = error
        return error

    def _bound(self, expr: Expr, rounding: Rounding) -> Any:
        match expr:
            case Ref(name):
                column, noisy = self.frame.columns[name], name in rounding.columns
                noise = column.noise(self._value(expr), rounding.units) if noisy else 0.0
                if column.precision.fine:
                    noise = noise + np.abs(self._value(expr)) * READING_ERROR
                return noise + self.errors[name][self.index] if name in self.errors else noise
            case Call("root", (gap, Number(low), Number(high))):
                return self._root_error(self._value(expr), gap, (high - low) * NUDGE, rounding)
            case Call(over=Over()) if self._whole:
                return self._pulled(expr, rounding)
            case Call(name) if not FUNCTIONS[name].steady:
                return self._propagated(expr, [self._error(arg, rounding) for arg in expr.args])
        return 0.0

    def _root_error(self, found: Floats, gap: Expr, step: float, rounding: Rounding) -> Any:
        """The gap's error over its slope, which is without bound where the gap is flat."""
        there = self.given({UNKNOWN: found})
        rises = [
            self.given({UNKNOWN: found + s})._value(gap) - there._value(gap) for s in (step, -step)
        ]
        return step * (there._error(gap, rounding) + TINY) / np.abs(rises).min(axis=0)

    def _propagated(self, expr: Call, errors: list[Any]) -> Any:
        """Nudge each argument by its error, both ways, and add up how far the result moves."""
        function = FUNCTIONS[expr.function]
        noisy = [place for place, error in enumerate(errors) if np.ndim(error)]
        if function.error and expr.over:
            rows, own = self.arranged(expr.over), function.error
            arranged = [self._full(error)[rows.index] for error in errors]
            return rows.apply(lambda *args: own(arranged, *args), *self._arguments(expr))
        if not noisy and expr.function not in DOUBTFUL:
            return 0.0
        args, value, total = self._arguments(expr), self._value(expr), np.zeros(self.size)
        if function.error:
            return total + function.error(errors, *args)
        for place in noisy:
            if function.texts and is_text(expr.args[place], self.frame.columns):
                # No text is near another, so any doubt about it leaves the result open.
                total += np.where(errors[place] > 0, np.inf, 0.0)
                continue
            up, down = (
                self._run(expr, function.body, [*args[:place], nudged, *args[place + 1 :]])
                for nudged in (args[place] + errors[place], args[place] - errors[place])
            )
            moved = np.abs(up - value), np.abs(down - value)
            # A choice that may tip into an empty branch is unsure; a root at the edge is not.
            total += np.maximum(*moved) if expr.function == "where" else np.fmax(*moved)
        return np.where(total == 0, 0.0, np.inf) if function.gives_text else total


def reaches(expr: Expr) -> set[Reach]:
    """How far beyond its own row an expression reads."""
    return {FUNCTIONS[node.function].reach for node in calls(expr)} - {"row"}
