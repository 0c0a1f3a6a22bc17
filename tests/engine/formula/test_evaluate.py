"""The language against pandas, and its inverses and error bounds against the truth."""

import numpy as np
import pandas as pd
import pytest

from sketchfill.engine.formula.evaluate import Rounding
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.solve import numeric_solution, solutions


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "a": rng.uniform(1, 9, size),
            "b": rng.uniform(1, 9, size),
            "n": rng.integers(1, 6, size),
            "g": rng.choice(["x", "y", "z"], size),
            "t": pd.Timestamp("2023-12-20") + pd.to_timedelta(rng.permutation(size) * 79, unit="h"),
        }
    )


def along(t, compute, column="a"):
    return t.sort_values("t").groupby("g")[column].transform(compute).sort_index()


MEANINGS = {
    "a if g == 'x' else -b": lambda t: t.a.where(t.g == "x", -t.b),
    "g in ['x', 'y'] and not n > 2": lambda t: t.g.isin(["x", "y"]) & (t.n <= 2),
    "max(a, b, 5) - min(a, b)": lambda t: t[["a", "b"]].max(axis=1).clip(5) - np.minimum(t.a, t.b),
    "ceil(a, 0.25) + round(b, 1)": lambda t: np.ceil(t.a * 4) / 4 + t.b.round(1),
    "a / (n - 1)": lambda t: t.a / (t.n - 1).replace(0, np.nan),
    "lookup({('x', 1): 5}, g, n)": lambda t: np.where((t.g == "x") & (t.n == 1), 5, np.nan),
    "100 * week(t) + weekday(t)": lambda t: 100 * t.t.dt.isocalendar().week + t.t.dt.day_of_week,
    "quarter(t) + 10 * day_of_year(t)": lambda t: t.t.dt.quarter + 10 * t.t.dt.day_of_year,
    "hour(local(t, 'America/New_York'))": lambda t: (
        t.t.dt.tz_localize("UTC").dt.tz_convert("America/New_York").dt.hour
    ),
    "add_months(t, 2) - t": lambda t: (t.t + pd.DateOffset(months=2) - t.t).dt.total_seconds(),
    "lag(a, 2, by=g, order=t)": lambda t: along(t, lambda s: s.shift(2)),
    "lag(a, reverse=True)": lambda t: t.a.shift(-1),
    "rolling_mean(a, 4, by=g, order=t)": lambda t: along(t, lambda s: s.rolling(4).mean()),
    "rolling_std(a, 5, by=g, order=t)": lambda t: along(t, lambda s: s.rolling(5).std()),
    "rolling_min(a, 3, by=g, order=t)": lambda t: along(t, lambda s: s.rolling(3).min()),
    "rolling_median(a, 3, by=g, order=t)": lambda t: along(t, lambda s: s.rolling(3).median()),
    "rolling_sum(a, 500)": lambda t: t.a.rolling(500).sum(),
    "partial_mean(a, 4, by=g, order=t)": lambda t: along(t, lambda s: s.rolling(4, 1).mean()),
    "cumsum(a, by=g, order=t)": lambda t: along(t, "cumsum"),
    "cummin(a, by=g, order=t)": lambda t: along(t, "cummin"),
    "ewm(a, 0.2, by=g, order=t)": lambda t: along(
        t, lambda s: s.ewm(alpha=0.2, adjust=False).mean()
    ),
    "a / group_sum(a, by=(g, n))": lambda t: t.a / t.groupby(["g", "n"]).a.transform("sum"),
    "group_median(a, by=g) + group_std(a, by=g)": lambda t: along(t, "median") + along(t, "std"),
    "rank(-n, by=g)": lambda t: t.groupby("g").n.rank(method="min", ascending=False),
    "group_first(a, by=g, order=t)": lambda t: along(t, "first"),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_an_expression_means_what_pandas_means(evaluator_of, table, text):
    expr, expected = parse(f"y = {text}").expr, np.asarray(MEANINGS[text](table), dtype=float)
    np.testing.assert_allclose(evaluator_of(table).value(expr), expected, rtol=1e-9)
    some = np.array([3, 0, 77, 119])
    np.testing.assert_allclose(evaluator_of(table).at(some).value(expr), expected[some], rtol=1e-9)


def test_a_hole_spreads_only_to_what_needs_it(evaluator_of):
    frame = pd.DataFrame({"a": [1, np.nan, 3, np.inf], "b": [0, 0, 1, 1], "g": [1, 1, 2, None]})
    for text, expected in {
        "a > 2": [0, np.nan, 1, np.nan],
        "a if b else 7": [7, 7, 3, np.nan],
        "a ** 0": [1, np.nan, 1, np.nan],
        "group_sum(a, by=g)": [np.nan, np.nan, 3, np.nan],
        "others_sum(a, by=g)": [np.nan, 1, 0, np.nan],
        "9 ** 9 ** 9": [np.nan] * 4,
    }.items():
        computed = evaluator_of(frame).value(parse(f"y = {text}").expr)
        np.testing.assert_array_equal(computed, expected, err_msg=text)


@pytest.mark.parametrize(
    "text",
    [
        "b / a ** 2",
        "100 * a / (a + b)",
        "a * b - a * n + 3",
        "exp(log10(b / a))",
        "2 * a if g == 'x' else a + b",
        "a - lag(a, by=g, order=t)",
        "a / group_sum(a, by=g)",
        "rolling_mean(a, 3)",
        "cumsum(a, by=g)",
    ],
)
def test_a_solved_formula_gives_the_column_back(evaluator_of, table, text):
    formula = parse(f"y = {text}")
    evaluator = evaluator_of(table.assign(y=evaluator_of(table).value(formula.expr)))
    ways = solutions(formula, "a")
    assert ways
    for way in ways:
        known = np.isfinite(values := evaluator.value(way))
        assert known.mean() > 0.9
        np.testing.assert_allclose(values[known], table.a[known], rtol=1e-7)


def test_a_root_is_given_only_where_it_is_unique(evaluator_of, table):
    for text, unique in {"y = a + log(a) * b": True, "y = a * (10 - a)": False}.items():
        formula = parse(text)
        assert solutions(formula, "a") == []
        evaluator = evaluator_of(table.assign(y=evaluator_of(table).value(formula.expr)))
        found = evaluator.value(numeric_solution(formula, "a", 0.5, 9.5))
        np.testing.assert_allclose(found, table.a if unique else np.nan, rtol=1e-9)


@pytest.mark.parametrize(
    "text",
    ["a * b - a", "b / a ** 2", "sqrt(a) * exp(b / 9)", "a if b > 5 else 0", "rolling_std(a, 4)"],
)
def test_the_error_bound_covers_what_rounding_does(evaluator_of, table, text):
    expr, rounded = parse(f"y = {text}").expr, evaluator_of(table.round({"a": 1, "b": 1}))
    moved = np.nan_to_num(np.abs(rounded.value(expr) - evaluator_of(table).value(expr)))
    bound = rounded.error(expr, Rounding(frozenset("ab")))
    assert (moved <= bound * 1.02 + 1e-12).all()
    assert np.median(bound) <= 20 * moved.mean()
    assert not rounded.error(expr, Rounding()).any()
