"""Ways to turn a problem into an easier one whose solution can be turned back.

The driver solves each in turn and transforms it further, so formulas stack with no code of their
own. A transform offers a lead only if a cheap test shows promise. To add one, write its file and
list it here.
"""

from collections.abc import Callable, Iterable

from sketchfill.sketches.search.problem import SearchProblem
from sketchfill.sketches.search.transforms.beside_rates import beside_rates
from sketchfill.sketches.search.transforms.changes import changes
from sketchfill.sketches.search.transforms.deciding_terms import deciding_terms
from sketchfill.sketches.search.transforms.further_terms import further_terms
from sketchfill.sketches.search.transforms.lead import Lead
from sketchfill.sketches.search.transforms.like_terms import like_terms
from sketchfill.sketches.search.transforms.likely_rows import likely_rows
from sketchfill.sketches.search.transforms.one_case import one_case
from sketchfill.sketches.search.transforms.other_columns import other_columns
from sketchfill.sketches.search.transforms.outer_functions import outer_functions
from sketchfill.sketches.search.transforms.outer_operands import outer_operands
from sketchfill.sketches.search.transforms.previous_rows import previous_rows
from sketchfill.sketches.search.transforms.unrounded import unrounded

TRANSFORMS: tuple[Callable[[SearchProblem], Iterable[Lead]], ...] = (
    changes,
    further_terms,
    like_terms,
    deciding_terms,
    beside_rates,
    outer_operands,
    outer_functions,
    unrounded,
    one_case,
    likely_rows,
    previous_rows,
    other_columns,
)
