"""The kinds of array that the engine computes with."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]
"""Strings, with None for a hole."""
Fractions = NDArray[np.object_]
"""Exact rational numbers, with NaN for a hole."""
Cell = TypeVar("Cell", bound=np.generic)


def thinned(values: NDArray[Cell], most: int) -> NDArray[Cell]:
    """At most so many of the values, at even steps.

    >>> thinned(np.arange(10), 4).tolist()
    [0, 3, 6, 9]
    """
    return values[:: len(values) // most + 1]


def finite(values: Floats) -> Floats:
    """The values, with NaN for each infinity."""
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def commonest(values: Floats) -> tuple[float, int]:
    """The value that occurs most often, and how often it does."""
    distinct, counts = np.unique(values, return_counts=True)
    return (float(distinct[counts.argmax()]), int(counts.max())) if len(values) else (np.nan, 0)


def scattered(positions: Ints) -> Floats:
    """A number from 0 to 1 for each position. Those below any limit are spread evenly.

    Steps of the golden ratio have no period that a table's rows could share.
    """
    return np.asarray((_turned(positions) >> np.uint64(11)).view(np.int64) * 2.0**-53)


def is_sampled(positions: Ints, share: float) -> Mask:
    """Whether each position is among an even share of all: those that `scattered` puts first."""
    return np.asarray(_turned(positions) <= np.uint64(min(int(share * 2**64), 2**64 - 1)))


def _turned(positions: Ints) -> NDArray[np.uint64]:
    return positions.astype(np.int64, copy=False).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
