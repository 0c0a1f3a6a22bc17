"""Arrow cells as the arrays that formulas compute with, and back.

A hole is NaN. A cell that has a value which no formula may use is infinite: a placeholder, a word
among numbers, or an infinity.
"""

from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sketchfill.engine.data.arrays import Floats, Fractions
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.placeholders import is_placeholder
from sketchfill.engine.data.text_formats import read_numbers, read_times, write_numbers, write_times
from sketchfill.engine.data.vocabulary import Vocabulary

Cells: TypeAlias = pa.Array | pa.ChunkedArray
DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
DAY = 86_400
NAN = pa.scalar(np.nan)


def plain(cells: Cells) -> Cells:
    """The cells without their dictionary encoding."""
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def contiguous(cells: Cells) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def encode(cells: Cells, column: Column, vocabulary: Vocabulary) -> Floats:
    """The column as floats. Text becomes codes of the vocabulary."""
    cells = plain(cells)
    if pa.types.is_null(cells.type):
        return np.full(len(cells), np.nan)
    if column.kind is Kind.OPAQUE:
        return np.where(np.asarray(cells.is_null()), np.nan, np.inf)
    if column.kind is Kind.TEXT:
        coded = contiguous(cells.cast(pa.large_string())).dictionary_encode()
        codes = vocabulary.codes(coded.dictionary.to_numpy(zero_copy_only=False).tolist())
        return np.asarray(codes[coded.indices.fill_null(len(codes) - 1).to_numpy()])
    values = _floats(parsed(cells, column))
    if is_text(cells.type):
        values = np.where(np.isnan(values) & np.asarray(cells.is_valid()), np.inf, values)
    return without_placeholders(values, column)


def without_placeholders(values: Floats, column: Column) -> Floats:
    """The values, with infinity for each placeholder."""
    if column.bounds is None:
        return values
    placeholders = is_placeholder(values, column.bounds, column.kind is Kind.TIME)
    return np.where(placeholders, np.inf, values) if placeholders.any() else values


def parsed(cells: Cells, column: Column) -> Cells:
    """Numbers and times that are stored as text, in a type of their own. Words become null."""
    if not is_text(cells.type):
        return cells
    coded = contiguous(cells.cast(pa.large_string())).dictionary_encode()
    texts, timed = coded.dictionary.to_pandas(), column.kind is Kind.TIME
    values = read_times(texts, column.text_format) if timed else read_numbers(texts)
    return pa.array(values, from_pandas=True).take(coded.indices)


def _floats(cells: Cells) -> Floats:
    kind = cells.type
    if pa.types.is_temporal(kind):
        ticks = _floats(_ticks(cells))
        return ticks * DAY if pa.types.is_date32(kind) else ticks / 10 ** _decimals(kind)
    if pa.types.is_decimal(kind):
        # Arrow's direct cast is not correctly rounded; its cast from text is.
        cells = cells.cast(pa.string())
    if cells.type != pa.float64():
        cells = cells.cast(pa.float64(), safe=False)
    # Arrow's kernel replaces nulls in half the time that its conversion takes.
    return np.asarray(pc.coalesce(cells, NAN) if cells.null_count else cells)


def _ticks(cells: Cells) -> Cells:
    return cells.cast(pa.int32() if cells.type.bit_width == 32 else pa.int64())


def _decimals(kind: pa.DataType) -> int:
    """The decimals that a type of integers, decimals or seconds has room for."""
    if pa.types.is_temporal(kind):
        return DECIMALS[getattr(kind, "unit", "ms")]
    return int(getattr(kind, "scale", 0))


def is_exact(kind: pa.DataType) -> bool:
    """Whether the type holds whole numbers of some unit, with no floating point."""
    types = pa.types
    return bool(types.is_integer(kind) or types.is_decimal(kind) or types.is_temporal(kind))


def decimals_used(cells: Cells) -> int:
    """How many of an exact type's decimals these cells need."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_date32(kind) or _decimals(kind) <= 0:
        return 0
    numbers = (
        _ticks(cells) if pa.types.is_temporal(kind) else cells.cast(pa.decimal256(76, kind.scale))
    )
    for decimals in range(_decimals(kind)):
        if pa.types.is_decimal(kind):
            whole = pc.equal(pc.round(numbers, decimals, round_mode="towards_zero"), numbers)
        else:
            step = 10 ** (_decimals(kind) - decimals)
            whole = pc.equal(pc.multiply(pc.divide(numbers, step), step), numbers)
        if pc.all(whole, min_count=0).as_py():
            return decimals
    return _decimals(kind)


def encode_exactly(cells: Cells, column: Column) -> Fractions | None:
    """Every digit of a column of an exact type. None for any other."""
    cells = parsed(plain(cells), column)
    if not is_exact(cells.type) or pa.types.is_date32(cells.type):
        return None
    temporal = pa.types.is_temporal(cells.type)
    per_second = 10 ** _decimals(cells.type) if temporal else None
    numbers = (_ticks(cells) if temporal else cells).to_pylist()
    return np.array([np.nan if n is None else Fraction(n, per_second) for n in numbers], object)


def decode(
    values: Floats | Fractions, column: Column, kind: pa.DataType, vocabulary: Vocabulary
) -> pa.Array:
    """The values as Arrow cells of this type (of its values, for a dictionary).

    A value that the type cannot hold comes back null.
    """
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_null(kind) and column.kind is Kind.TIME and column.text_format is None:
        kind = pa.timestamp("us", column.zone)
    if column.kind is Kind.TEXT:
        cells = pa.array(vocabulary.decode(values.astype(float)), pa.string())
        if not (is_text(kind) or pa.types.is_null(kind) or pa.types.is_integer(kind)):
            return pa.nulls(len(cells), kind)
    elif column.kind is Kind.BOOLEAN:
        cells = pa.array(values == 1, mask=~np.isin(values, (0, 1)))
    elif column.text_format is not None and (is_text(kind) or pa.types.is_null(kind)):
        cells = _written(values, column, column.text_format)
    elif is_exact(kind):
        return _exact_cells(values, column, kind)
    else:
        most = np.finfo(kind.to_pandas_dtype() if pa.types.is_floating(kind) else float).max
        cells = pa.array(floats := values.astype(float), mask=~(np.abs(floats) <= most))
    return cells if pa.types.is_null(kind) else cells.cast(kind)


def fill_type(column: Column, kind: pa.DataType) -> pa.DataType:
    """The type of the fills of such a column, which has one even if the column has none."""
    return decode(np.empty(0), column, kind, Vocabulary()).type


def _written(values: Floats | Fractions, column: Column, text_format: str) -> pa.Array:
    if column.kind is not Kind.TIME:
        return pa.array(write_numbers(values.astype(float), text_format), pa.string())
    kind = pa.timestamp("ns" if column.precision.wide else "us", "UTC")
    times = pd.Series(_exact_cells(values, column, kind).to_pandas())
    return pa.array(write_times(times, text_format, column.zone), pa.string(), from_pandas=True)


def _exact_cells(values: Floats | Fractions, column: Column, kind: pa.DataType) -> pa.Array:
    if pa.types.is_decimal(kind):
        return _decimal_cells(values, column, kind)
    if pa.types.is_integer(kind):
        return _whole(values, 1, np.dtype(kind.to_pandas_dtype()))
    if pa.types.is_date32(kind):
        return _whole(values / DAY, 1, np.dtype("int32")).view(kind)
    if pa.types.is_time(kind):
        values = np.where((values >= 0) & (values < DAY), values, np.nan)
    # A float's error is no reason to write digits that the column does not use.
    used = 6 if column.precision.decimals is None else column.precision.decimals
    used = min(used, _decimals(kind))
    dtype = np.dtype(f"int{kind.bit_width}")
    return _whole(values * 10**used, 10 ** (_decimals(kind) - used), dtype).view(kind)


def _decimal_cells(values: Floats | Fractions, column: Column, kind: pa.DataType) -> pa.Array:
    places = min(kind.scale, column.precision.decimals or kind.scale)
    units = [
        round(value * 10**places) if abs(value) < np.inf else None for value in values.tolist()
    ]
    limit = 10 ** (kind.precision - kind.scale + places)
    fitting = [None if u is None or abs(u) >= limit else Decimal(f"{u}e{-places}") for u in units]
    return pa.array(fitting, kind)


def _whole(values: Floats | Fractions, times: int, dtype: np.dtype[Any]) -> pa.Array:
    """The values rounded to whole numbers, and then multiplied."""
    if values.dtype == object:
        whole = np.array([round(value) if value == value else value for value in values], object)
    else:
        whole = np.rint(values)
    limits = np.iinfo(dtype)
    fits = (whole >= -(-limits.min // times)) & (whole < limits.max // times + 1)
    return pa.array(np.where(fits, whole, 0).astype(dtype) * dtype.type(times), mask=~fits)
