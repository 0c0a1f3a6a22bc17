"""Known shapes: formulas whose columns are roles, to be bound to a table by its values."""

import tomllib
from functools import cache, cached_property
from importlib.resources import files
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from sketchfill.engine.errors import InputError, cause_of, first_fault
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.tree import Formula, windows

# Each variant of a shape is computed for every binding of its columns.
MAX_VARIANTS = 200


class Role(BaseModel, frozen=True, extra="forbid"):
    """What a column's values must be like to play a part."""

    min: float = -float("inf")
    max: float = float("inf")
    whole: bool | None = None
    series: bool = False
    """It moves little from one row to the next, as a price does."""


class Shape(BaseModel, frozen=True, extra="forbid"):
    name: str
    formula: str
    roles: dict[str, Role] = {}
    choices: dict[str, Annotated[tuple[int | float | str, ...], Field(min_length=1)]] = {}
    """The values to try for each `{placeholder}` in the formula."""
    ascending: tuple[str, ...] = ()
    """Roles whose values never fall from one to the next within a row."""
    smooth: bool = True
    """Whether a low polynomial comes near it. If none comes near a column, it is not tried."""

    @cached_property
    def first(self) -> Formula:
        return self._chosen(next(product(*self.choices.values())))

    @cached_property
    def variants(self) -> list[Formula]:
        return [self._chosen(values) for values in product(*self.choices.values())]

    @cached_property
    def across_rows(self) -> bool:
        return bool(windows(self.first.expr))

    def _chosen(self, values: tuple[int | float | str, ...]) -> Formula:
        text = self.formula
        for placeholder, value in zip(self.choices, values, strict=True):
            text = text.replace(f"{{{placeholder}}}", f"({value})")
        return parse(text)

    @model_validator(mode="after")
    def _is_a_formula(self) -> Self:
        if prod(map(len, self.choices.values())) > MAX_VARIANTS:
            raise ValueError(f"its choices make more than {MAX_VARIANTS} formulas")
        if strange := {*self.roles, *self.ascending} - self.first.names:
            raise ValueError(f"its formula has no role {min(strange)!r}")
        return self


class _Catalogue(BaseModel, extra="forbid"):
    shape: tuple[Shape, ...]


def _shapes_in(text: str) -> tuple[Shape, ...]:
    return _Catalogue.model_validate(tomllib.loads(text)).shape


@cache
def built_in() -> tuple[Shape, ...]:
    pages = sorted(files(__name__).iterdir(), key=lambda page: page.name)
    texts = (page.read_text(encoding="utf-8") for page in pages if page.name.endswith(".toml"))
    return tuple(shape for text in texts for shape in _shapes_in(text))


def read_catalogue(path: str) -> tuple[Shape, ...]:
    """A user's own shapes."""
    try:
        shapes = _shapes_in(Path(path).read_text(encoding="utf-8-sig"))
        # Every variant is parsed here, so that a faulty one is refused before the search.
        return tuple(shape for shape in shapes if shape.variants)
    except ValidationError as error:
        why = ": ".join(first_fault(error))
    except OSError as error:
        why = cause_of(error)
    except ValueError as error:
        why = str(error)
    raise InputError(f"Cannot read the catalogue {path}: {why}")
