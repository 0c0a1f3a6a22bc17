"""A row's standing in its group or in the table: ranks, percentiles and standard scores."""

from collections.abc import Iterator, Sequence

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.formula.tree import Expr, Over, call, windows
from sketchfill.sketches.search.limits import (
    FEW_TERMS,
    GLANCE_ROWS,
    MANY_COLUMNS,
    MIN_ROWS,
    NEARLY_ALL,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.sparse import choose, closest_match, expressions
from sketchfill.sketches.search.structure.groups import (
    MIN_PAIRS,
    AgreeingKeys,
    Keys,
    group_keys,
    groupings,
)
from sketchfill.sketches.search.terms.columns import related

# Standard scores have a mean within this of 0, and a deviation within twice this of 1.
SCORE_MARGIN = 0.2


def ranks(problem: SearchProblem) -> Iterator[Expr]:
    sources = [*related(problem, MANY_COLUMNS), *problem.times[:TOP_COLUMNS]]
    if not problem.is_amount or not sources or not _could_be(problem):
        return
    values, y = FeatureMatrix.of(problem.rows, sources).values, problem.y

    def steadiness(first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """How steadily the target rises, or falls, wherever each source does."""
        moves = np.sign(values[:, first] - values[:, second])
        pairs = np.maximum(np.nansum(np.abs(moves), axis=1), 2 * MIN_PAIRS)
        steady = np.abs(np.nansum(moves * np.sign(y[first] - y[second]), axis=1)) / pairs
        return steady, steady

    anyhow = np.arange(min(GLANCE_ROWS, problem.rows.size - 1))
    overall = steadiness(anyhow, anyhow + 1)[0]
    found = [
        AgreeingKeys((), place, steady, 1)
        for place, steady in enumerate(overall)
        if steady > NEARLY_ALL
    ]
    found = sorted(found, key=lambda each: -each.agreement)[:2]
    within = groupings(problem, group_keys(problem), steadiness)
    found += sorted(within, key=lambda each: -round(each.agreement, 2))[:FEW_TERMS]
    for each in found:
        source, over = sources[each.quantity], Over(each.keys)
        matrix = FeatureMatrix.of(problem.probe, [*_standings(source, over)])
        yield from closest_match(problem, matrix)
        fit = choose(problem, matrix, most=2)
        if any(map(windows, fit.terms)):
            yield from expressions(problem, fit)
        if problem.distribution.whole:
            yield from _with_tie_break(problem, source, each.keys, sources)


def _could_be(problem: SearchProblem) -> bool:
    """Ranks start at 0 or 1, percentiles end at 1 or 100, and standard scores centre on 0."""
    low, high = problem.distribution.low, problem.distribution.high
    centred = abs(problem.y.mean()) < SCORE_MARGIN and abs(problem.y.std() - 1) < 2 * SCORE_MARGIN
    # The first few ranks may be among the holes.
    counted = problem.step in (0.5, 1) and 0 <= low <= MIN_ROWS
    return (
        centred
        or (counted and high <= len(problem.whole.frame))
        or (0 <= low <= 1 and high in (1, 100))
    )


def _standings(x: Expr, over: Over) -> Iterator[Expr]:
    def of(function: str, *args: Expr | int) -> Expr:
        return call(function, *args, over=over)

    for signed in (x, -x):
        yield from (of(function, signed) for function in ("rank", "dense_rank", "mean_rank"))
        yield from (of(function, signed) / of("group_count") for function in ("rank", "mean_rank"))
        yield (of("rank", signed) - 1) / (of("group_count") - 1)
        yield call("row_number", over=Over(over.by, (signed,)))
    yield from ((x - of("group_mean", x)) / of("group_std", x, ddof) for ddof in (0, 1))
    yield (x - of("group_min", x)) / (of("group_max", x) - of("group_min", x))


def _with_tie_break(
    problem: SearchProblem, source: Expr, by: Keys, sources: Sequence[Expr]
) -> Iterator[Expr]:
    """The row's place by the source and, where that ties, by the column that orders the ties."""
    rows, y = problem.rows, problem.y
    places = {x: rows.value(call("rank", x, over=Over(by))) for x in (source, -source)}
    order = [min(places, key=lambda x: np.nansum(np.abs(places[x] - y)))]
    for _ in range(2):
        keys = np.array([rows.value(x) for x in (*by, *order)])
        ordered = np.lexsort([y, *keys])
        tied = (keys[:, ordered[1:]] == keys[:, ordered[:-1]]).all(axis=0) & (
            np.diff(y[ordered]) > 0
        )
        if tied.sum() < MIN_ROWS:
            return
        values = FeatureMatrix.of(rows, sources).values
        ways = np.nan_to_num(np.sign(values[:, ordered[1:][tied]] - values[:, ordered[:-1][tied]]))
        lead = ways.sum(axis=1)
        best = int(np.abs(lead).argmax())
        if abs(lead[best]) < max(MIN_ROWS, NEARLY_ALL * np.abs(ways[best]).sum()):
            return
        order.append(sources[best] if lead[best] > 0 else -sources[best])
        yield call("row_number", over=Over(by, tuple(order)))
