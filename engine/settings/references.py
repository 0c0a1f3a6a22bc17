"""Other tables that rules may read."""

from pydantic import BaseModel, Field


class ReferenceSettings(BaseModel, frozen=True, extra="forbid"):
    references: dict[str, str] = Field(
        default={},
        description=(
            "Another table that rules may read, by a name of your choice and its path. "
            "Options follow the path: rates.xlsx?sheet=2025."
        ),
    )
