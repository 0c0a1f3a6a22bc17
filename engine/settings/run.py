"""Which columns a run fills, and how it goes about it."""

from pydantic import BaseModel, Field


class RunSettings(BaseModel, frozen=True, extra="forbid"):
    columns: tuple[str, ...] = Field(
        default=(), description="Fill only these columns. Default: all that have holes."
    )
    keep: tuple[str, ...] = Field(default=(), description="Never fill these columns.")
    mark: bool = Field(
        default=False, description="Add a NAME__method column beside each filled one."
    )
    seed: int = Field(default=0, ge=0, description="Seed of every random choice.")
