"""Some rows of a table, with each column in the form that formulas compute with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from sketchfill.engine.data.arrays import Floats, Fractions, Ints, Mask, finite
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.data.encoding import encode, encode_exactly
from sketchfill.engine.data.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Frame:
    """The cells keep their Arrow types. Each column is encoded when it is first read."""

    columns: Mapping[str, Column]
    cells: pa.Table
    rows: Ints
    """Each row's position in the table, ascending."""
    blocks: Ints | None = None
    """In a sample, the stretch of the table that each row is from. No window spans two."""
    ordered: bool = True
    """False for a database's table, whose rows come in no order that a rule may rely on."""
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    filled: Mapping[str, Floats] = field(default_factory=dict)
    """Columns that stand in for those of `cells`."""
    filled_exactly: Mapping[str, Fractions] = field(default_factory=dict)
    _floats: dict[str, Floats] = field(default_factory=dict)
    _unusable: dict[str, Ints] = field(default_factory=dict)
    _fractions: dict[str, Fractions | None] = field(default_factory=dict)
    _digests: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        table: pa.Table,
        columns: Mapping[str, Column],
        rows: Ints | None = None,
        blocks: Ints | None = None,
    ) -> Self:
        """A frame of those of the columns that the table has."""
        present = {name: columns[name] for name in sorted(columns.keys() & {*table.column_names})}
        return cls(present, table, np.arange(len(table)) if rows is None else rows, blocks)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Floats:
        """A column as floats, as `encoding` describes."""
        if name in self.filled:
            return self.filled[name]
        if name not in self._floats:
            self._floats[name] = encode(self.cells[name], self.columns[name], self.vocabulary)
        return self._floats[name]

    def unusable(self, name: str) -> Ints:
        """The places of the cells that no formula may use."""
        if name in self.filled:
            return np.flatnonzero(np.isinf(self[name]))
        if name not in self._unusable:
            self._unusable[name] = np.flatnonzero(np.isinf(self[name]))
        return self._unusable[name]

    def usable(self, name: str, index: Ints | slice) -> Floats:
        """Some cells, with NaN for those that no formula may use."""
        values = self[name][index]
        return finite(values) if name in self.filled or len(self.unusable(name)) else values

    def exactly(self, name: str, index: Ints | slice) -> Fractions:
        """Some cells with every digit, including those that a float has no room for."""
        column, floats = self.columns[name], self[name][index]
        if column.precision.wide and name not in self._fractions:
            self._fractions[name] = encode_exactly(self.cells[name], column)
        if (exact := self.filled_exactly.get(name, self._fractions.get(name))) is None:
            return fractions(floats)
        return np.where(np.isfinite(floats), exact[index], np.nan)

    def keys(self, name: str) -> Floats:
        """A column as numbers that mean the same in every frame, which codes of text do not."""
        if self.columns[name].kind is not Kind.TEXT:
            return self[name]
        if name in self.filled:
            return self.vocabulary.digests(self[name])
        if name not in self._digests:
            self._digests[name] = self.vocabulary.digests(self[name])
        return self._digests[name]

    def literal(self, name: str, value: float) -> float | str:
        """One of a column's values, as a formula would state it."""
        return self.vocabulary.text(value) if self.columns[name].kind is Kind.TEXT else value

    def literal_of_key(self, name: str, key: float) -> float | str:
        if self.columns[name].kind is not Kind.TEXT:
            return key
        return self.literal(name, self[name][np.argmax(self.keys(name) == key)])

    def holes(self, name: str) -> Mask:
        return np.isnan(self[name])

    def take(self, index: Ints | Mask) -> Self:
        index = np.flatnonzero(index) if index.dtype == bool else index
        return replace(
            self,
            cells=self.cells.take(index) if self.cells.num_columns else self.cells,
            rows=self.rows[index],
            blocks=None if self.blocks is None else self.blocks[index],
            filled={name: values[index] for name, values in self.filled.items()},
            filled_exactly={name: values[index] for name, values in self.filled_exactly.items()},
            _floats={name: values[index] for name, values in self._floats.items()},
            _unusable={},
            _fractions={},
            _digests={},
        )

    def with_numbers(self, added: Mapping[str, Floats]) -> Self:
        """The frame with further columns of numbers."""
        columns = {name: Column(name=name, kind=Kind.NUMBER) for name in added}
        return replace(self, columns={**self.columns, **columns}).with_values(added)

    def with_values(
        self, floats: Mapping[str, Floats], exact: Mapping[str, Fractions] | None = None
    ) -> Self:
        exact = {**self.filled_exactly, **(exact or {})}
        return replace(self, filled={**self.filled, **floats}, filled_exactly=exact)


def fractions(values: Floats) -> Fractions:
    """Each float as the short decimal that it stands for: 0.1 is one tenth."""
    places, distinct = pd.factorize(np.where(np.isfinite(values), values, np.nan))
    exact = [Fraction(repr(value)) for value in distinct.tolist()]
    return np.asarray(np.array([*exact, np.nan], dtype=object)[places])
