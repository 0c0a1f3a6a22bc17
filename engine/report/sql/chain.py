"""Fill holes in a fixed number of rounds, each of which reads the fills of those before.

The engine goes on until nothing changes, which a SELECT cannot. This follows `chain` and
`consistency` in `engine.rules`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from sketchfill.engine.data.columns import Column
from sketchfill.engine.formula.evaluate import reaches
from sketchfill.engine.formula.tree import Expr, calls, windows
from sketchfill.engine.report.sql.cells import Cells, read, stored
from sketchfill.engine.report.sql.checks import agrees, holds
from sketchfill.engine.report.sql.evaluate import SqlEvaluator
from sketchfill.engine.report.sql.exact_fills import Fill, exact_fill
from sketchfill.engine.report.sql.functions.windows import SO_FAR, Window, lag
from sketchfill.engine.report.sql.references import joined_cells
from sketchfill.engine.report.sql.scope import refuses
from sketchfill.engine.report.sql.suspects import Suspects
from sketchfill.engine.report.sql.terms import (
    FALSE,
    ZERO,
    Term,
    all_of,
    any_of,
    case,
    coalesce,
    surely,
)
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.steps import Step
from sketchfill.engine.rules.verify import Verdict

# Few rows have a longer chain of holes, and each round makes the query longer.
MAX_ROUNDS = 4
# A run of holes in a running total is filled one cell a round, from both ends.
RECURRING_ROUNDS = 6
# The engine fills all that it can by one window before it tries another way. Where rounding could
# tell the two apart, the other way gets only the last rounds.
LAST_ROUNDS = 2
# Each takes a few columns of one query, and PostgreSQL allows 1,664.
MAX_DOUBTS_AT_ONCE = 200

Fills = Mapping[Step, Fill]


def as_observed(columns: Mapping[str, Column], order_by: tuple[Expr, ...]) -> SqlEvaluator:
    @cache
    def cells(name: str) -> Cells:
        column = columns[name]
        if column.joined:
            return joined_cells(column, column.joined, columns, {})
        return read(column, stored(name))

    return SqlEvaluator(columns, cells, order_by)


@dataclass(frozen=True, eq=False)
class SqlChain:
    observed: SqlEvaluator
    steps: Sequence[Step]
    """The most trustworthy first."""
    verdicts: Sequence[Verdict]
    """A row that breaks one of these rules gets no fill."""
    columns: Sequence[Column] = ()
    """Those in which to look for what a rule's misses have in common."""

    def fills(self) -> dict[str, Term]:
        """For each column that a step gives, its exact fills and otherwise NULL."""
        rows, made = self.observed, list[tuple[Step, Term]]()
        for steps in self._rounds():
            fills = self._in_turn({step: exact_fill(step, rows, self.observed) for step in steps})
            rows, made = _with_fills(rows, fills), [*made, *_taken(fills)]
        suspect = self._suspect(rows, made)
        certain = _without_fills(
            rows, suspect, {s.column for s, _ in made if not s.rule.across_rows}
        )
        broken, shaken = [suspect], defaultdict[str, list[Term]](list)
        for verdict in self.verdicts:
            rule, own = verdict.rule, [each for each in made if each[0].rule is verdict.rule]
            missed = surely(~agrees(rule, rows)) & holds(verdict, self.observed)
            if not rule.across_rows:
                broken.append(missed & ~refuses(rule, rows))
                continue
            # A window may have read a suspect fill in another row.
            missed |= any_of(taken & certain.value(s.formula.expr).is_null for s, taken in own)
            broken.append(missed)
            for name in dict.fromkeys(step.column for step, _ in own):
                used = any_of(taken for step, taken in own if step.column == name)
                shaken[name].append(used & self._shaken(rule, name, rows, missed))
        breaks = any_of(broken).labelled("breaks a rule")

        def standing(name: str) -> Term:
            cells, doubted = rows.cells(name), any_of([breaks, *shaken[name]])
            return cells.value.only_if(cells.hole & ~doubted).labelled(f"fill {name}")

        return {name: standing(name) for name in sorted({step.column for step in self.steps})}

    def _suspect(self, rows: SqlEvaluator, made: Sequence[tuple[Step, Term]]) -> Term:
        """Where a rule has filled a cell of a row that is like those that break it."""
        users = [
            (
                any_of(taken).labelled("rule used"),
                Suspects(verdict, self.observed, rows, self.columns),
            )
            for verdict in self.verdicts
            if (taken := [taken for step, taken in made if step.rule is verdict.rule])
        ]
        doubts = [used & suspects.anyhow() for used, suspects in users]
        # Those of one key come together, so that the table is sorted by it once.
        for column, (used, suspects) in product(self.columns, users):
            doubts += [used & doubt for doubt in suspects.by_key(column)]
        suspect = FALSE
        for start in range(0, len(doubts), MAX_DOUBTS_AT_ONCE):
            batch = doubts[start : start + MAX_DOUBTS_AT_ONCE]
            suspect = surely(any_of([suspect, *batch])).labelled("suspect")
        return suspect

    def _rounds(self) -> Iterator[list[Step]]:
        spans = {step: self._span(step) for step in self.steps}
        for number in range(max((span.stop for span in spans.values()), default=0)):
            yield [step for step, span in spans.items() if number in span]

    def _span(self, step: Step) -> range:
        """The rounds in which to try a step: as many as there are rules that can lead up to it."""
        leading, wanted = {step}, self._read_by(step)
        while more := {each for each in self.steps if each.column in wanted} - leading:
            leading, wanted = leading | more, wanted.union(*map(self._read_by, more))
        # A step may also have to wait for one that is preferred to it.
        awaited = {each for each in self.steps if each.column in self._awaited(step)}
        rounds = min(len({each.rule.formula for each in leading | awaited}), MAX_ROUNDS)
        if any(each.recurrences for each in (*leading, *self._yielded_to(step))):
            rounds = RECURRING_ROUNDS
        first = max(rounds - LAST_ROUNDS, min(1, rounds - 1)) if self._yielded_to(step) else 0
        return range(first, rounds)

    def _read_by(self, step: Step) -> frozenset[str]:
        """Its inputs, with the keys of those that come from a reference."""
        return step.inputs.union(*(_keys(self.observed.columns[name]) for name in step.inputs))

    def _yielded_to(self, step: Step) -> list[Step]:
        """The preferred steps that wait on other rows, and that may give another value."""
        return [
            each
            for each in self._preferred(step)
            if windows(each.formula.expr) and (each.rule.rounded or step.rule.rounded)
        ]

    def _preferred(self, step: Step) -> list[Step]:
        """The steps for the same column that the engine tries first."""
        return [each for each in self.steps[: self.steps.index(step)] if each.column == step.column]

    def _awaited(self, step: Step) -> frozenset[str]:
        """The columns whose fills may let a preferred step take the cell."""
        inputs = (each.inputs for each in self._preferred(step))
        return frozenset[str]().union(*inputs) - step.inputs - {step.column}

    def _in_turn(self, fills: Fills) -> Fills:
        """Two steps can differ in the last digit, so each waits as it would in the engine."""
        taken = dict[Step, Fill]()
        for step, fill in fills.items():
            awaited = self._awaited(step)
            sooner = (~fills[each].value.is_null for each in taken if each.column in awaited)
            taken[step] = replace(fill, value=fill.value.only_if(~any_of(sooner)))
        return taken

    def _shaken(self, rule: Rule, name: str, rows: SqlEvaluator, missed: Term) -> Term:
        """Where a fill from a window is in doubt because of the rows around it."""
        overs = dict.fromkeys((c.over, c.function) for c in calls(rule.expression) if c.over)
        if "group" in reaches(rule.expression):
            hit = agrees(rule, self.observed)
            groups = (rows.window(over, "group_count") for over, _ in overs)
            return any_of(g.anywhere(missed) | (g.is_outermost & ~g.anywhere(hit)) for g in groups)
        # A run that the rounds did not finish has not been checked against its other end.
        own = (s for s in self.steps if s.rule is rule and s.column == name and s.recurrences)
        unfinished = any_of(~exact_fill(s, rows, self.observed).value.is_null for s in own)
        hole = rows.cells(name).hole
        return any_of(_runs_beside(rows.window(*each), hole, missed | unfinished) for each in overs)


def _taken(fills: Fills) -> Iterator[tuple[Step, Term]]:
    """Where each step is the first of its round that can fill the cell."""
    earlier = defaultdict[str, list[Term]](list)
    for step, fill in fills.items():
        yield step, all_of([~fill.value.is_null, *earlier[step.column]])
        earlier[step.column].append(fill.value.is_null)


def _with_fills(rows: SqlEvaluator, fills: Fills) -> SqlEvaluator:
    filled = dict[str, Cells]()
    for name in dict.fromkeys(step.column for step in fills):
        cells, own = rows.cells(name), [f for step, f in fills.items() if step.column == name]
        error = cells.error
        if any(fill.error is not ZERO for fill in own):
            error = case(*((~fill.value.is_null, fill.error) for fill in own), otherwise=error)
        value = coalesce(cells.value, *(fill.value for fill in own)).labelled(f"value {name}")
        filled[name] = Cells(value, cells.hole, error)

    @cache
    def with_fills(name: str) -> Cells:
        column, cells = rows.columns[name], filled.get(name) or rows.cells(name)
        if not (column.joined and _keys(column) & filled.keys()):
            return cells
        keys = {key: with_fills(key) for key in _keys(column)}
        found = joined_cells(column, column.joined, rows.columns, keys)
        return Cells(coalesce(found.value, cells.value), found.hole, cells.error)

    return replace(rows, cells=with_fills)


def _keys(column: Column) -> set[str]:
    return {match.own for match in column.joined.join.matches} if column.joined else set()


def _without_fills(rows: SqlEvaluator, where: Term, names: Collection[str]) -> SqlEvaluator:
    def cells(name: str) -> Cells:
        own = rows.cells(name)
        return replace(own, value=own.value.only_if(~(own.hole & where))) if name in names else own

    return replace(rows, cells=cache(cells))


def _runs_beside(rows: Window, hole: Term, missed: Term) -> Term:
    """Each run of holes that holds or touches a miss."""
    near = missed | any_of(lag(rows, missed, step).eq(1) for step in (1, -1, -2))
    run = rows.over("SUM({0})", ~hole, frame=SO_FAR)
    return Window((*rows.by, run), ()).anywhere(hole & near & rows.placed)
