from argparse import ArgumentParser
from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from sketchfill import Settings
from sketchfill.cli.options import add_options, read_options
from sketchfill.cli.parser import parser


class Novel(BaseModel):
    hints: tuple[str, ...] = Field(default=(), description="Some 100% useful advice.")
    limits: dict[str, float] = {}
    most_calls: PositiveInt | None = None
    mode: Literal["fast", "slow"] = "fast"
    polite: bool = True


def test_a_new_field_is_a_new_option():
    own = ArgumentParser()
    add_options(own, Novel)
    line = "--hint a --hint b --limit x=y=0.5 --most-calls 3 --mode slow --no-polite"
    assert read_options(own.parse_args(line.split()), Novel) == Novel(
        hints=("a", "b"), limits={"x=y": 0.5}, most_calls=3, mode="slow", polite=False
    )
    assert "100% useful" in own.format_help()


def test_no_option_gives_the_default_settings():
    assert read_options(parser().parse_args(["discover", "in.csv"]), Settings) == Settings()


def test_every_setting_is_described():
    assert not [name for name, field in Settings.model_fields.items() if not field.description]
