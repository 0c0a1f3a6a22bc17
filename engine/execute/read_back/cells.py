"""Comparing cells before and after, whatever format they were read from."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Mask, count
from sketchfill.engine.data.encoding import Cells, contiguous, plain
from sketchfill.engine.data.raw import as_mask, raw
from sketchfill.engine.io.missing import is_missing
from sketchfill.engine.io.overlay import Audit, Overlay, mark_of
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.source import is_hole, workable


class Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: Any) -> Self: ...


Before = TypeVar("Before", bound=Sliceable)
After = TypeVar("After", bound=Sliceable)


def aligned(
    befores: Iterable[Before], afters: Iterable[After], start: int = 0
) -> Iterator[tuple[Before, After, int]]:
    """Two streams of the same rows in pairs of equal length, each with its first position."""
    later = filter(len, afters)
    after = next(later, None)
    for before in befores:
        rest = before
        while len(rest):
            if after is None:
                raise OSError("the written file ends early")
            size = min(len(rest), len(after))
            yield rest[:size], after[:size], start
            rest, start = rest[size:], start + size
            after = after[size:] if size < len(after) else next(later, None)


def compare_tables(before: pa.Table, after: pa.Table, start: int, overlay: Overlay) -> Audit:
    """Compare the columns of `before`, which may be only some of the file's."""
    audit, patches = Audit(), overlay.patches(start, start + len(before))
    for name in before.column_names:
        own = [patch for patch in patches if patch.column == name]
        new = contiguous(plain(after[name]))
        untyped = pa.types.is_null(before[name].type)
        old = pa.nulls(len(new), new.type) if untyped else before[name]
        differs = different(old, new)
        for patch in own:
            if patch.values is not None:
                holes = replaceable(old, patch, overlay)
                arrived = ~different(patch.values.cast(new.type), _taken(new, patch))
                audit += Audit(filled=count(holes & arrived))
                differs[patch.rows] &= ~holes
        audit += Audit(changed=count(differs))
        if overlay.mark and name in overlay.types:
            audit += compare_marks(after[mark_of(name)].fill_null(""), own)
    return audit


def replaceable(cells: Cells, patch: Patch, overlay: Overlay) -> Mask:
    """Which of the patch's cells were holes: null, NaN, or a value that is declared missing."""
    was = _taken(cells, patch)
    return is_hole(was) | is_missing(was, overlay.missing[patch.column])


def compare_marks(marks: Cells, patches: Sequence[Patch]) -> Audit:
    """Count the marks that name the wrong method, or one where the cell had a value."""
    wrong = np.array(pc.not_equal(marks, ""))
    for patch in patches:
        wrong[patch.rows] = np.asarray(pc.not_equal(marks.take(patch.rows), patch.method.value))
    return Audit(changed=count(wrong))


def different(before: Cells, after: Cells) -> Mask:
    """Which cells are not the same bit for bit. For a nested column it is all of them or none."""
    old, new = _stored(before), _stored(after)
    if old.type.num_fields or pa.types.is_null(old.type):
        return np.full(len(old), not _same(old, new))
    old, new = raw(old), raw(new)
    one_null = pc.xor(old.is_null(), new.is_null())
    # Where either is null, `not_equal` is null too, and `one_null` decides.
    both_valid = pc.and_(old.is_valid(), new.is_valid())
    return as_mask(pc.or_(one_null, pc.and_kleene(both_valid, pc.not_equal(old, new))))


def _taken(cells: Cells, patch: Patch) -> pa.Array:
    return _stored(cells).take(patch.rows)


def _stored(cells: Cells) -> pa.Array:
    """The cells in a type that Arrow's kernels take."""
    cells = contiguous(plain(cells))
    cells = cells.storage if isinstance(cells, pa.ExtensionArray) else cells
    kind = cells.type
    if pa.types.is_map(kind):
        return cells.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
    return cells.cast(workable(pa.schema({"": kind})).types[0])


def _same(old: pa.Array, new: pa.Array) -> bool:
    """Arrow's own `equals` takes -0.0 for 0.0, and no NaN for another."""
    if old.type != new.type or not old.is_null().equals(new.is_null()):
        return False
    if pa.types.is_null(old.type):
        return True
    if pa.types.is_struct(old.type):
        parts = list(zip(old.flatten(), new.flatten(), strict=True))
    else:
        parts = [(pc.list_value_length(old), pc.list_value_length(new))]
        parts.append((old.flatten(), new.flatten()))
    return not any(different(*pair).any() for pair in parts)
