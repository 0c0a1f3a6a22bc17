"""Which language model may propose formulas, what it is shown, and what it may cost."""

import os
import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, model_validator

from sketchfill.engine.settings.search import SearchSettings

OPENAI = "https://api.openai.com/v1"


class ModelSettings(SearchSettings, frozen=True, extra="forbid", hide_input_in_errors=True):
    model: str | None = Field(
        default=None,
        description="Let this language model propose formulas too. It is sent some rows.",
    )
    base_url: str | None = Field(
        default=None,
        description="Its OpenAI-compatible endpoint. Default: OPENAI_BASE_URL, or else OpenAI.",
    )
    key_block: str | None = Field(
        default=None,
        description="Name of the Prefect Secret block that holds its key, if not OPENAI_API_KEY.",
    )
    hint: str = Field(
        default="", max_length=10_000, description="What you know about the table, for the model."
    )
    meta_sketch: str | None = Field(
        default=None, description="A text file of steps for the model, in place of the usual seven."
    )
    sample_rows: int = Field(
        default=20, ge=1, le=500, description="Rows that the model is shown for each column."
    )
    masked_cells: int | None = Field(
        default=None,
        ge=10,
        description="Cells on which a model's formula is judged. Default: half of the sample.",
    )
    max_calls: PositiveInt = Field(default=100, description="Most calls to the model in a run.")
    max_tokens: PositiveInt = Field(
        default=300_000, description="Most tokens in a run, sent and received."
    )
    reply_tokens: PositiveInt = Field(
        default=4096, description="Most tokens in one reply, its reasoning included."
    )
    model_timeout: float = Field(
        default=120, gt=0, le=3600, description="Seconds to wait for a reply."
    )
    model_retries: int = Field(
        default=3, ge=0, le=10, description="Further tries of a call after a time-out, 429 or 5xx."
    )
    model_backoff: float = Field(
        default=2, ge=0, le=600, description="Seconds before the first of those. Each wait doubles."
    )

    @property
    def asks_model(self) -> bool:
        """A key in the environment is not enough: only a named model is sent anything."""
        return bool(self.model) and self.proposer in ("auto", "model")

    @property
    def endpoint(self) -> str:
        return self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI

    @property
    def model_notice(self) -> str:
        return f"The model {self.model} at {self.endpoint} may be sent sampled rows."

    @property
    def model_waits(self) -> list[float]:
        """The seconds before each further try of a call."""
        return [self.model_backoff * 2**tries for tries in range(self.model_retries)]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        # Settings are stored as flow parameters, so they hold no secret and no message repeats one.
        if self.key_block and not re.fullmatch(r"(?!sk-)[a-z0-9-]+", self.key_block):
            raise ValueError("The key block is the name of a Prefect Secret block, not the key")
        if self.model or self.base_url:
            _check_endpoint(self.endpoint)
        if not self.model and self.proposer == "model":
            raise ValueError("The model is to be the proposer, but none is named. Give --model")
        return self


def _check_endpoint(address: str) -> None:
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not address.isprintable() or " " in address:
        raise ValueError("The model's base URL must look like http://localhost:11434/v1")
    if parts.username is not None or parts.query or parts.fragment:
        raise ValueError(
            "The model's base URL may have no user, password or query. "
            "The key goes in OPENAI_API_KEY"
        )
