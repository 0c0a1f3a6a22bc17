"""A table's profile: the columns to fill, what each column is, and a sample of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.encoding import is_text as stores_text
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.precision import Precision
from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.errors import InputError, unknown
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.typecheck import is_text
from sketchfill.engine.io.dataset import has_row_order
from sketchfill.engine.io.history import with_history
from sketchfill.engine.io.limits import check_width
from sketchfill.engine.io.source import Source, columns_with_numbers_as_text
from sketchfill.engine.io.stretches import draw
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.references.joined_table import NOTHING_JOINED, JoinedColumns
from sketchfill.engine.rules.row_order import NO_ROW_ORDER, needs_row_order
from sketchfill.engine.rules.sample import Sample, mask
from sketchfill.engine.sampling.group_sampler import GroupSampler
from sketchfill.engine.settings import Settings

# Of a large table's columns, so many are read beside a rule's own to explain its misses.
MAX_EXPLAINING_COLUMNS = 48
# Text that repeats less often than this in a sample names no group of rows.
MIN_REPEATS = 0.002
# A table that lacks more than this share of a plan's columns is another table.
MAX_ABSENT_SHARE = 0.5
HOLDS = {
    Kind.NUMBER: "numbers",
    Kind.DURATION: "durations",
    Kind.BOOLEAN: "booleans",
    Kind.TIME: "times",
    Kind.TEXT: "text",
    Kind.OPAQUE: "nested values",
}


@dataclass(frozen=True, eq=False)
class TableProfile:
    """What is known of a table before any rule. The search, verifier and estimators read it."""

    rows: int
    names: tuple[str, ...]
    """The columns to explain and fill."""
    holes: Mapping[str, int]
    sample: Sample
    groups: GroupSampler
    """Draws further samples, of whole groups."""
    joined: JoinedColumns = NOTHING_JOINED
    """The columns that come from references."""

    @property
    def frame(self) -> Frame:
        return self.sample.frame

    @property
    def columns(self) -> dict[str, Column]:
        return dict(self.frame.columns)

    def observed(self, name: str) -> int:
        """How many of the sample's rows have a value in this column."""
        return int(np.isfinite(self.frame[name]).sum())

    @cached_property
    def explaining(self) -> tuple[str, ...]:
        """The columns in which a rule's misses may gather: categories, times and keys first."""
        columns, distinct = self.frame.columns, self.sample.distinct

        def repeats(name: str) -> bool:
            return len(distinct[name]) <= (1 - MIN_REPEATS) * self.observed(name)

        def rank(name: str) -> tuple[bool, bool, int]:
            column = columns[name]
            amount = column.kind.is_amount and not column.precision.whole
            return amount, column.kind is not Kind.TIME, len(distinct[name])

        usable = [name for name, column in columns.items() if column.kind is not Kind.OPAQUE]
        if self.frame.blocks is None:
            return tuple(usable)
        usable = [name for name in usable if columns[name].kind is not Kind.TEXT or repeats(name)]
        return tuple(sorted(sorted(usable, key=rank)[:MAX_EXPLAINING_COLUMNS]))


def check_fit(source: Source, settings: Settings, saved: Plan | None, file: str = "") -> None:
    """Refuse options, or a plan, that name a column which the table lacks."""
    present = source.schema.names
    check_width(len(present))
    for name in (*settings.columns, *settings.keep, *settings.private, *settings.tolerance):
        if name not in present:
            raise InputError(unknown("column", name, present))
    for text in settings.formulas:
        if not has_row_order(source) and needs_row_order(parse(text).expr):
            raise InputError(f"The formula {text!r} cannot be used: {NO_ROW_ORDER}")
    if saved is None:
        return
    own = {name for name, column in saved.columns.items() if not column.joined}
    for rule in saved.rules:
        if absent := (rule.names & own) - {*present}:
            lacking = unknown("column", min(absent), [name for name in present if name not in own])
            raise _mismatch(f"its rule for {rule.column!r} cannot be computed. {lacking}", file)
        if not has_row_order(source) and needs_row_order(rule.expression):
            raise _mismatch(f"its rule for {rule.column!r} relies on the order of rows.", file)
    if len(absent_names := own - {*present}) > MAX_ABSENT_SHARE * len(own):
        raise _mismatch(f"it lacks {len(absent_names)} of the plan's {len(own)} columns.", file)


def _mismatch(why: str, file: str = "") -> InputError:
    return InputError(
        f"The table does not fit the plan{f' {file}' if file else ''}: {why} "
        "If this is another table, give it a plan of its own."
    )


def profile_table(source: Source, settings: Settings, saved: Plan | None = None) -> TableProfile:
    check_fit(source, settings, saved)
    holes, drawn = source.holes(), draw(source)
    wanted = settings.columns or (source.schema.names if settings.all_columns else holes)
    names = tuple(sorted({*wanted} - {*settings.keep}))
    columns = _profiled(drawn.table, source.schema, settings, saved)
    frame = Frame.of(drawn.table, _typed(columns, source, settings), drawn.rows, drawn.blocks)
    frame = replace(frame, ordered=has_row_order(source))
    groups = GroupSampler(with_history(source, settings), frame)
    return TableProfile(source.rows, names, holes, mask(frame, settings.seed), groups)


def with_joined(
    profile: TableProfile, joined: JoinedColumns, settings: Settings, saved: Plan | None
) -> TableProfile:
    """The profile with the columns that are joined from references."""
    source, own = joined.beside(profile.groups.source), profile.frame
    added, cells = pa.table(joined.at(own.rows)), own.cells
    columns = profile.columns
    for name, column in _profiled(added, source.schema, settings, saved).items():
        cells = cells.append_column(source.schema.field(name), added[name])
        columns[name] = column.model_copy(update={"joined": joined.definitions[name]})
    columns = _typed(dict(sorted(columns.items())), source, settings)
    frame = replace(Frame.of(cells, columns, own.rows, own.blocks), ordered=own.ordered)
    sample, groups = mask(frame, settings.seed), GroupSampler(source, frame)
    return replace(profile, sample=sample, groups=groups, joined=joined)


def _profiled(
    cells: pa.Table, schema: pa.Schema, settings: Settings, saved: Plan | None
) -> dict[str, Column]:
    known, numeric = saved.columns if saved else {}, columns_with_numbers_as_text(schema)
    columns = profile_columns(cells, settings.tolerance, known, numeric)
    for name in saved.inputs & columns.keys() if saved else ():
        columns[name] = _with_saved_precision(known[name], columns[name])
    return columns


def _typed(columns: dict[str, Column], source: Source, settings: Settings) -> dict[str, Column]:
    """The columns, with the type of its stated formula for each that is empty."""
    for formula in map(parse, settings.formulas):
        if source.holes().get(formula.column) == source.rows and formula.names <= columns.keys():
            stored, text = source.schema.field(formula.column).type, is_text(formula.expr, columns)
            columns[formula.column] = _typed_for_formula(columns[formula.column], stored, text)
    return columns


def _with_saved_precision(saved: Column, seen: Column) -> Column:
    """The column with the plan's precision, unless the table shows more."""
    if saved.kind is not seen.kind and not (saved.kind.is_amount and seen.kind.is_amount):
        change = f"held {HOLDS[saved.kind]}, and now holds {HOLDS[seen.kind]}"
        raise _mismatch(f"the column {seen.name!r} {change}.")
    if _finer(seen.precision, saved.precision) or seen.precision.wide:
        return seen
    return seen.model_copy(update={"precision": saved.precision})


def _finer(one: Precision, other: Precision) -> bool:
    """A small batch can lack the last decimal by chance, but cannot gain one by chance."""
    return other.decimals is not None and (one.decimals is None or one.decimals > other.decimals)


def _typed_for_formula(column: Column, stored: pa.DataType, text: bool) -> Column:
    """An empty column, as one of text or of numbers if its stored type leaves that open."""
    if text and pa.types.is_null(stored):
        return column.model_copy(update={"kind": Kind.TEXT})
    if not text and column.kind is Kind.TEXT and stores_text(stored):
        return column.model_copy(update={"kind": Kind.NUMBER, "text_format": ".0+"})
    return column
