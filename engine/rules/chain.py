"""Fill holes from verified rules, each fill opening the way for the next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from sketchfill.engine.data.arrays import Floats, Fractions, Ints, Mask
from sketchfill.engine.data.frame import Frame, fractions
from sketchfill.engine.formula.evaluate import Arrangement, Evaluator
from sketchfill.engine.formula.tree import Expr, Number, Over, Ref, names, windows
from sketchfill.engine.rules import support
from sketchfill.engine.rules.restoring import Restored, usable
from sketchfill.engine.rules.steps import Step, steps
from sketchfill.engine.rules.verify import Verdict

NO_STEP = -1


class Doubt(IntEnum):
    """Why a fill is not exact, the weakest first."""

    NONE = 0
    COARSE = 1
    INEXACT = 2
    FED = 3
    UNSUPPORTED = 4
    SUSPECT = 5
    UNCHECKED = 6
    BREAKS = 7
    ESTIMATED = 8


@dataclass(frozen=True, eq=False)
class Holes:
    """One column's holes, and what has become of each."""

    index: Ints
    step: NDArray[np.int32]
    doubt: NDArray[np.int8]


class Chain:
    """A frame whose holes are being filled.

    A cell goes to the first step that can fill it exactly, or else to the first that can fill it at
    all. Steps are tried afresh after every fill, so a row's result does not depend on which other
    rows share its chunk.
    """

    def __init__(self, frame: Frame) -> None:
        self.observed = frame
        self.verdicts: list[Verdict] = []
        self.steps: list[Step] = []
        self.holes: dict[str, Holes] = {}
        self.errors: dict[str, Floats] = {}
        self.log: list[tuple[str, Ints]] = []
        """The column and the places of each write so far."""
        self._values: dict[str, Floats] = {}
        self._certain: dict[str, Floats] = {}
        self._exact: dict[str, Fractions] = {}
        self._arrangements: dict[Over, Arrangement] = {}
        self._as_observed = Evaluator(frame)
        self._windows: dict[Verdict, list[Expr]] = {}
        self._stale: dict[bool, set[Step]] = {True: set(), False: set()}

    @property
    def frame(self) -> Frame:
        """The frame with every fill so far."""
        return self.observed.with_values(self._values, self._exact)

    def settled(self) -> Frame:
        """The same, but safe from later fills."""
        return self.observed.with_values({name: v.copy() for name, v in self._values.items()})

    def evaluator(self, certain: bool = False) -> Evaluator:
        """On every fill so far, or on only those that are exact."""
        frame = self.observed.with_values(self._certain, self._exact) if certain else self.frame
        return Evaluator(frame, self.errors, self._arrangements)

    def for_scope(
        self, verdict: Verdict, rows: Evaluator, filled: Mapping[Expr, Floats] | None = None
    ) -> Evaluator:
        """The rows, with the windows that only a verdict's conditions read as the table has them.

        The formula's own windows see the fills, since those are what it computes with.
        """
        if verdict not in self._windows:
            tested = filter(self._as_observed.can_read, verdict.tested)
            own = windows(verdict.rule.expression)
            self._windows[verdict] = [w for each in tested for w in windows(each) if w not in own]
        known = {w: self._as_observed.value(w)[rows.index] for w in self._windows[verdict]}
        return rows.given({**known, **(filled or {})})

    def holes_of(self, name: str) -> Holes:
        if name not in self.holes:
            index = np.flatnonzero(self.observed.holes(name))
            step = np.full(len(index), NO_STEP, dtype=np.int32)
            self.holes[name] = Holes(index, step, np.zeros(len(index), dtype=np.int8))
        return self.holes[name]

    def left(self, name: str) -> Ints:
        """The places of the column's holes that are still empty."""
        index = self.holes_of(name).index
        return index[np.isnan(self._values[name][index])] if name in self._values else index

    def follow(self, verdicts: Sequence[Verdict] = (), doubt: Doubt = Doubt.NONE) -> None:
        """Take on these rules too, and fill all that can be filled."""
        verdicts = [v for v in verdicts if v.rule.names <= self.observed.columns.keys()]
        self.verdicts += verdicts
        self.steps += (added := steps(verdicts))
        for stale in self._stale.values():
            stale.update(added)
        for only_exact in (True, False) if doubt is Doubt.NONE else (False,):
            stale = self._stale[only_exact]
            while step := next((step for step in self.steps if step in stale), None):
                index = self.left(step.column) if step.exact or not only_exact else np.arange(0)
                while len(index):
                    index = self._next_to(step, self._apply(step, index, doubt, only_exact))
                stale.discard(step)

    def put(self, name: str, index: Ints, values: Floats, error: Floats) -> None:
        """Fill cells with estimates."""
        self._write(name, index, values, error, NO_STEP, np.full(len(index), Doubt.ESTIMATED))

    def retract(self, name: str, index: Ints) -> None:
        """Make these cells holes again."""
        empty, none = np.full(len(index), np.nan), np.zeros(len(index), dtype=np.int64)
        self._write(name, index, empty, np.zeros(len(index)), NO_STEP, none)
        for stale in self._stale.values():
            stale.update(step for step in self.steps if step.column == name)

    def _apply(self, step: Step, index: Ints, least_doubt: Doubt, only_exact: bool) -> Ints:
        restored = step.restore(rows := self.evaluator().at(index))
        within = None if step.rule.exact else step.derivation.within
        if not (computed := usable(restored.values, within)).any():
            return index[:0]
        if not computed.all():
            index, restored = index[computed], restored.take(computed)
            rows = self.evaluator().at(index)
        column = self.observed.columns[step.column]
        scope = self.for_scope(step.verdict, rows, {Ref(step.column): restored.values})
        unsupported = support.outside(step.rule, scope, step.column)
        doubt = np.maximum(self._doubts(step, rows, restored, unsupported, scope), least_doubt)
        filled, values = ~step.verdict.refuses(scope), restored.values
        if step.never_negative(column) and column.bounds:
            if least_doubt is Doubt.ESTIMATED:
                values = np.where(values < 0, column.bounds[0], values)
            filled &= ~(unsupported & (values < 0))
        filled &= (doubt == Doubt.NONE) | (not only_exact)
        error = np.where(np.isfinite(restored.error), restored.error, step.slack)
        exact = None if restored.exact is None else restored.exact[filled]
        if filled.any():
            number = self.steps.index(step)
            self._write(
                step.column,
                index[filled],
                values[filled],
                error[filled],
                number,
                doubt[filled],
                exact,
            )
        return index[filled]

    def _doubts(
        self, step: Step, rows: Evaluator, restored: Restored, unsupported: Mask, scope: Evaluator
    ) -> Ints:
        reasons: dict[Doubt, Mask | bool] = {
            Doubt.COARSE: ~restored.sure,
            Doubt.INEXACT: not step.exact,
            Doubt.FED: self._fed_by_doubt(step, rows),
            Doubt.UNSUPPORTED: unsupported,
            Doubt.SUSPECT: step.verdict.doubts(scope, step.column),
            Doubt.UNCHECKED: not step.rule.evidence.rows and not step.rule.exact,
        }
        doubt = np.zeros(rows.size, dtype=np.int64)
        for reason, applies in reasons.items():
            doubt[applies] = reason
        return doubt

    def _fed_by_doubt(self, step: Step, rows: Evaluator) -> Mask:
        if not any(self.holes[name].doubt.any() for name in step.inputs & self.errors.keys()):
            return np.zeros(rows.size, dtype=bool)
        certain = self.evaluator(certain=True).at(rows.places)
        return np.asarray(certain.value(step.formula.expr) != rows.value(step.formula.expr))

    def _next_to(self, step: Step, filled: Ints) -> Ints:
        """The holes that a recurrence can reach now that these are filled."""
        if not len(filled) or not step.recurrences:
            return filled[:0]
        if any(lag.function != "lag" or windows(lag.args[0]) for lag in step.recurrences):
            return self.left(step.column)
        reached = []
        for lag in step.recurrences:
            distance = lag.args[-1].value if isinstance(lag.args[-1], Number) else 1
            rows = self.evaluator().arranged(lag.over or Over())
            reached.append(rows.before(filled, -int(distance)))
        index = np.unique(np.concatenate(reached))
        index = index[index >= 0]
        return index[np.isnan(self._values[step.column][index])]

    def _write(
        self,
        name: str,
        index: Ints,
        values: Floats,
        error: Floats,
        step: int,
        doubt: Ints,
        exact: Fractions | None = None,
    ) -> None:
        if name not in self.errors:
            self._values[name] = self.observed[name].copy()
            self._certain[name] = self.observed[name].copy()
            self.errors[name] = np.zeros(len(self.observed))
            if self.observed.columns[name].precision.wide:
                self._exact[name] = self.observed.exactly(name, slice(None))
        holes = self.holes_of(name)
        place = np.searchsorted(holes.index, index)
        holes.step[place], holes.doubt[place] = step, doubt
        self._values[name][index], self.errors[name][index] = values, error
        self._certain[name][index] = np.where(doubt == Doubt.NONE, values, np.nan)
        if name in self._exact:
            self._exact[name][index] = fractions(values) if exact is None else exact
        self.log.append((name, index))
        for stale in self._stale.values():
            stale.update(step for step in self.steps if name in step.inputs)
        for over in list(self._arrangements):
            if any(name in names(key) for key in over.keys):
                del self._arrangements[over]

    def doubt(self, name: str, index: Ints, doubt: Doubt) -> None:
        """Take the exact label from these fills."""
        holes = self.holes[name]
        place = np.searchsorted(holes.index, index)
        holes.doubt[place] = np.maximum(holes.doubt[place], doubt)
        self._certain[name][index] = np.nan
