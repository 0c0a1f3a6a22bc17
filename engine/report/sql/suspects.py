"""Rows that the table's own misses put in doubt. This follows `suspects` and `scope` in `rules`.

Where SQL cannot draw a line just as the engine does, it doubts more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.functions.periods import PERIODS
from sketchfill.engine.formula.tree import Ref, calls
from sketchfill.engine.report.sql.checks import agrees, beyond_bad_luck, missed_in_scope, too_many
from sketchfill.engine.report.sql.evaluate import SqlEvaluator
from sketchfill.engine.report.sql.functions.windows import SO_FAR, WHOLE_TABLE, Window
from sketchfill.engine.report.sql.scope import in_exception
from sketchfill.engine.report.sql.terms import (
    FALSE,
    TRUE,
    SqlType,
    Term,
    any_of,
    coalesce,
    number,
    surely,
)
from sketchfill.engine.rules.suspects import MIN_OPENING_ROWS, RUN_STEP, is_key
from sketchfill.engine.rules.verify import Verdict

AROUND = f"ROWS BETWEEN {RUN_STEP} PRECEDING AND {RUN_STEP} FOLLOWING"


@dataclass(frozen=True, eq=False)
class Suspects:
    verdict: Verdict
    observed: SqlEvaluator
    rows: SqlEvaluator
    """With the fills."""
    columns: Sequence[Column]
    """Those that the dialect can read."""

    def anyhow(self) -> Term:
        """The doubts that go by no key of the table."""
        doubts = [*self._changed_entries(), *self._opening_periods()]
        if not self.verdict.rule.across_rows:
            doubts += [*self._open_ends(WHOLE_TABLE, TRUE), *self._runs_of_misses()]
        return any_of(doubts)

    def by_key(self, column: Column) -> Iterator[Term]:
        """The doubts from the other rows that have the same value in this column."""
        rule, name = self.verdict.rule, Ref(column.name)
        if rule.across_rows or column.name == rule.column or not is_key(column):
            return
        key = number(self.rows.value(name))
        # A row whose key is a fill confirms nothing about that key.
        group, own = Window((key,), ()), key.is_null | ~self.observed.value(name).is_null
        if column.name not in rule.names:
            yield ~key.is_null & group.over("MIN({0})", self._missed.only_if(own)).eq(1)
        yield beyond_bad_luck(self._missed_in_scope, group)
        if column.kind is Kind.TEXT or name in rule.tested:
            yield from self._open_ends(group, own)

    @cached_property
    def _missed_in_scope(self) -> Term:
        return missed_in_scope(self.verdict, self.observed)

    @cached_property
    def _missed(self) -> Term:
        """1 for a miss that no exception explains, 0 for a hit, and otherwise NULL."""
        rule = self.verdict.rule
        missed = number(~agrees(rule, self.observed)).only_if(~in_exception(rule, self.observed))
        return missed.labelled("stray miss")

    @cached_property
    def _position(self) -> Term | None:
        order = tuple(number(self.observed.value(key)) for key in self.observed.order_by)
        return Window((), order).over("RANK()", frame="") if order else None

    def _changed_entries(self) -> Iterator[Term]:
        """Where other rows with the same key break a lookup."""
        for lookup in calls(self.verdict.rule.expression, "lookup"):
            keys = tuple(number(self.rows.value(key)) for key in lookup.args[1:])
            yield too_many(self._missed, Window(keys, ()))

    def _open_ends(self, group: Window, own: Term) -> Iterator[Term]:
        """Beyond the group's last hit, or before its first, where a miss lies there."""
        rule = self.verdict.rule
        subject = self.observed.value(Ref(rule.column))
        # A zero is a zero at any rate.
        zero = FALSE if subject.type is SqlType.TEXT else subject.eq(0)
        hit = self._missed.eq(0) & own & ~zero
        times = (Ref(each.name) for each in self.columns if each.kind is Kind.TIME)
        orders = [
            (self.observed.value(t), self.rows.value(t)) for t in times if t.name != rule.column
        ]
        orders += [(self._position, self._position)] if self._position else []
        for seen, filled in orders:
            for sign in (1, -1):
                last_hit, last_miss = (
                    group.over("MAX({0})", (seen * sign).only_if(rows))
                    for rows in (hit, self._missed.eq(1))
                )
                beyond = (last_miss > last_hit) & (filled * sign > last_hit)
                yield coalesce(number(beyond), ~last_miss.is_null & last_hit.is_null).eq(1)

    def _runs_of_misses(self) -> Iterator[Term]:
        """Around two misses that lie close together, out to the next hits."""
        if self._position:
            in_order = Window((), (self._position,))
            crowded = in_order.over("SUM({0})", self._missed, frame=AROUND) > 1
            hits = in_order.over(
                "COUNT({0})", self._missed.only_if(self._missed.eq(0)), frame=SO_FAR
            )
            yield Window((hits,), ()).anywhere(crowded)

    def _opening_periods(self) -> Iterator[Term]:
        """Where a window in time reaches back beyond the table, and rows may lie there."""
        for window in calls(self.verdict.rule.expression, *PERIODS):
            assert window.over is not None
            (order,), sign = window.over.order, -1 if window.over.reverse else 1
            time = self.rows.value(order) * sign
            length = self.rows.value(window.args[window.function != "period_count"])
            end = WHOLE_TABLE.over("MIN({0})", (time + length).only_if(~self._missed.is_null))
            opening = ~surely(time >= end)
            missed = self._missed.only_if(opening)
            few = WHOLE_TABLE.over("COUNT({0})", missed) < MIN_OPENING_ROWS
            yield opening & (few | WHOLE_TABLE.anywhere(missed.eq(1)))
