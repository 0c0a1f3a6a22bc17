"""How formulas are sought and judged."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeFloat


class SearchSettings(BaseModel, frozen=True, extra="forbid"):
    proposer: Literal["auto", "search", "model", "none"] = Field(
        default="auto", description="Who proposes formulas. auto: the search, then the model."
    )
    retry_limit: int = Field(
        default=3, ge=0, le=20, description="Further attempts after a column's formula is rejected."
    )
    formulas: tuple[str, ...] = Field(
        default=(), description='Your own formula, such as "total = qty * price". It is verified.'
    )
    tolerance: dict[str, NonNegativeFloat] = Field(
        default={}, description="How far a fill may be from the true value, by column."
    )
    catalogue: tuple[str, ...] = Field(
        default=(), description="A TOML file of your own formula shapes, for the search to try."
    )
