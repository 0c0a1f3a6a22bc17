"""The gate that an output passes before it is published.

The chunks and the writer have compared every cell in Arrow. The suite judges what they counted.
"""

from collections.abc import Sequence

import pandas as pd

from sketchfill.engine.errors import SketchFillError
from sketchfill.engine.patches import Method
from sketchfill.engine.tables.dataset import Dataset
from sketchfill.engine.tables.job import Patched, Written
from sketchfill.expectations.gate import Expect, verdicts


class InvalidOutputError(SketchFillError):
    """The output failed its gate, and was not published."""


def validate_output(
    dataset: Dataset, names: Sequence[str], patched: Patched, written: Sequence[Written]
) -> dict[str, bool]:
    """Judge the files written for a table whose columns `names` were filled, or raise."""
    tallies = patched.tallies
    fills = sum(tally.cells for tally in tallies if tally.method is not Method.UNFILLED)
    holes = sum(dataset.holes()[name] for name in names)
    counts = {
        "rows": (dataset.rows, sum(file.rows for file in written)),
        "files with the input's schema": (len(dataset.parts), sum(f.same_schema for f in written)),
        "observed cells changed": (0, sum(file.audit.changed for file in written)),
        "fills that break their rule": (0, patched.disobedient),
        "holes accounted for": (holes, sum(tally.cells for tally in tallies)),
        "fills written": (fills, sum(file.audit.filled for file in written)),
    }
    table = pd.DataFrame({check: [found] for check, (_, found) in counts.items()})
    suite = [
        Expect("expect_column_values_to_be_in_set", {"column": check, "value_set": [expected]})
        for check, (expected, _) in counts.items()
    ]
    checks = dict(zip(counts, verdicts(table, suite), strict=True))
    failed = [
        f"{check}: {found:,}, not {expected:,}"
        for check, (expected, found) in counts.items()
        if not checks[check]
    ]
    if failed:
        raise InvalidOutputError(
            f"The output failed validation and was not published ({'; '.join(failed)})."
        )
    return checks
