"""The options of an evaluation."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

Mechanism = Literal["MCAR", "MAR", "MNAR"]


class Hiding(BaseModel, frozen=True, extra="forbid"):
    """Which cells are hidden."""

    mechanisms: tuple[Mechanism, ...] = Field(
        default=("MCAR",),
        min_length=1,
        description="MCAR: at random. MAR: where the rest of the row is large. "
        "MNAR: where the cell itself is. Default: MCAR.",
    )
    shares: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field(
        default=(0.1,),
        min_length=1,
        description="The share of a column's values to hide. Default: 0.1.",
    )
