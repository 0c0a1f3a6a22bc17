"""The groups and the order in which a model is shown the rows for a column."""

import numpy as np

from sketchfill.engine.data.arrays import thinned
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import Over, Ref, call, names
from sketchfill.sketches.llm.redactor import Redactor
from sketchfill.sketches.search.features.inputs import keys_of
from sketchfill.sketches.search.statistics import TableStatistics
from sketchfill.sketches.search.structure.orders import candidate_orders

# Another order is preferred to the table's own only if its rows change this much less.
SMOOTHER = 0.7
# A column follows an arrangement if it steps by less than this share of its spread. Values in
# random order step by about 1.1.
SMOOTH = 0.5
# A key with groups no larger is that of a parent, such as an order with its lines.
MAX_PARENT_ROWS = 12
MAX_ROWS_WEIGHED, MAX_KEYS = 1000, 8


def arrangement_for(redactor: Redactor, column: str) -> Over:
    """The one in which the column is smooth, or else all numbers are, or else small groups."""
    sample, columns = redactor.sample, redactor.columns
    whole = sample.evaluator()
    rows = whole.at(thinned(sample.open, MAX_ROWS_WEIGHED))
    orders = [Over()]
    for over in candidate_orders(TableStatistics(sample)):
        keys = {name for key in over.keys for name in names(key)}
        if keys and keys <= columns.keys() - {column}:
            orders.append(over)
    groups = [Over((key,)) for key in keys_of(whole, columns.keys() - {column})[:MAX_KEYS]]
    if columns[column].kind.is_ordered:
        steps = {over: _step(rows, column, over) for over in (*orders, *groups)}
        steps[Over()] *= SMOOTHER
        if min(steps.values()) < SMOOTH:
            return min(steps, key=steps.__getitem__)
    numbers = {name for name, each in columns.items() if each.kind.is_amount}
    numbers -= {*redactor.identifiers, *sample.categories}
    roughness = {over: _roughness(rows, numbers, over) for over in orders}
    roughness[Over()] *= SMOOTHER
    best = min(roughness, key=roughness.__getitem__)
    labelled = (over for over in groups if not names(over.by[0]) & numbers)
    parents = [over for over in labelled if whole.arranged(over).sizes.mean() <= MAX_PARENT_ROWS]
    return parents[0] if parents and best == Over() else best


def _step(rows: Evaluator, name: str, over: Over) -> float:
    """The typical step from row to row, as a share of the column's spread."""
    values = rows.value(Ref(name))
    steps = np.abs(values - rows.value(call("lag", Ref(name), over=over)))
    known = np.isfinite(steps)
    spread = values[known].std() if known.any() else 0
    return float(steps[known].mean() / spread) if spread else np.inf


def _roughness(rows: Evaluator, numbers: set[str], over: Over) -> float:
    """The mean is geometric, so that one running total outweighs a few loosely grouped columns."""
    others = numbers.difference(*map(names, over.keys))
    # A column that is constant within the groups says nothing about order.
    steps = [step or 1 for name in sorted(others) if (step := _step(rows, name, over)) < np.inf]
    return float(np.exp(np.log(steps).mean())) if steps else np.inf
