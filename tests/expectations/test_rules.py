import great_expectations as gx
import numpy as np
import pytest

from sketchfill import fill
from sketchfill.expectations.export import suite_json
from sketchfill.expectations.rules import load_suite


@pytest.fixture
def validate(invoices, tmp_path):
    """Validate a table as a user's pipeline would, with the suite stored in their project."""
    (tmp_path / "expectations.json").write_text(suite_json(fill(invoices().dirty).plan))
    context = gx.get_context(mode="file", project_root_dir=tmp_path)
    context.suites.add(load_suite(tmp_path / "expectations.json"))
    asset = context.data_sources.add_pandas("frames").add_dataframe_asset("invoices")
    definition = asset.add_batch_definition_whole_dataframe("all")

    def run(table):
        suite = context.suites.get("sketchfill rules")
        outcome = definition.get_batch({"dataframe": table}).validate(suite)
        return {r.expectation_config.kwargs["formula"][:3]: r for r in outcome.results}

    return run


def test_the_exported_suite_passes_new_rows_and_fails_a_changed_rate(invoices, validate):
    def verdicts(table):
        return {column: result.success for column, result in validate(table).items()}

    assert verdicts(invoices(seed=1).dirty) == {"net": True, "tax": True}
    assert verdicts(invoices(seed=1, rate=0.09).dirty) == {"net": True, "tax": False}
    assert verdicts(invoices().dirty.assign(tax=np.nan)) == {"net": True, "tax": False}
    assert verdicts(invoices().dirty.drop(columns="tax")) == {"net": True, "tax": False}


def test_it_names_the_rows_that_break_a_rule(invoices, validate):
    table = invoices(seed=1).dirty
    table.loc[[7, 100], "tax"] += 1
    result = validate(table)["tax"].result
    assert (result["partial_unexpected_rows"], result["element_count"]) == ([7, 100], 320)
