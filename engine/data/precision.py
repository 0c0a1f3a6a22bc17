"""How finely a column is stored, read off its values."""

import numpy as np
from pydantic import BaseModel

from sketchfill.engine.data.arrays import Floats, thinned

FLOAT32_ERROR = 2.0**-23
FLOAT64_ERROR = 2.0**-50
ARITHMETIC_ERROR = 1e-9
MAX_DIGITS = 13
MAX_VALUES_READ = 2000
# A few spoiled cells must not hide the rounding of all the others.
STRAY_SHARE = 0.02
# Fewer distinct values than this can share a pattern of digits by chance.
TELLING = 8
# Up to so many units of its last digit, a float holds a value with a few bits to spare.
MAX_FLOAT_UNITS = 2.0**51
# From so many units on, as in times to the microsecond, a float's own error is worth counting.
MANY_UNITS = 2.0**44
# A value that is within half a unit can still be rounded to the right one.
MAX_BLUR_IN_UNITS = 0.45


class Precision(BaseModel, frozen=True):
    """Cents have two `decimals`, whole numbers none, and unrounded numbers `None`."""

    decimals: int | None = None
    digits: int | None = None
    """Significant digits, where large values lose decimals to them."""
    single: bool = False
    """The values have passed through float32."""
    scale: float = 1.0
    """A typical magnitude, which sets the floating-point error of values near zero."""
    wide: bool = False
    """It has more digits than a float holds, as 18-digit decimals and nanoseconds do."""

    @property
    def fine(self) -> bool:
        """Whether it fits a float, but only just."""
        units = 0.0 if self.decimals is None else self.scale * 10.0**self.decimals
        return bool(self.decimals) and not self.wide and MANY_UNITS < units < MAX_FLOAT_UNITS

    @property
    def whole(self) -> bool:
        return self.decimals == 0 and self.digits is None

    def unit(self, values: Floats) -> Floats:
        """One unit of the last stored digit of each value; zero if nothing is rounded."""
        unit = np.full(np.shape(values), 0.0 if self.decimals is None else 10.0**-self.decimals)
        if self.digits is None:
            return unit
        return np.asarray(np.fmax(unit, 10.0 ** (_exponent(values) + 1 - self.digits)))

    def blur(self, values: Floats) -> Floats:
        """The error that floating point alone puts in each value."""
        size = np.abs(values)
        if self.fine:
            return np.minimum(size * FLOAT64_ERROR, MAX_BLUR_IN_UNITS * self.unit(values))
        arithmetic = ARITHMETIC_ERROR * np.maximum(size, self.scale)
        if self.decimals is not None:
            arithmetic = np.minimum(arithmetic, 10.0**-self.decimals / 1000)
        return np.maximum(arithmetic, size * (FLOAT32_ERROR if self.single else FLOAT64_ERROR))

    def exact_blur(self, values: Floats) -> Floats:
        """The same once a wide column's values are computed in fractions."""
        return self.unit(values) / 1000 if self.wide else self.blur(values)

    def round(self, values: Floats) -> Floats:
        return as_stored(values, self.decimals, self.digits)


def as_stored(values: Floats, decimals: int | None, digits: int | None) -> Floats:
    """Round as the column is rounded, halves away from zero."""
    if decimals is None and digits is None:
        return values
    places: Floats | float = 300.0 if decimals is None else decimals
    if digits is not None:
        places = np.fmin(places, digits - 1 - _exponent(values))
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    with np.errstate(over="ignore"):
        steps = np.floor(np.abs(values) * up / down + 0.5000001)
    # A value with more steps than a float can count has no digit left to round.
    return np.where(steps > 2.0**53, values, np.sign(values) * steps * down / up + 0.0)


def _exponent(values: Floats) -> Floats:
    return np.floor(np.log10(np.maximum(np.abs(values), 1e-280)))


def infer_precision(distinct: Floats) -> Precision:
    """The coarsest rounding that explains a column's distinct, finite values."""
    values = np.abs(thinned(distinct[distinct != 0], MAX_VALUES_READ))
    if not len(values):
        return Precision(decimals=0)
    scale = float(np.median(values))
    needed = _digits_needed(values, FLOAT64_ERROR * 16)
    with np.errstate(over="ignore"):
        # Written out to 15 digits, a float32 is read back as a neighbour of itself.
        near = np.isclose(values.astype(np.float32), values, rtol=2e-14, atol=0)
        single = bool(near.all() and needed.max() > 9)
    if single:
        needed = _digits_needed(values, FLOAT32_ERROR / 2)
    # In float32, 0.01 is a hair below 0.01.
    exponent = _exponent(values * (1 + FLOAT32_ERROR))
    digits = _nearly_most(needed)
    decimals = max(0, _nearly_most(needed - 1 - exponent))
    if (values % 1 == 0).all():
        return Precision(decimals=0, scale=scale)
    if digits > (6 if single else MAX_DIGITS):
        return Precision(decimals=_decimals_under_noise(values, single), single=single, scale=scale)
    cut_short = (exponent + 1 + decimals > digits) & (needed == digits)
    limit = digits if cut_short.sum() >= max(TELLING, len(values) / 50) else None
    return Precision(decimals=decimals, digits=limit, single=single, scale=scale)


def exact_precision(distinct: Floats, decimals: int) -> Precision:
    """The precision of integers, decimals or times, which use so many decimals."""
    sizes = np.abs(distinct[distinct != 0])
    if not len(sizes):
        return Precision(decimals=decimals)
    wide = sizes.max() * 10.0**decimals >= MAX_FLOAT_UNITS
    return Precision(decimals=decimals, scale=float(np.median(sizes)), wide=bool(wide))


def last_digit(values: Floats) -> Floats:
    """One unit of the last digit that each value takes to write.

    >>> last_digit(np.array([0.0825, 1200.0])).round(9).tolist()
    [0.0001, 100.0]
    """
    sizes = np.where(values == 0, 1, np.abs(values))
    return np.asarray(10.0 ** (_exponent(sizes) + 1 - _digits_needed(sizes, FLOAT64_ERROR * 16)))


def _digits_needed(values: Floats, error: float) -> Floats:
    """The significant digits that each value takes to write."""
    mantissa = values / 10.0 ** _exponent(values)
    shifted = mantissa[:, None] * 10.0 ** np.arange(MAX_DIGITS)
    written = np.abs(shifted - np.rint(shifted)) <= error * shifted
    return np.where(written.any(axis=1), written.argmax(axis=1) + 1.0, MAX_DIGITS + 1.0)


def _decimals_under_noise(values: Floats, single: bool) -> int | None:
    """A difference of large amounts is still in cents, under their floating-point error."""
    for decimals in range(7):
        shifted = values * 10.0**decimals
        if shifted.max() > (1e6 if single else 1e15):
            break
        near = np.abs(shifted - np.rint(shifted)) <= 1e-6 + shifted * FLOAT64_ERROR
        if (near & (shifted > 0.5)).mean() >= 1 - STRAY_SHARE or (near.all() and shifted.max() > 1):
            return decimals
    return None


def _nearly_most(counts: Floats) -> int:
    """The largest count, unless only strays are far above the rest."""
    usual = np.sort(counts)[-1 - int(STRAY_SHARE * len(counts))]
    return int(counts[counts <= usual + 2].max())
