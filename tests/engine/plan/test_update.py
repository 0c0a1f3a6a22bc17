"""A plan's life over many tables. `fill(update=True)` revises a plan just as `run --plan` does."""

import numpy as np
import pandas as pd
import pytest

from sketchfill import InputError, Plan, fill
from sketchfill.engine.estimate.estimators import Estimators
from sketchfill.engine.io.place import Place
from sketchfill.engine.plan.shared_file import save_shared


@pytest.fixture(scope="module")
def plan(invoices):
    return fill(invoices(holes=("net", "tax", "miles")).dirty).plan


def night(table, plan, **options):
    return fill(getattr(table, "dirty", table), plan=plan, update=True, **options)


def statuses(result):
    return {(rule.column, rule.status) for rule in result.summary.rules}


@pytest.mark.parametrize("rows", [30, 400, 1200])
@pytest.mark.parametrize("holes", [("net", "tax", "miles"), ("tax",), ("qty", "miles")])
def test_an_unchanged_table_needs_no_search_and_changes_no_plan(invoices, plan, rows, holes):
    table = invoices(rows, seed=1, holes=holes)
    result = night(table, plan)
    assert result.summary.searched == ()
    assert not result.plan.differs_from(plan)
    assert result.plan.estimators == plan.estimators
    assert all(table.restored(result.data, name) for name in {*holes} - {"miles"})
    assert result.summary.cells("unfilled") == 0


@pytest.mark.parametrize("options", [{}, {"coverage": 0.8}, {"estimator": "clr"}])
def test_refitted_estimators_are_saved_once(invoices, plan, tmp_path, options):
    path = tmp_path / "plan.json"
    (plan if options else plan.model_copy(update={"estimators": Estimators()})).save(path)

    def run(seed):
        saved = Plan.load(path)
        result = night(invoices(seed=seed, holes=("miles",)), saved, **options)
        save_shared(result.plan, saved, Place.of(path))
        return result.plan, path.read_bytes()

    before = path.read_bytes()
    refitted, written = run(1)
    assert written != before and Plan.load(path).estimators == refitted.estimators
    assert run(2)[1] == written


@pytest.mark.parametrize("empty", [np.nan, None])
def test_a_column_that_arrives_empty_is_filled_and_said_to_be_unchecked(invoices, plan, empty):
    table = invoices(30, seed=2, holes=())
    result = night(table.dirty.assign(tax=empty), plan)
    assert table.restored(result.data.astype(float), "tax")
    assert ("tax", "unchecked") in statuses(result)
    assert not result.plan.differs_from(plan)


def test_a_changed_rate_replaces_the_rule(invoices, plan):
    table = invoices(seed=3, rate=0.11)
    result = night(table, plan)
    assert table.restored(result.data, "tax")
    (change,) = result.summary.changes
    assert "0.08" in change.old and "0.11" in change.new
    assert result.summary.searched == ("tax",)
    assert result.plan.differs_from(plan) and not result.plan.held


@pytest.mark.parametrize("update", [True, False])
@pytest.mark.parametrize("start", [40, 200, 380, 394])
def test_no_cell_is_filled_from_a_rule_that_lapses_partway(invoices, plan, start, update):
    table = invoices(seed=4, rate=np.where(np.arange(400) < start, 0.08, 0.11))
    result = fill(table.dirty, plan=plan, update=update)
    assert result.summary.changes[0].column == "tax"
    assert not table.wrong(result.data, "tax")
    assert table.restored(result.data, "net")


def test_applying_a_broken_plan_neither_fills_nor_estimates_from_it(invoices, plan):
    result = fill(invoices(seed=5, rate=0.11).dirty, plan=plan)
    cells = result.cells[result.cells["column"] == "tax"]
    assert {*cells["method"]} == {"unfilled"}
    assert {*cells["reason"]} == {"its saved rule no longer holds"}
    assert result.plan == plan and "0.08" not in result.function


def scrambled(table):
    return table.dirty.assign(tax=table.dirty["tax"].sample(frac=1, random_state=0).to_numpy())


def test_a_rule_outlasts_one_bad_night(invoices, plan):
    bad = night(scrambled(invoices(seed=6)), plan)
    assert ("tax", "lapsed") in statuses(bad)
    blind = night(invoices(seed=7).dirty.assign(tax=np.nan), bad.plan)
    assert blind.data["tax"].isna().all()
    free = invoices(30, seed=7, rate=0.11).dirty
    free.loc[free["tax"].notna(), ["qty", "net", "tax"]] = 0
    assert night(free, blind.plan, estimate="never").data["tax"].isna().sum() == 3
    good = night(table := invoices(seed=7), blind.plan)
    assert table.restored(good.data, "tax") and good.summary.searched == ()


def mistyped(table):
    return table.dirty.assign(
        tax=table.dirty["tax"] + (table.dirty.index % 13 == 0) * table.dirty["qty"]
    )


def test_one_sloppy_night_does_not_cost_an_exact_rule(invoices, plan):
    sloppy = night(mistyped(invoices(seed=6)), plan)
    assert {column.name: column for column in sloppy.summary.columns}["tax"].approximate == 40
    again = night(mistyped(invoices(seed=7)), sloppy.plan)
    assert len(sloppy.summary.changes) == 1 and not again.summary.changes
    assert not {rule.column: rule.exact for rule in again.plan.rules}["tax"]
    assert night(invoices(seed=8), again.plan).summary.cells("formula") >= 78


def test_a_rule_that_stays_inexact_is_kept_as_approximate(invoices, plan):
    for seed in range(3):
        result = night(mistyped(invoices(800, seed)), plan)
        plan = result.plan
    assert result.summary.searched == result.summary.changes == plan.held == ()
    assert {rule.column: rule.exact for rule in plan.rules} == {"net": True, "tax": False}


def test_a_rule_about_one_tables_row_numbers_is_not_trusted_blindly(invoices, plan):
    halfway = night(invoices(seed=4, rate=np.where(np.arange(400) < 200, 0.08, 0.11)), plan)
    table = invoices(30, seed=5, rate=0.11, holes=())
    result = night(table.dirty.assign(tax=np.nan), halfway.plan)
    assert not table.wrong(result.data, "tax")


def test_a_rule_that_is_gone_for_good_is_not_sought_for_ever(invoices, plan):
    searched = []
    for seed in range(3):
        result = night(scrambled(invoices(800, seed, holes=("tax",))), plan, estimate="never")
        plan = result.plan
        searched.append(result.summary.searched)
    assert searched == [("tax",), ("tax",), ()]


def test_no_formula_is_reconsidered_given_more_rows_a_new_column_or_a_proposer(invoices):
    table = invoices(holes=("tax",))
    few = fill(table.dirty[:4]).plan
    blinkered = fill(table.dirty.drop(columns=["net", "qty"])).plan
    unasked = fill(table.dirty, proposer="none").plan
    for plan in (few, blinkered, unasked):
        assert not plan.rules
        assert table.restored(night(table, plan).data, "tax")


def test_fills_keep_the_plans_decimals_where_a_batch_shows_none(plan):
    batch = pd.DataFrame({"qty": [1, 2, 3], "price": [25.0, 50.0, 7.0], "miles": 1.0})
    batch = batch.assign(net=[25.0, 100.0, 21.0], tax=[2.0, 8.0, np.nan])
    assert fill(batch, plan=plan).data["tax"][2] == 1.68


def test_a_column_that_only_the_estimators_read_may_go(invoices, plan):
    table = invoices(seed=8)
    result = night(table.dirty.drop(columns="miles"), plan)
    assert table.restored(result.data, "tax") and "miles" not in result.plan.columns


@pytest.mark.parametrize(
    ("alter", "message"),
    [
        (lambda t: t.rename(columns={"price": "Price"}), "no column 'price'. Did you mean 'Price'"),
        (lambda t: t.assign(qty="several"), "'qty' held numbers, and now holds text"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(invoices, plan, alter, message):
    with pytest.raises(InputError, match=f"does not fit the plan.*{message}"):
        night(alter(invoices().dirty), plan)
