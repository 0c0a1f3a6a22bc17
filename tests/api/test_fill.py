import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest

import sketchfill
from sketchfill import InputError, Settings, SketchFillError, fill


def test_derived_cells_are_restored_and_the_rest_estimated(invoices):
    table = invoices(holes=("net", "tax", "miles"))
    before = table.dirty.copy()
    result = fill(table.dirty)
    assert table.restored(result.data, "net") and table.restored(result.data, "tax")
    assert result.cells.groupby("column", observed=True)["method"].agg(set).to_dict() == {
        "net": {"formula"},
        "tax": {"formula"},
        "miles": {"estimate"},
    }
    assert (result.summary.holes, result.summary.cells("formula")) == (120, 80)
    pd.testing.assert_frame_equal(table.dirty, before)


@pytest.mark.parametrize(
    ("options", "filled"),
    [
        ({"columns": ["tax"]}, {"tax"}),
        ({"columns": "tax"}, {"tax"}),
        ({"columns": []}, set()),
        ({"keep": ["tax"]}, {"net"}),
        ({"settings": Settings(keep=["net"])}, {"tax"}),
    ],
)
def test_only_the_chosen_columns_are_filled(invoices, options, filled):
    data = fill(invoices().dirty, **options).data
    assert {name for name in ("net", "tax") if data[name].notna().all()} == filled


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": ["Taxx"]}, "no column 'Taxx'. Did you mean 'tax'"),
        ({"keep": ["nett"]}, "Did you mean 'net'"),
        ({"estimat": "never"}, "no option 'estimat'. Did you mean 'estimate'"),
        ({"retry_limit": -1}, "retry_limit cannot be -1"),
        ({"plan": "no/such/plan.json"}, "There is no plan at"),
    ],
)
def test_a_wrong_option_is_explained(invoices, options, message):
    with pytest.raises(InputError, match=message):
        fill(invoices().dirty, **options)


def test_an_arrow_table_comes_back_as_one(invoices):
    table = invoices()
    arrow = pa.Table.from_pandas(table.dirty)
    data = fill(arrow).data
    assert data.schema.equals(arrow.schema, check_metadata=True)
    assert table.restored(data.to_pandas(), "tax")


def test_a_limit_on_unfilled_cells_fails_the_call(invoices):
    dirty = invoices(holes=("tax", "miles")).dirty
    assert fill(dirty, estimate="never", max_unfilled=0.5).summary.cells("unfilled") == 40
    with pytest.raises(SketchFillError, match=r"40 of 80 holes stayed empty.*'miles'"):
        fill(dirty, estimate="never", max_unfilled=0.49)


def test_a_formula_of_the_users_that_fails_is_reported(invoices):
    result = fill(invoices().dirty, formulas="tax = 0.2 * net", proposer="none", estimate="never")
    assert list(result.summary.refused) == ["tax = 0.2 * net"]
    assert result.data["tax"].isna().sum() == 40


def test_threads_do_not_disturb_each_other(invoices):
    tables = [invoices(seed=seed, rate=seed / 100) for seed in range(4, 10)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda table: fill(table.dirty), tables))
    assert all(t.restored(r.data, "tax") for t, r in zip(tables, results, strict=True))


HOST = """
import logging, os, sys, warnings
import numpy, pandas

def state():
    return dict(os.environ), logging.root.handlers[:], logging.root.level, numpy.geterr()

before = state()
import sketchfill
data = sketchfill.fill(pandas.read_parquet(sys.argv[1])).data
assert data["tax"].notna().all()
assert state() == before
assert not {"prefect", "great_expectations", "openai"} & sys.modules.keys()
"""


def test_fill_leaves_its_host_as_it_was(invoices, tmp_path):
    source = invoices().save(tmp_path / "in.parquet")
    subprocess.run([sys.executable, "-W", "error", "-c", HOST, source], check=True)


def test_every_public_name_can_be_imported():
    assert all(getattr(sketchfill, name).__name__ == name for name in sketchfill.__all__)
