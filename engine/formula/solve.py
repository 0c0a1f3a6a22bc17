"""Rearrange a formula to give another of its columns."""

from collections.abc import Callable

from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.functions.arithmetic import step_of
from sketchfill.engine.formula.functions.lookups import LOOKUPS
from sketchfill.engine.formula.solve_text import (
    between_delimiters,
    duration_written,
    number_written,
    time_written,
    without_the_others,
)
from sketchfill.engine.formula.tree import (
    EMPTY,
    UNKNOWN,
    Call,
    Expr,
    Formula,
    Number,
    Ref,
    call,
    calls,
    children,
    rewrite,
    substitute,
    walk,
    windows,
)

ZERO, ONE = Number(0.0), Number(1.0)

# For a function of (x, *others) whose result is v: what x is. Then the same for its second place.
Inverse = Callable[..., Expr]
FIRST: dict[str, Inverse] = {
    "add": lambda v, b: v - b,
    "subtract": lambda v, b: v + b,
    "multiply": lambda v, b: v / b,
    "divide": lambda v, b: v * b,
    "power": lambda v, b: call("sqrt", v) if b == Number(2) else v ** (1 / b),
    "negative": lambda v: -v,
    "abs": lambda v: v,
    "sqrt": lambda v: v**2,
    "exp": lambda v: call("log", v),
    "log": lambda v: call("exp", v),
    "log10": lambda v: Number(10.0) ** v,
    "radians": lambda v: call("degrees", v),
    "degrees": lambda v: call("radians", v),
    "asin": lambda v: call("sin", v),
    "acos": lambda v: call("cos", v),
    "atan": lambda v: call("tan", v),
    "local": lambda v, zone: call("utc", v, zone),
    "utc": lambda v, zone: call("local", v, zone),
    "clock_time": lambda v: call("clock_minutes", v),
    "clock_minutes": lambda v: call("clock_time", v),
    "days": lambda v: v / call("days", 1),
    "hours": lambda v: v / call("hours", 1),
    "minutes": lambda v: v / call("minutes", 1),
    "format_number": number_written,
    "format_time": time_written,
    "format_duration": duration_written,
    "parse_time": lambda v, form: call("format_time", v, form),
    "parse_duration": lambda v: call("format_duration", call("nearest", v, 60), "%H:%M"),
    "min": lambda v, *others: call("uncapped", v, _extreme("min", others)),
    "max": lambda v, *others: call("uncapped", v, _extreme("max", others)),
}
SECOND: dict[str, Inverse] = {
    "add": lambda v, a: v - a,
    "subtract": lambda v, a: a - v,
    "multiply": lambda v, a: v / a,
    "divide": lambda v, a: a / v,
    "power": lambda v, a: call("log", v) / call("log", a),
    "min": FIRST["min"],
    "max": FIRST["max"],
}
ROUNDERS = ("floor", "ceil", "nearest", "round")


def solutions(formula: Formula, name: str) -> list[Expr]:
    """Each way to compute the column from the rest of the relation.

    A recurrence has two: forwards from the row before, and backwards from the row after. An
    inverse that has two answers, as a square root does, gives one, which the rows judge.
    """
    formula = with_own_row_apart(formula, Ref(name))
    own = name == formula.column
    lags = [node for node in calls(formula.expr, "lag") if _holds(node.args[0], Ref(name))]
    found = [formula.expr if own else isolate(formula.expr, Ref(name), Ref(formula.column))]
    found += [] if own else [_from_the_joined_text(formula, Ref(name))]
    for lag in lags:
        if (earlier := isolate(formula.expr, lag, Ref(formula.column))) is not None:
            steps = lag.args[1] if len(lag.args) > 1 else ONE
            shifted = call("lag", earlier, -steps, over=lag.over)
            found.append(isolate(lag.args[0], Ref(name), shifted))
    return [expr for expr in found if expr is not None and expr != EMPTY]


def numeric_solution(formula: Formula, name: str, low: float, high: float) -> Expr | None:
    """The column as a root to be sought between two bounds, where algebra has no answer."""
    opaque = calls(formula.expr, "root", "coalesce", "is_empty", *LOOKUPS)
    unseen = any(node.function == "root" or Ref(name) in walk(node) for node in opaque)
    unseen |= any(FUNCTIONS[node.function].gives_text for node in calls(formula.expr))
    if unseen or windows(formula.expr) or not _holds(formula.expr, Ref(name)):
        return None
    expr = substitute(_unrounded(formula.expr), Ref(name), UNKNOWN)
    return call("root", expr - Ref(formula.column), low, high)


def isolate(expr: Expr, wanted: Expr, value: Expr) -> Expr | None:
    """What `wanted` is when `expr` has this value. Other rows of it count as known."""
    if expr == wanted:
        return value
    if not isinstance(expr, Call) or expr.over is not None:
        return None
    places = [place for place, arg in enumerate(expr.args) if _holds(arg, wanted)]
    if expr.function == "where" and places and 0 not in places:
        then, otherwise = (isolate(arg, wanted, value) or EMPTY for arg in expr.args[1:])
        return None if then == otherwise == EMPTY else call("where", expr.args[0], then, otherwise)
    if len(places) != 1:
        return _collected(expr, wanted, value) if places else None
    if expr.function in ROUNDERS:
        return isolate(expr.args[0], wanted, _before_rounding(expr, value))
    if expr.function == "concat":
        rest = without_the_others(value, expr.args, places[0])
        return isolate(expr.args[places[0]], wanted, rest)
    others = list(expr.args)
    inner = others.pop(places[0])
    inverse = (SECOND if places[0] else FIRST).get(expr.function)
    if inverse is None or (expr.function in ("min", "max") and not others):
        return None
    undone = inverse(value, *others)
    return None if undone == EMPTY else isolate(inner, wanted, undone)


def _from_the_joined_text(formula: Formula, wanted: Expr) -> Expr | None:
    """A part of a joined column, for rows that lack the other parts too."""
    parts = children(formula.expr) if formula.expr in calls(formula.expr, "concat") else ()
    for place, part in enumerate(parts):
        cut = _holds(part, wanted) and between_delimiters(Ref(formula.column), parts, place)
        if cut and (found := isolate(part, wanted, cut)):
            return found
    return None


def _holds(expr: Expr, wanted: Expr) -> bool:
    """Whether the expression uses `wanted` from its own row."""
    if expr == wanted:
        return True
    if not isinstance(expr, Call) or expr.function in ("lag", "others_sum"):
        return False
    return any(_holds(arg, wanted) for arg in expr.args)


def _extreme(function: str, others: tuple[Expr, ...]) -> Expr:
    return others[0] if len(others) == 1 else call(function, *others)


def _before_rounding(rounder: Call, value: Expr) -> Expr:
    """The middle of the values that round to this one, doubtful by half a step."""
    match rounder.function, rounder.args[1:]:
        case "round", (Number(decimals),):
            step = step_of(decimals)
        case _, (Number(given),):
            step = given
        case _:
            step = 1.0
    shift = {"floor": step / 2, "ceil": -step / 2}.get(rounder.function, 0.0)
    return call("about", value + shift, abs(step) / 2)


def _unrounded(expr: Expr) -> Expr:
    return expr.args[0] if isinstance(expr, Call) and expr.function in ROUNDERS else expr


def with_own_row_apart(formula: Formula, wanted: Expr) -> Formula:
    """Write each total as this row plus the others, so that this row can be solved for."""

    def split(node: Expr) -> Expr | None:
        if node == formula.expr and (total := _running_total(node)) and wanted in walk(total):
            return total.args[0] + call("lag", Ref(formula.column), over=total.over)
        if not isinstance(node, Call) or not node.args or wanted not in walk(node.args[0]):
            return None
        x, over = node.args[0], node.over
        match node.function, node.args[1:]:
            case "group_sum", _:
                return x + call("others_sum", x, over=over)
            case "group_mean", _:
                return (x + call("others_sum", x, over=over)) / call("group_count", over=over)
            case "rolling_sum" | "rolling_mean", (Number(n),) if n > 1:
                rest = call("rolling_sum", call("lag", x, over=over), n - 1, over=over)
                return (x + rest) / (n if node.function == "rolling_mean" else 1)
        return None

    if Ref(formula.column) == wanted:
        return formula
    return Formula(formula.column, rewrite(formula.expr, split))


def _running_total(expr: Expr) -> Call | None:
    """The `cumsum` of an expression that is one, with or without an opening amount."""
    match expr:
        case Call("cumsum"):
            return expr
        case Call("add", (Number(), total) | (total, Number())):
            return _running_total(total)
    return None


def _collected(expr: Call, wanted: Expr, value: Expr) -> Expr | None:
    """Solve where `wanted` occurs more than once: a·x + b, or a ratio of two such."""
    if expr.function == "divide":
        top, bottom = (_linear(side, wanted) for side in expr.args)
    else:
        top, bottom = _linear(expr, wanted), (ZERO, ONE)
    if top is None or bottom is None:
        return None
    gap = _sum(_times(value, bottom[1]), top[1], minus=True)
    return gap / _sum(top[0], _times(value, bottom[0]), minus=True)


def _linear(expr: Expr, x: Expr) -> tuple[Expr, Expr] | None:
    """The a and b with which the expression is a·x + b."""
    if not _holds(expr, x):
        return ZERO, expr
    if not isinstance(expr, Call) or expr == x:
        return ONE, ZERO
    parts = [part for arg in expr.args if (part := _linear(arg, x)) is not None]
    match expr.function, parts if len(parts) == len(expr.args) else []:
        case "add" | "subtract", [(a, b), (c, d)]:
            minus = expr.function == "subtract"
            return _sum(a, c, minus), _sum(b, d, minus)
        case "negative", [(a, b)]:
            return -a, -b
        case "days" | "hours" | "minutes", [(a, b)]:
            return call(expr.function, a), ZERO if b == ZERO else call(expr.function, b)
        case ("multiply", [(a, b), (Number(0), k)]) | ("multiply", [(Number(0), k), (a, b)]):
            return _times(a, k), _times(b, k)
        case "divide", [(a, b), (Number(0), k)]:
            return a / k, ZERO if b == ZERO else b / k
        case "where", [(Number(0), test), (a, b), (c, d)]:
            return call("where", test, a, c), call("where", test, b, d)
    return None


def _sum(a: Expr, b: Expr, minus: bool) -> Expr:
    if b == ZERO:
        return a
    if a == ZERO:
        return -b if minus else b
    return a - b if minus else a + b


def _times(a: Expr, b: Expr) -> Expr:
    if ZERO in (a, b):
        return ZERO
    if a == ONE:
        return b
    return a if b == ONE else a * b
