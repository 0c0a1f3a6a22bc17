"""Windows. SQL's aggregates pass over a NULL, and the engine's have no value if they meet one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from sketchfill.engine.report.sql.functions.numbers import sqrt
from sketchfill.engine.report.sql.functions.registry import fixed, translate_all, translates
from sketchfill.engine.report.sql.terms import (
    NULL,
    TRUE,
    Constant,
    Operand,
    SqlType,
    Term,
    UnstatedError,
    all_of,
    case,
    coalesce,
    floating,
    least,
    native,
    number,
    slots,
    sql,
    surely,
)

SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
# A spread is summed term by term, since a running sum of squares loses digits.
MAX_SPREAD_ROWS = 60
# RANGE includes the far end of a period and the engine does not. This is finer than a microsecond,
# and coarser than a float's steps among today's times.
PERIOD_EDGE = 5e-7


@dataclass(frozen=True)
class Window:
    by: tuple[Term, ...]
    order: tuple[Term, ...]
    reverse: bool = False

    @property
    def placed(self) -> Term:
        """Whether the row's group and order are known."""
        return all_of(~key.is_null for key in (*self.by, *self.order))

    def over(self, call: str, *args: Operand, frame: str | None = None) -> Term:
        """An aggregate of the whole group, or with a frame (even "") one that goes by the order."""
        if frame is not None and not self.order:
            raise UnstatedError("it goes by the order of the rows: give --order-by")
        # The rows that have no place are a group apart.
        keys = (*self.by, *[number(self.placed)] * bool(self.order))
        by = [_partition(key) for key in keys if not isinstance(key.form, Constant)]
        order = () if frame is None else tuple(-k if self.reverse else k for k in self.order)
        clauses = [f"PARTITION BY {slots(len(by), len(args))}"] * bool(by)
        clauses += [f"ORDER BY {slots(len(order), len(args) + len(by))} {frame}"] * bool(order)
        text = "COUNT" not in call and any(number(arg).type is SqlType.TEXT for arg in args)
        values = [
            number(arg) if number(arg).type is SqlType.TEXT else floating(arg) for arg in args
        ]
        template = f"{call} OVER ({' '.join(clauses)})"
        return sql(template, *values, *by, *order, type=SqlType.TEXT if text else SqlType.EXACT)

    def aggregate(self, name: str, x: Term, frame: str | None = None) -> Term:
        whole = self.over("COUNT({0})", x, frame=frame).eq(self.over("COUNT(*)", frame=frame))
        return self.over(f"{name}({{0}})", x, frame=frame).only_if(whole)

    def decides(self, function: str, *args: object) -> Term:
        """Whether the result is the same however the rows that tie in the order are arranged."""
        if not self.order:
            return TRUE
        alone = Window((*self.by, *self.order), ()).over("COUNT(*)").eq(1)
        match function, args:
            case "lag", (_, *given):
                far = lag(self, alone, *given)  # type: ignore[arg-type]
            case _, (_, int(n), *_) if function.startswith(("rolling", "partial")):
                far = lag(self, alone, n - 1)
            case "group_first", _:
                return group_first(self, alone).eq(1)
            case _ if function.startswith("period"):
                return TRUE if args[-1] == 1 else alone
            case _:
                return alone if function.startswith(("cum", "row")) else TRUE
        return alone & coalesce(far, 1).eq(1)

    @property
    def is_outermost(self) -> Term:
        """Whether the row's group is the first or the last."""
        if not self.by:
            return TRUE
        keys = [slots(len(self.by), between=f"{way}, ") + way for way in (" ASC", " DESC")]
        template = f"RANK() OVER (PARTITION BY {{{len(self.by)}}} ORDER BY {{keys}})"
        first, last = (
            sql(template.replace("{keys}", each), *self.by, _partition(number(self.placed)))
            for each in keys
        )
        return first.eq(1) | last.eq(1)

    def anywhere(self, test: Term) -> Term:
        """Whether the test holds in any row of the group."""
        return self.over("MAX({0})", surely(test)).eq(1)


WHOLE_TABLE = Window((), ())


def _partition(key: Term) -> Term:
    return key if key.type is SqlType.TEXT else native("partition", key, type=key.type)


@translates()
def lag(rows: Window, x: Term, n: int = 1) -> Term:
    call = f"{'LAG' if n > 0 else 'LEAD'}({{0}}, {abs(n)})"
    return rows.over(call, x, frame="") if n else x


@translates()
def row_number(rows: Window) -> Term:
    return rows.over("ROW_NUMBER()", frame="")


@translates()
def group_first(rows: Window, x: Term) -> Term:
    return rows.over("FIRST_VALUE({0})", x, frame=SO_FAR)


@translates()
def group_count(rows: Window) -> Term:
    return rows.over("COUNT(*)")


@translates()
def group_mean(rows: Window, x: Term) -> Term:
    return rows.aggregate("SUM", x) / group_count(rows)


@translates()
def others_sum(rows: Window, x: Term) -> Term:
    known = rows.over("COUNT({0})", x) + x.is_null
    total = rows.over("SUM({0})", coalesce(x, 0)) - coalesce(x, 0)
    return total.only_if(known.eq(group_count(rows)))


@translates()
def group_std(rows: Window, x: Term, ddof: int = 1) -> Term:
    deviation = x - group_mean(rows, x)
    return sqrt(rows.aggregate("SUM", deviation * deviation) / (group_count(rows) - ddof))


@translates()
def group_pick(rows: Window, x: Term, test: Term) -> Term:
    passes = surely(test.eq(1))
    return rows.over("MAX({0})", x.only_if(passes)).only_if(rows.over("SUM({0})", passes).eq(1))


def _ranked(rows: Window, x: Term, call: str) -> Term:
    by_x = Window((*rows.by, *(number(key.is_null) for key in rows.order)), (x,))
    return by_x.over(call, frame="").only_if(rows.over("COUNT({0})", x).eq(group_count(rows)))


@translates()
def mean_rank(rows: Window, x: Term) -> Term:
    return _ranked(rows, x, "RANK()") + (group_count(replace(rows, by=(*rows.by, x))) - 1) / 2


@translates()
def group_median(rows: Window, x: Term) -> Term:
    half = group_count(rows) / 2
    return rows.over(
        "AVG({0})", x.only_if(_ranked(rows, x, "ROW_NUMBER()").between(half, half + 1))
    )


def _last(n: int) -> str:
    return f"ROWS BETWEEN {max(n - 1, 0)} PRECEDING AND CURRENT ROW"


def _rolling(name: str) -> Callable[[Window, Term, int], Term]:
    def function(rows: Window, x: Term, n: int) -> Term:
        full = rows.over("COUNT({0})", x, frame=_last(n)).eq(n)
        return rows.over(f"{name}({{0}})", x, frame=_last(n)).only_if(full) if n > 0 else NULL

    return function


rolling_sum, rolling_max = _rolling("SUM"), _rolling("MAX")


def _each(rows: Window, x: Term, n: int) -> list[Term]:
    if not 0 < n <= MAX_SPREAD_ROWS:
        raise UnstatedError(f"it takes a spread or a median of more than {MAX_SPREAD_ROWS} rows")
    return [lag(rows, x, step) for step in range(n)]


def _deviations(rows: Window, x: Term, n: int) -> list[Term]:
    mean = rolling_sum(rows, x, n) / n
    return [earlier - mean for earlier in _each(rows, x, n)]


@translates()
def rolling_std(rows: Window, x: Term, n: int, ddof: int = 1) -> Term:
    return sqrt(reduce(Term.__add__, (d * d for d in _deviations(rows, x, n))) / (n - ddof))


@translates()
def rolling_median(rows: Window, x: Term, n: int) -> Term:
    """The kth smallest is the smallest value that at least k are no larger than."""
    values = _each(rows, x, n)
    ranks = [reduce(Term.__add__, (other <= value for other in values)) for value in values]

    def smallest(k: int) -> Term:
        largest = rolling_max(rows, x, n)
        pairs = zip(ranks, values, strict=True)
        return least(*(case((rank >= k, value), otherwise=largest) for rank, value in pairs))

    return smallest((n + 1) // 2) if n % 2 else (smallest(n // 2) + smallest(n // 2 + 1)) / 2


@translates()
def partial_sum(rows: Window, x: Term, n: int) -> Term:
    return rows.aggregate("SUM", x, _last(n)) if n > 0 else NULL


def _period(length: Term) -> str:
    if fixed(length) <= PERIOD_EDGE:
        raise UnstatedError("its period has no length")
    return f"RANGE BETWEEN {fixed(length) - PERIOD_EDGE:.7f} PRECEDING AND CURRENT ROW"


def _over_period(name: str) -> Callable[..., Term]:
    return lambda rows, x, length, ties=0: rows.aggregate(name, x, _period(length))


translate_all(
    group_sum=lambda rows, x: rows.aggregate("SUM", x),
    group_max=lambda rows, x: rows.aggregate("MAX", x),
    group_min=lambda rows, x: rows.aggregate("MIN", x),
    rank=lambda rows, x: _ranked(rows, x, "RANK()"),
    dense_rank=lambda rows, x: _ranked(rows, x, "DENSE_RANK()"),
    cumsum=lambda rows, x: rows.aggregate("SUM", x, SO_FAR),
    cummax=lambda rows, x: rows.aggregate("MAX", x, SO_FAR),
    cummin=lambda rows, x: rows.aggregate("MIN", x, SO_FAR),
    rolling_sum=rolling_sum,
    rolling_max=rolling_max,
    rolling_min=_rolling("MIN"),
    rolling_mean=lambda rows, x, n: rolling_sum(rows, x, n) / n,
    rolling_mad=lambda rows, x, n: reduce(Term.__add__, map(abs, _deviations(rows, x, n))) / n,
    partial_mean=lambda rows, x, n: partial_sum(rows, x, n) / least(row_number(rows), n),
    period_count=lambda rows, length, ties=0: rows.over("COUNT(*)", frame=_period(length)),
    period_sum=_over_period("SUM"),
    period_mean=_over_period("AVG"),
    period_max=_over_period("MAX"),
    period_min=_over_period("MIN"),
)
