"""Limits on a formula that only chooses among constants, as `where(zone == "A", 5, 8)` does.

Arithmetic carries over to rows unlike those that confirmed it. Such a choice does not: it can give
only the values that were seen. Where the rows suggest other values, it gives nothing. That is
stricter than the support, outside which a rule still gives approximate fills.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.formula.tree import (
    Call,
    Expr,
    Formula,
    Ref,
    call,
    calls,
    names,
    negated,
    one_of,
)
from sketchfill.engine.rules.conditions import is_test
from sketchfill.engine.rules.sample import Sample

# Were the blanks random, at least this many of the rows in question would have a value.
MIN_EXPECTED_ROWS = 2.5
# Rows are from another source if at most this part of those expected have a value.
MAX_OBSERVED_SHARE = 0.25
# So many holes, in over half of a category's rows, do not gather there by chance.
MIN_GATHERED_HOLES, MOSTLY = 30, 0.5
# An amount with more distinct values is a quantity, and no short list of rates or fees.
MAX_CONSTANTS = 30


def chooses_constants(expr: Expr) -> bool:
    """Whether every case of the expression is a constant."""
    if isinstance(expr, Call) and expr.function == "where":
        return all(map(chooses_constants, expr.args[1:]))
    return not names(expr)


def has_too_few_cases(sample: Sample, solved: Formula) -> bool:
    """Whether it chooses among a few constants, for a quantity that has far more values.

    It then describes the rows that happen to have those values, and no way of computing them.
    """
    cases = len(calls(solved.expr, "where")) + 1
    values = len(sample.distinct[solved.column])
    amount = sample.frame.columns[solved.column].kind.is_amount
    return amount and chooses_constants(solved.expr) and values > max(cases, MAX_CONSTANTS)


def choice_limits(frame: Frame, solved: Formula) -> Iterator[Expr]:
    """The tests that a row has to pass for such a formula to fill it. Others have none."""
    if chooses_constants(solved.expr):
        yield from _same_source(frame, solved.column)
    if _has_few_results(solved.expr):
        yield from _seldom_blank(frame, solved.column)


def _has_few_results(expr: Expr) -> bool:
    """Whether it reads its columns only to test them, as `5 * (a > 0) + 2 * (b > 0)` does."""
    if not isinstance(expr, Call):
        return not names(expr)
    return is_test(expr) or (not expr.over and all(map(_has_few_results, expr.args)))


def _same_source(frame: Frame, name: str) -> list[Expr]:
    """Tests that a row has the cells which every row with this column has.

    A pattern among codes may hold for only one source of the rows, such as one vendor. Rows that
    lack a cell which all of that source's rows have probably come from another.
    """
    observed, tests = ~frame.holes(name), dict[bytes, Expr]()
    for other in frame.columns:
        blank = frame.holes(other)
        expected = blank.sum() * observed.mean()
        if (
            other != name
            and expected >= MIN_EXPECTED_ROWS
            and blank[observed].sum() <= MAX_OBSERVED_SHARE * expected
        ):
            tests[blank.tobytes()] = negated(call("is_empty", Ref(other)))
    return list(tests.values())


def _seldom_blank(frame: Frame, name: str) -> Iterator[Expr]:
    """Tests that a row is not of a kind in which the column is mostly blank.

    Such blanks may stand for values that the column never shows, which no choice among those that
    it does show can give.
    """
    holes, excluded = frame.holes(name), np.zeros(len(frame), dtype=bool)
    for other in frame.columns if holes.mean() < MOSTLY / 2 else ():
        if frame.columns[other].kind is Kind.TEXT and other != name:
            kinds = pd.Series(holes & ~excluded).groupby(frame[other]).agg(["sum", "mean"])
            codes = kinds.index[(kinds["sum"] >= MIN_GATHERED_HOLES) & (kinds["mean"] > MOSTLY)]
            if len(codes):
                excluded |= np.isin(frame[other], codes)
                yield negated(one_of(Ref(other), sorted(map(frame.vocabulary.text, codes))))
