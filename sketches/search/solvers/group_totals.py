"""Totals, shares, and ratios to a group's mean, median or reference row."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import commonest
from sketchfill.engine.formula.tree import Expr, Number, Over, call, names, walk, windows
from sketchfill.engine.rules.sample import MAX_CATEGORIES
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    FEW_COLUMNS,
    FEW_TERMS,
    MAJORITY,
    NEARLY_ALL,
    SOME_COLUMNS,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, crossed, joined
from sketchfill.sketches.search.problem import SearchProblem, Solution
from sketchfill.sketches.search.regression.sparse import choose, closest_match, expressions
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.structure.groups import Keys, group_constants
from sketchfill.sketches.search.terms.columns import plain_terms, related

STATISTICS = ("group_sum", "group_mean", "group_max", "group_min")
# These cost more to compute, or are seldom used.
RARER_STATISTICS = ("group_median", "group_first")
# What a ratio to, or a gap from, a reference row is in that row itself.
NEUTRAL_VALUES = (0, 1, 100)


def group_totals(problem: SearchProblem) -> Iterator[Expr | Solution]:
    if not problem.is_ordered:
        return
    found = group_constants(problem)
    if problem.distribution.is_choice:
        # A few values that go with a few groups are a lookup. A total shows only in many groups.
        found = [c for c in found[:1] if max(map(problem.table.count, c.keys)) > MAX_CATEGORIES]
    for by in list(dict.fromkeys(constant.keys for constant in found))[:FEW_TERMS]:
        # A row that is alone in its group is its own total, and so tells nothing.
        shared = problem.rows.value(call("group_count", over=Over(by))) > 1
        others = dict.fromkeys(c.other for c in found if c.keys == by and c.other is not None)
        yield from _within(problem.on(problem.index[shared]), Over(by), [*others][:TOP_COLUMNS])
    yield from _as_part(problem)


def _within(problem: SearchProblem, over: Over, others: list[Expr]) -> Iterator[Expr]:
    """What the quantity that is constant in each group is made of."""
    columns = [x for x in related(problem, SOME_COLUMNS) if x not in over.by]
    sources = list(dict.fromkeys([*others, *columns])) or [Number(1.0)]
    weighted = [a * b for a, b in combinations(columns[:TOP_COLUMNS], 2)]
    terms = [call(statistic, x, over=over) for x in sources for statistic in STATISTICS]
    terms += [call("group_sum", x, over=over) for x in weighted]
    terms += [call(f, x, over=over) for x in sources[:TOP_COLUMNS] for f in RARER_STATISTICS]
    terms += [call("group_count", over=over)]
    terms += [
        call("group_pick", x, test, over=over) for x in others for test in _references(problem)
    ]
    totals, parts = FeatureMatrix.of(problem.probe, terms), FeatureMatrix.of(problem.probe, others)
    matrices = [FeatureMatrix.of(problem.probe, plain_terms(problem)), totals]
    matrices += [crossed("divide", parts, totals), crossed("multiply", parts, totals)]
    # With few groups, many sums of totals would fit. The plainest forms are matched as they are.
    ratios, hundred = (
        crossed("divide", parts, totals),
        FeatureMatrix.of(problem.probe, [Number(100.0)]),
    )
    forms = joined(
        totals, crossed("subtract", parts, totals), ratios, crossed("multiply", hundred, ratios)
    )
    if len(problem.pool) >= CASE_SHARE * len((problem.parent or problem).index):
        yield from closest_match(problem, forms)
    if not others:
        summed = totals.take([i for i, term in enumerate(terms) if term.function == "group_sum"])
        matrices.append(crossed("divide", summed, summed))
    if any(map(windows, (fit := choose(problem, joined(*matrices), FEW_TERMS)).terms)):
        # A few groups' totals can be weighted to give any value for each group.
        groups = len(np.unique(problem.rows.value(call("group_sum", sources[0], over=over))))
        for expr in expressions(problem, fit):
            constants = {node for node in walk(expr) if isinstance(node, Number)} - {Number(1.0)}
            yield from [expr] * (2 * len(constants) <= max(2, groups - 2))


@cached
def _references(problem: SearchProblem) -> list[Expr]:
    """Tests for the reference row: the one whose result is exactly 0, 1 or 100."""
    tests: list[Expr] = []
    for there in (problem.y == neutral for neutral in NEUTRAL_VALUES):
        for key in problem.keys if there.sum() >= 2 else ():
            value, count = commonest((values := problem.rows.value(key))[there])
            if count >= max(there.sum() / 2, NEARLY_ALL * (values == value).sum()) and np.isfinite(
                value
            ):
                tests.append(call("equal", key, problem.table.literal(key, value)))
                break
    return tests


@cached
def _constant_within(table: TableStatistics, name: str) -> list[Keys]:
    """The groups that have one value of the column. Every smaller column asks for these."""
    return [each.keys for each in group_constants(SearchProblem.of(table, name), plain=True)]


def _as_part(problem: SearchProblem) -> Iterator[Solution]:
    """The column may be what another one totals."""
    table, own = problem.table, problem.target
    if problem.distribution.high <= 0:
        return
    larger = [
        x for x in problem.numbers if table.level(x) > table.level(own) and table.of(x).varied
    ]
    for total in problem.usable(x for x in larger if table.of(x).repeats)[:FEW_COLUMNS]:
        if (problem.rows.value(total) < problem.y).mean() > 1 - NEARLY_ALL:
            continue
        other = problem.about(total.name)
        keys = [
            by
            for by in _constant_within(table, total.name)
            if all(names(key) <= problem.inputs for key in by)
        ]
        for by in keys[:FEW_COLUMNS]:
            expr = call("group_sum", own, over=Over(by))
            if other.hits(expr).sum() > MAJORITY * np.isfinite(other.rows.value(expr)).sum():
                yield Solution(other, expr)
