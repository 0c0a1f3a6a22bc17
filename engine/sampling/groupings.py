"""Which groups of a large table are worth drawing, to find or check a rule across rows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.keys import is_sorted_by, key_columns
from sketchfill.engine.estimate.codes import why_not_a_quantity
from sketchfill.engine.formula.evaluate import Evaluator, reaches
from sketchfill.engine.formula.tree import Expr, Over, Ref, call, windows

# A window shows in so many of a group's first rows. A total needs its group whole, up to so many.
OPENING_ROWS, WHOLE_ROWS = 2_000, 25_000
# Each key that is tried costs a pass over the table.
MAX_KEYS = 2
# A sample holds few rows of each group, so a key need only repeat now and then in it.
MAX_DISTINCT_SHARE = 0.998
# A column that is blank more often would leave too many rows without a group or a place in it.
MAX_BLANK_SHARE = 0.01
# A column that a window smooths has at least this rank correlation with its previous row.
MIN_AUTOCORRELATION = 0.1
# So many further keys are tried, each on so many columns, at the cost of two sorts each.
MAX_TESTED = 4
# A key ties rows together if it leaves this share of their unlikeness, over at least so many pairs.
MAX_UNLIKENESS, MIN_PAIRS = 0.6, 50


@dataclass(frozen=True)
class Grouping:
    """Which rows to draw: groups of these keys, each in this order."""

    by: tuple[Expr, ...]
    order: tuple[Expr, ...] = ()
    most: int | None = None
    """How many of each group's first rows are taken. None for all."""
    reverse: bool = False


def needs_all_before(expr: Expr) -> bool:
    """Whether a stretch from the middle of a table can say nothing about the expression."""
    return bool(reaches(expr) - {"near"})


def grouping_of(expr: Expr, history: bool) -> Grouping:
    """The rows on which this expression can be checked."""
    overs = [node.over for node in windows(expr) if node.over]
    first = overs[0]
    by = tuple(key for key in first.by if all(key in over.by for over in overs))
    # After a history, the first rows of a group are not those that are to be filled.
    whole = history or "group" in reaches(expr) or any(over.order != first.order for over in overs)
    most = OPENING_ROWS if by else WHOLE_ROWS
    return Grouping(by) if whole else Grouping(by, first.order, most, first.reverse)


def is_serial(frame: Frame, name: str, grouping: Grouping) -> bool:
    """Whether a column's cells resemble those before them, as all that a window smooths do."""
    return not abs(_autocorrelation(Evaluator(frame), name, grouping)) < MIN_AUTOCORRELATION


def _autocorrelation(rows: Evaluator, name: str, grouping: Grouping, least: int = 1) -> float:
    """NaN if fewer than `least` rows follow another of their group."""
    before = call("lag", Ref(name), over=Over(grouping.by, grouping.order))
    pairs = pd.DataFrame({"now": rows.frame[name], "before": rows.value(before)})
    return float(pairs.corr("spearman", least).iloc[0, 1])


def _ties_rows(rows: Evaluator, key: str, names: Collection[str]) -> bool:
    """Whether in one of these columns rows resemble their group's last more than the table's."""
    for name in sorted({*names} - {key})[:MAX_TESTED]:
        within, across = (
            _autocorrelation(rows, name, Grouping(by), MIN_PAIRS) for by in ((Ref(key),), ())
        )
        if 1 - within < MAX_UNLIKENESS * (1 - across):
            return True
    return False


def likely_groupings(frame: Frame, names: Collection[str]) -> list[Grouping]:
    """Guesses at the groups of these columns from the first sample of a table, the best first."""
    every = key_columns(frame, Kind.TEXT, Kind.TIME, Kind.NUMBER, Kind.DURATION)
    counts = {name: n for name, n in every.items() if frame.holes(name).mean() < MAX_BLANK_SHARE}
    repeating = [name for name, count in counts.items() if count < MAX_DISTINCT_SHARE * len(frame)]
    keys = sorted(repeating, key=lambda name: (_unlike_a_key(frame, name), -counts[name], name))
    # A customer's number looks like any count, so the columns have to show that it is their key.
    numerous, rows = sorted(keys[MAX_KEYS:], key=lambda name: -counts[name]), Evaluator(frame)
    keys = [*(key for key in numerous[:MAX_TESTED] if _ties_rows(rows, key, names)), *keys]
    groupings = [
        Grouping((Ref(key),), tuple(map(Ref, _order_within(frame, counts, key))), OPENING_ROWS)
        for key in keys[:MAX_KEYS]
    ]
    if (order := _order_within(frame, counts, None)) and not is_sorted_by(frame, order):
        groupings.append(Grouping((), tuple(map(Ref, order)), WHOLE_ROWS))
    return groupings


def _unlike_a_key(frame: Frame, name: str) -> int:
    """Names and codes come first, then times, and then whole numbers that may be quantities."""
    if frame.columns[name].kind is Kind.TIME:
        return 1
    return 0 if why_not_a_quantity(frame, name) else 2


def _order_within(frame: Frame, counts: dict[str, int], key: str | None) -> list[str]:
    """The time, or else the counter, that tells the rows of a group apart."""
    others = [name for name in counts if name != key]
    if times := [name for name in others if frame.columns[name].kind is Kind.TIME]:
        return [max(times, key=counts.__getitem__)]

    def tells_apart(name: str) -> bool:
        pairs = pd.DataFrame({each: frame[each] for each in (key, name) if each is not None})
        return frame.columns[name].kind.is_amount and not pairs.duplicated().any()

    return sorted(filter(tells_apart, others), key=lambda name: np.nanstd(frame[name]))[:1]
