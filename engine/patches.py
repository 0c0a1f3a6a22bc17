"""What was done about each hole."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from sketchfill.engine.arrays import Floats, Ints


class Method(StrEnum):
    """What a fill promises, strongest first."""

    FORMULA = "formula"
    APPROXIMATE = "approximate"
    ESTIMATE = "estimate"
    UNFILLED = "unfilled"


@dataclass(frozen=True, eq=False)
class Patch:
    """Holes of one column that were all treated in one way."""

    column: str
    rows: Ints
    """Positions in the table, ascending."""
    method: Method
    reason: str
    values: pa.Array | None = None
    """In the column's own type (that of its values, for a dictionary). None if unfilled."""
    error: Floats | None = None
    """How far each value may be from the truth."""
    rule: str | None = None
    """The formula, solved for this column."""
