"""Each solver on its own: make a column from a formula, and expect an expression that gives it.

Text, calendar rules, dated lookups and windows in time have their tables in files of their own.
"""

import numpy as np
import pandas as pd
import pytest

from sketchfill.sketches.search.problem import Solution
from sketchfill.sketches.search.solvers import SOLVERS

MARKS = ["art", "maths", "music", "sport"]
ELSEWHERE = {"calendar rules", "text formulas", "dated lookups", "windows in time"}

BUSINESS = {
    "copies": {
        "number": lambda t: t.price,
        "text": lambda t: t.shop,
        "time": lambda t: t.day,
    },
    "sums": {
        "total": lambda t: t.price + t.fee - t.hours,
        "weights": lambda t: 0.25 * t.noise + 0.75 * t.qty,
        "rounded up": lambda t: np.ceil(t.usage / 12) * 12,
    },
    "products": {
        "power law": lambda t: 3 * t.usage**0.5 / t.hours,
        "discounted": lambda t: t.qty * t.price * (1 - t.discount),
        "reciprocals": lambda t: 1 / (1 / t.price + 1 / t.hours),
    },
    "curves": {
        "logarithm": lambda t: 10 * np.log(t.price),
        "decline": lambda t: t.usage * 0.92**t.qty,
    },
    "derived terms": {
        "month": lambda t: t.day.dt.month,
        "scaled day": lambda t: 2.5 * t.day.dt.day + t.fee,
    },
    "classes": {
        "bands": lambda t: np.select([t.usage < 100, t.usage < 350], ["low", "mid"], "high"),
        "comparison": lambda t: np.where(t.price < t.fee, "loss", "gain"),
        "and": lambda t: (t.qty >= 10) & (t.tier == "gold") & (t.hours < 45),
        "or of ands": lambda t: (
            ((t.qty > 30) & (t.tier == "basic")) | ((t.fee < 8) & (t.noise > 50))
        ),
    },
    "group totals": {
        "share": lambda t: 100 * t.usage / t.groupby("item").usage.transform("sum"),
        "gap to the mean": lambda t: t.hours - t.groupby("shop").hours.transform("mean"),
    },
    "lookups": {
        "value": lambda t: t.item * 7919 % 997 / 10,
        "rate": lambda t: t.qty * (t.item * 7919 % 997 / 10),
    },
    "lags": {
        "return": lambda t: 100 * t.level.pct_change(),
        "running total": lambda t: t.groupby("shop").price.cumsum(),
    },
    "ranks": {
        "rank": lambda t: t.groupby("shop").price.rank(method="min", ascending=False),
        "tie-break": lambda t: (t.qty * 1000 - t.price).rank(method="first"),
    },
    "mixed forms": {
        "line total": lambda t: t.qty * t.price * (1 - t.discount) + t.fee,
        "root of squares": lambda t: np.hypot(t.price, t.hours),
    },
    "points": {
        "limits": lambda t: 2 * (t.qty > 25) + 3 * (t.price < 15) + (t.hours >= 45),
        "limits and labels": lambda t: (
            10 + 5 * (t.tier == "gold") + 10 * (t.usage > 300) + 20 * (t.usage > 600) - (t.fee < 5)
        ),
    },
    "ratios": {
        "sums": lambda t: 100 * (t.qty + 0.5 * t.hours) / (t.usage + 3 * t.noise),
        "saturation": lambda t: 900 * t.hours / (t.hours + 35),
    },
    "known shapes": {
        "annuity": lambda t: 100 * t.usage * (r := t.noise / 1200) / (1 - (1 + r) ** -t.qty),
        "distance": lambda t: np.hypot(t.price - t.fee, t.hours - t.noise),
    },
    "rolling windows": {
        "mean": lambda t: t.price.rolling(7).mean(),
        "long lag": lambda t: t.price.shift(9),
    },
    "known series": {
        "drawdown": lambda t: 100 * (t.level / t.level.cummax() - 1),
        "convergence": lambda t: (
            10
            * (
                t.level.ewm(span=12, adjust=False).mean()
                - t.level.ewm(span=26, adjust=False).mean()
            )
        ),
    },
    "polynomials": {
        "squares": lambda t: t.price**2 + t.fee**2 + t.hours**2,
        "area": lambda t: 2 * (t.price * t.fee + t.fee * t.hours + t.hours * t.price),
    },
    "keyed products": {
        "bulk rate": lambda t: (
            (t.item * 7919 % 997 / 10) * t.qty * (1 - t.discount) * np.where(t.usage > 400, 0.9, 1)
        ),
        "rate on a curve": lambda t: t.shop.str.len() / 4 * t.price * t.hours / (t.price + t.hours),
    },
    "formulas by category": {
        "two formulas": lambda t: np.where(t.tier == "gold", t.price * t.qty, t.fee + t.usage),
        "two rates": lambda t: t.usage * np.where(t.tier == "gold", 0.11, 0.17) + t.fee,
    },
    "cases": {
        "overtime": lambda t: t.price * (t.hours + 0.5 * (t.hours - 40).clip(0)),
        "choice of columns": lambda t: t.shop.where(t.qty > 15, t.tier),
    },
    "nested forms": {
        "wave": lambda t: t.price * np.sin(t.hours / 3) + 7.25,
        "saturating growth": lambda t: 50 * t.usage / (1 + t.price * t.fee / t.noise**2),
    },
    "lookups by amount": {
        "value": lambda t: t.discount.map({0: 3.2, 0.05: 8.1, 0.1: 1.7, 0.25: 5.5}),
    },
}
SCHOOL = {
    "cell counts": {
        "passes": lambda t: (t[MARKS] >= 50).sum(axis=1),
        "some of the marks": lambda t: (t[MARKS[:3]] < 40).sum(axis=1),
        "answers": lambda t: (t[["q1", "q2", "q3"]] == "yes").sum(axis=1),
    },
    "derived terms": {
        "mean of the best three": lambda t: (t[MARKS].sum(axis=1) - t[MARKS].min(axis=1)) / 3,
    },
}
CASES = [
    pytest.param(table, solver, column, id=f"{solver}: {name}")
    for table, solvers in (("table", BUSINESS), ("school", SCHOOL))
    for solver, cases in solvers.items()
    for name, column in cases.items()
]


@pytest.mark.parametrize(("source", "name", "column"), CASES)
def test_a_solver_finds_its_formulas(request, problem_of, source, name, column):
    table = request.getfixturevalue(source)
    problem = problem_of(table, column(table))
    [solver] = [solver for solver in SOLVERS if solver.name == name]

    def gives_the_column(found):
        expr = found.expr if isinstance(found, Solution) else found
        return problem.hits(expr).mean() > 0.97

    assert any(map(gives_the_column, solver.solve(problem)))


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_a_solver_finds_nothing_in_noise(table, problem_of, solver):
    problem = problem_of(table, pd.Series(np.random.default_rng(0).normal(80, 20, len(table))))
    for found in solver.solve(problem):
        assert problem.hits(found.expr if isinstance(found, Solution) else found).mean() < 0.1


def test_every_solver_has_cases():
    assert {solver.name for solver in SOLVERS} == {*BUSINESS, *SCHOOL, *ELSEWHERE}
