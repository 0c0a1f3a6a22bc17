"""What a single cell looks like, which is all there is to go by before the header is known."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from sketchfill.engine.io.csv.digits import in_ascii
from sketchfill.engine.io.csv.shapes import ACCOUNTING_ZERO, form_of
from sketchfill.engine.io.csv.times import DATE

Row = Sequence[str]
YEAR = re.compile(r"(18|19|20|21)\d\d")
DIGIT = re.compile("[0-9]")
MAX_VALUE_LENGTH = 60
# For Python's `re` and for Arrow alike.
TOTAL = (
    "(?:totals?|sum|summe|gesamt|gesamtsumme|gesamtergebnis|insgesamt|totale|totaal|totalt|totaux"
    "|summa|suma|razem|celkem|итого|всего|合计|总计|合計|합계)"
)
SUBTOTAL = "(?:sub-? ?totals?|grand totals?|zwischensumme|sous-total)"
IS_TOTAL = f"(?i)^(?:{TOTAL}|{SUBTOTAL}):?$"
HAS_TOTAL = rf"(?i)^(?:{TOTAL}|{SUBTOTAL})(?:[ :(]|$)| (?:totals?|{SUBTOTAL}):?$"


class CellKind(Enum):
    EMPTY = auto()
    TEXT = auto()
    NUMBER = auto()
    YEAR = auto()
    """A number that may as well be a column's name."""
    DATE = auto()


def kind_of(cell: str) -> CellKind:
    if not (cell := in_ascii(cell)):
        return CellKind.EMPTY
    if YEAR.fullmatch(cell):
        return CellKind.YEAR
    if len(cell) < MAX_VALUE_LENGTH and DIGIT.search(cell):
        if DATE.match(cell):
            return CellKind.DATE
        if any(form_of(DIGIT.sub("9", cell), decimal) for decimal in ".,"):
            return CellKind.NUMBER
    return CellKind.NUMBER if ACCOUNTING_ZERO.fullmatch(cell) else CellKind.TEXT


def usual_kind(cells: Iterable[str]) -> CellKind:
    counts = Counter(kind_of(cell) for cell in cells if cell)
    if counts[CellKind.NUMBER] > counts[CellKind.YEAR] / 4:
        counts[CellKind.NUMBER] += counts.pop(CellKind.YEAR, 0)
    # Words stand among numbers more often than numbers among words.
    votes = {each: count / 2 if each is CellKind.TEXT else count for each, count in counts.items()}
    return max(votes, key=votes.__getitem__, default=CellKind.EMPTY)


def cell_at(row: Row, place: int) -> str:
    return row[place] if place < len(row) else ""


def label_of(row: Row) -> tuple[int, str]:
    """The first cell that has a text, with its place."""
    return next(((place, cell) for place, cell in enumerate(row) if cell), (0, ""))
