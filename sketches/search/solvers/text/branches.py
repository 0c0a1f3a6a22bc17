"""Send each row to the expression that gives it, by tests of its inputs."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Expr, Ref, call, children, negated
from sketchfill.sketches.search.features.text import word_tests

# Each case gets a test, and one may need two.
MAX_BRANCHES = 6
# A wrong cell may look like another case's, so a test may send this share of rows the wrong way.
STRAY_SHARE = 0.02
# A column or a layout with no more values is tested for each of them.
MAX_VALUES = 8


def branched(
    rows: Evaluator, hits: Mapping[Expr, Mask], texts: Sequence[Expr], inputs: Sequence[Ref]
) -> Expr | None:
    """A chain of cases. Rows that none of the expressions gives are taken for wrong cells."""
    tests = list(dict.fromkeys(_tests(rows, list(hits.values()), texts, inputs)))
    tests += [negated(test) for test in tests]
    results = np.array([rows.value(test) for test in tests]).reshape(len(tests), rows.size)
    left, chain = np.any([*hits.values()], axis=0), list[tuple[Expr | None, Expr]]()
    for _ in range(MAX_BRANCHES):
        last = max(hits, key=lambda expr: (hits[expr] & left).sum())
        if not (left & ~hits[last]).any():
            for test, expr in reversed(chain):
                last = call("where", test, expr, last) if test else call("coalesce", expr, last)
            return last
        best: tuple[int, Expr | None, Expr, Mask] = (0, None, last, left)
        for expr, hit in hits.items():
            # The first test is whether the expression has a value, which `coalesce` makes.
            chosen = np.vstack([~np.isnan(rows.value(expr)), results != 0]) & left
            right = (np.vstack([hit, (results == 1) & hit]) & left).sum(axis=1)
            right[chosen.sum(axis=1) - right > STRAY_SHARE * right] = 0
            if right[place := int(right.argmax())] > best[0]:
                best = right[place], [None, *tests][place], expr, chosen[place]
        if not best[0]:
            break
        chain.append(best[1:3])
        left = left & ~best[3]
    return None


def _tests(
    rows: Evaluator, hits: Sequence[Mask], texts: Sequence[Expr], inputs: Sequence[Ref]
) -> Iterator[Expr]:
    """The plainest first, since of two that split the rows alike the first is taken."""
    yield from (call("is_empty", x) for x in inputs if np.isnan(rows.value(x)).any())
    for column in inputs:
        yield from _each_value(rows, column)
    words = [
        test for text in texts for hit in hits for test in word_tests(rows, text, hit.astype(float))
    ]
    signs = [test for test in words if not str(rows.literals(children(test)[1])[0]).isalnum()]
    yield from signs
    for text in texts:
        for sign in sorted({*re.findall(r"\W", "".join(filter(None, rows.literals(text))))}):
            yield from _cuts(rows, call("occurrences", text, sign), hits)
        yield from _each_value(rows, call("text_pattern", text))
        yield from _cuts(rows, call("length", text), hits)
    yield from words
    for column in inputs:
        if rows.frame.columns[column.name].kind is Kind.NUMBER:
            yield from _cuts(rows, column, hits)


def _each_value(rows: Evaluator, expr: Expr) -> Iterator[Expr]:
    values = pd.Series(rows.literals(expr)).value_counts()
    if 1 < len(values) <= min(MAX_VALUES, rows.size / 2):
        yield from (call("equal", expr, value) for value in values.index.tolist())


def _cuts(rows: Evaluator, number: Expr, hits: Sequence[Mask]) -> Iterator[Expr]:
    """Tests at the ends of the range in which each expression is right."""
    values = rows.value(number)
    if (values < 0).any():
        yield call("less", number, 0)
    for hit in hits:
        if len(seen := values[hit & ~np.isnan(values)]):
            low, high = float(seen.min()), float(seen.max())
            yield from (call("at_most", number, high), call("at_least", number, low))
            yield from [call("equal", number, low)] * (low == high)
