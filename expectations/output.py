"""The gate that an output passes before it is published.

Each file has been read back and compared with the input. The suite judges what was counted.
"""

from collections.abc import Sequence

import pandas as pd

from sketchfill.engine.errors import InvalidOutputError
from sketchfill.engine.execute.job import Patched
from sketchfill.engine.execute.writing import Written
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.patches import Method
from sketchfill.expectations.gate import Expect, verdicts


def validate_output(
    dataset: Dataset, names: Sequence[str], patched: Patched, written: Sequence[Written]
) -> dict[str, bool]:
    """Judge the files written for a table whose columns `names` were filled, or raise."""
    tallies = patched.tallies
    fills = sum(tally.cells for tally in tallies if tally.method is not Method.UNFILLED)
    holes = sum(dataset.holes()[name] for name in names)
    shaped = sum(file.same_schema for file in written)
    counts = {
        "the row count is the same": (dataset.rows, sum(file.rows for file in written)),
        "every file keeps its schema": (len(dataset.parts), shaped),
        "no observed cell changed": (0, sum(file.audit.changed for file in written)),
        "no fill breaks its rule": (0, patched.disobedient),
        "every hole is accounted for": (holes, sum(tally.cells for tally in tallies)),
        "every fill was written": (fills, sum(file.audit.filled for file in written)),
    }
    table = pd.DataFrame({check: [found] for check, (_, found) in counts.items()})
    suite = [
        Expect("expect_column_values_to_be_in_set", {"column": check, "value_set": [expected]})
        for check, (expected, _) in counts.items()
    ]
    checks = dict(zip(counts, verdicts(table, suite), strict=True))
    failed = [
        f'"{check}" (counted {found:,}, not {expected:,})'
        for check, (expected, found) in counts.items()
        if not checks[check]
    ]
    if failed:
        raise InvalidOutputError(
            f"The output was not published, since it failed validation: {', '.join(failed)}."
        )
    return checks
