"""Expectations as plain data, so that stating a gate does not import Great Expectations."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class Expect(NamedTuple):
    kind: str
    """Great Expectations' name for it, such as `expect_column_values_to_not_be_null`."""
    arguments: Mapping[str, Any]


def verdicts(table: "pd.DataFrame", suite: Sequence[Expect]) -> list[bool]:
    """Whether the table meets each expectation, in their order. One that cannot run is not met."""
    from sketchfill.expectations.suite import run_suite

    return run_suite(table, suite)
