"""The totals, balances, footnotes and citations at the end of a file."""

import re

import numpy as np
import pyarrow.compute as pc

from sketchfill.engine.tables.csv.layout import Layout
from sketchfill.engine.tables.csv.looks import IS_TOTAL, Look, Row, label_of, look
from sketchfill.engine.tables.csv.records import Records

LONGEST = 1000
MOST_CELLS = 200_000
# More rows than this with the label make it a category.
MOST_TOTALS = 2
PROSE = re.compile(r"^\W|:|\.$|^\d+\W? \w|(\S+\s+){4}")


def footer_rows(records: Records, layout: Layout) -> int:
    """How many of these rows, the last of a file, follow its data."""
    if len(layout.names) == 1:
        lengths = pc.binary_length(records.lines()).to_numpy()
        return len(lengths) - len(np.trim_zeros(lengths, "b"))
    rows = records[-min(LONGEST, MOST_CELLS // len(layout.names)) :].rows()
    totals = sum(bool(re.match(IS_TOTAL, label_of(row)[1])) for row in rows)
    end = len(rows)
    # A blank row near the end sets apart all that follows it.
    gap = max(
        (at for at, row in enumerate(rows) if any(row) and at and not any(rows[at - 1])),
        default=end,
    )
    while end and _is_foreign(
        rows[end - 1], layout, totals, apart=end > gap or not any(rows[end - 2])
    ):
        end -= 1
    return len(rows) - end


def _is_foreign(row: Row, layout: Layout, totals: int, apart: bool) -> bool:
    (first, label), looks = label_of(row), dict(enumerate(layout.looks))
    if not label or (re.match(IS_TOTAL, label) and totals <= MOST_TOTALS):
        return True
    if look(label) is not Look.TEXT:
        return False
    cells = {place: cell for place, cell in enumerate(row) if cell}
    if looks.get(first) in (Look.NUMBER, Look.YEAR, Look.DATE) and first in layout.dense:
        # Such as a closing balance, with its label among the dates.
        lacking = not layout.dense <= cells.keys()
        return lacking and (apart or len(cells) == 1 or bool(re.search(r"\s|:", label)))
    if any(look(cell) is looks.get(place) is not Look.TEXT for place, cell in cells.items()):
        return label.endswith(":")
    sparse = 2 * len(cells) <= len(layout.dense) or len(cells) == 1
    return len(row) != len(layout.names) or (sparse and (apart or bool(PROSE.search(label))))
