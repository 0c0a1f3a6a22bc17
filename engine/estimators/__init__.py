"""Regression for the holes that no formula reaches."""

from collections.abc import Sequence

from pydantic import BaseModel

from sketchfill.engine.arrays import Ints
from sketchfill.engine.estimators.estimate import Estimate
from sketchfill.engine.frame import Frame
from sketchfill.engine.settings.estimates import EstimateSettings


class Estimators(BaseModel, frozen=True):
    order: tuple[str, ...] = ()

    @property
    def inputs(self) -> set[str]:
        return set()

    @property
    def across_rows(self) -> bool:
        return False

    def estimate(self, frame: Frame, column: str, index: Ints) -> list[Estimate]:
        return [Estimate(index, "no formula was found")]


def fit_estimators(
    frame: Frame, gaps: Sequence[str], settings: EstimateSettings, rules: Sequence[object] = ()
) -> Estimators:
    return Estimators(order=tuple(gaps))
