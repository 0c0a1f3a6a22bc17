"""Check a table's rows against rules, batch by batch, and record the cells that break them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import count
from sketchfill.engine.data.columns import Column
from sketchfill.engine.data.encoding import contiguous, decode
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import names
from sketchfill.engine.io.batches import Batch, Stretch, chunk_size, gathered, whole
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.patches import Method, Patch
from sketchfill.engine.io.threads import ahead
from sketchfill.engine.rules.check import KEPT_HITS, CheckedRows, check_rows, is_kept, plain_hits
from sketchfill.engine.rules.restoring import restore
from sketchfill.engine.rules.rule import Rule

Result = TypeVar("Result")
Placeholders = dict[str, tuple[str, ...]]

# A table with so many cells in the columns that are read is held in one piece.
WHOLE_CELLS = 2**23
MAX_PLACEHOLDERS_NAMED = 5
# Of a shorter table so many rows are kept that sifting them out first would not pay.
MIN_SIFTED_ROWS = 4 * KEPT_HITS
# Enough rows for the work on them to outweigh Python's.
GATHERED_ROWS = 2**16


@dataclass(frozen=True, eq=False)
class CheckedBatch:
    check: CheckedRows
    violations: list[Patch]
    """For each rule, the rows that break it. Each value is a pair of texts, stored and computed."""
    placeholders: Placeholders


def columns_to_check(
    rules: Sequence[Rule], columns: Iterable[str], others: Iterable[str]
) -> list[str]:
    """The rules' columns, those that their support is stated in, and these others."""
    tested = (name for rule in rules for each in rule.tested for name in names(each))
    return sorted({*others, *tested}.union(*(rule.names for rule in rules)) & {*columns})


def check_batches(
    batches: Iterable[Batch],
    rules: Sequence[Rule],
    columns: Mapping[str, Column],
    table_rows: int,
    mapping: Callable[..., Iterable[Any]] = map,
) -> Iterator[CheckedBatch]:
    """Check every row. `mapping` may share the batches out among threads.

    In a long table nearly every row plainly matches, and need only be counted. The few others are
    gathered from many batches, since looking closely has a cost for each batch.
    """
    check = partial(_checked, rules=rules, columns=columns, table_rows=table_rows)
    if table_rows < MIN_SIFTED_ROWS or any(rule.across_rows for rule in rules):
        yield from mapping(check, batches)
        return
    sift = partial(_sifted, rules=rules, columns=columns, table_rows=table_rows)
    counted = Counter[str]()

    def others() -> Iterator[Batch]:
        for batch, hits in mapping(sift, batches):
            counted.update(hits)
            yield batch

    for done in map(check, gathered(others(), GATHERED_ROWS)):
        yield replace(done, check=done.check.with_hits(counted))
        counted.clear()


def _sifted(
    batch: Batch, rules: Sequence[Rule], columns: Mapping[str, Column], table_rows: int
) -> tuple[Batch, dict[str, int]]:
    """The rows that need a close look, and how many of the rest confirm each formula."""
    rows = Evaluator(frame := Frame.of(batch.table, columns, batch.rows))
    needed, hits = ~batch.own | is_kept(batch.rows, table_rows), {}
    # Without a row to carry them, the counts would be lost.
    needed[:1] = True
    for rule in rules:
        hits[rule.formula], apart = plain_hits(rows, rule)
        needed |= apart
    for name in _read_by(rules):
        needed[frame.unusable(name)] = True
    index = np.flatnonzero(needed)
    rest = {formula: count(hit) - count(hit[index]) for formula, hit in hits.items()}
    return batch.take(index), rest


def _checked(
    batch: Batch, rules: Sequence[Rule], columns: Mapping[str, Column], table_rows: int
) -> CheckedBatch:
    rows = Evaluator(frame := Frame.of(batch.table, columns, batch.rows))
    check, missed = check_rows(rows, rules, batch.own, table_rows)
    violations = [
        _violations(r, rows.at(at)) for r, at in zip(rules, missed, strict=True) if len(at)
    ]
    return CheckedBatch(check, violations, placeholders_in(frame, _read_by(rules)))


def _read_by(rules: Sequence[Rule]) -> list[str]:
    return sorted(frozenset[str]().union(*(rule.names for rule in rules)))


def _violations(rule: Rule, rows: Evaluator) -> Patch:
    frame, name = rows.frame, rule.column
    stored = contiguous(frame.cells[name].take(rows.places))
    restored = restore(rows, rule.tree, rule.rounding, modes=rule.modes)
    values = restored.values if restored.exact is None else restored.exact
    computed = decode(values, frame.columns[name], stored.type, frame.vocabulary)
    pairs = pa.StructArray.from_arrays([*map(as_text, (stored, computed))], ["value", "expected"])
    return Patch(name, frame.rows[rows.index], Method.FORMULA, "", pairs, rule=rule.formula)


def as_text(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.string())


def placeholders_in(frame: Frame, columns: Iterable[str]) -> Placeholders:
    """The values of these columns that no formula may use, as they are written."""
    found = {}
    for name in columns:
        if frame.columns[name].kind.is_ordered and len(unusable := frame.unusable(name)):
            found[name] = tuple(as_text(frame.cells[name].take(unusable).unique()).to_pylist())
    return all_placeholders([found])


def all_placeholders(each: Iterable[Placeholders]) -> Placeholders:
    found = dict[str, set[str]]()
    for name, values in (pair for placeholders in each for pair in placeholders.items()):
        found.setdefault(name, set()).update(values)
    return {name: tuple(sorted(found[name])[:MAX_PLACEHOLDERS_NAMED]) for name in sorted(found)}


def map_batches(
    source: WithHistory,
    columns: Mapping[str, Column],
    work: Callable[[Evaluator], Result],
    rule: Rule,
) -> Iterator[Result]:
    """Do some work on each batch of a rule's columns, in this process's threads."""
    read = sorted(rule.names)
    if rule.across_rows and (source.rows - source.first) * len(read) > WHOLE_CELLS:
        return iter(())
    rows = (
        whole(source) if rule.across_rows else Stretch(0, source.rows, chunk_size(len(read), None))
    )

    def done(batch: Batch) -> Result:
        every_row = Evaluator(Frame.of(batch.table, columns, batch.rows))
        return work(every_row if batch.own.all() else every_row.at(np.flatnonzero(batch.own)))

    return ahead(done, rows.batches(source, read))
