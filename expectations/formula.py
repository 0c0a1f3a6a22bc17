"""The Evaluator's gate: a formula's checks on masked rows, run as a suite."""

import pandas as pd

from sketchfill.engine.rules.trial import Check, Trial
from sketchfill.expectations.gate import Expect, verdicts


def failed_checks(trial: Trial) -> tuple[Check, ...]:
    """The checks that the formula fails. It is accepted only if there are none."""
    checks = trial.checks
    table = pd.DataFrame({check.name: pd.Series(check.values, dtype=float) for check in checks})
    met = verdicts(table, [_expectation(check) for check in checks])
    return tuple(check for check, passed in zip(checks, met, strict=True) if not passed)


def _expectation(check: Check) -> Expect:
    bounds = {"column": check.name, "min_value": float(check.least)}
    return Expect(f"expect_column_{check.measure}_to_be_between", bounds)
