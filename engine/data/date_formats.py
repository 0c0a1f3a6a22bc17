"""The `strftime` formats in which a text could be a date or a time."""

import calendar
import re
from itertools import product

TOKEN = re.compile(r"[0-9]+|[^\W\d_]+|.", re.DOTALL)
WORDS = {
    **{name.lower(): "%B" for name in calendar.month_name[1:]},
    **{name.lower(): "%b" for name in calendar.month_abbr[1:]},
    **{name.lower(): "%A" for name in calendar.day_name},
    **{name.lower(): "%a" for name in calendar.day_abbr},
    **dict.fromkeys(("am", "pm"), "%p"),
}
# What a run of so many digits may be.
NUMBERS = {
    1: ("%d", "%m"),
    2: ("%d", "%m", "%y"),
    4: ("%Y",),
    6: ("%y%m%d", "%Y%m", "%d%m%y", "%m%d%y"),
    8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"),
    12: ("%Y%m%d%H%M",),
    14: ("%Y%m%d%H%M%S",),
}
# The orders in which people write a date's fields. With none, it is a clock time.
ORDERS = ("ymd", "dmy", "mdy", "ym", "my", "dm", "md", "")
# No time has more runs of digits, or more characters.
MAX_NUMBERS, MAX_LENGTH = 6, 48
# Other words in a time are as short as "T", "th" and "UTC".
MAX_LITERAL = 3


def order_of(date_format: str) -> str:
    """The order of day, month and year.

    >>> order_of("%b %d, %Y %H:%M")
    'mdy'
    """
    return (
        "".join(re.findall("%([dmbByY])", date_format.replace("%%", ""))).lower().replace("b", "m")
    )


def formats_of(example: str) -> list[str]:
    """The formats in which this text could be a time.

    >>> formats_of("5 Mar 2026, 2:07 PM"), formats_of("03/04/2026"), formats_of("A-17")
    (['%d %b %Y, %I:%M %p'], ['%d/%m/%Y', '%m/%d/%Y'], [])
    """
    tokens = TOKEN.findall(example)
    if len(example) > MAX_LENGTH or sum(token.isdigit() for token in tokens) > MAX_NUMBERS:
        return []
    halves = any(WORDS.get(token.lower()) == "%p" for token in tokens)
    clock = iter(("%I" if halves else "%H", "%M", "%S"))
    choices: list[tuple[str, ...]] = []
    for ahead, token, behind in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if not token.isdigit():
            field = WORDS.get(token.lower(), token.replace("%", "%%"))
            choices.append((field,) if len(field) <= MAX_LITERAL else ())
        elif ":" in (ahead, behind):
            choices.append((next(clock, token),))
        else:
            choices.append(NUMBERS.get(len(token), ()))
    formats = ("".join(fields) for fields in product(*choices))
    return [form for form in formats if _is_plausible(form)]


def _is_plausible(form: str) -> bool:
    fields = re.findall("%([^%])", form.replace("%%", ""))
    order = order_of(form)
    # Two small numbers, as in 3.5 or 7-12, are seldom a date.
    date_like = len(order) == len("ymd") or bool({*fields} & {*"YbBM"})
    return order in ORDERS and date_like and len({*fields}) == len(fields)
