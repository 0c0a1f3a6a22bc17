import numpy as np
import pandas as pd
import pytest

import sketchfill
from sketchfill.engine.io import stretches
from sketchfill.engine.sampling import choose_groups, group_sampler, groupings

ROWS = 12_000


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(stretches, "WHOLE_UP_TO", 1000)
    monkeypatch.setattr(stretches, "STRETCH_ROWS", 100)
    monkeypatch.setattr(group_sampler, "WHOLE_UP_TO", 1000)
    monkeypatch.setattr(groupings, "OPENING_ROWS", 100)
    monkeypatch.setattr(choose_groups, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(choose_groups, "BATCH_ROWS", 1000)


def sales(shops):
    random = np.random.default_rng(0)
    shop = np.char.add("s", random.integers(shops, size=ROWS).astype(str))
    day = pd.date_range("2020-01-01", periods=ROWS, freq="h")
    return pd.DataFrame({"shop": shop, "day": day, "x": random.integers(100, 9999, ROWS) / 100})


def moving(table):
    return table.groupby("shop").x.transform(lambda x: x.rolling(5, min_periods=5).mean()).round(4)


def share(table):
    return (table.x / table.groupby("shop").x.transform("sum")).round(7)


def running(table):
    return table.groupby("shop").x.cumsum().round(2)


def assert_restored(result, dirty, truth):
    hidden = (dirty.y.isna() & truth.y.notna()).to_numpy()
    exact = result.cells.row[result.cells.method == "formula"]
    assert len(exact) >= 0.97 * hidden.sum() > 0
    np.testing.assert_allclose(result.data.y.iloc[exact], truth.y.iloc[exact], atol=1.01e-4)


@pytest.mark.parametrize(
    ("compute", "shops", "shuffled"),
    [(moving, 300, False), (moving, 10, True), (moving, 1, True), (share, 40, True)],
)
def test_a_rule_over_scattered_groups_is_found_and_holds_again(compute, shops, shuffled):
    truth = sales(shops).assign(y=compute)
    truth = truth.sample(frac=1, random_state=0) if shuffled else truth
    dirty = truth.assign(y=truth.y.mask(np.arange(ROWS) % 20 == 7))
    found = sketchfill.fill(dirty, estimate="never")
    assert_restored(found, dirty, truth)
    assert_restored(sketchfill.fill(dirty, plan=found.plan), dirty, truth)


def test_a_stated_rule_is_judged_on_whole_groups():
    truth = sales(300).assign(y=running)
    dirty = truth.assign(y=truth.y.mask(np.arange(ROWS) % 20 == 7))
    right, wrong = "y = cumsum(x, by=shop)", "y = cumsum(x)"
    result = sketchfill.fill(dirty, formulas=[right, wrong], proposer="none")
    assert list(result.summary.refused) == [wrong]
    assert_restored(result, dirty, truth)


@pytest.mark.parametrize("earlier", [500, ROWS - 200])
def test_a_running_sum_goes_on_from_its_history(tmp_path, earlier):
    table = sales(20).assign(y=running)
    plan = sketchfill.fill(table[:500], formulas="y = cumsum(x, by=shop)", proposer="none").plan
    closed = table[: earlier // 5].assign(shop="closed").assign(y=running)
    pd.concat([closed, table[:earlier]]).to_parquet(tmp_path / "history.parquet")
    truth = table[earlier : earlier + 200]
    dirty = truth.assign(y=truth.y.mask(np.arange(200) % 3 == 0))
    result = sketchfill.fill(dirty, plan=plan, history=str(tmp_path / "history.parquet"))
    assert_restored(result, dirty, truth)


def test_a_window_stops_at_the_end_of_a_long_group():
    truth = sales(30).sort_values(["shop", "day"]).drop(columns="day").assign(y=moving)
    dirty = truth.assign(y=truth.y.mask(np.arange(ROWS) % 20 == 7))
    result = sketchfill.fill(dirty, estimate="never")
    assert_restored(result, dirty, truth)
    assert result.data.y.isna().equals(truth.y.isna())


@pytest.mark.parametrize("batches", [16, 200])
def test_a_category_that_the_sample_lacks_is_confirmed_by_the_other_rows(batches):
    table = sales(1).assign(batch=np.arange(ROWS) * batches // ROWS)
    table["y"] = (table.x * 3).mask(np.arange(ROWS) % 20 == 7)
    result = sketchfill.fill(table, formulas="y = 3 * x", proposer="none")
    assert (result.cells.method == "formula").mean() > 0.99


def test_a_key_of_plain_numbers_is_found_behind_columns_of_text():
    random, table = np.random.default_rng(1), sales(8).rename(columns={"shop": "clerk"})
    table = table.assign(item=random.choice([*"abcdefghij"], ROWS))
    truth = table.assign(shop=random.integers(300, size=ROWS)).assign(y=running)
    dirty = truth.assign(y=truth.y.mask(np.arange(ROWS) % 20 == 7))
    assert_restored(sketchfill.fill(dirty, estimate="never"), dirty, truth)
