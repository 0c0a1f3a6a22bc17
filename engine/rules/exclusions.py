"""Rows in which a column has no value to restore, whatever the arithmetic would give."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.tree import EMPTY, Call, Expr, Formula, Ref, call, names
from sketchfill.engine.rules.sample import Sample

# Were the blanks random, at least this many of the rows in question would have a value.
TELLING = 2.5


def unless_excluded(sample: Sample, solved: Formula) -> Formula:
    """The formula, made to give nothing in those rows."""
    expr = solved.expr
    tests = [*_partners(sample, solved.column), *_kinds(sample, solved.column)]
    for test in tests + _same_source(sample, solved.column) * picks(expr):
        expr = call("where", test, expr, EMPTY)
    return Formula(solved.column, expr)


def _partners(sample: Sample, name: str) -> Iterator[Expr]:
    """Of a pair that never share a row, as debit and credit, each is blank beside the other."""
    frame = sample.frame
    observed = ~frame.holes(name)
    for other in frame.columns if observed.mean() < 0.9 else ():
        expected = observed.sum() * (present := ~frame.holes(other)).mean()
        if expected >= TELLING and (observed & present).sum() <= expected / 50:
            yield call("is_empty", Ref(other))


def _kinds(sample: Sample, name: str) -> Iterator[Expr]:
    """A kind of row that lacks this column and others with it, as a diverted flight does."""
    frame = sample.frame
    holes = frame.holes(name)
    for category in sample.categories if holes.any() else ():
        values = frame[category]
        for value in np.setdiff1d(values[holes], values[~holes]).tolist():
            rows = values == value
            if rows.sum() * (1 - holes.mean()) < TELLING:
                continue
            blanks = (frame.holes(other) for other in frame.columns if other != name)
            if any(blank[rows].all() and blank.mean() < 0.5 for blank in blanks):
                differs = call("unequal", Ref(category), frame.labels.get(value, value))
                yield call("coalesce", differs, 1)


def _same_source(sample: Sample, name: str) -> list[Expr]:
    """Tests that a row has the categories which every row with this column has.

    A sum is its own witness on any row. A pattern among codes may be a habit of one source, and
    rows that lack what all of the others have are from another.
    """
    frame, tests = sample.frame, dict[bytes, Expr]()
    observed = ~frame.holes(name)
    for other in sample.categories:
        blank = frame.holes(other)
        if other != name and blank.sum() > TELLING and not blank[observed].any():
            tests[blank.tobytes()] = call("opposite", call("is_empty", Ref(other)))
    return list(tests.values())


def picks(expr: Expr) -> bool:
    """Whether an expression only chooses among constants."""
    if isinstance(expr, Call) and expr.function == "where":
        return all(map(picks, expr.args[1:]))
    return not names(expr) or (isinstance(expr, Call) and expr.function == "lookup")
