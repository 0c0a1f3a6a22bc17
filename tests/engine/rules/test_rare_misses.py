"""Misses that are few enough to pass for typing errors, and yet have a cause."""

import numpy as np
import pandas as pd
import pytest

from sketchfill import fill

ROWS = 3000


def amounts(rng, rows=ROWS):
    return rng.integers(100, 10_000, rows) / 100


def orders(rng, start="2025-01-01"):
    day = pd.Timestamp(start) + pd.to_timedelta(np.sort(rng.integers(300, size=ROWS)), "D")
    shop, qty = rng.choice([*"abcde"], ROWS), rng.integers(1, 25, ROWS)
    return pd.DataFrame({"day": day, "shop": shop, "qty": qty, "x": amounts(rng)})


def stated(formula):
    return {"formulas": formula, "proposer": "none"}


@pytest.mark.parametrize(
    ("formula", "noisy"),
    [
        ("y = x > z", lambda x, z, noise: (x + 0.4 * noise > z) * 1.0),
        ("y = x / 10", lambda x, z, noise: np.round((x + 0.06 * noise) / 10)),
        ("y = floor(x, 10)", lambda x, z, noise: (x + 0.06 * noise) // 10 * 10),
    ],
)
def test_rows_beside_an_edge_where_misses_gather_are_not_exact(rng, restored, formula, noisy):
    table = pd.DataFrame({"x": amounts(rng), "z": amounts(rng)})
    table["y"] = noisy(table.x, table.z, rng.normal(size=ROWS))
    assert restored(table, "y", rng.random(ROWS) < 0.4, **stated(formula))[0] > 0.8


@pytest.mark.parametrize(
    "recurring",
    [lambda t: t.day.dt.day == 1, lambda t: (t.day.dt.day_of_week == 6) & (t.shop == "c")],
)
def test_a_surcharge_on_some_days_of_the_calendar_is_a_failing_region(rng, restored, recurring):
    table = orders(rng)
    table["y"] = 2 * table.x + 5 * recurring(table)
    share, result = restored(table, "y", rng.random(ROWS) < 0.4, **stated("y = 2 * x"))
    assert share > 0.9 and len(result.plan.rules[0].exceptions) == 1


def test_a_character_that_only_misses_have_is_doubted(rng, restored):
    names = [f"Ren{'é' if n % 150 == 0 else 'e'} {n}" for n in rng.permutation(ROWS)]
    table = pd.DataFrame({"x": names, "y": [name.lower().replace("é", "e") for name in names]})
    assert restored(table, "y", rng.random(ROWS) < 0.4, **stated("y = lower(x)"))[0] > 0.95


def test_misses_in_different_groups_each_count_towards_a_region(rng, restored):
    table = orders(rng).assign(order=np.arange(ROWS) // 3)
    total = table.groupby("order").x.transform("sum").round(2)
    table["y"] = total + 5 * ((table.shop == "e") & (table.qty == 24))
    formula = stated("y = group_sum(x, by=order)")
    assert restored(table, "y", rng.random(ROWS) < 0.3, **formula)[0] > 0.8


def test_a_cell_is_not_worked_back_from_a_row_in_a_failing_region(rng, restored):
    table = orders(rng)
    table["y"] = table.x.diff().round(2)
    plan = fill(table, **stated("y = x - lag(x)")).plan
    table["y"] += 7 * (table.qty == 24)
    hidden = (table.qty.shift(-1) == 24) & (rng.random(ROWS) < 0.3) | (rng.random(ROWS) < 0.05)
    table["y"] = table.y.mask(hidden)
    assert restored(table, "x", hidden, plan=plan)[0] > 0.5


def test_the_days_between_the_old_rate_and_the_new_are_not_exact(rng, restored):
    def night(start):
        table = orders(rng, start)
        return table.assign(y=table.x * np.where(table.day < "2025-05-10", 2, 3))

    table = night("2025-01-01")
    hidden = table.day.between("2025-05-05", "2025-05-14") | (rng.random(ROWS) < 0.2)
    share, result = restored(table, "y", hidden)
    assert share > 0.7
    later = night("2026-01-01")
    result = fill(later.assign(y=later.y.mask(later.index >= ROWS - 50)), plan=result.plan)
    assert (result.cells.method == "formula").mean() > 0.9


def test_a_lookup_is_in_doubt_if_the_only_row_that_checks_it_has_another_value(rng, restored):
    table = orders(rng)
    table["y"] = amounts(rng)[table.qty]
    plan = fill(table.assign(y=table.y.mask(table.index == 0)), estimate="never").plan
    assert restored(table, "y", table.index > 0, plan=plan)[0] == 1
    table["y"] += 1
    assert restored(table, "y", table.index > 0, plan=plan)[0] == 0


def test_a_tie_is_not_exact_until_a_row_has_shown_its_side(rng, restored):
    table = pd.DataFrame({"x": amounts(rng), "z": amounts(rng)})
    table.loc[:5, "z"] = table.x[:6]
    hidden = (table.x == table.z) | (rng.random(ROWS) < 0.1)
    for larger in (table.x > table.z, table.x >= table.z):
        assert restored(table.assign(y=larger * 1.0), "y", hidden)[0] > 0.9


def test_a_running_total_is_not_worked_back_from_a_mistyped_cell(rng):
    table = pd.DataFrame({"x": amounts(rng)})
    table["y"] = table.x.cumsum().round(2)
    table.loc[100], table.loc[101, "y"] = np.nan, 7.0
    cells = fill(table, estimate="never", **stated("y = lag(y) + x")).cells
    assert len(cells) == 2 and "formula" not in {*cells.method}


def test_typing_errors_beside_holes_do_not_hide_a_column_that_seldom_changes(rng):
    table = orders(rng)[["day"]]
    month, hidden = table.day.dt.strftime("%Y/%m"), np.isin(np.arange(ROWS) % 150, [9, 11])
    table["y"] = month.mask(np.arange(ROWS) % 150 == 10, "2025/12").mask(hidden)
    result = fill(table, estimate="never")
    assert result.data.y[hidden].tolist() == month[hidden].tolist()


def test_an_input_is_not_worked_back_from_a_result_of_its_own_failing_range(rng, restored):
    table = pd.DataFrame({"x": amounts(rng)})
    table["y"] = np.where(table.x > 95, 2, 3) * table.x
    share, _ = restored(table, "x", rng.random(ROWS) < 0.2, **stated("y = 3 * x"))
    assert share > 0.8


def test_a_value_names_no_key_while_another_key_lacks_its_entry(rng):
    prices = {f"p{number}": price for number, price in enumerate([9.5, 9.5, *amounts(rng, 18)])}
    first = pd.DataFrame({"id": range(ROWS), "item": rng.choice([*prices], ROWS)})
    first["price"] = first.item.map(prices).mask(rng.random(ROWS) < 0.1)
    plan = fill(first, ["price"], estimate="never").plan
    second = first.copy()
    second.loc[0, ["item", "price"]] = None, prices["p3"]

    def method():
        cells = fill(second, plan=plan, estimate="never").cells
        return cells.method[cells.column == "item"].item()

    assert method() == "formula"
    second.loc[1, ["item", "price"]] = "new", np.nan
    assert method() == "approximate"
