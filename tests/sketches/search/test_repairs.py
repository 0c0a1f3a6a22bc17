"""Each repair on its own: start from a formula that nearly fits, and expect one that does."""

import numpy as np
import pytest

from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.sketches.search.repairs import REPAIRS, repaired


def rare(t):
    return t.index % 40 == 7


@pytest.fixture
def table(table):
    return table.assign(
        raw=table.shop.mask(rare(table), " " + table.shop),
        typed=table.shop.str.title().mask(rare(table), table.shop),
        packs=np.where(rare(table), 3, 1),
        tolls=np.where(rare(table), table.fee, 0),
        region=table.index // 100 * 7 % 11,
        guests=table.qty.mask(rare(table), 0),
    )


# The near miss, and the column.
CASES = {
    "early_rows": {
        "mean": ("rolling_mean(price, 30)", lambda t: t.price.rolling(30, min_periods=1).mean()),
    },
    "zero_divisors": {
        "at least one": ("usage / guests", lambda t: t.usage / t.guests.clip(1)),
        "a constant": ("usage / guests", lambda t: (t.usage / t.guests).where(t.guests > 0, 0)),
    },
    "regrouped": {
        "restart": ("lag(y) + fee", lambda t: t.groupby("region").fee.cumsum()),
    },
    "wrapped": {"clock": ("qty + fee", lambda t: (t.qty + t.fee) % 60)},
    "forgotten_cleanings": {
        "trimmed": ("raw", lambda t: t.raw.str.strip()),
        "letter case": ("typed", lambda t: t.typed.str.title()),
        "one input": ('concat(tier, "/", raw)', lambda t: t.tier + "/" + t.raw.str.strip()),
        "sign": ("hours - fee", lambda t: (t.hours - t.fee).abs()),
    },
    "forgotten_factors": {"quantity": ("price", lambda t: t.price * t.packs)},
    "forgotten_columns": {"tolls": ("price + qty", lambda t: t.price + t.qty + t.tolls)},
    "rare_bounds": {"cap": ("2 * price", lambda t: (2 * t.price).clip(upper=150))},
    "rare_terms": {"half the tolls": ("price", lambda t: t.price + 0.5 * t.tolls)},
}


@pytest.mark.parametrize(("name", "case"), [(name, case) for name in CASES for case in CASES[name]])
def test_a_repair_mends_a_near_miss(table, problem_of, name, case):
    text, column = CASES[name][case]
    problem, expr = problem_of(table, column(table)), parse(f"y = {text}").expr
    [repair] = [repair for repair in REPAIRS if repair.__name__ == name]
    hits, computed = problem.hits(expr), np.isfinite(problem.rows.value(expr))
    assert not hits.all()

    def is_mended(variant):
        right, given = problem.hits(variant), np.isfinite(problem.rows.value(variant))
        return right.mean() > 0.97 and right[given].all()

    variants = repair(problem, expr, problem.index[hits], problem.index[computed & ~hits])
    assert any(map(is_mended, variants))


def test_every_repair_has_cases():
    assert {repair.__name__ for repair in REPAIRS} == {*CASES}


def test_a_guard_that_no_row_needs_is_dropped(table, problem_of):
    problem = problem_of(table, table.level - table.fee)
    expr, _ = repaired(problem, parse("y = abs(level - fee)").expr)
    assert show(problem.formula(expr)) == "y = level - fee"


@pytest.mark.parametrize(("cleaning", "spoil"), [("trim", " {} ".format), ("upper", str.lower)])
def test_a_cleaning_beats_a_copy_that_nearly_always_matches(tables, restores, cleaning, spoil):
    table = tables(np.random.default_rng(5), 2000)[["qty", "shop"]]
    table["y"] = table.shop.str.upper() + table.index.astype(str)
    table["raw"] = table.y.mask(table.index % 170 == 3, table.y.map(spoil))
    right, _, rules = restores(table, hidden=table.index % 17 < 2)
    assert (right, rules) == (1, [f"y = {cleaning}(raw)"])
