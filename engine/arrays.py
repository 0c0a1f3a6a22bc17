"""The three kinds of array that the engine computes with."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Cell = TypeVar("Cell", bound=np.generic)


def thinned(values: NDArray[Cell], most: int) -> NDArray[Cell]:
    """At most so many of the values, at even steps.

    >>> thinned(np.arange(10), 4).tolist()
    [0, 3, 6, 9]
    """
    return values[:: len(values) // most + 1]
