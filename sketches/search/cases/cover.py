"""Cover a column's rows with a few simple formulas, before asking which row gets which."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.arrays import Ints, Mask
from sketchfill.engine.formula.tree import Expr, Number, Text, call, calls, names, windows
from sketchfill.engine.rules.agreement import close_match
from sketchfill.sketches.search.limits import (
    CASE_SHARE,
    FEW_COLUMNS,
    MAJORITY,
    MIN_ROWS,
    MIN_ROWS_TO_FIT,
    NEAR,
    NEARLY_ALL,
    TOP_COLUMNS,
)
from sketchfill.sketches.search.matrix import FeatureMatrix, joined
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.regression.robust import densest, quantile
from sketchfill.sketches.search.regression.sparse import choose, expressions, grown
from sketchfill.sketches.search.regression.stepwise import Fit
from sketchfill.sketches.search.regression.tidy import unscaled, weighted_sum
from sketchfill.sketches.search.score import COLUMN_BITS, formula_bits
from sketchfill.sketches.search.terms.algebra import closest_fit, factor_matrix, pair_matrix
from sketchfill.sketches.search.terms.columns import inputs_of

# More branches than this make a table of values, which is a lookup's job.
MAX_BRANCHES, MAX_FORMULAS = 24, 10
# A longer formula is no branch of a rule that a person wrote.
MAX_BRANCH_BITS = 130
# Any line passes through a few rows, so a branch has to give one more for so many of its bits.
BITS_PER_ROW = 2.5
# Any value is that of a few rows. A branch has to give this share of those left, and a constant
# with no formula beside it this one.
MIN_BRANCH_SHARE, MIN_CONSTANT_SHARE = 0.083, 0.143
# The rows at each end of a range are this share of all, and at least so many.
END_SHARE, MIN_END_ROWS = 0.167, 12
# A ratio that rounding blurs by more than this share of itself agrees with too many others.
MAX_RATIO_BLUR = 0.01
# Two branches are merged into a cap if that loses no more than this share of the smaller one.
MAX_MERGING_LOSS = 0.04


def is_constant(branch: Expr) -> bool:
    return isinstance(branch, Number | Text)


def is_branch(problem: SearchProblem, expr: Expr) -> bool:
    """Whether a near miss is one branch of a rule, and not merely a curve near the values."""
    short = formula_bits(expr) <= MAX_BRANCH_BITS
    hits = problem.hits(expr)
    # What gives only a value or two is a constant, or a test, in disguise.
    varied = len(np.unique(problem.y[hits])) >= MIN_ROWS
    return short and hits.mean() >= CASE_SHARE and varied and problem.peaked(expr)


def cover(problem: SearchProblem, known: Sequence[Expr], thorough: bool) -> list[Expr]:
    """Branches, each the formula that gives the most of the rows that the others leave."""
    branches: list[Expr] = []
    left = np.ones(problem.rows.size, dtype=bool)
    while left.sum() >= MIN_ROWS and len(branches) < MAX_BRANCHES:
        computed = [branch for branch in branches if not is_constant(branch)]
        best, most = None, 0.0
        for branch in _proposals(problem, left, known, computed, thorough):
            hits = (_hits(problem, branch) & left).sum()
            worth = (
                hits
                - (not is_constant(branch)) * (formula_bits(branch) - COLUMN_BITS) / BITS_PER_ROW
            )
            if hits >= MIN_ROWS and worth > most and problem.peaked(branch):
                best, most = branch, worth
            if most >= MAJORITY * left.sum():
                break
        lone = best is not None and is_constant(best) and not computed
        if best is None or most < left.sum() * (MIN_CONSTANT_SHARE if lone else MIN_BRANCH_SHARE):
            break
        thorough = thorough and not (lone and branches)
        branches.append(best)
        # A row that lacks one of the branch's inputs is no evidence of another branch.
        left &= ~_hits(problem, best) & np.isfinite(problem.rows.value(best))
    return _needed(problem, _merged(problem, _needed(problem, branches)))


def constant_branches(problem: SearchProblem) -> list[Expr]:
    """The target's values, if it takes only a few."""
    branches, left = list[Expr](), np.ones(len(problem.y), dtype=bool)
    while len(branches) < min(MAX_BRANCHES, len(left) / MIN_ROWS):
        value, rows = densest(problem.y[left], problem.doubt[left])
        if rows < max(2, left.sum() / MAX_BRANCHES / 2):
            break
        branches.append(problem.table.literal(problem.target, value))
        left &= ~_hits(problem, branches[-1])
    return branches if left.mean() <= 1 - NEARLY_ALL else []


def _hits(problem: SearchProblem, branch: Expr) -> Mask:
    if is_constant(branch):
        return close_match(problem.rows.value(branch), problem.y, problem.doubt)
    return problem.hits(branch)


def hit_matrix(problem: SearchProblem, branches: Sequence[Expr]) -> Mask:
    hits = [_hits(problem, branch) for branch in branches]
    return np.array(hits, dtype=bool).reshape(len(hits), problem.rows.size)


def _proposals(
    problem: SearchProblem,
    left: Mask,
    known: Sequence[Expr],
    computed: Sequence[Expr],
    thorough: bool,
) -> Iterator[Expr]:
    yield from known
    yield problem.table.literal(problem.target, densest(problem.y[left], problem.doubt[left])[0])
    rest = problem.on(problem.index[left])
    yield from best_copy(rest)
    if not problem.is_ordered or len(computed) >= MAX_FORMULAS or left.sum() < MIN_ROWS_TO_FIT:
        return
    extra = list(dict.fromkeys(w for branch in [*known, *computed] for w in windows(branch)))
    if computed:
        # The branches of one rule tend to be made of the same columns.
        near = rest.within(frozenset().union(*map(names, computed)))
        yield from rescaled(rest, computed[0])
        yield from fitted(near, extra)
        yield from _common_ratio(near, _matrix(near, extra))
        for part in _ends(near):
            yield from fitted(near.on(part), extra)
    yield from _common_ratio(rest, _matrix(rest, extra))
    if not left.all():
        yield from fitted(rest, extra)
    for part in _ends(rest) if thorough else ():
        yield from fitted(rest.on(part), extra)


def best_copy(problem: SearchProblem) -> Iterator[Expr]:
    """The input of the target's own type that most often equals it."""
    same = problem.times if problem.is_time else problem.numbers
    if inputs := problem.labels if problem.table.is_text(problem.target) else same:
        rows = problem.probe_with_blanks
        equal = FeatureMatrix.of(rows, inputs).values == rows.value(problem.target)
        if equal.any():
            yield inputs[int(equal.sum(axis=1).argmax())]


@cached
def _pairs(problem: SearchProblem) -> FeatureMatrix:
    return pair_matrix(problem, FEW_COLUMNS + 1)


def _matrix(problem: SearchProblem, extra: Sequence[Expr]) -> FeatureMatrix:
    return joined(_pairs(problem), FeatureMatrix.of(problem.probe, extra))


def fitted(problem: SearchProblem, extra: Sequence[Expr]) -> Iterator[Expr]:
    """A short sum of products, and of these further terms, that gives most of the rows."""
    if len(problem.pool) < MIN_ROWS_TO_FIT:
        return
    fit = choose(problem, matrix := _matrix(problem, extra))
    if not fit.rounded and fit.residual < NEAR:
        better = choose(problem, grown(matrix, fit, factor_matrix(problem, FEW_COLUMNS + 1)))
        fit = better if better.residual < fit.residual / 2 else fit
    if fit.residual < NEAR and fit.rounded:
        yield from (e for e in expressions(problem, fit) if formula_bits(e) <= MAX_BRANCH_BITS)


def rescaled(problem: SearchProblem, branch: Expr) -> Iterator[Expr]:
    """Another branch times a rate, or plus an amount, on however few of the rows."""
    yield from _common_ratio(problem, FeatureMatrix.of(problem.probe, [unscaled(branch)]))
    amount, rows = densest(problem.y - problem.rows.value(branch), problem.half_unit)
    if rows >= MIN_ROWS:
        yield weighted_sum([branch], [amount, 1])


def _ends(problem: SearchProblem) -> Iterator[Ints]:
    """The rows at each end of the target and of its likely drivers, which tend to share a band."""
    count = max(MIN_END_ROWS, int(END_SHARE * len(problem.index)))
    if len(problem.index) <= count:
        return
    drivers = inputs_of(problem, closest_fit(problem.parent or problem).terms)[:TOP_COLUMNS]
    for values in map(problem.rows.value, [problem.target, *drivers]):
        order = problem.index[np.argsort(values, kind="stable")][: np.isfinite(values).sum()]
        yield from (order[:count], order[-count:])


def _common_ratio(problem: SearchProblem, matrix: FeatureMatrix) -> Iterator[Expr]:
    """The term of which the target is most often one multiple, however few rows those are."""
    # Equal targets would agree on any term that happens to be equal too.
    y, distinct = np.unique(problem.probe.value(problem.target), return_index=True)
    if not len(matrix) or len(y) < MIN_ROWS_TO_FIT:
        return
    values = matrix.values[:, distinct]
    ratio = np.where(y == 0, np.nan, y / values)
    slack = np.abs(problem.allowed(problem.probe)[distinct] / values)
    order = np.argsort(ratio, axis=1)
    ratio, slack = (np.take_along_axis(each, order, axis=1) for each in (ratio, slack))
    span = max(MIN_ROWS, int(MIN_BRANCH_SHARE * len(y)))
    width = (ratio[:, span:] - ratio[:, :-span]) / (slack[:, span:] + slack[:, :-span])
    agreeing = (width <= 1) & (slack[:, span:] < MAX_RATIO_BLUR * np.abs(ratio[:, span:]))
    best = int(np.argmax(agreeing.sum(axis=1) - matrix.cost / 100))
    if not len(ends := np.flatnonzero(agreeing[best])):
        return
    slope, term = ratio[best, ends[width[best, ends].argmin()] + span // 2], matrix.term(best)
    errors = np.abs(problem.y - slope * problem.rows.value(term))
    blur = quantile(slack[best, ends], 0.5) * np.abs(problem.y / slope)
    if (near := errors <= 2 * problem.allowed(problem.rows) + blur).sum() >= MIN_ROWS:
        yield from expressions(problem.on(problem.index[near]), Fit.of_term(term, slope))


def _needed(problem: SearchProblem, branches: list[Expr]) -> list[Expr]:
    """Without the branches whose rows the others give too. Constants go first."""
    for branch in sorted(
        branches, key=lambda b: (not is_constant(b), bool(calls(b, "max", "min")))
    ):
        others = [other for other in branches if other != branch]
        if (_hits(problem, branch) & ~hit_matrix(problem, others).any(axis=0)).sum() < MIN_ROWS:
            branches = others
    return branches


def _merged(problem: SearchProblem, branches: list[Expr]) -> list[Expr]:
    """Branches that meet where they cross are one: a cap, a floor or a change of rate."""
    for a, b in combinations(branches, 2) if problem.is_ordered else ():
        if is_constant(a) and is_constant(b):
            continue
        others = [branch for branch in branches if branch not in (a, b)]
        own = hit_matrix(problem, [a, b]) & ~hit_matrix(problem, others).any(axis=0)
        for extreme in ("max", "min"):
            merged = call(extreme, *sorted([a, b], key=is_constant))
            lost = (own.any(axis=0) & ~problem.hits(merged)).sum()
            if lost <= MAX_MERGING_LOSS * own.sum(axis=1).min():
                return _merged(problem, [merged, *others])
    return branches
