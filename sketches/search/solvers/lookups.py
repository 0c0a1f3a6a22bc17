"""A value, a rate or an offset for each key: a price by item and size, a rate by month."""

from collections.abc import Iterator

from sketchfill.engine.formula.evaluate import Rounding
from sketchfill.engine.formula.table import Table, tables_in
from sketchfill.engine.formula.tree import Expr, call, substitute
from sketchfill.engine.rules.lookups import fit_lookups
from sketchfill.engine.rules.sample import MAX_CATEGORIES
from sketchfill.sketches.search.limits import FEW_COLUMNS, FEW_TERMS, MIN_ROWS_TO_FIT
from sketchfill.sketches.search.problem import SOLUTION, SearchProblem, Solution
from sketchfill.sketches.search.regression.sparse import bounded
from sketchfill.sketches.search.structure.groups import GroupConstant, are_discrete, group_constants


def lookups(problem: SearchProblem) -> Iterator[Expr | Solution]:
    yield from lookup_tables(problem, group_constants(problem))
    if problem.table.is_text(problem.target) and problem.distribution.repeats:
        yield from _as_key(problem)


def _as_key(problem: SearchProblem) -> Iterator[Solution]:
    """A label may be the key of another column's lookup: a price that one item has names it."""
    count, own = problem.table.count, problem.target
    fitting = (x for x in problem.keys if count(own) / 2 <= count(x) <= count(own))
    for column in problem.usable(fitting)[:FEW_COLUMNS]:
        other = problem.about(column.name).within({problem.name}).afresh()
        yield from (
            Solution(other, expr) for expr in lookup_tables(other, group_constants(other, True))
        )


def lookups_by_amount(problem: SearchProblem) -> Iterator[Expr]:
    """Any function of an amount that repeats is such a table too, so these are tried last."""
    table, most = problem.table, len(problem.pool) / MIN_ROWS_TO_FIT
    counts = [table.count(key) for key in problem.keys if not table.is_discrete(key)]
    if not counts or min(counts) > most:
        return iter(())
    # With a rate for each amount, such a table could follow any curve.
    constants = group_constants(problem, plain=min(counts) > MAX_CATEGORIES, amounts=True)
    found = (c for c in constants if not are_discrete(table, c.keys) and _is_plain(problem, c))
    return lookup_tables(problem, [c for c in found if max(map(table.count, c.keys)) <= most])


def _is_plain(problem: SearchProblem, constant: GroupConstant) -> bool:
    amounts = (key for key in constant.keys if not problem.table.is_discrete(key))
    return constant.other is None or all(problem.table.count(x) <= MAX_CATEGORIES for x in amounts)


def lookup_tables(problem: SearchProblem, found: list[GroupConstant]) -> Iterator[Expr]:
    free = (
        problem.pool[~problem.at_bound(problem.whole.at(problem.pool))] if found else problem.pool
    )
    rows, rounding = problem.whole.at(free), Rounding(frozenset({problem.name}))
    for place, constant in enumerate(found[:FEW_TERMS]):
        if any(c.form == constant.form and {*c.keys} < {*constant.keys} for c in found[:place]):
            continue
        empty = substitute(constant.form, SOLUTION, call("lookup", Table(), *constant.keys))
        for table in tables_in(fit_lookups(rows, problem.formula(empty), rounding).expr)[:1]:
            if len(table):
                yield bounded(problem, substitute(empty, Table(), table))
