"""When and how holes without a formula are estimated."""

from typing import Literal

from pydantic import BaseModel, Field


class EstimateSettings(BaseModel, frozen=True, extra="forbid"):
    estimate: Literal["useful", "always", "never"] = Field(
        default="useful",
        description="When to estimate a hole that no formula reaches. "
        "useful: only where that beats the column's mean.",
    )
