"""A few values, chosen by thresholds and categories: grades, classes, flags and flat fees."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.branches import constant_branches
from sketchfill.sketches.search.splits import decide
from sketchfill.sketches.search.study import Study


def bands(study: Study) -> Iterator[Expr]:
    if len(branches := constant_branches(study)) > 1:
        yield decide(study, branches).expr
