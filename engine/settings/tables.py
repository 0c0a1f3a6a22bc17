"""How the work on a large table is divided."""

from pydantic import BaseModel, Field, PositiveInt


class TableSettings(BaseModel, frozen=True, extra="forbid"):
    chunk_rows: PositiveInt | None = Field(
        default=None, description="Rows for each task. Default: a million or more, in batches."
    )
    workers: PositiveInt | None = Field(
        default=None, description="Chunks filled side by side. Default: one for each core."
    )
    dask: str | None = Field(
        default=None, description="Address of a Dask scheduler whose workers fill and write."
    )
