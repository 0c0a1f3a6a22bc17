"""Rows in which a column has no value to restore, whatever the arithmetic would give."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.blanks import LARGEST, Blank
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.tree import (
    EMPTY,
    Expr,
    Formula,
    Ref,
    call,
    negated,
    one_of,
)
from sketchfill.engine.rules.constant_choices import MIN_EXPECTED_ROWS, choice_limits
from sketchfill.engine.rules.sample import Sample

# A column with values in more of its rows is not one half of a pair such as debit and credit.
MAX_PAIRED_SHARE = 0.9
# The two of a pair share at most this part of the rows that chance would give them.
MAX_OVERLAP = 0.02
# Blank rows are one period if this share of them follow one another.
MIN_CONSECUTIVE_SHARE = 0.7
# A threshold is judged by so many rows beside it, and must be less likely than this by chance.
EDGE_ROWS, CHANCE = 20, 1e-6


def unless_excluded(sample: Sample, solved: Formula) -> Formula:
    """The formula, made to give nothing in those rows."""
    name, expr = solved.column, solved.expr
    for test in (*applicability(sample, name), *choice_limits(sample.frame, solved)):
        expr = call("where", test, expr, EMPTY)
    return Formula(name, expr)


@cached
def applicability(sample: Sample, name: str) -> list[Expr]:
    """The tests that a row has to pass for the column to apply to it."""
    return [*_alternatives(sample.frame, name), *_applicable(sample, name)]


def _alternatives(frame: Frame, name: str) -> Iterator[Expr]:
    """Tests that a column which never shares a row with this one, as debit and credit, is empty."""
    observed = ~frame.holes(name)
    for other in frame.columns if observed.mean() < MAX_PAIRED_SHARE else ():
        expected = observed.sum() * (present := ~frame.holes(other)).mean()
        if expected >= MIN_EXPECTED_ROWS and (observed & present).sum() <= MAX_OVERLAP * expected:
            yield call("is_empty", Ref(other))


def _applicable(sample: Sample, name: str) -> Iterator[Expr]:
    """Tests that a row is not of a kind, or in a range, where the column is always blank."""
    frame = sample.frame
    for blank in sample.blanks.find(name):
        # No formula can test for a placeholder.
        keys = [key for key in blank.values if abs(key) < LARGEST]
        if not keys or _is_outage(frame, blank) or _fades(frame, name, blank):
            continue
        other, values = Ref(blank.column), [frame.literal_of_key(blank.column, key) for key in keys]
        if blank.test == "among":
            yield negated(one_of(other, values))
        else:
            yield call("more" if blank.test == "at most" else "less", other, *values)


def _is_outage(frame: Frame, blank: Blank) -> bool:
    """Whether the blanks are one period, such as the last rows: values that were lost."""
    kind, rows = frame.columns[blank.column].kind, blank.covers(frame) & ~frame.holes(blank.column)
    together = np.count_nonzero(rows[1:] & rows[:-1]) >= MIN_CONSECUTIVE_SHARE * (rows.sum() - 1)
    return kind is Kind.TIME or (kind.is_amount and bool(together))


def _fades(frame: Frame, name: str, blank: Blank) -> bool:
    """Whether holes only grow more common towards one end, with no sharp threshold."""
    if blank.test == "among":
        return False
    covered, cells = blank.covers(frame), frame[blank.column]
    beyond, distance = covered.sum() - np.isnan(cells).sum(), np.abs(cells - blank.values[0])
    nearest = np.argsort(distance[~covered], kind="stable")[:EDGE_ROWS]
    rate = (frame.holes(name)[~covered][nearest].sum() + 1) / (len(nearest) + 2)
    return bool(rate > 0.5 or rate**beyond > CHANCE)
