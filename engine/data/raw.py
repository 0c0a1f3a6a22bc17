"""Cells in the few types that every Arrow kernel takes, and back, with no bit changed."""

import numpy as np
import pyarrow as pa

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.encoding import Cells, contiguous, plain


def raw(cells: Cells) -> pa.Array:
    """Floats, times and short decimals as integers, so that -0.0 is not 0.0 either."""
    cells = contiguous(plain(cells))
    kind = cells.type
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    numeric = pa.types.is_floating(kind) or pa.types.is_temporal(kind) or pa.types.is_decimal(kind)
    return cells.view(f"int{kind.bit_width}") if numeric and kind.bit_width <= 64 else cells


def typed(cells: Cells, kind: pa.DataType) -> pa.Array:
    """The cells that these are the `raw` form of."""
    cells = contiguous(cells)
    return cells.view(kind) if pa.types.is_integer(cells.type) else cells.cast(kind)


def as_mask(flags: Cells) -> Mask:
    """Booleans without nulls. numpy unpacks bits several times as fast as Arrow does."""
    flags = contiguous(flags)
    bits = np.frombuffer(flags.buffers()[1] or b"", dtype=np.uint8)
    unpacked = np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little")
    return unpacked[flags.offset :].view(np.bool_)


def as_flags(mask: Mask) -> pa.Array:
    """The other way."""
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits], null_count=0)
