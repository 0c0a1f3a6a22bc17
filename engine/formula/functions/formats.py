"""The functions that write numbers and times as text, and read them out of it."""

import re

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Floats, Texts
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.text_formats import seconds
from sketchfill.engine.formula.functions.arithmetic import rounded
from sketchfill.engine.formula.functions.text import nth_match, per_row
from sketchfill.engine.formula.functions.times import moments
from sketchfill.engine.formula.registry import LiteralArgument, function

# A hyphen after a letter or a digit joins, as in A-12, and is no minus sign.
NUMBER = r"(?:(?<!\w)-)?(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
CLOCK = r"(?i)(-?)([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?(?: ?([ap])\.?m\.?)?"
SPAN = (
    r"(?i)([0-9]+(?:\.[0-9]+)?) ?(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)"
)
UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
# A float has nearly sixteen digits, and a few operations spoil the last of them.
WRITTEN_DIGITS = 15


def _formats(expression: str, example: str) -> LiteralArgument:
    return LiteralArgument(
        f"a format such as {example}", lambda t: bool(re.fullmatch(expression, t))
    )


def _is_readable(time_format: str) -> bool:
    try:
        seconds(["1"], time_format)
    except (ValueError, re.error):
        return False
    return "%" in time_format and TIME_FORMAT.accepts(time_format)


NUMBER_FORMAT = _formats(r"(\+?(0\d\d?)?,?\.\d\d?[f%])?", '",.2f", "05.0f" or ".1%"')
TIME_FORMAT = _formats(r"([^%\0\ud800-\udfff]|%[aAbBGpuwyY%]|%-?[dHIjmMSV])*", '"%d %b %Y"')
DURATION_FORMAT = _formats(r"([^%]|%-?[HMS])*", '"%H:%M"')


def decimals_shown(number_format: str) -> int | None:
    """The decimals of a number that the format keeps. None if it keeps all."""
    found = re.search(r"\.(\d+)([f%])", number_format)
    return int(found[1]) + 2 * (found[2] == "%") if found else None


@function(written=NUMBER_FORMAT)
def format_number(x: Floats, form: str = "") -> Texts:
    """The number as text, in a format such as ",.2f", "05.0f" or ".1%"."""
    x = np.where(np.abs(x) < 10.0**WRITTEN_DIGITS, x, np.nan)
    if (decimals := decimals_shown(form)) is not None:
        return per_row(lambda x: format(x + 0.0, form), rounded(x, decimals))
    if not (x % 1 > 0).any():
        return per_row(lambda x: str(int(x)), x)
    return per_row(
        lambda x: np.format_float_positional(x + 0.0, WRITTEN_DIGITS, fractional=False, trim="-"), x
    )


@function(written=TIME_FORMAT)
def format_time(time: Floats, form: str) -> Texts:
    """The time as text, in a strftime format such as "%d %b %Y"."""
    places, distinct = pd.factorize(np.atleast_1d(np.round(time, 3)))
    texts = moments(distinct).strftime(form).to_numpy(dtype=object)
    return per_row(str, np.append(texts, [None])[places])


@function(written=DURATION_FORMAT)
def format_duration(duration: Floats, form: str) -> Texts:
    """Seconds as text, in a format such as "%H:%M" or "%-Mm %Ss". Hours go on past 24."""

    def written(duration: float) -> str:
        rest, text = abs(round(duration)), form
        for unit in (unit for unit in "HMS" if re.search(f"%-?{unit}", form)):
            count, rest = divmod(rest, UNIT_SECONDS[unit.lower()])
            text = text.replace(f"%{unit}", f"{count:02}").replace(f"%-{unit}", str(count))
        return "-" * (round(duration) < 0) + text

    return per_row(written, duration)


@function()
def parse_number(text: Texts, n: Floats | int = 1) -> Floats:
    """The nth number in the text: 1250.5 in "USD 1,250.50"."""

    def read(text: str, n: float) -> float | None:
        return float(found.replace(",", "")) if (found := nth_match(NUMBER, text, n)) else None

    return per_row(read, text, n).astype(float)


@function(gives=Kind.TIME, written=LiteralArgument(TIME_FORMAT.expected, _is_readable))
def parse_time(text: Texts, form: str) -> Floats:
    """The time that the text states in this strftime format."""
    return seconds(np.atleast_1d(text), form)


@function(gives=Kind.DURATION)
def parse_duration(text: Texts) -> Floats:
    """The seconds in a clock time or a duration: "08:30", "8:30:15 PM", "37:30" or "1h 30m"."""

    def read(text: str) -> float | None:
        if clock := re.fullmatch(CLOCK, text.strip()):
            minus, hours, minutes, rest, half = clock.groups()
            count = float(hours) % 12 + 12 * (half in "pP") if half else float(hours)
            return (3600 * count + 60 * int(minutes) + float(rest or 0)) * (-1 if minus else 1)
        spans = re.findall(SPAN, text)
        if not spans or re.sub(SPAN, "", text).strip(" ,"):
            return None
        return sum(float(count) * UNIT_SECONDS[unit[0].lower()] for count, unit in spans)

    return per_row(read, text).astype(float)
