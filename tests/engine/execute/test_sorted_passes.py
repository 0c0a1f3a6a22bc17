import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sketchfill
from sketchfill.engine.execute import job, slices, sorted_copy

ROWS = 3000
RULES = {
    "window": (
        "y = rolling_mean(x, 4, by=shop, order=day)",
        lambda t: t.groupby("shop").x.transform(lambda x: x.rolling(4).mean()),
    ),
    "balance": (
        "y = lag(y, 1, by=shop, order=day) + x",
        lambda t: t.groupby("shop").x.cumsum(),
    ),
    "running sum": ("y = cumsum(x, by=shop, order=day)", lambda t: t.groupby("shop").x.cumsum()),
    "exponential mean": (
        "y = ewm(x, 0.5, by=shop, order=day)",
        lambda t: t.groupby("shop").x.transform(lambda x: x.ewm(alpha=0.5, adjust=False).mean()),
    ),
    "window in time": (
        "y = period_sum(x, days(2), by=shop, order=day)",
        lambda t: t.groupby("shop").x.transform(
            lambda x: x.set_axis(t.day[x.index]).rolling("2D").sum().to_numpy()
        ),
    ),
    "group total": ("y = group_sum(x, by=shop)", lambda t: t.groupby("shop").x.transform("sum")),
    "one long series": ("y = lag(y, 1, order=day) + x", lambda t: t.x.cumsum()),
}


@pytest.fixture(autouse=True)
def nothing_fits_in_memory(monkeypatch):
    monkeypatch.setattr(job, "WHOLE_CELLS", 0)
    monkeypatch.setattr(slices, "LEAST_MARGIN", 16)
    monkeypatch.setattr(sorted_copy, "GROUP_ROWS", 256)


def ledger(shops=12):
    random = np.random.default_rng(0)
    shop = np.char.add("s", random.integers(shops, size=ROWS).astype(str))
    day = pd.date_range("2020-01-01", periods=ROWS, freq="h", tz="Asia/Tokyo", unit="ns")
    return pd.DataFrame({"shop": shop, "day": day, "x": random.integers(1, 999, ROWS) * 1.0})


def spoiled(truth, names, folder):
    """With scattered holes and one long run of them, shuffled and saved."""
    random, dirty = np.random.default_rng(1), truth.copy()
    for name in names:
        dirty.loc[random.random(ROWS) < 0.05, name] = np.nan
    dirty.loc[1000:1900, names[0]] = np.nan
    dirty = dirty.sample(frac=1, random_state=2)
    dirty.to_parquet(folder / "in.parquet", index=False, row_group_size=700)
    return dirty


def planned(table, *formulas):
    return sketchfill.fill(table, formulas=formulas, proposer="none", estimate="never")


@pytest.mark.parametrize("name", RULES)
def test_small_chunks_of_a_shuffled_table_give_what_the_whole_does(tmp_path, worked, name):
    formula, compute = RULES[name]
    truth = ledger().assign(y=compute)
    dirty = spoiled(truth, ["y"], tmp_path)
    whole = planned(dirty, formula)
    output, cells, chunks = worked(tmp_path / "in.parquet", whole.plan, chunk_rows=200)
    assert len(chunks) >= 10
    pd.testing.assert_frame_equal(cells, whole.cells)
    exact = cells.row[cells.method == "formula"]
    assert len(exact) > 900
    np.testing.assert_allclose(pd.read_parquet(output).y[exact], truth.y[dirty.index[exact]])


def test_fills_that_feed_each_other_cross_the_edges_too(tmp_path, worked):
    formula, compute = RULES["balance"]
    whole = planned(spoiled(ledger().assign(y=compute), ["y", "x"], tmp_path), formula)
    _, cells, _ = worked(tmp_path / "in.parquet", whole.plan, chunk_rows=100)
    assert set(cells.column[cells.method == "formula"]) == {"x", "y"}
    pd.testing.assert_frame_equal(cells, whole.cells)


def test_rules_with_different_groups_each_get_a_pass(tmp_path, worked):
    truth = ledger().assign(y=RULES["group total"][1], week=np.arange(ROWS) // 50)
    truth["z"] = truth.groupby("week").x.cumsum()
    dirty = spoiled(truth, ["y", "z"], tmp_path)
    whole = planned(dirty, RULES["group total"][0], "z = cumsum(x, by=week, order=day)")
    _, cells, chunks = worked(tmp_path / "in.parquet", whole.plan, chunk_rows=200)
    assert {chunk.copy.sorted_pass.names for chunk in chunks} == {("y",), ("z",)}
    pd.testing.assert_frame_equal(cells, whole.cells)


def test_columns_of_any_type_come_through_the_sort(tmp_path, worked):
    formula, compute = RULES["running sum"]
    table = pa.Table.from_pandas(spoiled(ledger().assign(y=compute), ["y"], tmp_path))
    odd = {
        "x": table["x"].cast(pa.decimal256(50, 2)),
        "y": table["y"].cast(pa.decimal128(20, 2)),
        "shop": table["shop"].dictionary_encode(),
        "day": table["day"],
        "tags": pa.array([None, [1]] * (ROWS // 2)),
        "ok": pa.array([None, True, False] * (ROWS // 3)),
    }
    pq.write_table(pa.table(odd), tmp_path / "in.parquet")
    whole = planned(pa.table(odd), formula)
    _, cells, _ = worked(tmp_path / "in.parquet", whole.plan, chunk_rows=200)
    assert (cells.method == "formula").sum() > 900
    pd.testing.assert_frame_equal(cells, whole.cells)


@pytest.mark.parametrize("held_whole", [True, False])
def test_history_anchors_a_batch_and_is_not_written(tmp_path, worked, monkeypatch, held_whole):
    monkeypatch.setattr(job, "WHOLE_CELLS", 10**9 * held_whole)
    formula, compute = RULES["balance"]
    truth = ledger().assign(y=compute)
    plan = planned(truth, formula).plan
    truth[:-30].to_parquet(tmp_path / "earlier.parquet", index=False)
    truth[-30:].assign(y=None).to_parquet(tmp_path / "in.parquet", index=False)
    output, cells, _ = worked(tmp_path / "in.parquet", plan, history=f"{tmp_path}/earlier.parquet")
    assert pd.read_parquet(output).y.tolist() == truth.y[-30:].tolist()
    assert cells.row.tolist() == list(range(30))


@pytest.mark.parametrize("history", ["past", "past/1.parquet"])
def test_what_an_earlier_run_guessed_anchors_nothing(tmp_path, worked, history):
    formula, compute = RULES["one long series"]
    truth = ledger().assign(y=compute)
    earlier, side = truth[:-1].copy(), tmp_path / "past/_1.parquet.sketchfill"
    earlier.loc[ROWS - 2, "y"] += 1000
    side.mkdir(parents=True)
    earlier[:100].to_parquet(tmp_path / "past/0.parquet", index=False)
    earlier[100:].to_parquet(tmp_path / "past/1.parquet", index=False)
    guess = {"row": [ROWS - 102], "column": ["y"], "method": ["estimate"]}
    pd.DataFrame(guess).to_parquet(side / "cells.parquet")
    truth[-1:].assign(y=None).to_parquet(tmp_path / "in.parquet", index=False)
    plan = planned(truth, formula).plan
    output, _, _ = worked(tmp_path / "in.parquet", plan, history=str(tmp_path / history))
    assert pd.read_parquet(output).y.tolist() == truth.y[-1:].tolist()
