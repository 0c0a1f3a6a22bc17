"""The families of formula that the search knows, in rounds, cheapest first."""

from collections.abc import Callable, Iterator

from sketchfill.engine.formula.tree import Expr, Formula
from sketchfill.sketches.families.bands import bands
from sketchfill.sketches.families.cases import cases, cases_by_kind
from sketchfill.sketches.families.composed import accumulated, on_windows
from sketchfill.sketches.families.curves import curves
from sketchfill.sketches.families.groups import groups
from sketchfill.sketches.families.lags import lags
from sketchfill.sketches.families.lookups import lookups, lookups_by_amount
from sketchfill.sketches.families.mixed import mixed_forms
from sketchfill.sketches.families.products import products
from sketchfill.sketches.families.ranks import ranks
from sketchfill.sketches.families.ratios import ratios
from sketchfill.sketches.families.rolling import rolling_windows
from sketchfill.sketches.families.shapes import known_series, known_shapes
from sketchfill.sketches.families.sums import sums
from sketchfill.sketches.families.times import times
from sketchfill.sketches.families.turned import turned_round
from sketchfill.sketches.search.study import Study

# A family yields expressions for the column, or whole formulas that can be solved for it.
Family = Callable[[Study], Iterator[Expr | Formula]]

ROUNDS: tuple[tuple[Family, ...], ...] = (
    (times, sums, curves, products),
    (bands, groups, lags, lookups, ranks),
    (mixed_forms, ratios, known_shapes, rolling_windows, known_series),
    (cases_by_kind, cases, accumulated, on_windows, turned_round, lookups_by_amount),
)
