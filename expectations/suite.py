"""Run a Great Expectations suite on a DataFrame, touching nothing of the host program's."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from great_expectations import ExpectationSuite
from great_expectations.data_context import EphemeralDataContext, project_manager
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import DataContextRequiredError
from great_expectations.expectations.registry import get_expectation_impl


def run_suite(table: pd.DataFrame, suite: Sequence[tuple[str, Mapping[str, Any]]]) -> list[bool]:
    """Whether the table meets each expectation, given by its type and arguments."""
    # Great Expectations needs a current context. `get_context` would replace the host's own.
    try:
        project_manager.get_current_project()
    except DataContextRequiredError:
        project_manager.set_project(_context())
    # One context for each validation: a shared one mixes up the batches of different threads.
    asset = _context().data_sources.add_pandas("sketchfill").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("whole").get_batch({"dataframe": table})
    # Results come back in no set order, so each expectation carries its place.
    expectations = [
        get_expectation_impl(kind)(**arguments, meta={"place": place})
        for place, (kind, arguments) in enumerate(suite)
    ]
    outcome = batch.validate(ExpectationSuite("gate", expectations=expectations))
    met = {
        result.expectation_config.meta["place"]
        for result in outcome.results
        if result.success and result.expectation_config and result.expectation_config.meta
    }
    return [place in met for place in range(len(suite))]


def _context() -> EphemeralDataContext:
    return EphemeralDataContext(
        DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
        )
    )
