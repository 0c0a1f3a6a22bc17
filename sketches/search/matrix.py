"""Many terms at once on a few rows. A term's tree is built only if the term is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from sketchfill.engine.data.arrays import Floats, Ints
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.tree import Expr, call, size

# A term that is undefined on more rows than this would fit by leaving the hard ones out.
UNDEFINED_SHARE = 0.12


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    values: Floats
    """A row for each term."""
    cost: Floats
    """How complex each term is. Of two that fit equally, the cheaper is chosen."""
    term: Callable[[int], Expr]

    @classmethod
    def of(cls, rows: Evaluator, terms: Sequence[Expr]) -> Self:
        values = np.array([rows.value(term) for term in terms]).reshape(len(terms), rows.size)
        return cls(values, np.array([size(term) for term in terms], dtype=float), terms.__getitem__)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, places: Ints | Sequence[int]) -> "FeatureMatrix":
        kept = np.asarray(places, dtype=np.int64)
        return FeatureMatrix(self.values[kept], self.cost[kept], lambda i: self.term(int(kept[i])))


def joined(*matrices: FeatureMatrix) -> FeatureMatrix:
    starts = [0, *accumulate(map(len, matrices))]

    def term(place: int) -> Expr:
        which = int(np.searchsorted(starts, place, side="right")) - 1
        return matrices[which].term(place - starts[which])

    values, costs = [each.values for each in matrices], [each.cost for each in matrices]
    return FeatureMatrix(np.concatenate(values), np.concatenate(costs), term)


def crossed(
    function: str, left: FeatureMatrix, right: FeatureMatrix, pairs: tuple[Ints, Ints] | None = None
) -> FeatureMatrix:
    """The function of these pairs of terms, or of every pair."""
    first, second = pairs or np.indices((len(left), len(right))).reshape(2, -1)
    if function == "divide":
        divides = ((right.values == 0).sum(axis=1) <= UNDEFINED_SHARE * right.values.shape[1])[
            second
        ]
        first, second = first[divides], second[divides]
    return FeatureMatrix(
        FUNCTIONS[function].body(left.values[first], right.values[second]),
        left.cost[first] + right.cost[second] + 1,
        lambda i: call(function, left.term(int(first[i])), right.term(int(second[i]))),
    )


def paired(
    function: str, matrix: FeatureMatrix, ordered: bool = False, same: bool = False
) -> FeatureMatrix:
    """The function of each two terms: both ways if `ordered`, and of each with itself if `same`."""
    count = len(matrix)
    wanted = ~np.eye(count, dtype=bool) if ordered else ~np.tri(count, k=-same, dtype=bool)
    first, second = np.nonzero(wanted)
    return crossed(function, matrix, matrix, (first, second))


def mapped(function: str, matrix: FeatureMatrix) -> FeatureMatrix:
    values = FUNCTIONS[function].body(matrix.values)
    return FeatureMatrix(values, matrix.cost + 1, lambda i: call(function, matrix.term(i)))


def defined(matrix: FeatureMatrix, source: FeatureMatrix) -> FeatureMatrix:
    """Without the terms that have no value on many of the rows where their source has one."""
    lost = (~np.isfinite(matrix.values) & np.isfinite(source.values)).mean(axis=1)
    return matrix.take(np.flatnonzero(lost <= UNDEFINED_SHARE))
