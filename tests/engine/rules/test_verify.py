"""Support, failing regions, lookups and violations, on new and saved rules alike."""

import logging

import numpy as np
import pandas as pd
import pytest

from sketchfill import Plan, SketchFillError, fill
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.io import stretches
from sketchfill.engine.io.memory import in_memory
from sketchfill.engine.rules import check
from sketchfill.engine.rules.proof import prove
from sketchfill.engine.rules.rule import Support
from sketchfill.engine.rules.trial import evaluate, execute
from sketchfill.engine.rules.verify import FrameRows, verify
from sketchfill.engine.sampling.profile import profile_table
from sketchfill.engine.settings import Settings
from sketchfill.sketches.search.proposer import Search


def sales(rng, rows=3000, most=90_000):
    cents = rng.integers(100, most, rows)
    day = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(rng.integers(200, size=rows)), "D")
    t = pd.DataFrame({"day": day, "shop": rng.choice([*"abcde"], rows), "net": cents / 100})
    t["customer"] = "c" + pd.Series(rng.integers(rows // 8, size=rows)).astype(str)
    return t.assign(weight=rng.uniform(0, 50, rows).round(1), fee=cents * 3 / 10**4)


def some(rng, table, share=0.1):
    return rng.random(len(table)) < share


REGIONS = {
    "category": lambda t: t.shop == "c",
    "key": lambda t: t.customer.isin(["c3", "c40"]),
    "range": lambda t: t.weight.between(20, 23),
    "period": lambda t: t.day.between("2025-03-01", "2025-03-04"),
    "stretch": lambda t: (t.index >= 1000) & (t.index < 1008),
    "category and period": lambda t: (t.shop == "b") & t.day.between("2025-04-01", "2025-04-20"),
    "two ranges": lambda t: (t.weight > 40) & (t.net > 700),
    "last rows of a category": lambda t: (t.shop == "a") & (t.index >= len(t) - 25),
}


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("region", REGIONS)
def test_a_saved_rule_is_not_trusted_where_its_misses_gather(
    rng, restored, monkeypatch, region, large
):
    plan = fill(sales(rng), formulas="fee = 0.03 * net", proposer="none").plan
    if large:
        monkeypatch.setattr(stretches, "WHOLE_UP_TO", 1000)
        monkeypatch.setattr(stretches, "STRETCH_ROWS", 50)
        monkeypatch.setattr(check, "KEPT_HITS", 600)
    table = sales(rng)
    inside, hidden = np.asarray(REGIONS[region](table)), some(rng, table, 0.25)
    table["fee"] += inside * 2
    share, result = restored(table, "fee", hidden, plan=plan, chunk_rows=700)
    assert share > 0.9 - inside.mean()
    assert result.violations.row.tolist() == np.flatnonzero(inside & ~hidden).tolist()
    assert (
        result.summary.violations
        == len(result.violations)
        == result.summary.rules[0].evidence.misses
    )
    assert result.summary.changes and "drifted" in result.summary.warnings[0]
    whole = restored(table, "fee", hidden, plan=plan)[1]
    pd.testing.assert_frame_equal(whole.cells, result.cells)


def test_scattered_errors_are_listed_and_raise_no_alarm(rng, restored):
    plan, table = fill(sales(rng), formulas="fee = 0.03 * net").plan, sales(rng)
    true, hidden = table.fee[5], some(rng, table) & (table.index % 300 != 5)
    table.loc[5::300, "fee"] = 77.0
    share, result = restored(table, "fee", hidden, plan=plan)
    assert share > 0.97 and not result.summary.warnings
    first = result.violations.iloc[0]
    assert (first.row, first.column, first.value, float(first.expected)) == (5, "fee", "77", true)


def test_a_failing_key_is_remembered_until_its_rows_hold_again(rng, restored):
    def night(exempt):
        table = sales(rng)
        return table.assign(fee=table.fee.mask((table.shop == "c") & exempt, 1.0))

    options = {"update": True, "proposer": "none"}
    plan = fill(sales(rng), formulas="fee = 0.03 * net").plan
    plan = fill(night(True), plan=plan, **options).plan
    table = night(True)
    share, blind = restored(table, "fee", table.shop == "c", plan=plan, **options)
    assert share == 0 and {*blind.cells.reason} == {'the rule does not hold where shop is "c"'}
    table = night(False)
    assert restored(table, "fee", some(rng, table), plan=blind.plan, **options)[0] > 0.98


def test_a_failing_region_leads_the_search_to_a_new_case(rng, restored):
    table = sales(rng)
    plan = restored(table, "fee", some(rng, table))[1].plan
    table = sales(rng)
    table["fee"] = table.fee.mask(table.shop == "c", (table.net * 0.05).round(4))
    share, result = restored(table, "fee", some(rng, table), plan=plan, update=True)
    assert share > 0.97 and "0.05" in result.summary.changes[0].new
    assert len(result.plan.rules) == 1


def test_support_grows_with_the_rows_that_confirm_it(rng, restored):
    plan = fill(sales(rng, most=10_000), formulas="fee = 0.03 * net").plan
    table = sales(rng)
    share, result = restored(table, "fee", table.net > 100, plan=plan)
    assert share == 0 and result.data.fee.notna().all()
    wider = fill(sales(rng), plan=plan, update=True).plan
    assert wider.differs_from(plan)
    assert restored(table, "fee", table.net > 100, plan=wider)[0] > 0.99


@pytest.mark.parametrize("unseen", ["a constant varies", "a blank has a value", "a refund"])
def test_a_new_kind_of_row_is_not_exact(rng, restored, unseen):
    table = sales(rng).assign(rebate=0.0, note=None)
    change = {"a constant varies": ("rebate", 2.5), "a blank has a value": ("note", "waived")}
    name, value = change.get(unseen, ("net", -5.0))
    table.loc[:3, [name, "fee"]] = [value, 0.0]
    assert restored(table, "fee", (table.index <= 3) | some(rng, table))[0] > 0.97


def test_a_running_sum_is_not_exact_across_a_missing_day(rng, restored):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=400)})
    table["paid"] = rng.integers(1, 50, 400) * 1.0
    table = table.assign(so_far=table.paid.cumsum()).drop(395).reset_index(drop=True)
    cells = restored(table, "so_far", table.index >= 390)[1].cells.set_index("row")
    assert (cells.method[:4] == "formula").all() and (cells.method[5:] != "formula").all()


def prices(rng, cents, rows):
    sku = rng.integers(len(cents), size=rows)
    table = pd.DataFrame({"sku": "S" + pd.Series(sku).astype(str), "price": cents[sku] / 100})
    return table


@pytest.mark.parametrize("options", [{}, {"formulas": "price = lookup({}, sku)"}])
def test_a_lookup_is_built_from_every_row_and_follows_a_change(rng, restored, tmp_path, options):
    cents = rng.integers(100, 9999, 30_000)
    table = prices(rng, cents, 240_000)
    share, first = restored(table, "price", some(rng, table, 0.02), **options)
    assert share > 0.99 and first.summary.rules[0].formula.endswith(" entries}, sku)")
    first.plan.save(tmp_path / "plan.json")
    assert (tmp_path / "plan.json").stat().st_size < 10_000
    cents[:50] += 1
    table = prices(rng, cents[:2000], 20_000)
    share, second = restored(table, "price", some(rng, table), plan=tmp_path / "plan.json")
    assert share > 0.99 and second.summary.changes[0].why == "50 entries of its lookup changed"


def test_a_rate_that_one_small_amount_leaves_open_is_not_exact(rng, restored):
    table = pd.DataFrame(
        {"state": rng.choice([*"abc"], 600), "net": rng.integers(100, 900, 600) * 1.0}
    )
    table.loc[:1, ["state", "net"]] = [["z", 3.0], ["z", 800.0]]
    rates = table.state.map({"a": 0.05, "b": 0.07, "c": 0.12, "z": 0.0825})
    table["tax"] = (table.net * rates).round(2)
    assert (
        restored(table, "tax", table.index == 1, formulas="tax = net * lookup({}, state)")[0] == 0
    )


def test_a_stated_formula_fills_an_empty_column_as_approximate(rng):
    table = sales(rng, 200).assign(fee=np.nan, size=None)
    formulas = ["fee = net / 8", "size = 'big' if net > 400 else 'small'"]
    result = fill(table, formulas=formulas)
    assert result.data.fee.equals(table.net / 8) and {*result.data["size"]} == {"big", "small"}
    assert {*result.cells.method} == {"approximate"}
    again = fill(table, formulas=formulas, plan=result.plan, update=True)
    assert again.cells.equals(result.cells) and not again.plan.differs_from(result.plan)


def test_drift_is_logged_and_can_fail_the_run(rng, caplog):
    plan, table = fill(sales(rng), formulas="fee = 0.03 * net").plan, sales(rng)
    assert not fill(table, plan=plan, fail_on_drift=True).summary.warnings
    with caplog.at_level(logging.WARNING, "sketchfill"):
        fill(table.assign(fee=table.fee * 2), plan=plan)
    assert "has drifted: 3,000 of 3,000 rows break it" in caplog.text
    with pytest.raises(SketchFillError, match="has drifted"):
        fill(table.assign(fee=table.fee * 2), plan=plan, fail_on_drift=True)


def test_the_exported_function_refuses_what_the_run_refused(rng, restored):
    table = sales(rng)
    table.loc[REGIONS["stretch"](table) | REGIONS["key"](table), "fee"] = 0.5
    table.loc[[20, 24], "net"] = [-999, 12.34]
    hidden, module = table.index % 4 == 0, {}
    options = {"formulas": "fee = 0.03 * net", "proposer": "none", "missing": ["net=12.34"]}
    table.loc[24, "fee"] = np.nan
    result = restored(table, "fee", hidden, **options)[1]
    assert result.data.fee.isna().sum() > 4
    exec(result.function, module)
    alone = module["impute_missing_value"](table.assign(fee=table.fee.mask(hidden)))
    pd.testing.assert_frame_equal(alone, result.data)


def test_a_fault_in_one_search_costs_only_that_column(invoices, monkeypatch):
    sound = Search.sketch
    monkeypatch.setattr(
        Search, "sketch", lambda s, at: 1 / 0 if at.column == "miles" else sound(s, at)
    )
    table = invoices(holes=("net", "miles"))
    result = fill(table.dirty)
    assert table.restored(result.data, "net") and result.summary.faults == {
        "miles": "ZeroDivisionError"
    }
    assert "miles" in result.summary.warnings[0] and "miles" not in result.plan.searched


def test_estimates_obey_their_rows(rng):
    table = pd.DataFrame(
        {"each": rng.integers(4, 30, 900) * 2.5, "n": rng.integers(1, 9, 900) * 1.0}
    )
    table["paid"], table["owed"] = table.each * table.n, rng.integers(0, 40, 900) * 1.0
    table["all"] = table.n + table.owed
    table.loc[::9, ["n", "paid", "owed"]] = np.nan
    filled = fill(table, estimate="always").data.dropna()
    assert len(filled) > 890 and (filled >= 0).all(axis=None)
    assert np.allclose(filled.each * filled.n, filled.paid)
    assert np.allclose(filled.n + filled.owed, filled["all"])


def test_a_plan_with_everything_in_it_comes_back_from_its_file(rng, restored, tmp_path):
    table = sales(rng)
    table.loc[REGIONS["category and period"](table), "fee"] = 0.5
    plan = restored(table, "fee", some(rng, table), formulas="fee = 0.03 * net", proposer="none")[
        1
    ].plan
    plan.save(tmp_path / "plan.json")
    assert plan.rules[0].exceptions and Plan.load(tmp_path / "plan.json") == plan


def test_a_product_is_not_exact_beyond_the_results_that_proved_it(rng, restored):
    table = pd.DataFrame({"qty": rng.integers(1, 30, 900), "price": rng.integers(1, 90, 900) / 2})
    table["fee"] = np.minimum(table.qty * table.price, 1000)
    assert restored(table, "fee", (table.fee == 1000) | some(rng, table))[0] > 0.4


@pytest.mark.parametrize("unusable", [np.inf, -np.inf, -999])
def test_a_ratio_is_found_though_it_is_unusable_beside_each_blank_divisor(rng, restored, unusable):
    table = pd.DataFrame(
        {"km": rng.integers(100, 900, 300), "hours": rng.integers(2, 9, 300) * 1.0}
    )
    table["speed"] = table.km / table.hours
    table.loc[::15, ["hours", "speed"]] = [np.nan, unusable]
    hidden = (table.index % 13 == 2) & table.hours.notna()
    share, result = restored(table, "speed", hidden)
    assert share > 0.8 and not result.summary.faults


def test_a_fill_that_feeds_the_next_cannot_lead_it_out_of_the_support(rng, restored):
    table = pd.DataFrame({"up": rng.random(600) < 0.6})
    table["streak"] = table.up.groupby((~table.up).cumsum()).cumsum() * 1.0
    capped = "streak = (lag(streak) + 1 if lag(streak) < 4 else 5) if up else 0"
    plan = fill(table[:-1].assign(streak=table.streak.mask(table.streak > 5)), formulas=capped).plan
    rule = plan.rules[0].model_copy(update={"proposer": "search", "support": Support()})
    plan = plan.model_copy(update={"rules": (rule,)})
    assert restored(table, "streak", (table.streak > 5) | some(rng, table), plan=plan)[0] > 0.3


def test_a_copy_of_untidy_text_is_not_exact_if_only_tidy_text_proved_it(rng, restored):
    table = pd.DataFrame({"typed": [f"ID{n}" for n in rng.permutation(300)]})
    table["kept"] = table.typed
    table.loc[0, "typed"] += " "
    assert restored(table, "kept", table.index % 10 == 0)[0] == 29 / 30


def test_a_case_is_not_exact_for_a_value_that_only_another_case_has_seen(rng):
    table = pd.DataFrame({"member": rng.random(600) < 0.5, "years": rng.integers(1, 9, 600)})
    table["gift"] = np.where(
        table.member, np.select([table.years < 2, table.years < 6], [5, 20], 50), 0
    )
    hidden = table.member & (table.years >= 6)
    dirty = table.assign(gift=table.gift.mask(hidden))
    stated = "gift = (5 if years == 1 else 20) if member else 0"
    plan = fill(dirty, formulas=stated).plan
    rule = plan.rules[0].model_copy(update={"proposer": "search", "support": Support()})
    assert (
        fill(dirty, plan=plan.model_copy(update={"rules": (rule,)})).summary.cells("formula") == 0
    )


def test_no_rule_picks_a_constant_for_a_column_of_many_values(rng):
    table = pd.DataFrame({"open": rng.random(600) < 0.5, "sales": rng.integers(1, 900, 600) * 1.0})
    table.loc[~table.open, "sales"] = 0
    sample = profile_table(in_memory(table), Settings()).sample
    trial = execute(sample, parse("sales = None if open else 0"))
    assert not prove(sample, trial, "search").derivations
    assert prove(sample, trial, "user").derivations


def test_a_choice_of_constants_is_not_exact_for_a_new_value_where_all_others_repeat(rng, restored):
    table = pd.DataFrame({"grams": rng.integers(1, 40, 3000) * 100.0, "n": range(3000)})
    table.loc[:1, "grams"] = 2050
    table["stamps"] = np.select([table.grams == 2050, table.grams > 1000], [9.0, 2.0], 1.0)
    assert restored(table, "stamps", (table.index < 2) | some(rng, table))[0] > 0.8


def test_a_choice_of_constants_skips_a_category_whose_values_are_mostly_missing(rng, restored):
    table = pd.DataFrame({"shop": rng.choice([*"abcdefghij"], 2000), "lost": rng.random(2000) * 9})
    table["claims"] = (table.lost > 6) * 1.0
    large = (table.shop == "a") & (rng.random(2000) < 0.9)
    table.loc[large, "claims"] = 4
    assert restored(table, "claims", large | some(rng, table))[0] > 0.2


def test_the_first_text_of_a_table_confirms_a_rule_like_any_other():
    table = pd.DataFrame({"stock": np.arange(400) % 50, "zone": np.arange(400) // 200})
    table["level"] = np.where(table.stock < 25, "low", "high")
    table.loc[[210, 390], "level"] = "unsure", None
    table.loc[(table.index > 205) & (table.stock >= 25) & (table.index != 390), "stock"] = 1
    table.loc[(table.stock == 1) & (table.index != 210), "level"] = "low"
    formulas = ["level = 'low' if stock < 25 else 'high'"]
    result = fill(table, formulas=formulas, proposer="none", estimate="never")
    assert result.cells.method.tolist() == ["formula"]


@pytest.mark.parametrize(("rows", "noise", "decimals"), [(2000, 0.3, 2), (20_000, 0.3, 0)])
def test_rows_beside_a_threshold_that_is_only_a_trend_are_not_exact(rows, noise, decimals):
    rng = np.random.default_rng(0)
    size = rng.uniform(1, 40, rows).round(decimals)
    truth = pd.Series(np.where(size + rng.normal(0, noise, rows) > 20.5, "van", "bike"))
    dirty = pd.DataFrame({"size": size, "carrier": truth.mask(some(rng, truth, 0.2))})
    first = fill(dirty, estimate="never")
    for result in (first, fill(dirty, plan=first.plan, estimate="never")):
        exact = result.cells.row[result.cells.method == "formula"]
        assert result.data.carrier[exact].equals(truth[exact]) and not result.summary.changes
        assert len(exact) > 0.8 * dirty.carrier.isna().sum()


def test_a_formula_that_mostly_divides_by_zero_is_no_proposal():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"toll": rng.integers(1, 9, 2000) * (rng.random(2000) < 0.1)})
    table["miles"] = rng.integers(1, 900, 2000)
    table["paid"] = table.toll * table.miles
    sample = profile_table(in_memory(table), Settings()).sample
    assert [c.name for c in evaluate(execute(sample, parse("miles = paid / toll")))] == ["defined"]
    assert not evaluate(execute(sample, parse("paid = miles * toll")))


def test_a_proposal_that_most_of_the_table_breaks_does_not_hold():
    table = sales(np.random.default_rng(0))
    sample = profile_table(in_memory(table[:900]), Settings()).sample
    rule = prove(sample, execute(sample, parse("fee = 0.03 * net")), "search")

    def holds(changed_from):
        changed = table.assign(fee=table.fee + (table.index >= changed_from))
        whole = profile_table(in_memory(changed), Settings()).sample.evaluator()
        return verify([rule], FrameRows(whole))[0].holds

    assert holds(2000) and not holds(1000)
