"""The solvers: each explains a target in one way. To add one, write its file and list it here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sketchfill.engine.formula.tree import Expr
from sketchfill.sketches.search.features.periods import period_features
from sketchfill.sketches.search.problem import SearchProblem, Solution, on_open_rows
from sketchfill.sketches.search.solvers.calendar import calendar
from sketchfill.sketches.search.solvers.cases import cases
from sketchfill.sketches.search.solvers.cell_counts import cell_counts
from sketchfill.sketches.search.solvers.classes import classes
from sketchfill.sketches.search.solvers.copies import copies
from sketchfill.sketches.search.solvers.curves import curves
from sketchfill.sketches.search.solvers.dated_lookup import dated_lookup
from sketchfill.sketches.search.solvers.derived_terms import derived_terms
from sketchfill.sketches.search.solvers.formulas_by_category import formulas_by_category
from sketchfill.sketches.search.solvers.group_totals import group_totals
from sketchfill.sketches.search.solvers.keyed_products import keyed_products
from sketchfill.sketches.search.solvers.known_shapes import known_series, known_shapes
from sketchfill.sketches.search.solvers.lags import lags
from sketchfill.sketches.search.solvers.lookups import lookups, lookups_by_amount
from sketchfill.sketches.search.solvers.mixed_forms import mixed_forms
from sketchfill.sketches.search.solvers.nested_forms import nested_forms
from sketchfill.sketches.search.solvers.points import points
from sketchfill.sketches.search.solvers.polynomials import polynomials
from sketchfill.sketches.search.solvers.products import products
from sketchfill.sketches.search.solvers.ranks import ranks
from sketchfill.sketches.search.solvers.ratios import ratios
from sketchfill.sketches.search.solvers.rolling_windows import rolling_windows
from sketchfill.sketches.search.solvers.sums import sums
from sketchfill.sketches.search.solvers.text import concatenation


@dataclass(frozen=True)
class Solver:
    solve: Callable[[SearchProblem], Iterable[Expr | Solution]]
    round: int
    """The attempt in which it runs, counted from 0. The cheap and the likely come first."""
    stacks: bool = False
    """Whether it is worth running again on a transformed target, or with further terms."""
    smooth: bool = False
    """Whether it finds only formulas that change smoothly with the inputs."""
    choices: bool = True
    """Whether it can explain a column that has one usual value and a few others."""
    refines_classes: bool = False
    """Whether it is worth running on a column that tests already nearly decide."""
    title: str = ""
    """What reports call the formulas that it finds, if not by its function's name."""

    @property
    def name(self) -> str:
        return self.title or self.solve.__name__.replace("_", " ")


CLASSES = Solver(classes, 1, stacks=True, refines_classes=True)
SOLVERS = (
    Solver(copies, 0, stacks=True),
    Solver(on_open_rows(calendar), 0, title="calendar rules"),
    Solver(sums, 0, stacks=True, smooth=True),
    Solver(products, 0, stacks=True, smooth=True),
    Solver(curves, 0, stacks=True, smooth=True, choices=False),
    Solver(derived_terms, 0),
    Solver(on_open_rows(concatenation), 0, title="text formulas"),
    Solver(cell_counts, 1, refines_classes=True),
    CLASSES,
    Solver(group_totals, 1),
    Solver(lookups, 1, stacks=True, refines_classes=True),
    Solver(on_open_rows(dated_lookup), 1, refines_classes=True, title="dated lookups"),
    Solver(lags, 1),
    Solver(ranks, 1, choices=False),
    Solver(mixed_forms, 2, stacks=True, smooth=True),
    Solver(points, 2, choices=False),
    Solver(ratios, 2, stacks=True, smooth=True, choices=False),
    Solver(known_shapes, 2, stacks=True, smooth=True),
    Solver(on_open_rows(period_features), 2, title="windows in time"),
    Solver(rolling_windows, 2),
    Solver(known_series, 2, choices=False),
    Solver(polynomials, 3, stacks=True, smooth=True, choices=False),
    Solver(keyed_products, 3, stacks=True),
    Solver(formulas_by_category, 3, stacks=True),
    Solver(cases, 3, stacks=True),
    Solver(nested_forms, 3, stacks=True, smooth=True),
    Solver(lookups_by_amount, 3),
)
