"""What a column's search has learnt so far, and the work that it has left."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sketchfill.engine.formula.tree import Expr, Ref, walk

FITS_PER_FAMILY = 60


@dataclass(eq=False)
class Notes:
    """What earlier families learnt about a column, for the later ones to read."""

    leads: dict[str, None] = field(default_factory=dict)
    """The columns that fits have drawn on, in the order in which they turned up."""
    near_misses: list[Expr] = field(default_factory=list)
    left: float = 1.0
    """How much of the column's spread the closest fit left unexplained."""
    closest: tuple[str, ...] = ()
    """The columns of that fit."""

    def record(self, terms: Iterable[Expr], left: float) -> None:
        mentioned = (node for term in terms for node in walk(term))
        used = dict.fromkeys(node.name for node in mentioned if isinstance(node, Ref))
        self.leads.update(used)
        if used and left < self.left:
            # A few more terms always come a little closer.
            self.closest = (
                tuple(used) if left < 0.6 * self.left or not self.closest else self.closest
            )
            self.left = left


@dataclass(eq=False)
class Allowance:
    """The sparse fits that a family may still make. Work is counted, so results repeat."""

    fits: int = FITS_PER_FAMILY

    def renew(self) -> None:
        self.fits = FITS_PER_FAMILY

    def spend(self) -> bool:
        self.fits -= 1
        return self.fits >= 0
