"""What accepting a rule would fill, beyond what the rules in force fill already."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.frame import Frame
from sketchfill.engine.execute.checking import WHOLE_CELLS, as_text
from sketchfill.engine.execute.chunks import fill_batch
from sketchfill.engine.execute.fill import Filler
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Call, Expr, Formula, children, names
from sketchfill.engine.io.batches import Batch, Stretch, chunk_size, whole
from sketchfill.engine.io.patches import Method, Patch, picked
from sketchfill.engine.plan.plan import Plan, solved
from sketchfill.engine.rules.verify import Verdict
from sketchfill.engine.sampling.profile import TableProfile

EXAMPLES = 3
BY_RULE = (Method.FORMULA, Method.APPROXIMATE)


@dataclass(frozen=True)
class Example:
    """A hole that the rule would fill."""

    row: int
    column: str
    value: str
    inputs: Mapping[str, str | None]
    """The row's other cells that the formula reads."""

    def words(self, style: Callable[[str], str] = str) -> str:
        """`style` is applied to each piece of the table's text."""
        inputs = [f"{n} is empty" if v is None else f"{n} = {v}" for n, v in self.inputs.items()]
        given = f", from {', '.join(map(style, inputs))}" if inputs else ""
        return f"Row {self.row} gets {style(f'{self.column} = {self.value}')}{given}"


@dataclass(frozen=True)
class Preview:
    exact: Mapping[str, int] = field(default_factory=dict)
    """How many cells of each column would be labelled `formula`."""
    approximate: Mapping[str, int] = field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    complete: bool = True
    """False if only a sample was counted, as for a rule across the rows of a very large table."""


def preview(profile: TableProfile, in_force: Sequence[Verdict], verdict: Verdict) -> Preview:
    before, after = _filler(profile, in_force), _filler(profile, [*in_force, verdict])
    if not after.names:
        return Preview()
    cells = {method: Counter[str]() for method in BY_RULE}
    examples, (batches, complete) = dict[str, list[Example]](), _batches(profile, after)
    for batch in batches:
        patches = fill_batch(batch, after)[0]
        frame = Frame.of(batch.table, profile.columns, batch.rows)
        for patch in _gained(fill_batch(batch, before)[0] if before.names else [], patches):
            cells[patch.method][patch.column] += len(patch.rows)
            if patch.column in (formula := verdict.rule.tree).names:
                found = examples.setdefault(patch.column, [])
                rows = patch.rows[: EXAMPLES - len(found)].tolist()
                found += [_example(frame, patches, row, patch.column, formula) for row in rows]
    # Every column gets an example before any gets a second.
    order = sorted(examples, key=lambda name: (name != verdict.rule.column, name))
    in_turn = filter(None, chain.from_iterable(zip_longest(*(examples[name] for name in order))))
    exact, approximate = (dict(cells[method]) for method in BY_RULE)
    return Preview(exact, approximate, tuple(in_turn)[:EXAMPLES], complete)


def _filler(profile: TableProfile, verdicts: Sequence[Verdict]) -> Filler:
    plan = Plan(columns=profile.columns, rules=tuple(verdict.rule for verdict in verdicts))
    return Filler(plan, verdicts, sorted(solved(plan.rules) & {*profile.names} & {*profile.holes}))


def _batches(profile: TableProfile, filler: Filler) -> tuple[Iterable[Batch], bool]:
    """The rows to fill, and whether they are all that have holes."""
    source, read, frame = profile.groups.source, filler.needed, profile.frame
    if not filler.plan.across_rows:
        rows = Stretch(0, source.rows, chunk_size(len(read), None))
        return rows.batches_with_holes(source, read, filler.names), True
    if frame.blocks is None or (source.rows - source.first) * len(read) <= WHOLE_CELLS:
        return whole(source).batches(source, read), True
    sample = Batch(frame.cells, frame.rows, np.ones(len(frame), dtype=bool))
    return [sample.take(np.flatnonzero(frame.blocks == n)) for n in np.unique(frame.blocks)], False


def _gained(before: Sequence[Patch], after: Sequence[Patch]) -> Iterator[Patch]:
    """The fills that are new, or that have become exact."""
    for patch in after:
        if patch.method in BY_RULE:
            as_good = (Method.FORMULA, patch.method)
            had = [p.rows for p in before if p.column == patch.column and p.method in as_good]
            if (new := ~np.isin(patch.rows, np.concatenate([patch.rows[:0], *had]))).any():
                yield picked(patch, new)


def _example(
    frame: Frame, patches: Sequence[Patch], row: int, column: str, formula: Formula
) -> Example:
    place = np.searchsorted(frame.rows, [row])
    read = {column, formula.column, *_read(formula.expr, Evaluator(frame).at(place))}
    cells = {name: _text(frame.cells[name].take(place)) for name in sorted(read)}
    for patch in patches:
        if patch.column in cells and patch.values is not None and row in patch.rows:
            cells[patch.column] = _text(patch.values.filter(patch.rows == row))
    return Example(row, column, str(cells.pop(column)), cells)


def _text(cell: pa.Array) -> str | None:
    # Arrow would write a duration as a bare count of its units.
    value = (cell if pa.types.is_duration(cell.type) else as_text(cell))[0].as_py()
    return None if value is None else str(value)


def _read(expr: Expr, row: Evaluator) -> frozenset[str]:
    """The columns that the expression reads in one row, where only one of its cases applies."""
    if not isinstance(expr, Call) or expr.over:
        return names(expr)
    parts = children(expr)
    if expr.function == "where" and not np.isnan(test := row.value(parts[0])[0]):
        parts = parts[0], parts[1 if test else 2]
    return frozenset[str]().union(*(_read(part, row) for part in parts))
