"""The ways in which a table's rows might follow one another."""

import itertools
import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from sketchfill.engine.caching import cached
from sketchfill.engine.data.keys import is_sorted_by, sort_keys
from sketchfill.engine.formula.evaluate import reaches
from sketchfill.engine.formula.tree import Call, Expr, Formula, Over, Ref, rewrite
from sketchfill.sketches.search.limits import MIN_ROWS, NEARLY_ALL
from sketchfill.sketches.search.statistics import TableStatistics

# So many keys are tried as groups, and so many of them in pairs, each with so many clocks.
MAX_KEYS, MAX_PAIRED_KEYS, MAX_CLOCKS = 10, 4, 4


@cached
def candidate_orders(table: TableStatistics) -> list[Over]:
    """The table's own order and each clock's, over the whole table and within each group."""
    rows = len(table.sample.frame)
    keys = [x for x in table.keys if table.is_discrete(x) and MIN_ROWS * table.count(x) <= rows]
    paired = [key for key in keys[:MAX_KEYS] if not table.is_time(key)][:MAX_PAIRED_KEYS]
    groups = [(), *((key,) for key in keys[:MAX_KEYS]), *combinations(paired, 2)]
    overs = []
    for by, order in itertools.product(groups, [(), *_clocks(table)[:MAX_CLOCKS]]):
        # An order has to tell the rows of a group apart.
        enough = math.prod(map(table.count, (*by, *order))) >= NEARLY_ALL * rows
        if not order or (enough and not {*by} & {*order}):
            overs.append(Over(by, order))
    return overs


def with_stated_order(table: TableStatistics, formula: Formula) -> Formula:
    """Where rows have no order of their own, name the column that they came sorted by."""
    if table.sample.frame.ordered or (clock := _sorting_column(table)) is None:
        return formula

    def ordered(node: Expr) -> Expr | None:
        if (
            not isinstance(node, Call)
            or node.over is None
            or node.over.order
            or "group" in reaches(replace(node, args=()))
        ):
            return None
        args = tuple(rewrite(arg, ordered) for arg in node.args)
        return Call(node.function, args, replace(node.over, order=(clock,)))

    return Formula(formula.column, rewrite(formula.expr, ordered))


@cached
def _sorting_column(table: TableStatistics) -> Expr | None:
    columns = filter(table.is_discrete, (*table.times, *table.numbers))
    return next((x for x in columns if (np.diff(table.evaluator.value(x)) > 0).all()), None)


def _clocks(table: TableStatistics) -> list[tuple[Expr, ...]]:
    """The sort keys by which the table is not sorted already."""
    frame = table.sample.frame
    # Where rows have no order of their own, only a sort key can give them one.
    keys = [key for key in sort_keys(frame) if not (frame.ordered and is_sorted_by(frame, key))]
    return [tuple(map(Ref, key)) for key in keys]
