"""The families of formula that the search knows, in rounds, cheapest first."""

from collections.abc import Callable, Iterator

from sketchfill.engine.formula.tree import Expr, Formula
from sketchfill.sketches.families.bands import bands
from sketchfill.sketches.families.cases import cases
from sketchfill.sketches.families.mixed import mixed_forms
from sketchfill.sketches.families.products import products
from sketchfill.sketches.families.sums import sums
from sketchfill.sketches.search.study import Study

# A family yields expressions for the column, or whole formulas that can be solved for it.
Family = Callable[[Study], Iterator[Expr | Formula]]

ROUNDS: tuple[tuple[Family, ...], ...] = (
    (sums,),
    (products, bands),
    (mixed_forms,),
    (cases,),
)
