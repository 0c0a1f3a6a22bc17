"""Set beside the columns the features that resemble a duration which a close fit uses."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import names, walk
from sketchfill.sketches.search.features import offered_amounts
from sketchfill.sketches.search.features.inputs import correlation
from sketchfill.sketches.search.limits import NEAR, ROUGH, TOP_COLUMNS
from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.terms.algebra import closest_fit
from sketchfill.sketches.search.terms.columns import durations
from sketchfill.sketches.search.transforms.lead import Lead

# A term can stand in for one that it correlates with this much. Beyond that they are the same.
MIN_LIKENESS, MAX_LIKENESS = 0.99, 1 - 1e-9


def like_terms(problem: SearchProblem) -> Iterator[Lead]:
    """The days between two dates hide the working days from any fit, by doing nearly as well."""
    if not problem.is_amount or problem.terms or not durations(problem):
        return
    if (fit := closest_fit(problem)).rounded or fit.residual > ROUGH:
        return
    used = {node for term in fit.terms for node in walk(term)}
    for span in [span for span in durations(problem) if span in used][:1]:
        alike = [
            x
            for x in offered_amounts(problem)
            if names(x) == names(span)
            and MIN_LIKENESS < correlation(problem.probe, x, span) < MAX_LIKENESS
        ]
        if alike:
            yield Lead(problem.with_terms(alike[:TOP_COLUMNS]), NEAR)
