"""Check rules on every row of a batch, and keep what the verifier needs to judge them.

That is the counts, the misses, and an even share of the other rows. Which rows are kept depends
only on their positions, so the result is the same however a table is cut into batches.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import Floats, Ints, Mask, is_sampled, scattered
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.encoding import contiguous
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.exact import needs_fractions
from sketchfill.engine.formula.tree import Call, Expr, Ref, negated, substitute, windows
from sketchfill.engine.rules.agreement import compare
from sketchfill.engine.rules.restoring import last_digits
from sketchfill.engine.rules.rule import Rule

# Enough to place the edge of a failing region to within a hundred-thousandth of the table.
KEPT_HITS = 100_000
MAX_KEPT_MISSES = 50_000
PASSED_OVER, HIT, MISS = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Observed:
    """The kept rows that one rule was checked on."""

    rows: Evaluator
    missed: Mask
    computed: Floats
    stored: Floats
    """Its column's values. Like `computed`, only their last digits if a float cannot hold all."""
    checked: int
    misses: int
    """These two count the whole table."""
    in_history: int
    text: bool
    """Whether the values are codes of texts, among which 0 is one like any other."""

    @property
    def weights(self) -> Floats:
        """How many of the table's rows each of these stands for."""
        kept = int(self.missed.sum())
        hit_weight = (self.checked - self.misses) / max(1, len(self.missed) - kept)
        return np.where(self.missed, self.misses / max(1, kept), hit_weight)


@dataclass(frozen=True, eq=False)
class CheckedRows:
    frame: Frame
    """The rows that are kept."""
    marks: pa.Table
    """For each of them and each rule: hit or miss, both values, and the values of windows."""
    counts: Mapping[str, tuple[int, int, int]]
    """For each formula: the rows checked, the misses, and the hits in the history."""

    def observed(self, rule: Rule) -> Observed:
        def marked(what: str) -> Any:
            return np.asarray(self.marks[f"{what} {rule.formula}"].to_numpy())

        index = np.flatnonzero(state := marked("state"))
        known = dict[Expr, Floats]()
        for number, window in enumerate(_windows(rule)):
            values = marked(f"window {number}")[index]
            known[window] = (
                self.frame.vocabulary.encode(values) if values.dtype == object else values
            )
        rows = Evaluator(self.frame).at(index).given(known)
        computed, stored = marked("computed")[index], marked("stored")[index]
        missed, text = state[index] == MISS, self.frame.columns[rule.column].kind is Kind.TEXT
        return Observed(rows, missed, computed, stored, *self.counts[rule.formula], text)

    def with_hits(self, hits: Mapping[str, int]) -> Self:
        """The check with so many more rows that confirm each formula, none of them kept."""
        counts = {
            formula: (checked + hits[formula], misses, in_history)
            for formula, (checked, misses, in_history) in self.counts.items()
        }
        return replace(self, counts=counts)

    @classmethod
    def merged(cls, checks: Iterable[Self]) -> Self:
        """One check of all their rows. No more than a few times the rows that it keeps are held."""
        waiting, rows, limit = list[Self](), 0, 4 * KEPT_HITS
        for check in checks:
            waiting.append(check)
            if (rows := rows + len(check.frame)) > limit:
                waiting = [cls._joined(waiting)]
                rows = len(waiting[0].frame)
                limit = max(limit, 2 * rows)
        return cls._joined(waiting)

    @classmethod
    def _joined(cls, checks: Sequence[Self]) -> Self:
        first = checks[0]
        if len(checks) == 1 and all(
            misses <= MAX_KEPT_MISSES for _, misses, _ in first.counts.values()
        ):
            return first
        rows = np.concatenate([check.frame.rows for check in checks])
        marks = pa.concat_tables(check.marks for check in checks)
        wanted, counts = np.zeros(len(rows), dtype=bool), {}
        for formula in first.counts:
            totals = np.sum([check.counts[formula] for check in checks], axis=0).tolist()
            counts[formula] = tuple(totals)
            state = _few_misses(marks[name := f"state {formula}"].to_numpy(), rows)
            marks = marks.set_column(marks.column_names.index(name), name, pa.array(state))
            wanted |= state != PASSED_OVER
        index = np.flatnonzero(wanted)[np.argsort(rows[wanted], kind="stable")]
        cells = pa.concat_tables(check.frame.cells for check in checks).take(index)
        return cls(Frame.of(cells, first.frame.columns, rows[index]), marks.take(index), counts)

    def to_arrow(self) -> pa.Table:
        parts = {"cells": self.frame.cells, "marks": self.marks}
        packed = {
            name: contiguous(part.combine_chunks().to_struct_array())
            for name, part in parts.items()
        }
        return pa.table(
            {"row": self.frame.rows, **packed}, metadata={"counts": json.dumps(self.counts)}
        )

    @classmethod
    def from_arrow(cls, table: pa.Table, columns: Mapping[str, Column]) -> Self:
        cells, marks = (pa.Table.from_struct_array(table[name]) for name in ("cells", "marks"))
        counts = json.loads(table.schema.metadata[b"counts"])
        return cls(Frame.of(cells, columns, table["row"].to_numpy()), marks, counts)


def check_rows(
    whole: Evaluator, rules: Sequence[Rule], own: Mask, table_rows: int
) -> tuple[CheckedRows, list[Ints]]:
    """Check the rules on a batch's `own` rows, and give the places of each one's misses.

    The other rows are there for windows to read.
    """
    frame = whole.frame
    results = [hits_and_misses(whole, rule) for rule in rules]
    missed = [places[own[places]] for _, places in results]
    kept = (sampled := own & is_kept(frame.rows, table_rows)).copy()
    for places in missed:
        kept[places] = True
    index = np.flatnonzero(kept)
    rows, marks, counts = whole.at(index), dict[str, pa.Array](), {}
    for rule, (hit, _), misses in zip(rules, results, missed, strict=True):
        state = (HIT * (hit[index] & sampled[index])).astype(np.int8)
        state[np.searchsorted(index, misses)] = MISS
        own_marks = {"state": pa.array(state), **dict(_values(rule, rows))}
        marks |= {f"{what} {rule.formula}": values for what, values in own_marks.items()}
        hits, in_history = (int(np.count_nonzero(hit & part)) for part in (own, frame.rows < 0))
        counts[rule.formula] = (hits + len(misses), len(misses), in_history)
    kept_rows = frame if len(index) == len(frame) else frame.take(index)
    return CheckedRows(kept_rows, pa.table(marks), counts), missed


def hits_and_misses(rows: Evaluator, rule: Rule) -> tuple[Mask, Ints]:
    """Which rows confirm the rule, and the places among them of those that break it."""
    hit, apart = plain_hits(rows, rule)
    if not len(doubtful := np.flatnonzero(apart)):
        return hit, doubtful
    agreement = compare(rows.at(rows.places[doubtful]), rule.tree, rule.rounding)
    hit[doubtful] = agreement.hit
    return hit, doubtful[agreement.missed]


def plain_hits(rows: Evaluator, rule: Rule) -> tuple[Mask, Mask]:
    """The rows that match so closely that their rounding is no matter, and those that do not."""
    formula, column = rule.tree, rows.frame.columns[rule.column]
    off = np.abs(rows.value(formula.expr) - rows.value(Ref(rule.column)))
    least = -1.0 if needs_fractions(rows, formula.names) else _least_allowed(column, rule.rounding)
    return off <= least, off > least


def is_kept(positions: Ints, table_rows: int) -> Mask:
    """Which rows are kept even if they confirm every rule."""
    return is_sampled(positions, KEPT_HITS / max(1, table_rows))


def _least_allowed(column: Column, rounding: Rounding) -> float:
    """How far off any of a column's cells may be, however small it is."""
    precision = column.precision
    if column.kind is Kind.TEXT:
        return 0.0
    rounded = column.name in rounding.columns and column.kind is not Kind.BOOLEAN
    unit = 10.0**-precision.decimals if rounded and precision.decimals is not None else 0.0
    return float(precision.blur(np.zeros(1))[0] + rounding.units * unit)


def _values(rule: Rule, rows: Evaluator) -> Iterator[tuple[str, pa.Array]]:
    yield from zip(("computed", "stored"), map(pa.array, last_digits(rows, rule.tree)), strict=True)
    for number, window in enumerate(_windows(rule)):
        values = rows.literals(window)
        yield f"window {number}", pa.array(values, pa.string() if values.dtype == object else None)


def _windows(rule: Rule) -> list[Call]:
    """The windows that judging the rule reads. They cannot be computed from the kept rows."""
    expr = rule.expression
    flipped = (substitute(expr, gap.test, negated(gap.test)) for gap in rule.support.gaps)
    return list(dict.fromkeys(w for each in (expr, *flipped, *rule.tested) for w in windows(each)))


def _few_misses(state: Ints, rows: Ints) -> Ints:
    """The states, with an even share of the misses if there are too many to keep."""
    if len(misses := np.flatnonzero(state == MISS)) <= MAX_KEPT_MISSES:
        return state
    state = state.copy()
    state[misses[np.argsort(scattered(rows[misses]))[MAX_KEPT_MISSES:]]] = PASSED_OVER
    return state
