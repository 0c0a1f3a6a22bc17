"""Decide which holes may be estimated, and fit the estimators."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.blanks import Blank, BlankFinder
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.errors import InputError, unknown
from sketchfill.engine.estimate.classification.training import fit_classifiers
from sketchfill.engine.estimate.codes import NOT_QUANTITIES, why_not_estimated
from sketchfill.engine.estimate.estimators import Estimators
from sketchfill.engine.estimate.orders import candidate_orders
from sketchfill.engine.estimate.regression.training import fit_regressors
from sketchfill.engine.formula.tree import calls
from sketchfill.engine.formula.tree import names as names_in
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.settings import Settings

# A column with a larger share of holes is more likely optional than damaged.
MOSTLY_EMPTY = 0.55
# The fewest values that can show an estimator to beat the mean, and that any can be fitted to.
MIN_VALUES = {"useful": 8, "always": 2}


class FailingRegion(NamedTuple):
    """The rows where an exact rule fails, and the columns that it leaves holes in there."""

    rows: Mask
    names: set[str]


def fit_estimators(
    frame: Frame,
    names: Iterable[str],
    settings: Settings,
    rules: Sequence[Rule] = (),
    regions: Mapping[str, FailingRegion] | None = None,
    observed: Frame | None = None,
) -> Estimators:
    """For those holes of these columns that may be estimated.

    If rules have filled some of the frame, `observed` shows the pattern of its original holes.
    """
    _check_dependent(frame, settings.clr_dependent)
    order = _filling_order(names, rules)
    finder = BlankFinder(observed or frame, sorted(frame.columns), settings.private)
    declined, blanks = {}, {}
    for name in order:
        if settings.estimate == "never":
            declined[name] = "no rule can fill it, and estimates are turned off"
        elif reason := why_not_estimated(frame, name):
            declined[name] = reason
        else:
            if found := finder.find(name, _linked(name, rules)):
                blanks[name] = found
            if reason := _too_empty(frame, name, found, settings):
                declined[name] = reason
    # A region's rows are no series, and may have no value of CLR's dependent column.
    estimator = "clr" if settings.estimator == "clr" else "row"
    alone = settings.model_copy(update={"estimator": estimator, "clr_dependent": None})
    regional = {
        where: fit_estimators(frame.take(rows), holed - {*declined}, alone, rules)
        for where, (rows, holed) in (regions or {}).items()
    }
    return _fitted(frame, sorted({*order} - {*declined}), settings).model_copy(
        update={"order": order, "declined": declined, "blanks": blanks, "regions": regional}
    )


def fit_for_any_hole(frame: Frame, settings: Settings, rules: Sequence[Rule]) -> Estimators:
    """For every quantity and category, from its row alone, whatever a hole in it may mean."""
    names = [
        name
        for name in sorted(frame.columns)
        if _values(frame, name) >= MIN_VALUES["always"] and not why_not_estimated(frame, name)
    ]
    fitted = _fitted(frame, names, settings).row_by_row()
    return fitted.model_copy(update={"order": _filling_order(names, rules)})


def _fitted(frame: Frame, names: Sequence[str], settings: Settings) -> Estimators:
    orders = candidate_orders(frame, settings) if names else []
    texts = [name for name in names if frame.columns[name].kind is Kind.TEXT]
    numbers = [name for name in names if name not in texts]
    return Estimators(
        regressors=tuple(fit_regressors(frame, numbers, orders, settings)),
        classifiers=tuple(fit_classifiers(frame, texts, orders, settings)),
    )


def _values(frame: Frame, name: str) -> int:
    return int(np.isfinite(frame[name]).sum())


def _filling_order(names: Iterable[str], rules: Sequence[Rule]) -> tuple[str, ...]:
    """A rule's inputs come before its result, which can always be computed from them.

    A running total comes first of all: its estimates lie between the known values, and the steps
    follow from them. Estimated steps would not add up to the next known value.
    """
    results = {rule.column for rule in rules}
    lags = (lag for rule in rules for lag in calls(rule.expression, "lag"))
    lagged = {name for lag in lags for name in names_in(lag.args[0])}
    return tuple(sorted(names, key=lambda name: (name not in lagged, name in results, name)))


def _linked(name: str, rules: Sequence[Rule]) -> Collection[str]:
    """The columns that a chain of rules ties to this one."""
    linked = {name}
    while more := {other for rule in rules if rule.names & linked for other in rule.names} - linked:
        linked |= more
    return linked


def _too_empty(frame: Frame, name: str, blanks: Sequence[Blank], settings: Settings) -> str | None:
    unexplained = frame.holes(name)
    for blank in blanks:
        unexplained &= ~blank.covers(frame)
    if blanks and not unexplained.any():
        return f"whether it is empty depends on {blanks[0].column!r}, so the blanks look deliberate"
    if _values(frame, name) < MIN_VALUES[settings.estimate]:
        return "the column has too few values to learn from"
    if settings.estimate == "useful" and frame.holes(name).mean() > MOSTLY_EMPTY:
        return "most of the column is empty, so the blanks may be deliberate"
    return None


def _check_dependent(frame: Frame, name: str | None) -> None:
    if name is None:
        return
    if name not in frame.columns:
        raise InputError(unknown("column", name, frame.columns))
    if frame.columns[name].kind in NOT_QUANTITIES or frame.holes(name).all():
        raise InputError(f"CLR's dependent column must hold numbers, and {name!r} does not.")
