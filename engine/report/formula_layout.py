"""Lay a long formula out as a person would: shared terms once, cases and lookups as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, count
from string import ascii_uppercase

from pydantic import BaseModel

from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import (
    EMPTY,
    Call,
    Expr,
    Formula,
    Number,
    Ref,
    call,
    children,
    lift,
    product,
    substitute,
    walk,
)

# A formula that fits one line of a terminal is left as it is, unless it has a lookup.
LINE_LENGTH = 72
# A repeated term that is shorter than this is easier to read than a name for it.
MIN_TERM_LENGTH = 24
MAX_ENTRIES = 6

Case = tuple[tuple[Expr, ...], Expr]
"""Tests that must all hold, and the value if they do. The first case that applies wins."""
Term = tuple[int, Expr]
"""A sign, and what is added with it."""


class NamedPart(BaseModel, frozen=True):
    """What a name in a formula stands for: a term, or else a table."""

    title: str
    head: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    note: str = ""


class FormulaLayout(BaseModel, frozen=True):
    formula: str
    parts: tuple[NamedPart, ...] = ()


def layout(formula: Formula) -> FormulaLayout:
    """
    >>> from sketchfill.engine.formula.parse import parse
    >>> shown = layout(parse('due = hours * lookup({"day": 20, "night": 32.5}, shift)'))
    >>> shown.formula, shown.parts[0].rows
    ('due = hours * A', (('"day"', '20'), ('"night"', '32.5')))
    """
    short, named = with_named_parts(formula)
    parts = [_part(name, expr) for name, expr in named.items()]
    if not (parts and isinstance(short.expr, Ref)):
        return FormulaLayout(formula=show(short), parts=tuple(parts))
    # The whole formula is one table, which needs no letter.
    column, (*keys, _) = show(Ref(formula.column)), parts[0].head
    parts[0] = parts[0].model_copy(update={"title": "", "head": (*keys, column)})
    cases = f"one of {len(parts[0].rows)} cases"
    what = f"lookup by {', '.join(keys)}" if _is(formula.expr, "lookup") else cases
    return FormulaLayout(formula=f"{column} = {what}", parts=tuple(parts))


def with_named_parts(formula: Formula) -> tuple[Formula, dict[str, Expr]]:
    """An equal formula in which letters stand for its bulky parts, and what each stands for."""
    long = len(show(formula, brief=True)) > LINE_LENGTH
    letters = chain(ascii_uppercase, (f"A{number}" for number in count(1)))
    free = (letter for letter in letters if letter not in formula.names)
    exprs = {formula.column: _factored(formula.expr) if long else formula.expr}
    while (part := _next_part([*exprs.values()], long)) is not None:
        name = next(free)
        exprs = {n: substitute(expr, part, Ref(name)) for n, expr in exprs.items()} | {name: part}
    return Formula(formula.column, exprs.pop(formula.column)), exprs


def _next_part(exprs: Sequence[Expr], long: bool) -> Expr | None:
    """The outermost piece that deserves a name. All but the first of `exprs` have one."""
    main, *named = exprs
    nodes = [*walk(main), *(n for each in named for p in _pieces(each) for n in walk(p))]
    uses = Counter(nodes)
    for node in nodes:
        repeated = isinstance(node, Call) and uses[node] > 1 and len(show(node)) >= MIN_TERM_LENGTH
        if _is(node, "lookup") or (long and (repeated or _is(node, "where"))):
            return node
    return None


def _pieces(expr: Expr) -> list[Expr]:
    """What a named part shows of itself."""
    if not _is(expr, "where"):
        return [*children(expr)]
    cases = _cases(expr)
    return [*dict.fromkeys(t for tests, _ in cases for t in tests), *(value for _, value in cases)]


def _part(name: str, expr: Expr) -> NamedPart:
    if _is(expr, "where"):
        rows = tuple((_when(tests), _value(value)) for tests, value in _cases(expr))
        note = "The first that applies is used." if len(rows) > 2 else ""
        return NamedPart(
            title=f"{name} is one of these:", head=("when", name), rows=rows, note=note
        )
    if _is(expr, "lookup") and isinstance(table := children(expr)[0], Table):
        entries = table.take(slice(MAX_ENTRIES)).entries()
        some = f"These are the first {len(entries)} of {len(table):,} entries."
        return NamedPart(
            title=f"{name} is looked up:",
            note=some if len(table) > len(entries) else "",
            head=(*map(show, children(expr)[1:]), name),
            rows=tuple(
                tuple(_value(EMPTY if cell is None else lift(cell)) for cell in (*key, v))
                for key, v in entries
            ),
        )
    return NamedPart(title=f"{name} = {show(expr)}")


def _when(tests: Sequence[Expr]) -> str:
    return show(reduce(lambda a, b: call("both", a, b), tests)) if tests else "otherwise"


def _value(expr: Expr) -> str:
    return "empty" if expr == EMPTY else show(expr)


def _is(expr: Expr, function: str) -> bool:
    return isinstance(expr, Call) and expr.function == function


def _cases(expr: Expr, tests: tuple[Expr, ...] = ()) -> list[Case]:
    if not _is(expr, "where"):
        return [(tests, expr)]
    test, then, otherwise = children(expr)
    return [*_cases(then, (*tests, test)), *_cases(otherwise, tests)]


def _factored(expr: Expr) -> Expr:
    """Take the terms that every case adds, or else multiplies by, out of the cases."""
    if not _is(expr, "where"):
        return expr
    values = [value for _, value in _cases(expr)]
    sums = [Counter(_terms(value)) for value in values]
    if terms := reduce(Counter.__and__, sums):
        rest = _with_values(expr, (_sum([*(each - terms).elements()]) for each in sums))
        return _sum([*terms.elements(), (1, rest)])
    products = [Counter(_factors(value)) for value in values]
    if factors := reduce(Counter.__and__, products):
        rest = _with_values(expr, (product([*(each - factors).elements()]) for each in products))
        return product([*factors.elements(), rest])
    return expr


def _with_values(expr: Expr, values: Iterator[Expr]) -> Expr:
    """The same cases, with other values."""
    if not _is(expr, "where"):
        return next(values)
    test, then, otherwise = children(expr)
    return call("where", test, _with_values(then, values), _with_values(otherwise, values))


def _terms(expr: Expr, sign: int = 1) -> list[Term]:
    if not (_is(expr, "add") or _is(expr, "subtract")):
        return [(sign, expr)]
    left, right = children(expr)
    return [*_terms(left, sign), *_terms(right, sign if _is(expr, "add") else -sign)]


def _factors(expr: Expr) -> list[Expr]:
    return (
        [f for each in children(expr) for f in _factors(each)] if _is(expr, "multiply") else [expr]
    )


def _sum(terms: Sequence[Term]) -> Expr:
    if not terms:
        return Number(0.0)
    (sign, first), *others = terms
    total = first if sign > 0 else -first
    for sign, term in others:
        total = total + term if sign > 0 else total - term
    return total
