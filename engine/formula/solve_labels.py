"""Solve a formula for a label, in the rows where just one of its values fits."""

from functools import reduce

import numpy as np
import pandas as pd

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.solve import isolate, with_own_row_apart
from sketchfill.engine.formula.tree import (
    EMPTY,
    Call,
    Expr,
    Formula,
    Number,
    Ref,
    Text,
    Value,
    call,
    calls,
    lift,
    names,
    rewrite,
    windows,
)

# The solved form repeats the formula twice for each value, and has to stay readable.
MAX_LABELS = 8
# The share of rows whose value occurs once estimates how often a new one turns up (Good and
# Turing). A value that was never seen might fit as well.
MAX_NEW_VALUE_SHARE = 0.002
OTHER_ROWS = ("lag", "others_sum")


def label_solutions(rows: Evaluator, formula: Formula, name: str) -> list[Expr]:
    """The column as the one of its values that fits. `rows` show which values it takes."""
    label = Ref(name)
    if name == formula.column:
        return []
    lookups = [lookup for lookup in calls(formula.expr, "lookup") if label in lookup.args]
    if not _is_closed(rows, lookups[0].args[1:] if lookups else (label,)):
        return []
    found = _key(formula, lookups[0], label) if lookups else _tried_in_turn(rows, formula, label)
    return [found] if found else []


def _is_closed(rows: Evaluator, keys: tuple[Expr, ...]) -> bool:
    """Whether the rows have shown all of the values that these keys take together."""
    counts = pd.DataFrame(dict(enumerate(map(rows.value, keys)))).value_counts()
    return len(counts) > 1 and bool((counts == 1).sum() <= MAX_NEW_VALUE_SHARE * counts.sum())


def _key(formula: Formula, lookup: Call, label: Ref) -> Expr | None:
    """The lookup read backwards. Once a second item has the same price, that gives no item."""
    table, *keys = lookup.args
    entry, others = isolate(formula.expr, lookup, Ref(formula.column)), [*keys]
    others.remove(label)
    if entry is None or any(label.name in names(each) for each in (entry, *others)):
        return None
    return call("lookup_key", table, keys.index(label) + 1, entry, *others)


def _tried_in_turn(rows: Evaluator, formula: Formula, label: Ref) -> Expr | None:
    labels = sorted(pd.Series(rows.literals(label)).dropna().unique().tolist())
    expr, result = with_own_row_apart(formula, label).expr, rows.frame.columns[formula.column]
    elsewhere = (
        window.function in OTHER_ROWS and not any(label.name in names(k) for k in window.over.keys)
        for window in windows(expr)
        if window.over and label.name in names(window)
    )
    if len(labels) > MAX_LABELS or not all(elsewhere):
        return None
    giving: dict[Expr, list[Value]] = {}
    for value in labels:
        giving.setdefault(_given(expr, label, lift(value)), []).append(value)
    fits = {case: _fits(result, case) for case in giving}
    chosen = EMPTY
    for case, (value, *alike) in reversed(giving.items()):
        chosen = chosen if alike else call("where", fits[case], value, chosen)
    if chosen == EMPTY:
        return None
    return call("where", call("equal", reduce(Expr.__add__, fits.values()), 1), chosen, EMPTY)


def _given(expr: Expr, label: Ref, value: Expr) -> Expr:
    """The expression for a row that has this label, with the tests of that label resolved."""

    def decided(node: Expr) -> Expr | None:
        if not isinstance(node, Call) or node.over:
            return value if node == label else node
        args = tuple(rewrite(arg, decided) for arg in node.args)
        plain = all(isinstance(arg, Number | Text) for arg in args)
        match node.function, args:
            case "equal" | "among" | "unequal", (x, *others) if plain:
                return Number(float((x in others) != (node.function == "unequal")))
            case "where", (Number(test), then, otherwise):
                return then if test else otherwise
        return Call(node.function, args)

    return rewrite(expr, decided)


def _fits(result: Column, expr: Expr) -> Expr:
    if result.kind in (Kind.TEXT, Kind.BOOLEAN):
        return call("equal", Ref(result.name), expr)
    largest = np.abs(result.bounds or [result.precision.scale]).max(keepdims=True)
    tolerance = max(result.tolerance(largest)[0], result.precision.unit(largest)[0] / 2)
    return call("at_most", call("abs", Ref(result.name) - expr), float(f"{tolerance:.2g}"))
