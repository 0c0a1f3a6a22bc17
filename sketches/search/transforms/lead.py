"""What a transform offers the driver."""

from dataclasses import dataclass

from sketchfill.sketches.search.problem import SearchProblem

# The doubt of a lead that no test speaks for or against.
UNTESTED = 0.6


@dataclass(frozen=True, eq=False)
class Lead:
    problem: SearchProblem
    doubt: float = 0.0
    """From 0 to 1: about the share of the difficulty that is left. The lowest goes first."""
    part_of: SearchProblem | None = None
    """The problem of which it has only some rows. Its solution is one case of that one's."""
    every_solver: bool = False
    """Whether the solvers that do not stack are worth running on it too."""
    only_smooth: bool = False
    """Whether only a formula without cases or lookups would be of use."""
    final: bool = False
    """Whether it is not worth transforming further."""
