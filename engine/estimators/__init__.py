"""Regression for the holes that no formula reaches."""

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol

import numpy as np
from pydantic import BaseModel

from sketchfill.engine.arrays import Floats, Ints
from sketchfill.engine.estimators.blanks import Blank, Witness, find_blanks
from sketchfill.engine.estimators.clr import Regression, choose_dependent, fit_clr, run_clr
from sketchfill.engine.estimators.codes import why_not_a_quantity
from sketchfill.engine.estimators.estimate import Estimate
from sketchfill.engine.estimators.predictors import Predictor, choose_predictors, matrix
from sketchfill.engine.frame import Frame
from sketchfill.engine.settings import Settings

MOSTLY = 0.55
COVERAGE = 0.9


class Linking(Protocol):
    """What the estimators need to know of a rule."""

    @property
    def column(self) -> str: ...
    @property
    def names(self) -> Collection[str]: ...


class Estimators(BaseModel, frozen=True):
    order: tuple[str, ...] = ()
    declined: dict[str, str] = {}
    blanks: dict[str, tuple[Blank, ...]] = {}
    predictors: tuple[Predictor, ...] = ()
    steps: tuple[Regression, ...] = ()
    errors: dict[str, float] = {}

    @property
    def inputs(self) -> set[str]:
        witnesses = {blank.column for blanks in self.blanks.values() for blank in blanks}
        return witnesses | {predictor.column for predictor in self.predictors}

    @property
    def across_rows(self) -> bool:
        return False

    def estimate(self, frame: Frame, column: str, index: Ints) -> list[Estimate]:
        estimates = []
        for blank in self.blanks.get(column, ()):
            covered = blank.covers(frame)[index]
            estimates.append(Estimate(index[covered], blank.reason))
            index = index[~covered]
        if column in self.errors:
            values = self._predict(frame.take(index), column)
            error = np.full(len(index), self.errors[column])
            estimates.append(Estimate(index, "estimated by regression", values, error))
        else:
            reason = self.declined.get(column, "the plan has no estimator for this column")
            estimates.append(Estimate(index, reason))
        return [estimate for estimate in estimates if len(estimate.index)]

    def _predict(self, frame: Frame, column: str) -> Floats:
        place = [predictor.column for predictor in self.predictors].index(column)
        cells = matrix(frame, self.predictors)
        cells[:, place] = np.nan
        return self.predictors[place].restore(run_clr(cells, self.steps)[:, place])


def fit_estimators(
    frame: Frame, gaps: Iterable[str], settings: Settings, rules: Sequence[Linking] = ()
) -> Estimators:
    """Decide which holes of these columns may be estimated, and learn how."""
    order = tuple(sorted(gaps))
    witnesses = [Witness(frame, name) for name in sorted(frame.columns)]
    declined, blanks = {}, {}
    for name in order:
        if settings.estimate == "never":
            declined[name] = "no formula reaches it, and estimates are turned off"
        elif reason := why_not_a_quantity(frame, name):
            declined[name] = reason
        else:
            groups = [{rule.column, *rule.names} for rule in rules]
            linked = {other for group in groups if name in group for other in group}
            blanks[name] = find_blanks(frame, name, witnesses, linked)
            if settings.estimate == "useful" and frame.holes(name).mean() > MOSTLY:
                declined[name] = "most of the column is empty, which may mean something"
    fitted = Estimators(order=order, declined=declined, blanks=blanks)
    if not (wanted := [name for name in order if name not in declined]):
        return fitted
    predictors = choose_predictors(frame)
    unseen = np.random.default_rng(settings.seed).random(len(frame)) < 0.2
    cells = matrix(frame, predictors)
    dependent = choose_dependent(cells, [i for i, p in enumerate(predictors) if p.level is None])
    cells[unseen, [[i] for i, p in enumerate(predictors) if p.column in wanted]] = np.nan
    steps = fit_clr(cells, dependent, settings)
    fitted = fitted.model_copy(update={"predictors": predictors, "steps": steps})
    errors = {}
    for name in wanted:
        trial = frame.take(unseen & np.isfinite(frame[name]))
        if len(trial) < 2:
            declined[name] = "there are too few values to learn from"
            continue
        misses = np.abs(fitted._predict(trial, name) - trial[name])
        errors[name] = float(np.quantile(misses, COVERAGE))
    return fitted.model_copy(update={"errors": errors, "declined": declined})
