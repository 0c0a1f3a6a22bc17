"""Nothing wrong is labelled exact: not by coincidence, and not where the holes are special."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sketchfill
from sketchfill.engine.formula.parse import parse
from sketchfill.sketches.discovery import Discovery


def exact_cells(result):
    return result.cells[result.cells.method == "formula"]


COINCIDENCES = {
    "nearly always zero": lambda rng, n: np.where(rng.random(n) < 0.006, rng.uniform(1, 9, n), 0),
    "slow series": lambda rng, n: np.cumsum(rng.random(n) < 0.006) * 0.25,
    "random walk": lambda rng, n: np.cumsum(rng.normal(0, 1, n)).round(1),
    "small integers": lambda rng, n: rng.integers(0, 3, n) * 1.0,
    "nearly constant code": lambda rng, n: np.where(rng.random(n) < 0.01, 2.0, 1.0),
}


@pytest.mark.parametrize("name", COINCIDENCES)
def test_a_column_without_a_formula_gets_none(table, name):
    rng = np.random.default_rng(3)
    table["y"] = pd.Series(COINCIDENCES[name](rng, len(table))).mask(rng.random(len(table)) < 0.1)
    # With dates, a series that moves in a few steps is a rate that changed on those dates.
    table = table.drop(columns="day") if name == "slow series" else table
    assert sketchfill.fill(table, estimate="never").plan.rules == ()


def test_two_codes_that_go_together_are_no_rule(tables):
    rng = np.random.default_rng(3)
    table = tables(rng, 6000)[["price", "shop"]].assign(kind=1 + (rng.random(6000) < 0.06))
    rate = np.where(rng.random(6000) < 0.006, rng.integers(2, 5, 6000), 4 * table.kind - 3)
    table["y"] = pd.Series(rate).mask(table.index % 10 == 0)
    assert sketchfill.fill(table, estimate="never").plan.rules == ()


def test_a_curve_through_an_unrounded_column_is_not_solved_for_it():
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (400, 2)).round(3), columns=[*"ab"])
    table["y"] = ((table.a - table.b) / np.log(table.a / table.b)).mask(table.index % 10 == 0)
    rules = sketchfill.fill(table, estimate="never").plan.rules
    assert all(rule.column == "y" for rule in rules)


def test_a_close_trend_is_no_formula(table):
    noise = np.random.default_rng(3).normal(1, 0.01, len(table))
    table["y"] = (table.qty * table.price * noise).round(2).mask(table.index % 9 == 0)
    assert exact_cells(sketchfill.fill(table, estimate="never")).empty


@pytest.mark.parametrize("rows", [8, 15, 40])
def test_small_tables_of_small_numbers_fit_nothing(rows):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.integers(0, 6, (rows, 6)) * 1.0, columns=[*"abcdef"])
        table.iloc[:2, 0] = np.nan
        assert exact_cells(sketchfill.fill(table, estimate="never")).empty


@pytest.mark.parametrize("rows", [10, 16, 30])
def test_a_small_table_still_proves_a_real_formula(tables, restores, rows):
    for seed in range(5):
        table = tables(np.random.default_rng(seed), rows)[["qty", "price", "fee"]]
        table["y"] = (table.qty * table.price).round(2)
        ranks = table[["qty", "price", "y"]].rank(pct=True)
        typical = (ranks - 0.5).abs().max(axis=1).idxmin()
        assert restores(table, hidden=table.index == typical)[:2] == (1, 1)


def test_repeated_rows_are_no_further_evidence():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.random(40).round(3)})
    table = pd.concat([table] * 20, ignore_index=True)
    table["y"] = (table.a * 3).mask(table.index % 17 == 0)
    assert sketchfill.fill(table).plan.rules[0].evidence.rows <= 40


def test_a_whole_hidden_category_is_not_called_exact(table, restores):
    table["y"] = (table.price * np.where(table.tier == "gold", 1.1, 1.2)).round(2)
    assert restores(table, hidden=table.tier == "gold")[1] == 0


def test_a_rare_category_with_its_own_rate_is_not_filled_wrongly(tables, restores):
    table = tables(np.random.default_rng(0), 4000)
    table.loc[::200, "tier"] = "staff"
    table["y"] = (table.price * np.where(table.tier == "staff", table.noise / 99, 1.2)).round(2)
    assert restores(table, hidden=table.index % 600 < 60)[1] > 0.95


@pytest.mark.parametrize("hidden", ["last rows", "long run", "largest values"])
def test_holes_that_are_not_random_are_restored(table, restores, hidden):
    table["y"] = table.groupby("shop").price.cumsum().round(2)
    rows = {
        "last rows": table.index >= 700,
        "long run": (table.index >= 100) & (table.index < 400),
        "largest values": table.y > table.y.quantile(0.9),
    }[hidden]
    assert restores(table, hidden=rows)[:2] == (1, 1)


def test_a_run_at_the_start_is_filled_backwards(table, restores):
    table["y"] = (500 + table.price.cumsum()).round(2)
    assert restores(table, hidden=table.index < 50)[:2] == (1, 1)


def test_a_run_that_misses_its_other_anchor_is_not_exact(table, restores):
    table["y"] = (table.price.cumsum() + 75 * (table.index >= 410)).round(2)
    assert restores(table, hidden=(table.index >= 400) & (table.index < 420))[1] == 0


def test_bands_are_not_extrapolated_to_the_last_rows(table, restores):
    table["y"] = table.index // 150 * 10.0
    restores(table.assign(number=table.index), hidden=table.index >= 740)


def test_a_cap_that_few_rows_reach_is_not_passed(tables, restores):
    table = tables(np.random.default_rng(0), 5000)
    table["y"] = (0.3 * table.price).clip(upper=0.3 * table.price.quantile(0.996)).round(2)
    assert restores(table, hidden=table.index % 4 == 0)[1] > 0.98


@pytest.mark.parametrize("rows", [2000, 160_000])
def test_nothing_is_filled_from_a_rule_where_it_lapses(rows):
    net = np.random.default_rng(0).uniform(10, 900, rows).round(2)
    changed = (np.arange(rows) >= rows * 0.05) & (np.arange(rows) < rows * 0.057)
    truth = (net * np.where(changed, 0.11, 0.08)).round(2)
    table = pd.DataFrame({"net": net, "tax": np.where(np.arange(rows) % 11, truth, np.nan)})
    filled = sketchfill.fill(table, estimate="never").data.tax
    assert (np.abs(filled - truth) > 0.0101).sum() == 0
    assert filled.isna().sum() < 0.02 * rows / 11 + 3


def test_a_few_spoiled_rows_are_tolerated_and_many_cost_the_label(table, restores):
    truth = (table.qty * table.price + table.fee).round(2)
    for every, exact in ((300, 1), (25, 0)):
        spoiled = table.index % every == 1
        table["y"] = truth.mask(spoiled, truth * 10)
        right, labelled, _ = restores(table, truth=truth, hidden=~spoiled & (table.index % 9 == 0))
        assert right == 1 and labelled == pytest.approx(exact, abs=0.02)


def test_coarse_inputs_give_approximate_cells_with_true_bounds(table):
    table["share"] = (table.price / table.usage).round(2)
    dirty = table[["price", "usage", "share"]].copy()
    dirty.loc[::10, "price"] = np.nan
    result = sketchfill.fill(dirty, estimate="never")
    cells = result.cells.set_index("row")
    assert set(cells.method) == {"approximate"}
    assert ((result.data.price - table.price).abs()[cells.index] <= cells.error + 1e-9).all()


def test_rules_chain_through_a_row_with_several_holes(table):
    table = table[["qty", "price", "fee"]].assign(net=lambda t: (t.qty * t.price).round(2))
    table["tax"] = (0.19 * table.net).round(2)
    table["total"] = (table.net + table.tax + table.fee).round(2)
    dirty = table.copy()
    dirty.loc[::10, ["net", "tax", "total"]] = np.nan
    dirty.loc[5::10, ["price", "net"]] = np.nan
    result = sketchfill.fill(dirty, estimate="never")
    assert (result.data - table).abs().max().max() < 0.0101
    assert not result.data.isna().any().any()


def test_blanks_that_mean_something_stay(table):
    paid = table.tier == "basic"
    ledger = pd.DataFrame({"debit": table.price.where(paid), "credit": table.fee.where(~paid)})
    ledger["balance"] = (ledger.credit.fillna(0) - ledger.debit.fillna(0)).cumsum().round(2)
    ledger["mean"] = ledger.balance.rolling(5).mean().round(2)
    ledger["count"] = table.qty % 7
    ledger["each"] = (table.usage / ledger["count"].replace(0, np.nan)).round(2)
    ledger["usage"] = table.usage
    dirty = ledger.copy()
    dirty.loc[20::10, ["balance", "each"]] = np.nan
    pd.testing.assert_frame_equal(sketchfill.fill(dirty).data, ledger, atol=0.0101)


@pytest.mark.parametrize("applies", ["tier == 'basic'", "price > 15", "hours < 45"])
def test_a_column_that_applies_to_some_rows_stays_blank_in_the_rest(table, applies):
    table["y"] = (0.065 * table.price).round(3).where(table.eval(applies))
    dirty = table.assign(y=table.y.mask(table.index % 12 == 0))
    pd.testing.assert_frame_equal(sketchfill.fill(dirty).data, table, atol=0.0011)
    stated = sketchfill.fill(dirty, formulas=["y = 0.065 * price"])
    assert stated.data.y.notna().all()


def test_the_result_does_not_depend_on_the_order_of_the_columns(table):
    table["y"] = (table.qty * table.price).round(2).mask(table.index % 9 == 0)
    forwards, backwards = (sketchfill.fill(t) for t in (table, table.iloc[:, ::-1]))
    assert forwards.plan.rules == backwards.plan.rules


def test_a_marker_in_an_input_is_not_taken_for_an_amount(table):
    table.loc[::9, "price"] = -999
    table["y"] = (table.price + table.fee).round(2).mask(table.price < 0)
    assert exact_cells(sketchfill.fill(table, ["y"])).empty


def test_a_pattern_among_codes_does_not_fill_rows_from_another_source(table):
    table["y"] = np.where(table.discount > 0, 5.0, 1.0)
    table.loc[700:, ["y", "tier"]] = np.nan
    table.loc[:600:10, "y"] = np.nan
    y = sketchfill.fill(table, ["y"]).data.y
    assert y[:700].notna().all()
    assert y[700:].isna().all()


def test_a_key_whose_rows_break_the_rule_is_not_filled_as_exact(tables, restores):
    table = tables(np.random.default_rng(0), 4000)[["price"]]
    table["customer"] = "c" + (table.index % 201).astype(str)
    table["y"] = (0.19 * table.price * (table.customer != "c7")).round(2)
    assert restores(table, hidden=table.index % 5 == 0)[1] > 0.98


def test_a_lost_amount_is_not_taken_for_zero(table, restores):
    paid = table.tier == "basic"
    ledger = pd.DataFrame({"debit": table.price.where(paid), "credit": table.fee.where(~paid)})
    ledger["y"] = (ledger.credit.fillna(0) - ledger.debit.fillna(0)).cumsum().round(2)
    ledger.loc[790, ["debit", "credit"]] = np.nan
    assert restores(ledger, hidden=ledger.index >= 780)[1] == 0.5


def test_an_age_is_counted_in_birthdays(table, restores):
    table["born"] = pd.Timestamp("1960-01-01") + pd.to_timedelta(table.usage * 11, unit="D")
    early = table.day.dt.strftime("%m%d") < table.born.dt.strftime("%m%d")
    table["y"] = (table.day.dt.year - table.born.dt.year - early) * 1.0
    assert restores(table) == (1, 1, ["y = years_between(born, day)"])


def test_nothing_is_estimated_where_an_exact_rule_fails(table):
    truth = (0.85 * table.usage + 40).where(table.index >= 50, table.noise * 9).round(2)
    dirty = table[["usage", "qty"]].assign(y=truth.mask(table.index % 6 == 0))
    cells = sketchfill.fill(dirty).cells.query("row < 48")
    assert set(cells.reason) == {"the rule does not hold where the row number is below 50"}


def test_a_declined_rule_does_not_come_back_in_disguise(table, problem_of):
    sample = problem_of(table[["price", "noise"]], 0.08 * table.price).table.sample
    assert Discovery(retry_limit=3).discover(sample, ["y"]).verdicts
    declining = Discovery(retry_limit=3, declined=(parse("y = 0.08 * price"),))
    assert not declining.discover(sample, ["y"]).verdicts


@pytest.mark.parametrize("keyed", [True, False])
def test_rows_without_an_order_are_read_only_in_that_of_a_column(table, problem_of, keyed):
    table = table[["price", "noise"]].assign(number=table.index * 3 if keyed else 0)
    sample = problem_of(table, table.price.cumsum()).table.sample
    sample = replace(sample, frame=replace(sample.frame, ordered=False))
    found = [v.rule.formula for v in Discovery(retry_limit=3).discover(sample, ["y"]).verdicts]
    assert found == ["y = lag(y, order=number) + price"] * keyed
